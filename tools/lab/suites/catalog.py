# SPDX-License-Identifier: GPL-2.0
"""Every test that runs in an emulated host, and every mutant. Each is one entry.

entry.py explains a test's fields, and expected_skips.py lists the cases that may skip.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..core import platforms, variables
from ..core.platforms import Arch, Flavor, Mode, Swap
from ..core.settings import Settings
from ..series import selection
from . import promtool, scripts
from .entry import AGING_MODES, ALL_MODES, FIRST_MODES, Host, Test, Where

_DEBUG = ("debug",)
_DEFAULT = ("default",)

_FIRST_DEFAULT = Where(FIRST_MODES, only_on=_DEFAULT)
# With nesting enabled each VM of Linux's own tests has an EL2, and they take minutes.
_UNNESTED = Where(tuple(name for name in AGING_MODES if name != "nested"), not_on=_DEBUG, once=True)
# The field tests are about mm and generic KVM, or are slow: once an architecture.
_FIELD = Where(FIRST_MODES, not_on=("nobatch",))
_FIELD_NO_DEBUG = Where(FIRST_MODES, not_on=("nobatch", "debug"))
_POWERPC_FIXES = Where(("radix",), needs=("fixes/powerpc",))
_TOOL = Where(FIRST_MODES, not_on=("base", "nobatch", "64k"), needs=("aging", "idle"))
_TOOL_DEFAULT = replace(_TOOL, only_on=_DEFAULT)
_TOOL_X86 = replace(_TOOL_DEFAULT, modes=("tdp",))
# With 64K pages, and on arm64's debug kernel, a huge page has 32 MiB or more.
_HUGE = Where(FIRST_MODES, only_on=_DEFAULT, not_on=("base",), needs=("huge", "readers"))
_HUGE_ANY_MODE = replace(_HUGE, modes=AGING_MODES, once=True)
_HUGE_DEBUG = replace(_HUGE, modes=("tdp", "radix"), only_on=_DEBUG)

_TWO_CPUS = Host(smp=True)
_COUNTING = Host(icount=True)
_DISK = Host(swap=Swap("disk"))
_SLOW_DISK = Host(swap=Swap("disk", 10))
# kvm_mem's tests count page-ins, which a disk's read-ahead would add to.
_ZRAM = Host(swap=Swap())


def _test(program: str, arguments: str = "", name: str = "", **fields: Any) -> Test:
    command = program.rpartition("/")[2]
    return Test(name or command, f"{command} {arguments}", (program,), **fields)


def _field(name: str, glob: str, **fields: Any) -> Test:
    return _test("lab/tests/field", f"'{glob}'", f"field_{name}", tap=True, seconds=240, **fields)


def _tool(name: str, program: str, arguments: str = "", host: Host = _ZRAM, **fields: Any) -> Test:
    return Test(f"kvm_mem_{name}", f"{program} {arguments}", (f"lab/tests/{program}", "kvm_mem"),
                host=host, **fields)


def _huge(group: str, where: Where = _HUGE, host: Host = _COUNTING, **fields: Any) -> Test:
    return _test("lab/tests/huge_test", f"'{group}/*'", f"huge_{group}", tap=True, seconds=400,
                 where=where, host=host, **fields)


STRESS = "lab/stress/stress"

_EVICTION = (
    _test("kvm/eviction_test", "'!race/*'", tap=True, seconds=300, where=Where(ALL_MODES),
          on_debug="'batch/anon/*'"),
    _test("kvm/eviction_test", "'race/anon*' 'race/nested/*'", "eviction_test_race", tap=True,
          seconds=400, where=Where(ALL_MODES), host=_TWO_CPUS, on_debug="'race/anon/*'"),
    _test("kvm/eviction_test", "'race/*' '!race/anon*' '!race/nested/*'",
          "eviction_test_race_more", tap=True, seconds=400,
          where=Where(ALL_MODES, not_on=_DEBUG, once=True), host=_TWO_CPUS),
)
_SHORT_STRESS = _test(STRESS, "-s 1 -t 10", seconds=240, where=Where(ALL_MODES), host=_TWO_CPUS)
# zram keeps no clean page in the swap cache and has no writeback, which hides faults.
AGAIN_ON_DISK = tuple(replace(test, name=f"{test.name}_disk", where=_FIRST_DEFAULT, host=_DISK)
                      for test in (*_EVICTION, _SHORT_STRESS))

# For make test, test-full, test-deb and shell.
TESTS = (
    Test("lru_gen_enabled", scripts.enabled, seconds=10, where=Where(ALL_MODES, deb=True),
         in_bochs=""),
    _test("kvm/lru_gen_aging_test", tap=True, seconds=900, where=Where(deb=True),
          on_debug="'*/batched'", in_bochs="'*/anon/batched' '*/nested/batched'"),
    _test("kvm/lru_gen_random_test", "-s 1", tap=True, seconds=600, on_debug="-s 1 -n 1"),
    _test("kvm/lru_gen_reclaim_test", tap=True, seconds=300,
          where=Where(not_on=_DEBUG, needs=("aging", "policy"))),
    _test("kvm/lru_gen_idle_test", tap=True, where=replace(_FIRST_DEFAULT, needs=("idle",))),
    # It would count KASAN's quarantine.
    _test("kvm/aging_vm_churn_test", tap=True, seconds=300, where=Where(not_on=_DEBUG, once=True)),
    _test("kvm/damon_aging_test", tap=True, where=Where(not_on=_DEBUG, needs=("fixes/damon",))),
    _test("kvm/accessed_bits_test", tap=True, seconds=400,
          where=Where(needs=("aging", "readers"), once=True), on_debug="'*/anon/mglru'"),
    *_EVICTION,
    _test("kvm/powerpc/mmu_modes_test", tap=True, where=_POWERPC_FIXES),
    _test("kvm/powerpc/huge_memslot_test", tap=True, where=_POWERPC_FIXES),
    _test("kvm/powerpc/aging_race_test", tap=True, where=Where(("radix",))),
    _test("kvm/arm64/stage2_unmap_test", "-n 8", tap=True, seconds=600, on_debug="-n 2",
          where=Where(("vhe", "nvhe", "pkvm", "nested", "fwb"), needs=("arm64-unmap",))),
    _test("kvm/arm64/shadow_stage2_test", tap=True, seconds=300, where=Where(("nested",))),
    # It uses no KVM, so it runs once with MGLRU's walk and once without.
    _test("mm/lru_gen_look_around", tap=True, seconds=300,
          where=Where((*FIRST_MODES, "nvhe"), not_on=_DEBUG, needs=("policy",))),
    Test("guest_page_ins", scripts.HOT_SET, ("lab/measure/victims",), seconds=300,
         where=replace(_FIRST_DEFAULT, needs=("aging", "policy")), host=_COUNTING),
    _test("lab/measure/harm_test", "'zram/*'", "harm_zram", tap=True, where=_FIRST_DEFAULT,
          host=_COUNTING),
    # Linux 6.12 itself merges no writes to swap, and can be OOM-killed with little of it.
    _test("lab/measure/harm_test", "'disk/*'", "harm_disk", tap=True,
          where=replace(_FIRST_DEFAULT, needs=("evict", "fixes/reclaim")),
          host=replace(_DISK, icount=True)),
    # With 64K pages it misses the pages in per-CPU LRU batches, unless enough
    # other pages of its process make up for them. Without -w 0, a wrong count
    # is only a warning on an x86 that says it is virtual, as QEMU's does.
    _test("kvm/access_tracking_perf_test", "-b 32M -v 2 -w 0",
          where=Where(not_on=("debug", "64k"), once=True)),
    _test("kvm/dirty_log_test", "-i 4 -I 10", where=_UNNESTED),
    Test("demand_paging_test", scripts.demand_paging, ("kvm/demand_paging_test",), where=_UNNESTED),
    _test("kvm/memslot_modification_stress_test", "-b 8M -v 2 -i 10", where=_UNNESTED),
    _SHORT_STRESS,
    _test(STRESS, "-s 1 -t 3 -p vm_close,ksm,dontneed,punch_hole", "field_close_ksm_discard",
          seconds=240, where=_FIELD),
    _field("reported_free", "reported_free/*", where=_FIELD_NO_DEBUG),
    _field("stall", "stall/ksm", where=_FIELD, on_debug="'stall/ksm_numa_balancing'"),
    # The bound on instructions is for a kernel that is not instrumented.
    _field("kill", "count/kill", where=replace(_FIELD_NO_DEBUG, modes=("tdp", "radix")),
           host=_COUNTING),
    _field("kill_arm64", "count/kill", host=_COUNTING,
           where=replace(_FIELD_NO_DEBUG, modes=("vhe",), needs=("arm64-unmap",))),
    # It needs windows.patch, and MGLRU's walk.
    _field("idle_subscriber", "count/idle_subscriber",
           where=Where(("tdp", "vhe"), only_on=("debug", "kcsan", "mutants")), host=_COUNTING),
    # Elsewhere zram takes a huge page whole, and reclaim splits none.
    _test("lab/tests/pressure", "'memory_max/*'", "field_memory_max", tap=True, seconds=400,
          where=Where(("radix",), only_on=_DEFAULT, needs=("aging", "fixes/reclaim")),
          host=_COUNTING),
    _test("lab/tests/pressure", "'min_ttl/*'", "field_min_ttl", tap=True, seconds=240,
          where=_FIRST_DEFAULT),
    _test("lab/tests/backings", "'*/memory/*'", tap=True, seconds=400, where=_FIRST_DEFAULT),
    _test("lab/tests/backings", "'*/file/*'", "backings_file", tap=True, seconds=400,
          where=_FIRST_DEFAULT, host=_DISK),
    # On powerpc the lab's own patch dirties every page that is read back.
    _test("lab/tests/backings", "read_back", "backings_read_back", tap=True, seconds=240,
          where=Where(("tdp", "vhe"), only_on=_DEFAULT, needs=("clean-reads",)), host=_DISK),
    _test("lab/tests/writers", tap=True,
          where=Where((*FIRST_MODES, "shadow", "nested"), only_on=_DEFAULT), host=_DISK),
    _huge("verdict", _HUGE_ANY_MODE),
    _huge("spared"),
    _huge("after"),
    _huge("writes", replace(_HUGE_ANY_MODE, slow=True)),
    # Only the debug kernels have NUMA, and only x86 can make up a second node.
    _huge("migration", replace(_HUGE_DEBUG, modes=("tdp",)),
          replace(_COUNTING, append="numa=fake=2")),
    _test("lab/tests/huge_test", "verdict/anon", "huge_debug", tap=True, seconds=400,
          where=_HUGE_DEBUG, host=_COUNTING),
    _test("lab/tests/kpagewatch_test", name="huge_kpagewatch", tap=True, where=_HUGE,
          host=_COUNTING),
    *AGAIN_ON_DISK,
    _test("lab/measure/disk", "swap", "field_slow_disk_swap", where=_FIRST_DEFAULT,
          host=_SLOW_DISK),
    _test("lab/measure/disk", "file", "field_slow_disk_file", where=_FIRST_DEFAULT,
          host=_SLOW_DISK),
    _tool("memory", "tool_memory", tap=True, seconds=600, where=_TOOL,
          on_debug="memory/base"),
    _tool("huge", "tool_huge", tap=True, seconds=400,
          where=replace(_TOOL_DEFAULT, needs=("aging", "idle", "huge"))),
    _tool("policy", "tool_policy", tap=True, seconds=400, where=_TOOL_X86,
          check=promtool.check_with_alerts, host=replace(_ZRAM, append="psi=1")),
    _tool("limits", "tool_limits", tap=True, seconds=400, where=_TOOL_X86),
    _tool("disk", "tool_limits", "'any_swap/*'", tap=True, seconds=400, where=_TOOL_X86,
          host=_DISK),
    _tool("input", "tool_input", tap=True, where=_TOOL_DEFAULT, check=promtool.check),
    _tool("lockdown", "tool_input", "--lockdown", where=_TOOL_X86,
          host=replace(_ZRAM, append="lockdown=integrity")),
    Test("admin_page", scripts.admin_page, ("kvm/memslot_modification_stress_test", "kvm_mem"),
         where=_TOOL_DEFAULT),
    Test("mmu_lock_trace", scripts.lock_trace, ("lab/tests/locktrace",),
         where=Where(only_on=_DEBUG)),
    Test("module_unload", scripts.unload, ("kvm/demand_paging_test",),
         where=Where(("radix",), only_on=_DEBUG)),
)


def _mm(program: str, arguments: str = "", case: str = "", mglru: str = "y") -> Test:
    test = _test(program, arguments, tap=not program.startswith("kvm/"), seconds=300)
    name = f"{test.name}/{case}" if case else test.name
    return replace(test, name=name, command=f"echo {mglru} >{scripts.ENABLED} && {test.command}")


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
    swap: Swap = Swap()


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


def _watching(name: str, test: str, symptom: str, arches: tuple[str, ...] = _ALL) -> Mutant:
    return Mutant(name, arches, test, symptom, icount=True)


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
          ("split_leaf_untracked", "split", r"0x\w+ != 0x\w+ \(READ_ONCE"),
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
    Mutant("host_flush_skipped", ("x86",), "eviction_test race/vmm/all", _LOST_WRITE, smp=True),
    Mutant("written_page_unmarked", ("x86",), "writers kvmclock", "The write was lost",
           swap=Swap("disk")),
    Mutant("written_page_unmarked", ("powerpc",), "writers vpa", "The write was lost",
           swap=Swap("disk")),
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
    _watching("watched_page_stays_huge", "kpagewatch_test watch/anon",
              r"KVM has \d+ huge mappings|The bit of page \d+ is not 1"),
    # arm64 does not count its huge mappings.
    _watching("kept_page_stays_small", "huge_test verdict/anon", r"KVM has \d+ huge mappings",
              ("x86", "powerpc")),
    _watching("dense_page_split", "huge_test verdict/anon", "A dense huge page was split"),
    _watching("used_pages_evicted", "huge_test verdict/anon", r"Only \d+ of \d+ used pages"),
    _watching("split_leaves_clean", "huge_test verdict/shmem", _LOST_WRITE),
    _watching("any_reclaim_watches", "huge_test spared/idle_guest", r"\d+ watches began"),
    _watching("watch_outlives_shortage", "huge_test after/anon", "is watched after a minute"),
    _watching("watch_outlives_file", "kpagewatch_test end/kill", "are watched, and not 0"),
    _watching("split_undone", "huge_test after/khugepaged", "khugepaged undid a split"),
)


def _command(test: Test, settings: Settings, flavor: Flavor, mode: Mode, short: bool) -> str:
    command = test.command(settings, flavor, mode) if callable(test.command) else test.command
    if short and test.in_bochs:
        return f"{command.split()[0]} {test.in_bochs}"
    if flavor.name == "debug" and test.on_debug:
        return f"{command.split()[0]} {test.on_debug}"
    return command


def _host(test: Test, swap: Swap) -> Host:
    if test.host.swap:
        return test.host
    # Counted instructions say nothing while the host waits for a disk.
    return replace(test.host, swap=Swap() if test.host.icount else swap)


def select(settings: Settings, flavor: Flavor, mode: Mode, full: bool = True,
           swap: Swap = Swap()) -> list[Test]:
    """The TESTS for this host that T lets through, each with its command as text, and its swap."""
    tests = [test for test in TESTS
             if settings.wants(test.name) and test.where.includes(mode, flavor, settings.base)]
    may_cut = not full and not settings[variables.T]
    short = may_cut and mode.bochs
    if may_cut:
        tests = [test for test in tests if not test.where.slow]
    if short:
        tests = [test for test in tests if test.in_bochs is not None]
    if may_cut and not settings[variables.MODE] and mode.name not in FIRST_MODES:
        tests = [test for test in tests if not test.where.once]

    return [replace(test, command=_command(test, settings, flavor, mode, short),
                    host=_host(test, swap)) for test in tests]


def left_out(settings: Settings, test: Test, arch: Arch, mode: Mode) -> str:
    """Why a test is skipped with these topics, or nothing if it runs."""
    for need in (*mode.needs, *test.where.needs):
        if reason := selection.lacks(settings, need, arch):
            return reason
    return ""


def programs(tests: Iterable[Test]) -> list[str]:
    return sorted({name for test in tests for name in test.programs})


def program_of(mutant: Mutant) -> list[str]:
    """The program that its test runs, and those that this needs."""
    ending = "/" + mutant.test.split()[0]
    return programs(test for test in TESTS if test.programs and test.programs[0].endswith(ending))
