# SPDX-License-Identifier: GPL-2.0
"""make mutants: break the series in one way at a time, and see a test fail.

One kernel an architecture holds every bug of patches/mutants.patch. Each test
runs on it twice: it has to pass with no bug switched on, and then has to fail
with the bug, and in the way that the bug should make it fail.
"""

import re

from ..build import kernel, userspace
from ..build.kernel import Kernel
from ..core import linuxes, platforms, variables
from ..core.platforms import Arch, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from ..host.console import Console
from . import catalog, scripts
from .catalog import Mutant

# A race that a test catches ends it at once, so it can be given a long time.
_CONTROL_SECONDS = 10
_RACE_SECONDS = 180


def script(mutant: Mutant, mode: Mode) -> str:
    # The other CPU has to get through a whole teardown, and in Bochs does less in the same time.
    wait_us = 50_000 if mode.bochs else 5000
    delays = scripts.widen(8, **{mutant.window: wait_us}) if mutant.window else ""
    control = race = mutant.test
    if mutant.window:
        control += f" -t {_CONTROL_SECONDS}"
        race += f" -t {_RACE_SECONDS}"
    # A warning ends the host, so one in the control run fails that run.
    return (f"echo 1 >/proc/sys/kernel/panic_on_warn\n{delays}{control}\n"
            f"echo {mutant.name} >/sys/module/lab/parameters/mutant\n"
            f"echo 'lab: mutated'\nsleep 1\n{race}\n")


def judge(mutant: Mutant, console: Console) -> tuple[bool, str]:
    """Return whether the mutant was caught, and the evidence or the reason."""
    log = console.log.read_text(errors="replace")
    control, mutated, rest = log.partition("\nlab: mutated\n")
    if not mutated:
        return False, f"the test fails without it ({console.problem})"
    if "# SKIP" in control:
        return False, "the test was skipped"
    if not console.problem:
        return False, "it survived"
    symptom = re.search(mutant.symptom, rest)
    if not symptom:
        return False, f"the test failed in another way ({console.problem})"
    return True, symptom[0]


def _plan(settings: Settings, arch: Arch) -> list[tuple[Mutant, Mode]]:
    """With MODE, a mutant that needs another mode is left out."""
    named = [platforms.mode(arch, name) for name in settings[variables.MODE]
             if len(settings.arches) == 1 or name in [mode.name for mode in arch.modes]]
    return [(mutant, mode) for mutant in catalog.MUTANTS
            if arch.name in mutant.arches and settings.wants(mutant.name)
            for mode in (named if settings[variables.MODE] else
                         [platforms.mode(arch, mutant.mode or arch.modes[0].name)])
            if mutant.mode in ("", mode.name)]


def _try(settings: Settings, built: Kernel, mutant: Mutant, mode: Mode) -> bool:
    arch = built.arch
    programs = userspace.build(settings, arch, catalog.program_of(mutant))
    console = boot.run(settings, built, mode, script(mutant, mode), programs,
                       f"mutant-{mutant.name}", icount=mutant.icount, timeout=4 * _RACE_SECONDS,
                       check=False, smp=mutant.smp, swap=mutant.swap)
    caught, why = judge(mutant, console)
    if not caught:
        why += f": see {console.log}"
    print(f"{'CAUGHT' if caught else 'MISSED'} {arch.name}/{mode.name} {mutant.name} "
          f"by '{mutant.test}': {why}", flush=True)
    return caught


def main(settings: Settings) -> int:
    if settings.linux != linuxes.MAIN:
        raise LabError(f"the mutants are bugs in the series for {linuxes.MAIN.name}: "
                       f"leave out LINUX={settings.linux.name}")
    plan = [(arch, chosen) for arch in settings.arches if (chosen := _plan(settings, arch))]
    if not plan:
        raise LabError("no mutant matches this ARCH, MODE and T")
    caught = []
    for arch, chosen in plan:
        built = kernel.build(settings, arch, True,
                             platforms.flavor(arch, "mutants"))
        say(f"Trying {len(chosen)} mutants on {arch.name}")
        caught += [_try(settings, built, *each) for each in chosen]
    print(f"{caught.count(True)} caught, {caught.count(False)} missed")
    return int(not all(caught))
