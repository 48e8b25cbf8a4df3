# SPDX-License-Identifier: GPL-2.0
"""make trace: record the pages that a Linux guest touches as memcached serves requests.

memcached.xz is of a small guest. memcached-large.xz is of one with over 100 huge pages, and keeps
each page's place in its huge page.
"""

import lzma
import subprocess
from collections.abc import Sequence

from ..build import userspace
from ..core import deps, files, platforms, proc
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from . import kit, workloads
from .workloads import Workload

_SECONDS = 3600
_HUGE_PAGE = 512   # base pages


def renumber(pages: Sequence[int], unit: int = 1) -> list[int]:
    """Densely from 0, in the order of their addresses. Each aligned `unit` of pages stays whole."""
    numbers = {block: number for number, block
               in enumerate(sorted({page // unit for page in pages}))}
    return [numbers[page // unit] * unit + page % unit for page in pages]


def _record(settings: Settings, arch: Arch, load: Workload, requests: int) -> list[int]:
    deps.require(settings, deps.to_boot(arch))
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
            last = tell(f"1 {load.work.rpartition(' ')[0]} {requests}\n")
        finally:
            qemu.terminate()
    return [int(page) for page in pages.read_text().split()[first:last]]


def main(settings: Settings) -> int:
    arch = platforms.ARCHES["x86"]
    large = next(each for each in workloads.sized(arch, 1, False) if each.name == "memcached")
    traces = (("memcached", workloads.small_memcached(arch), 30_000, 1),
              ("memcached-large", large, 100_000, _HUGE_PAGE))
    for name, load, requests, unit in settings.select("trace", traces, lambda trace: trace[0]):
        path = settings.out("out") / f"{name}.xz"
        pages = renumber(_record(settings, arch, load, requests), unit)
        text = "".join(f"{page}\n" for page in pages)
        files.write(path, files.File(lzma.compress(text.encode())))
        proc.say(f"{len(pages)} accesses to {len(set(pages))} pages")
        print(path)
    return 0
