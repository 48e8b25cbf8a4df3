# SPDX-License-Identifier: GPL-2.0
"""The skips that each mode expects. Any other skip fails, and prints an entry for this list.

Add such an entry only if the case cannot run there, and say why.
"""

from dataclasses import KW_ONLY, dataclass

_ANY = ("*",)


@dataclass(frozen=True)
class Skip:
    """A skip is expected if it matches every field. Most hold shell globs."""

    tests: tuple[str, ...]            # their names in catalog.py
    reason: str                       # as the test prints it
    _: KW_ONLY
    why: str                          # it is right that the case does not run
    cases: tuple[str, ...] = _ANY
    modes: tuple[str, ...] = _ANY
    flavors: tuple[str, ...] = _ANY
    linuxes: tuple[str, ...] = _ANY
    swaps: tuple[str, ...] = _ANY
    without: str = ""                 # a topic that the kernel lacks
    only_base: bool = False           # with BASE=1
    only_package: bool = False        # in make test-deb


_AGING = ("lru_gen_aging_test", "lru_gen_reclaim_test", "lru_gen_idle_test")
_EVICTION = ("eviction_test", "eviction_test_disk")
_RACES = ("eviction_test_race", "eviction_test_race_disk")
_UNNESTED_ARM64 = ("vhe", "nvhe", "pkvm", "fwb")
_WALKS = ("walk", "walk/*", "stats/walk/*")
_NEED_BATCHING = ("*/batched", "*/batched_locked", "flip/batching", "*/0xf", "*/0x9")
_COUNT_BATCHES = ("batch/*", "gaps")

_BY_MODE = (
    Skip(_AGING, "MGLRU walks no page tables on this CPU", cases=_WALKS, modes=("nvhe", "radix"),
         why="MGLRU walks only where the CPU sets the accessed bit of the host's PTEs."),
    Skip((*_AGING, *_EVICTION, *_RACES), "KVM cannot run nested guests here",
         cases=("*/nested", "*/nested/*", "*/nested_thp", "*/el2", "nested/*", "el2/*"),
         modes=_UNNESTED_ARM64,
         why="On arm64, only the mode nested gives a guest an EL2."),
    Skip(("writers",), "KVM cannot run nested guests here", cases=("nested_guest",), modes=("vhe",),
         why="On arm64, only the mode nested gives a guest an EL2."),
    Skip(("huge_*",), "KVM cannot run nested guests here", cases=("*/nested", "*/nested/*"),
         modes=_UNNESTED_ARM64, why="On arm64, only the mode nested gives a guest an EL2."),
    Skip(("accessed_bits_test",), "smaps leaves out a VM that takes the lock",
         cases=("referenced/*",), modes=("pkvm",),
         why="pKVM's aging takes mmu_lock, which reading smaps must not."),
    Skip(_AGING, "the guest's faults set PG_referenced before the walk", cases=("walk/nested/*",),
         modes=("ept-noad",),
         why="Without A/D bits an L2's access is a full fault, which leaves the walk no news."),
    Skip(_EVICTION, "swap takes no large folios", cases=("batch/anon_mthp/*",), modes=("radix",),
         why="powerpc has no CONFIG_THP_SWAP, so reclaim splits them."),
    Skip(("mmu_modes_test",), "nested, * 4K pages: smaller than the host's", modes=("radix",),
         why="An L1's pages must be as large as the host's, which are 64K."),
)

_BY_FLAVOR = (
    Skip(_AGING, "MGLRU has no feature 0x0008", cases=_NEED_BATCHING, flavors=("nobatch",),
         why="This flavor is built without batched aging."),
    Skip((*_AGING, "accessed_bits_test", "damon_aging_test"), "THPs are larger than 32 MiB",
         cases=("*thp*",), flavors=("64k",),
         why="With 64K pages a THP has 512 MiB."),
    Skip(("stage2_unmap_test",), "pages_and_blocks/*: needs THPs of 2MiB", modes=("vhe",),
         flavors=("64k", "debug"),
         why="These flavors have 64K and 16K pages, and so larger THPs."),
    Skip(_EVICTION, "swap takes no large folios", cases=("batch/anon_mthp/*",), flavors=("64k",),
         why="arm64 has CONFIG_THP_SWAP only with 4K pages."),
    Skip(("kvm_mem_memory",), "needs huge pages of at most 2 MiB", cases=("memory/base",),
         modes=("vhe",), flavors=("debug",),
         why="With 16K pages a THP has 32 MiB, which is all of the test's guest."),
)

_BY_SERIES = (
    Skip(_EVICTION, "KVM does not count batches", cases=_COUNT_BATCHES, without="evict",
         why="That topic adds batched eviction."),
    Skip(("backings",), "KVM has no guest_memfd that can be mapped", cases=("*/guest_memfd",),
         linuxes=("6.12",),
         why="Linux 6.12 cannot map a guest_memfd."),
)

_ON_THE_BASE = (
    Skip(_AGING, "MGLRU has no feature 0x0008", cases=_NEED_BATCHING, only_base=True,
         why="The series adds batched aging."),
    Skip(("field_stall",), "MGLRU has no feature 0x0008", only_base=True,
         why="The series adds batched aging."),
    Skip(_AGING, "KVM has no lockless_aging parameter", cases=("*_locked", "flip/lockless_aging"),
         only_base=True,
         why="The series adds the parameter."),
    Skip(("aging_race_test",), "*/lockless_aging*", only_base=True,
         why="The series adds the parameter, whose file this test opens."),
    Skip(("mmu_lock_trace",), "*KNOB_LOCKLESS_AGING*", only_base=True,
         why="The series adds the parameter."),
    Skip(_AGING, "KVM has no aging statistics", cases=("stats/*",), only_base=True,
         why="The series adds the statistics."),
    Skip(("accessed_bits_test",), "KVM has no aging statistics", cases=("monitor/*",),
         only_base=True,
         why="The series adds the statistics."),
    Skip(_EVICTION, "KVM does not count batches", cases=_COUNT_BATCHES, only_base=True,
         why="The series adds batched eviction."),
    Skip(("field_idle_subscriber",), "needs the lab's windows.patch", only_base=True,
         why="That patch goes on top of the series."),
)

# None of these may match the reason for a missing part of the series.
_IN_A_PACKAGE = (
    *(Skip(_ANY, reason, only_package=True,
           why="A user's configuration may leave the option out.")
      for reason in ("needs CONFIG_*", "needs transparent huge pages*", "*thp_configured()*",
                     "*PAGE_IDLE_PATH*", "needs high-resolution timers", "got no folio of * pages",
                     "KVM cannot run * guests here", "*: no KVM_CAP_PPC_*",
                     "*: KVM lacks the capability", "KVM has no guest_memfd that can be mapped")),
    *(Skip(_ANY, reason, only_package=True,
           why="A user's configuration may have another page size.")
      for reason in ("THPs are larger than 32 MiB", "*: needs THPs of 2MiB",
                     "needs huge pages of at most * MiB", "swap takes no large folios",
                     "HPT, *: larger than the host's")),
    *(Skip(("backings_file", "field_slow_disk_*"), reason, only_package=True,
           why="make test-deb boots once, without disks unless its first test needs them.")
      for reason in ("needs a disk at /mnt", "The host has no disk")),
)

EXPECTED = (*_BY_MODE, *_BY_FLAVOR, *_BY_SERIES, *_ON_THE_BASE, *_IN_A_PACKAGE)
