# SPDX-License-Identifier: GPL-2.0
"""Every test that runs in an emulated host, and every mutant. Each is one entry."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..core import linuxes, platforms, variables
from ..core.platforms import Flavor, Mode, Swap
from ..core.settings import Settings
from . import promtool, scripts

# Every mode that ages in a way of its own, and one mode of each architecture.
_MODES = tuple(mode.name for arch in platforms.ARCHES.values() for mode in arch.modes
               if not mode.unmap_only)
_ONCE = ("tdp", "vhe", "radix")
# With nesting enabled each VM of these tests has an EL2, and they take minutes.
_UNNESTED = tuple(name for name in _MODES if name != "nested")
_DEBUG = ("debug",)


@dataclass(frozen=True)
class Test:
    name: str
    # For busybox sh. select() turns a function into its result.
    command: str | Callable[[Settings, Flavor, Mode], str]
    program: str = ""                 # as userspace.build() names it
    tap: bool = False                 # count its subtests
    seconds: int = 180                # the time that it may need
    icount: bool = False              # needs a host that counts instructions
    modes: tuple[str, ...] = _MODES   # where it runs; empty for everywhere
    only_on: tuple[str, ...] = ()     # flavors; empty for all
    not_on: tuple[str, ...] = ()      # flavors, and "base" for the unpatched kernel
    # An emulated kernel with KASAN and lockdep is some 25 times slower.
    on_debug: str = ""                # the arguments there, if they differ
    deb: bool = False                 # make test-deb runs it without T
    # Bochs is slower still. Without T, make test runs only the tests that have this there.
    short: str | None = None          # their arguments
    # Without T or MODE, make test runs it only in an architecture's first mode.
    once: bool = False
    swap: Swap | None = None          # if not SWAP's
    smp: bool = False                 # it needs two CPUs, which Bochs gives only on request
    append: str = ""                  # kernel arguments
    needs: tuple[str, ...] = ()       # further programs
    part: str = ""                    # of linuxes.PARTS: it skips where that is left out
    # A check of its output that cannot be made in the host. It returns what is wrong.
    check: Callable[[Settings, list[str]], str] | None = None


def _test(program: str, arguments: str = "", name: str = "", **fields: Any) -> Test:
    command = program.rpartition("/")[2]
    return Test(name or command, f"{command} {arguments}", program, **fields)


def _field(name: str, glob: str, not_on: tuple[str, ...] = (),
           modes: tuple[str, ...] = _ONCE, **fields: Any) -> Test:
    """These are about mm and generic KVM, or are slow: once an architecture."""
    return _test("lab/stress/field", f"'{glob}'", f"field_{name}", tap=True, seconds=240,
                 modes=modes, not_on=("nobatch", *not_on), **fields)


def _tool(program: str, arguments: str = "", name: str = "", modes: tuple[str, ...] = _ONCE,
          **fields: Any) -> Test:
    """They count page-ins, which a disk's read-ahead would add to."""
    return _test(f"lab/stress/tool_{program}", arguments, f"kvm_mem_{name or program}", modes=modes,
                 needs=("kvm_mem",), not_on=("base", "nobatch", "64k"), swap=Swap(), **fields)


STRESS = "lab/stress/stress"

