# SPDX-License-Identifier: GPL-2.0
"""make mutants: break the series in one way at a time, and see a test fail.

One kernel an architecture holds every bug of patches/mutants.patch. Each test
runs on it twice: it has to pass with no bug switched on, and then has to fail
with the bug, and in the way that the bug should make it fail.
"""

import re
from dataclasses import dataclass

from ..build import kernel, userspace
from ..build.kernel import Kernel
from ..core import platforms
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from ..host.console import Console
from . import field, stress

_PROGRAMS = ("kvm/lru_gen_aging_test", "kvm/lru_gen_random_test",
             "kvm/aging_vm_churn_test", "kvm/arm64/stage2_unmap_test",
             stress.PROGRAM, field.PROGRAM)
_ALL = tuple(platforms.ARCHES)

_WRONG_PAGES = r"\d+ folios are wrong about being \w+"
_FREED = r"lab: freed under a lockless reader"
_WRONG_BYTE = r"Read 0x\w+ .*expected 0x\w+|The dirty log misses page \d+"

# A race that a test catches ends it at once, so it can be given a long time.
_CONTROL_SECONDS = 10
_RACE_SECONDS = 180


@dataclass(frozen=True)
class Mutant:
    name: str
    arches: tuple[str, ...]
    test: str
    symptom: str        # a regular expression, for the console
    delays: str = ""    # for a race: commands that widen its window
    mode: str = ""      # if not the default one
    icount: bool = False


def _wrong(name: str, case: str, arches: tuple[str, ...] = _ALL,
           mode: str = "") -> Mutant:
    return Mutant(name, arches, f"lru_gen_aging_test {case}", _WRONG_PAGES,
                  mode=mode)


def _race(name: str, arches: tuple[str, ...], partners: str, symptom: str,
          delays: str) -> Mutant:
    return Mutant(name, arches, f"stress -p {partners}", symptom, delays)


def _stale(name: str, cases: str, mode: str) -> Mutant:
    return Mutant(name, ("arm64",), f"stage2_unmap_test -n 200 -t '{cases}'",
                  "The guest read unmapped memory", mode=mode)


_ROOT = stress.widen(8, root_us=5000)
_TABLE = stress.widen(8, table_us=5000)
_LEAF = stress.widen(8, leaf_us=5000)

MUTANTS = (
    _race("table_without_rcu", ("arm64",), "dontneed,punch_hole", _FREED,
          _TABLE),
    _race("table_without_rcu", ("powerpc",), "collapse,dirty_log_off", _FREED,
          _TABLE),
    _race("root_without_rcu", ("x86", "arm64"), "vm_close,vm_kill,slot_delete",
          _FREED, _ROOT),
    _race("root_without_rcu", ("powerpc",), "mmu_switch", _FREED, _ROOT),
    _race("plain_store", _ALL, "dirty_log_on", _WRONG_BYTE, _LEAF),
    _wrong("index_off_by_one", "evict/anon/batched"),
    Mutant("index_off_by_one", ("x86",), "lru_gen_random_test -s 1 -n 2",
           _WRONG_PAGES),
    _wrong("mask_ignored", "evict/two_memcgs/batched"),
    _wrong("first_young_only", "walk/anon/batched", ("x86", "arm64")),
    _wrong("first_young_only", "evict/anon_mthp/batched", ("powerpc",)),
    _wrong("fallback_skipped", "evict/nested/batched", ("x86",)),
    _wrong("fallback_skipped", "evict/anon/batched", ("arm64",), "pkvm"),
    _wrong("fallback_skipped", "evict/hpt/batched", ("powerpc",)),
    _wrong("second_slot_skipped", "evict/aliased_slots"),
    Mutant("table_leaked", ("arm64",), "aging_vm_churn_test",
           "The memory of dead VMs (piles up|did not come back)"),
    _stale("deferred_tlbi_skipped", "parts_of_tables/discard", "fwb"),
    _stale("deferred_tlbi_skipped", "one_table/discard", "vhe"),
    _stale("tlbi_after_unlock", "many_tables/overlapping_discard", "fwb"),
    Mutant("batch_dawdles", ("arm64",), "field stall/ksm",
           "The vCPU stalls for longer"),
    Mutant("teardown_unbroken", ("arm64",), "field count/kill",
           "The teardown does not reschedule", icount=True),
    Mutant("any_notifier_pays", ("x86",), "field count/idle_subscriber",
           "The subscriber makes aging dearer", icount=True),
)


def script(mutant: Mutant) -> str:
    def test(seconds: int) -> str:
        return mutant.test + f" -t {seconds}" * bool(mutant.delays)

    return (f"{mutant.delays}{test(_CONTROL_SECONDS)}\n"
            f"echo {mutant.name} >/sys/module/lab/parameters/mutant\n"
            f"echo 'lab: mutated'\nsleep 1\n{test(_RACE_SECONDS)}\n")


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


def _try(settings: Settings, built: Kernel, mutant: Mutant) -> bool:
    arch = built.arch
    mode = platforms.mode(arch, mutant.mode) if mutant.mode else arch.modes[0]
    programs = [name for name in _PROGRAMS
                if name.endswith("/" + mutant.test.split()[0])]
    # A warning ends the host, so one in the control run fails that run.
    qemu = boot.command(settings, built, mode, script(mutant),
                        userspace.build(settings, arch, programs), smp=2,
                        icount=mutant.icount, append="panic_on_warn=1")
    log = boot.new_log(settings, f"mutant-{mutant.name}", built, mode)
    caught, why = judge(mutant, boot.watch(qemu, log, 4 * _RACE_SECONDS))
    print(f"{'CAUGHT' if caught else 'MISSED'} {arch.name} {mutant.name} "
          f"by '{mutant.test}': {why}" + f": see {log}" * (not caught),
          flush=True)
    return caught


def main(settings: Settings) -> int:
    words = settings.words("T") or [""]
    plan = [(arch, chosen) for arch in settings.arches if (chosen := [
        mutant for mutant in MUTANTS if arch.name in mutant.arches
        and any(word in mutant.name for word in words)])]
    if not plan:
        raise LabError("no mutant matches this ARCH and T")
    caught = []
    for arch, chosen in plan:
        built = kernel.build(settings, arch, True,
                             platforms.flavor(arch, "mutants"))
        say(f"Trying {len(chosen)} mutants on {arch.name}")
        caught += [_try(settings, built, mutant) for mutant in chosen]
    print(f"{caught.count(True)} caught, {caught.count(False)} missed")
    return int(not all(caught))
