# SPDX-License-Identifier: GPL-2.0
"""make trace: record the pages that a Linux guest touches as memcached serves requests."""

import lzma
import subprocess
from collections.abc import Sequence

from ..build import userspace
from ..core import deps, files, platforms, proc
from ..core.proc import LabError
from ..core.settings import Settings
from . import kit, workloads

_REQUESTS = 30000
_SECONDS = 1200


def renumber(pages: Sequence[int]) -> list[int]:
    """Densely from 0, in the order of their addresses: neighbours stay neighbours."""
    numbers = {page: number for number, page in enumerate(sorted(set(pages)))}
    return [numbers[page] for page in pages]


def _record(settings: Settings) -> list[int]:
    arch = platforms.ARCHES["x86"]
    deps.require(settings, deps.to_boot(arch))
    load = next(each for each in workloads.sized(arch, 1, False) if each.name == "memcached")
    folder, pages = kit.get(settings, arch), settings.cache.scratch() / "pages"
    log = settings.cache.log("trace")
    # With -icount, the guest gets no more timer ticks for being emulated slowly.
    qemu = proc.start(
        ["timeout", "--foreground", str(_SECONDS), arch.qemu, "-M", "microvm,acpi=off",
         "-m", str(load.guest_mib), "-icount", "shift=0", "-nodefaults", "-no-reboot",
         "-display", "none", "-serial", "stdio", "-kernel", folder / "guest-kernel",
         "-initrd", folder / "guest-memcached",
         "-append", f"console={arch.console} quiet panic=-1 no_timer_check",
         "-plugin", userspace.qemu_plugin(settings, "pages"), "-d", "plugin", "-D", pages],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
    with qemu, log.open("wb", buffering=0) as console:
        def tell(command: str) -> int:
            """Return how many pages are logged once the agent has answered."""
            assert qemu.stdin and qemu.stdout
            qemu.stdin.write(command.encode())
            for line in qemu.stdout:
                console.write(line)
                if line.startswith(b"agent: done"):
                    return pages.read_bytes().count(b"\n")
            raise LabError(f"the guest stopped, or took over {_SECONDS} s: see {log}")

        try:
            tell("")
            first = tell(f"1 {load.prepare}\n")
            last = tell(f"1 {load.work.rpartition(' ')[0]} {_REQUESTS}\n")
        finally:
            qemu.terminate()
    return [int(page) for page in pages.read_text().split()[first:last]]


def main(settings: Settings) -> int:
    path = settings.out("out") / "memcached.xz"
    pages = renumber(_record(settings))
    files.write(path, files.File(lzma.compress("".join(f"{page}\n" for page in pages).encode())))
    proc.say(f"{len(pages)} accesses to {len(set(pages))} pages")
    print(path)
    return 0
