# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel as an emulated KVM host, and run a script in it."""

import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ..build.kernel import Kernel
from ..core import deps, proc
from ..core.platforms import Arch, Mode, Swap
from ..core.proc import LabError
from ..core.settings import Settings
from . import bochs, disks, initramfs, powernv, tsc
from .console import Console

OnLine = Callable[[str], None]

# For QEMU's monitor, which shares the console: a hung CPU cannot say where it is.
_LAST_WORDS = b"\x01cinfo registers -a\nquit\n"


class CutShort(LabError):
    """The OOM killer ran or the time ran out, with no warning besides."""


def command(settings: Settings, kernel: Kernel, mode: Mode, script: str, files: Sequence[Path],
            icount: bool = False, memory: str = "2G", append: str = "",
            options: Sequence[str] = (), swap: Swap = Swap(), smp: bool = True) -> list[str]:
    """Return the emulator's command line, with further `options` for QEMU's machine."""
    arch = kernel.arch
    if mode.bochs and (swap.on_disk or options):
        raise LabError(f"MODE={mode.name} runs in Bochs, and this needs QEMU's disks or plugins")
    deps.require(settings, deps.to_boot(arch, mode))
    root = initramfs.build(settings, arch, script, files, kernel.modules)
    # Log level 5 shows warnings. A panic reboots, which ends QEMU.
    arguments = (f"console={arch.console} loglevel=5 panic=-1 oops=panic "
                 f"{mode.append} {kernel.flavor.append} {append}")
    if swap.on_disk:
        arguments += f" lab_swap={swap.name}"
    if arch.name == "x86":
        # The check of the timer interrupt fails when the machine is busy.
        arguments += " no_timer_check"
        if not mode.bochs and (khz := tsc.khz(icount)):
            arguments += f" tsc_early_khz={khz}"
    if arch.name == "powerpc" and swap.on_disk:
        arguments += " lab_dirty=1"   # see powerpc-dirty.patch
    mib = int(memory[:-1])
    if memory.endswith("G"):
        mib *= 1024
    if mode.bochs:
        return bochs.command(kernel.image, root, arguments, mode.cpu, mib, icount,
                             2 if smp and not icount else 1)
    clock = ["-icount", "shift=0,sleep=off"] if icount else []
    qemu = [arch.qemu, "-M", arch.board, "-cpu", mode.cpu, "-m", memory,
            "-smp", "1" if icount else "2", *clock, *options,
            *disks.options(arch, swap, max(mib, 1024), root.parent), "-nic", "none",
            "-no-reboot", "-kernel", str(kernel.image), "-initrd", str(root)]
    told = ["-append", arguments.strip()]
    if arch.name == "powerpc":
        told = ["-dtb", str(powernv.device_tree(qemu + told, root.parent))]
    return [*qemu, *told, "-nographic"]


def emulator(arch: Arch, mode: Mode) -> str:
    """Its name and version."""
    if mode.bochs:
        return bochs.version()
    return proc.first_line(proc.output([arch.qemu, "--version"]))


def watch(qemu: Sequence[str], log: Path, timeout: float,
          on_line: OnLine | None = None, renew: str = "") -> Console:
    """Run QEMU until the script ends, QEMU ends, a CPU is stuck or the time is up.

    The time starts again at each line of the script that begins with `renew`.
    """
    console = Console(log)
    deadline = time.monotonic() + timeout
    # Bochs takes no notice of SIGTERM.
    child = proc.start(qemu, subprocess.PIPE, stop=signal.SIGKILL, stdout=subprocess.PIPE,
                       stderr=subprocess.STDOUT)
    assert child.stdout
    pending = b""
    with child, log.open("wb", buffering=0) as out:
        try:
            out.write(shlex.join(qemu).encode() + b"\n")
            while console.status is None and not console.stuck:
                left = deadline - time.monotonic()
                if (left <= 0
                        or not select.select([child.stdout], [], [], left)[0]):
                    console.timeout = timeout
                    break
                data = os.read(child.stdout.fileno(), 65536)
                if not data:
                    break
                out.write(data.replace(b"\r", b""))
                *lines, pending = (pending + data).split(b"\n")
                for raw in lines:
                    line = console.feed(raw.decode(errors="replace"))
                    if line and renew and line.startswith(renew):
                        deadline = time.monotonic() + timeout
                    if line and on_line:
                        on_line(line)
            if (console.stuck or console.timeout) and "-nographic" in qemu:
                with suppress(subprocess.TimeoutExpired):
                    out.write(child.communicate(_LAST_WORDS, 5)[0].replace(b"\r", b""))
        finally:
            child.kill()
    return console


def new_log(settings: Settings, name: str, kernel: Kernel, mode: Mode) -> Path:
    name = f"{name}-{kernel.arch.name}-{kernel.flavor.name}-{mode.name}"
    return settings.cache.log(name if kernel.patched else f"{name}-base")


def run(settings: Settings, kernel: Kernel, mode: Mode, script: str, files: Sequence[Path],
        name: str = "boot", icount: bool = False, memory: str = "2G", append: str = "",
        timeout: float = 300, on_line: OnLine | None = None, options: Sequence[str] = (),
        renew: str = "", check: bool = True, log: Path | None = None,
        swap: Swap = Swap(), smp: bool = True) -> Console:
    """Run `script` under "sh -e", with `files` in /bin.

    There are two CPUs. With `icount` there is one, and a nanosecond is one instruction.
    Without `smp`, Bochs has one too, which makes it ten times as fast.
    With `check`, a hang, a panic, a warning or a failing script raises LabError.
    """
    qemu = command(settings, kernel, mode, script, files, icount, memory, append, options, swap,
                   smp)
    console = watch(qemu, log or new_log(settings, name, kernel, mode),
                    timeout * kernel.flavor.slowdown * mode.slowdown, on_line, renew)
    if check and console.problem:
        error = CutShort if console.cut_short else LabError
        raise error(f"{console.problem}: see {console.log}")
    return console