# For make test, test-full, test-deb and shell.
TESTS = (
    Test("lru_gen_enabled", scripts.enabled, seconds=10, modes=(), deb=True, short=""),
    _test("kvm/lru_gen_aging_test", tap=True, seconds=900, on_debug="'*/batched'", deb=True,
          short="'*/[an]*[nd]/batched'"),
    _test("kvm/lru_gen_random_test", "-s 1", tap=True, seconds=600, on_debug="-s 1 -n 1"),
    # It would count KASAN's quarantine.
    _test("kvm/aging_vm_churn_test", tap=True, seconds=300, not_on=_DEBUG, once=True),
    _test("kvm/damon_aging_test", tap=True, not_on=_DEBUG),
    _test("kvm/accessed_bits_test", tap=True, seconds=400, on_debug="'*/anon/mglru'",
          part="readers", once=True),
    _test("kvm/eviction_test", "'[!r]*'", tap=True, seconds=300, modes=(), on_debug="'b*/anon/*'"),
    _test("kvm/eviction_test", "'race/[an]*'", "eviction_test_race", tap=True, seconds=400,
          modes=(), on_debug="'race/anon/*'", smp=True),
    _test("kvm/eviction_test", "'race/[!an]*'", "eviction_test_race_more", tap=True, seconds=400,
          modes=(), not_on=_DEBUG, smp=True, once=True),
    _test("kvm/powerpc/mmu_modes_test", tap=True, modes=("radix",)),
    _test("kvm/powerpc/huge_memslot_test", tap=True, modes=("radix",)),
    _test("kvm/powerpc/aging_race_test", tap=True, modes=("radix",)),
    _test("kvm/arm64/stage2_unmap_test", "-n 8", tap=True, seconds=600, on_debug="-n 2",
          part="unmap", modes=("vhe", "nvhe", "pkvm", "nested", "fwb")),
    _test("kvm/arm64/shadow_stage2_test", tap=True, seconds=300, modes=("nested",)),
    # It uses no KVM, so it runs once with MGLRU's walk and once without.
    _test("mm/lru_gen_look_around", tap=True, seconds=300, modes=(*_ONCE, "nvhe"), not_on=_DEBUG),
    _test("mm/lru_gen_page_ins", tap=True, seconds=300, modes=_ONCE, not_on=_DEBUG),
    _test("mm/lru_gen_used_once", tap=True, modes=("tdp", "vhe"), not_on=_DEBUG, part="once"),
    # With 64K pages it misses the pages in per-CPU LRU batches, unless enough
    # other pages of its process make up for them.
    _test("kvm/access_tracking_perf_test", "-b 32M -v 2", not_on=("debug", "64k"), once=True),
    _test("kvm/dirty_log_test", "-i 4 -I 10", modes=_UNNESTED, not_on=_DEBUG, once=True),
    Test("demand_paging_test", scripts.demand_paging, "kvm/demand_paging_test", modes=_UNNESTED,
         not_on=_DEBUG, once=True),
    _test("kvm/memslot_modification_stress_test", "-b 8M -v 2 -i 10", modes=_UNNESTED,
          not_on=_DEBUG, once=True),
    _test(STRESS, "-s 1 -t 10", seconds=240, modes=(), smp=True),
    _test(STRESS, "-s 1 -t 3 -p vm_close,ksm,dontneed,punch_hole", "field_close_ksm_discard",
          seconds=240, modes=_ONCE, not_on=("nobatch",)),
    _field("reported_free", "reported_free/*", not_on=_DEBUG),
    _field("stall", "stall/ksm", on_debug="'stall/ksm_numa_balancing'"),
    # The bound on instructions is for a kernel that is not instrumented.
    _field("kill", "count/kill", icount=True, not_on=_DEBUG, modes=("tdp", "radix")),
    _field("kill_arm64", "count/kill", icount=True, not_on=_DEBUG, modes=("vhe",), part="unmap"),
    # It needs windows.patch, and MGLRU's walk.
    _field("idle_subscriber", "count/idle_subscriber", icount=True, modes=("tdp", "vhe"),
           only_on=("debug", "kcsan", "mutants")),
    # Elsewhere zram takes a huge page whole, and reclaim splits none.
    _test("lab/stress/pressure", "'memory_max/*'", "field_memory_max", tap=True, seconds=400,
          icount=True, modes=("radix",), only_on=("default",)),
    _test("lab/stress/pressure", "'min_ttl/*'", "field_min_ttl", tap=True, seconds=240,
          modes=_ONCE, only_on=("default",)),
    _test("lab/stress/backings", "'*/memory/*'", tap=True, seconds=400, modes=_ONCE,
          only_on=("default",)),
    _test("lab/stress/backings", "'*/file/*'", "backings_file", tap=True, seconds=400, modes=_ONCE,
          only_on=("default",), swap=Swap("disk")),
    # On powerpc the lab's own patch dirties every page that is read back.
    _test("lab/stress/backings", "read_back", "backings_read_back", tap=True, seconds=240,
          modes=("tdp", "vhe"), only_on=("default",), swap=Swap("disk"), part="clean"),
    *(_test("lab/measure/disk", name, f"field_slow_disk_{name}", modes=_ONCE, only_on=("default",),
            swap=Swap("disk", 10)) for name in ("swap", "file")),
    _tool("memory", "'memory/*'", tap=True, seconds=600, on_debug="memory/base"),
    _tool("memory", "'policy/*'", "policy", ("tdp",), tap=True, seconds=600, only_on=("default",)),
    _tool("input", tap=True, only_on=("default",), check=promtool.check),
    _tool("input", "--lockdown", "lockdown", ("tdp",), only_on=("default",),
          append="lockdown=integrity"),
    Test("admin_page", scripts.admin_page, "kvm/memslot_modification_stress_test",
         modes=_ONCE, only_on=("default",), not_on=("base",), needs=("kvm_mem",)),
    Test("mmu_lock_trace", scripts.lock_trace, "lab/stress/locktrace", only_on=_DEBUG),
    Test("module_unload", scripts.unload, "kvm/demand_paging_test", modes=("radix",),
         only_on=_DEBUG),
)


