# SPDX-License-Identifier: GPL-2.0
"""make stress: race aging with all that changes a guest's memory."""

import random

from ..build import kernel, userspace
from ..build.kernel import Kernel
from ..core import platforms
from ..core.platforms import Arch, Flavor, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from ..host.console import Console
from . import splats

PROGRAM = "lab/stress/stress"

_MAX_SEED = 2**31 - 2
# To boot, to let every partner have a turn, and to look for leaks.
_SPARE_SECONDS = 600
_NOISY_FLAVORS = ("rt", "kcsan")


def seconds(settings: Settings) -> int:
    text = settings.get("MINUTES", "5")
    if not text.isdecimal() or not 0 < int(text) <= 10_000:
        raise LabError(f"MINUTES must be from 1 to 10000, not '{text}'")
    return 60 * int(text)


def seed(settings: Settings) -> int:
    text = settings.get("SEED", str(random.randint(1, _MAX_SEED)))
    if not text.isdecimal() or not 0 < int(text) <= _MAX_SEED:
        raise LabError(f"SEED must be from 1 to {_MAX_SEED}, not '{text}'")
    return int(text)


def widen(one_in: int, root_us: int = 0, table_us: int = 0,
          leaf_us: int = 0) -> str:
    """Return the commands that set the delays of windows.patch."""
    values = {"root_us": root_us, "table_us": table_us, "leaf_us": leaf_us,
              "one_in": one_in}
    return "".join(f"echo {value} >/sys/module/lab/parameters/{name}\n"
                   for name, value in values.items())


def script(flavor: Flavor, duration: int, number: int) -> str:
    command = f"stress -t {duration} -s {number}"
    if flavor.modules:
        # The program retries it, so it has to cope with being half done.
        steps = [*(f"{{ [ ! -e /sys/module/{name.replace('-', '_')} ] "
                   f"|| rmmod {name}; }}" for name in reversed(flavor.modules)),
                 *(f"insmod /modules/{name}.ko" for name in flavor.modules)]
        command += f" -r '{' && '.join(steps)}'"
    return (widen(64, 2000, 2000, 2000) * ("windows" in flavor.patches)
            + "echo on >/sys/kernel/debug/kcsan\n" * (flavor.name == "kcsan")
            + command + "\nsleep 1\n")


def _two_nodes(arch: Arch) -> list[str]:
    """QEMU's options for a NUMA node a CPU.

    On powernv, a chip is a node. x86 makes up its own, for numa=fake=2.
    """
    if arch.name != "arm64":
        return ["-smp", "2,sockets=2"]
    return ["-smp", "2,sockets=2", *(word for node in (0, 1) for word in (
        "-object", f"memory-backend-ram,id=ram{node},size=1G",
        "-numa", f"node,cpus={node},memdev=ram{node}"))]


def _problem(console: Console, flavor: Flavor) -> str | None:
    if flavor.name not in _NOISY_FLAVORS or console.status != 0:
        return console.problem
    ours, others = splats.split(console.log.read_text(errors="replace"))
    print(f"{len(others)} kernel reports do not involve aging")
    return f"the kernel reported '{ours[0]}'" if ours else None


def _run(settings: Settings, built: Kernel, mode: Mode, duration: int,
         number: int) -> bool:
    where = f"{built.arch.name}-{built.flavor.name}/{mode.name}"
    program = userspace.build(settings, built.arch, [PROGRAM])
    nodes = _two_nodes(built.arch) if built.flavor.name == "debug" else []
    qemu = boot.command(settings, built, mode,
                        script(built.flavor, duration, number), program,
                        smp=2, memory="2G", options=nodes,
                        append="numa=fake=2" * (built.arch.name == "x86"))

    def show(line: str) -> None:
        if not line.startswith("Random seed:"):  # the library's, and unused
            print("  " + line.removeprefix("# "), flush=True)

    say(f"Stressing {where} for {duration // 60} min")
    console = boot.watch(qemu, boot.new_log(settings, "stress", built, mode),
                         duration + _SPARE_SECONDS, show)
    problem = _problem(console, built.flavor)
    print(f"FAIL {where} SEED={number}: {problem}: see {console.log}"
          if problem else f"PASS {where} SEED={number}", flush=True)
    return not problem


def main(settings: Settings) -> int:
    if settings.base:
        raise LabError("make stress needs the series: leave out BASE=1")
    duration, number = seconds(settings), seed(settings)
    name = settings.get("FLAVOR", "debug")
    plan = [(arch, platforms.flavor(arch, name),
             settings.modes(arch)[:None if settings.get("MODE") else 1])
            for arch in settings.arches]
    passed = [_run(settings, kernel.build(settings, arch, True, flavor), mode,
                   duration, number)
              for arch, flavor, modes in plan for mode in modes]
    return int(not all(passed))
