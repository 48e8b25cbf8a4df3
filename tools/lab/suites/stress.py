# SPDX-License-Identifier: GPL-2.0
"""make stress: race aging with all that changes a guest's memory.

On the flavors rt and kcsan, only a report with aging in its stack is a failure. In make shell,
"stress -p vm_kill,ksm -t 60" picks what races. arm64's debug kernel has pseudo-NMIs, so a CPU that
takes no more interrupts prints its stack there.
"""

import random
import re

from ..build import kernel, userspace
from ..core import platforms, variables
from ..core.platforms import Arch, Flavor, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from ..host.console import Console
from . import catalog, scripts

# To boot, to let every partner have a turn, and to look for leaks.
_SPARE_SECONDS = 600
# The unpatched kernel reports on these too: KCSAN finds races all over it, and
# x86's rmap lock warns under PREEMPT_RT. Only reports about aging count there.
_NOISY_FLAVORS = ("rt", "kcsan")
_REPORT = re.compile(r"(?=^.*\] (?:WARNING:|BUG:))", re.M)
# A frame on the way from mm to KVM's page tables. "? " marks a stale one.
_AGING = re.compile(r"(?<!\? )\b\w*(?:test_clear_young|clear_flush_young"
                    r"|age_ptes|kvm_age_|tdp_mmu_age_)[\w.]*\+0x")


def script(flavor: Flavor, duration: int, number: int) -> str:
    command = f"stress -t {duration} -s {number}"
    if flavor.modules:
        command += f" -r '{scripts.reload_kvm(flavor)}'"
    set_up = ""
    if "windows" in flavor.patches:
        set_up += scripts.widen(64, 2000, 2000, 2000)
    if flavor.name == "kcsan":
        set_up += "echo on >/sys/kernel/debug/kcsan\n"
    return f"{set_up}{command}\nsleep 1\n"


def _two_nodes(arch: Arch) -> list[str]:
    """QEMU's options for a NUMA node a CPU.

    On powernv, a chip is a node. x86 makes up its own, for numa=fake=2.
    """
    nodes = (0, 1) if arch.name == "arm64" else ()
    return ["-smp", "2,sockets=2", *(word for node in nodes for word in (
        "-object", f"memory-backend-ram,id=ram{node},size=1G",
        "-numa", f"node,cpus={node},memdev=ram{node}"))]


def _problem(console: Console, flavor: Flavor) -> str | None:
    if flavor.name not in _NOISY_FLAVORS or console.status != 0:
        return console.problem
    reports = _REPORT.split(console.log.read_text(errors="replace"))[1:]
    ours = [report.partition("\n")[0].partition("] ")[2]
            for report in reports if _AGING.search(report)]
    print(f"{len(reports) - len(ours)} kernel reports do not involve aging")
    return f"the kernel reported '{ours[0]}'" if ours else None


def _run(settings: Settings, arch: Arch, flavor: Flavor, mode: Mode, number: int) -> bool:
    where, duration = f"{arch.name}-{flavor.name}/{mode.name}", 60 * settings[variables.MINUTES]
    built = kernel.build(settings, arch, True, flavor)
    program = userspace.build(settings, arch, [catalog.STRESS])
    nodes = _two_nodes(arch) if flavor.name == "debug" and not mode.bochs else []

    def show(line: str) -> None:
        if not line.startswith("Random seed:"):  # the library's, and unused
            print("  " + line.removeprefix("# "), flush=True)

    say(f"Stressing {where} for {duration // 60} min")
    console = boot.run(settings, built, mode, script(flavor, duration, number), program,
                       "stress", append="numa=fake=2" if arch.name == "x86" else "",
                       timeout=(duration + _SPARE_SECONDS) / flavor.slowdown,
                       on_line=show, options=nodes, check=False, swap=settings.swap)
    problem = _problem(console, flavor)
    print(f"FAIL {where} SEED={number}: {problem}: see {console.log}"
          if problem else f"PASS {where} SEED={number}", flush=True)
    return not problem


def main(settings: Settings) -> int:
    if settings.base:
        raise LabError("make stress needs the series: leave out BASE=1")
    number = settings[variables.SEED] or random.randint(1, variables.MOST_SEED)
    plan = [(arch, platforms.flavor(arch, settings[variables.FLAVOR] or "debug"), mode)
            for arch, mode in settings.hosts()]
    passed = [_run(settings, *host, number) for host in plan]
    return int(not all(passed))