def _mm(program: str, arguments: str = "", case: str = "", mglru: str = "y") -> Test:
    test = _test(program, arguments, tap=not program.startswith("kvm/"), seconds=300)
    return replace(test, name=test.name + f"/{case}" * bool(case),
                   command=f"echo {mglru} >{scripts.ENABLED} && {test.command}")


# For make test-mm: Linux's own.
MM_TESTS = (
    _mm("cgroup/test_memcontrol", case="mglru"),
    _mm("cgroup/test_memcontrol", case="classic", mglru="n"),
    _mm("mm/cow"),
    _mm("mm/droppable"),
    _mm("mm/guard-regions"),
    _mm("mm/uffd-wp-mremap"),
    _mm("mm/mrelease_test"),
    # The arguments are those of run_vmtests.sh, with tmpfs for its XFS.
    _mm("mm/khugepaged", case="anon"),
    _mm("mm/khugepaged", "-s 2", "anon_mthp"),
    _mm("mm/khugepaged", "all:shmem", "shmem"),
    _mm("mm/khugepaged", "-s 4 all:shmem", "shmem_mthp"),
    _mm("mm/khugepaged", "-c 4 mthp_khugepaged:anon", "to_mthp"),
    _mm("mm/khugepaged", "all:file /tmp/huge", "tmpfs"),
    _mm("mm/split_huge_page_test"),
    _mm("mm/prctl_thp_disable"),
    _mm("mm/transhuge-stress", "-d 1 64"),
    # No mm or cgroup selftest tracks idle pages, so KVM's stands in. It uses
    # page_idle unless MGLRU walks page tables. -w 0 makes a wrong count fatal.
    _mm("kvm/access_tracking_perf_test", "-b 32M -w 0", "mglru"),
    _mm("kvm/access_tracking_perf_test", "-b 32M -w 0", "page_idle", mglru="n"),
)


@dataclass(frozen=True)
class Mutant:
    """A bug of patches/mutants.patch, and the test that has to catch it."""

    name: str
    arches: tuple[str, ...]
    test: str           # a command, for a program of TESTS
    symptom: str        # a regular expression, for the console
    window: str = ""    # for a race: the parameter of windows.patch that widens it
    mode: str = ""      # if it needs one
    icount: bool = False
    smp: bool = False


_ALL = tuple(platforms.ARCHES)
_WRONG_PAGES = r"\d+ folios are wrong about being \w+"
_FREED = r"lab: freed under a lockless reader"
_WRONG_BYTE = r"Read 0x\w+ .*expected 0x\w+|The dirty log misses page \d+"
_LOST_WRITE = r"Read 0x\w+ .*expected 0x\w+|Page \d+ holds 0x\w+"


def _wrong(name: str, case: str, arches: tuple[str, ...] = _ALL,
           mode: str = "") -> Mutant:
    return Mutant(name, arches, f"lru_gen_aging_test {case}", _WRONG_PAGES,
                  mode=mode)


def _race(name: str, arches: tuple[str, ...], partners: str, symptom: str,
          window: str) -> Mutant:
    return Mutant(name, arches, f"stress -p {partners}", symptom, window, smp=True)


def _stale(name: str, cases: str, mode: str) -> Mutant:
    return Mutant(name, ("arm64",), f"stage2_unmap_test -n 200 -t '{cases}'",
                  "The guest read unmapped memory", mode=mode)


MUTANTS = (
    _race("table_without_rcu", ("arm64",), "dontneed,punch_hole", _FREED, "table_us"),
    _race("table_without_rcu", ("powerpc",), "collapse,dirty_log_off", _FREED, "table_us"),
    _race("root_without_rcu", ("x86", "arm64"), "vm_close,vm_kill,slot_delete",
          _FREED, "root_us"),
    _race("root_without_rcu", ("powerpc",), "mmu_switch", _FREED, "root_us"),
    _race("plain_store", _ALL, "dirty_log_on", _WRONG_BYTE, "leaf_us"),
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
    _wrong("fallback_skipped", "evict/nested/batched", ("arm64",), "nested"),
    *(Mutant(name, ("arm64",), f"shadow_stage2_test {case}", symptom, mode="nested")
      for name, case, symptom in (
          ("shadow_leaf_kept", "remap", r"0x\w+ != 0x\w+ \(READ_ONCE"),
          ("shadow_emptied", "neighbours", "wrong about being accessed"),
          ("stale_rmap_trusted", "remap", "wrong about being accessed"),
          ("many_aliases_idle", "aliases/600", "wrong about being accessed"),
          ("rmap_unbounded", "limit", r"A VM of \d+ pages took"))),
    Mutant("table_leaked", ("arm64",), "aging_vm_churn_test",
           "The memory of dead VMs (piles up|did not come back)"),
    _stale("deferred_tlbi_skipped", "parts_of_tables/discard", "fwb"),
    _stale("deferred_tlbi_skipped", "one_table/discard", "vhe"),
    _stale("tlbi_after_unlock", "many_tables/overlapping_discard", "fwb"),
    *(Mutant(name, _ALL, "eviction_test race/anon/pageout", _LOST_WRITE, smp=True) for name in (
        "batch_flush_skipped", "batch_flushed_late", "span_left_out", "listed_page_remapped")),
    Mutant("pid_flush_skipped", ("powerpc",), "eviction_test race/vmm/all", _LOST_WRITE, smp=True),
    # If wss reads just after a lap, MGLRU has hidden nothing yet, and only reclaim goes wrong.
    Mutant("idle_flag_kept", ("x86",), "tool_memory memory/aging",
           "The working set is wrong|The wrong pages were taken", mode="tdp"),
    Mutant("last_request_dropped", ("x86",), "tool_memory memory/base",
           "The working set is wrong", mode="tdp"),
    Mutant("batch_dawdles", ("arm64",), "field stall/ksm",
           "The vCPU stalls for longer"),
    Mutant("teardown_unbroken", ("arm64",), "field count/kill",
           "The teardown does not reschedule", icount=True),
    Mutant("any_notifier_pays", ("x86",), "field count/idle_subscriber",
           "The subscriber makes aging dearer", icount=True),
)


def select(settings: Settings, flavor: Flavor, mode: Mode, full: bool = True,
           swap: Swap = Swap()) -> list[Test]:
    """The TESTS for this host that T lets through, each with its command as text, and its swap."""
    chosen = []
    short = mode.bochs and not full and not settings[variables.T]
    brief = not full and mode.name not in _ONCE and not any(
        (settings[variables.T], settings[variables.MODE]))
    for test in TESTS:
        if short and test.short is None or brief and test.once:
            continue
        if (settings.wants(test.name) and mode.name in (test.modes or [mode.name])
                and flavor.name in (test.only_on or [flavor.name])
                and flavor.name not in test.not_on
                and not ("base" in test.not_on and settings.base)):
            command = test.command
            if callable(command):
                command = command(settings, flavor, mode)
            if test.on_debug and flavor.name == "debug":
                command = f"{command.split()[0]} {test.on_debug}"
            if short and test.short:
                command = f"{command.split()[0]} {test.short}"
            if parts := {test.part, mode.part}.intersection(settings.linux.left_out):
                test, command = replace(test, check=None), scripts.skip(
                    f"the series for {settings.linux.name} leaves out {linuxes.PARTS[min(parts)]}")
            # Counted instructions say nothing while the host waits for a disk.
            chosen.append(replace(test, command=command,
                                  swap=test.swap or (Swap() if test.icount else swap)))
    return chosen


def programs(tests: Iterable[Test]) -> list[str]:
    return sorted({name for test in tests for name in (test.program, *test.needs) if name})


def program_of(mutant: Mutant) -> list[str]:
    return programs(test for test in TESTS if test.program.endswith("/" + mutant.test.split()[0]))
