# SPDX-License-Identifier: GPL-2.0
"""The tests that run in an emulated host."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..core.platforms import Arch, Flavor, Mode
from ..core.proc import LabError
from ..core.settings import Settings
from . import admin, field, locktrace

_ENABLED = "/sys/kernel/mm/lru_gen/enabled"
_BATCHING = 0x0008


@dataclass(frozen=True)
class Test:
    name: str
    command: str                      # for busybox sh
    programs: tuple[str, ...] = ()    # as userspace.build() names them
    tap: bool = False                 # count its subtests
    modes: tuple[str, ...] = ()       # where it runs; empty for everywhere
    seconds: int = 180                # its share of the boot's timeout
    icount: bool = False              # needs a host that counts instructions


def _selftest(program: str, arguments: str = "", tap: bool = False,
              modes: tuple[str, ...] = (), seconds: int = 180) -> Test:
    name = program.rpartition("/")[2]
    return Test(name, f"{name} {arguments}", (program,), tap, modes, seconds)


# With nesting enabled each of their VMs has an EL2, and they take minutes.
_UNNESTED = ("tdp", "shadow", "vhe", "nvhe", "pkvm", "radix")

TESTS = (
    _selftest("kvm/lru_gen_aging_test", tap=True, seconds=900),
    _selftest("kvm/lru_gen_random_test", "-s 1", tap=True, seconds=600),
    _selftest("kvm/aging_vm_churn_test", tap=True, seconds=300),
    _selftest("kvm/damon_aging_test", tap=True),
    _selftest("kvm/powerpc/mmu_modes_test", tap=True, modes=("radix",)),
    _selftest("kvm/powerpc/huge_memslot_test", tap=True, modes=("radix",)),
    _selftest("kvm/powerpc/aging_race_test", tap=True, modes=("radix",)),
    _selftest("kvm/arm64/stage2_unmap_test", "-n 8", tap=True, seconds=600,
              modes=("vhe", "nvhe", "pkvm", "nested", "fwb")),
    # It uses no KVM, so it runs once with MGLRU's walk and once without.
    _selftest("mm/lru_gen_look_around", tap=True, seconds=300,
              modes=("tdp", "vhe", "nvhe", "radix")),
    _selftest("kvm/access_tracking_perf_test", "-b 32M -v 2"),
    _selftest("kvm/dirty_log_test", "-i 4 -I 10", modes=_UNNESTED),
    _selftest("kvm/demand_paging_test", "-u MISSING -b 8M -v 2",
              modes=_UNNESTED),
    _selftest("kvm/memslot_modification_stress_test", "-b 8M -v 2 -i 10",
              modes=_UNNESTED),
)

# An emulated kernel with KASAN and lockdep is some 25 times slower. These
# tests get other arguments there, or with None are left to the other kernels.
_ON_DEBUG = {
    "lru_gen_aging_test": "'*/batched'",
    "lru_gen_random_test": "-s 1 -n 1",
    "stage2_unmap_test": "-n 2",
    "lru_gen_look_around": None,
    "aging_vm_churn_test": None,  # it would count KASAN's quarantine
    "damon_aging_test": None,
    "access_tracking_perf_test": None,
    "dirty_log_test": None,
    "demand_paging_test": None,
    "memslot_modification_stress_test": None,
    "field_reported_free": None,
}


def _for_debug(tests: list[Test]) -> list[Test]:
    return [replace(test, command=f"{test.name} {_ON_DEBUG[test.name]}")
            if test.name in _ON_DEBUG else test
            for test in tests if _ON_DEBUG.get(test.name, "") is not None]


def _enabled(mode: Mode, batching: bool) -> Test:
    value = mode.enabled if batching else mode.enabled & ~_BATCHING
    return Test("lru_gen_enabled", f'cat {_ENABLED}; '
                f'[ "$(cat {_ENABLED})" = {value:#06x} ]', seconds=10)


def _unload(flavor: Flavor) -> Test:
    """Unload KVM straight after a VM's end, then show that it loads again."""
    guest = "demand_paging_test -b 8M"
    steps = [guest, *(f"rmmod {name}" for name in reversed(flavor.modules)),
             "[ ! -e /sys/module/kvm ]", "sleep 1",
             *(f"insmod /modules/{name}.ko" for name in flavor.modules), guest]
    return Test("module_unload", " && ".join(steps),
                ("kvm/demand_paging_test",))


def wanted(settings: Settings, name: str) -> bool:
    words = settings.words("T")
    return not words or any(word in name for word in words)


def modes(settings: Settings, arch: Arch, flavor: Flavor) -> list[Mode]:
    chosen = [mode for mode in settings.modes(arch)
              if not flavor.modes or mode.name in flavor.modes]
    if not chosen and len(settings.arches) == 1 and settings.get("FLAVOR"):
        raise LabError(f"FLAVOR '{flavor.name}' of {arch.name} boots only "
                       f"in MODE {', '.join(flavor.modes)}")
    return chosen


def select(settings: Settings, flavor: Flavor, mode: Mode) -> list[Test]:
    tests = [_enabled(mode, flavor.batching and not settings.base),
             *(test for test in TESTS
               if mode.name in test.modes
               or not (test.modes or mode.unmap_only))]
    tests += [Test(test.name, test.command, test.programs, test.tap,
                   seconds=test.seconds, icount=test.icount)
              for test in field.tests(flavor, mode)]
    if (flavor.name == "default" and not settings.base
            and mode.name in ("tdp", "vhe", "radix")):
        tests.append(Test("admin_page", admin.command(settings, mode),
                          admin.PROGRAMS))
    if flavor.name == "debug":
        tests = _for_debug(tests)
        tests.append(Test("mmu_lock_trace", locktrace.command(flavor.arch, mode),
                          locktrace.PROGRAMS))
    if flavor.name == "64k":
        # It misses the pages in per-CPU LRU batches, unless enough other
        # pages of its process make up for them.
        tests = [test for test in tests
                 if test.name != "access_tracking_perf_test"]
    if flavor.modules:
        tests.append(_unload(flavor))
    return [test for test in tests if wanted(settings, test.name)]


def programs(tests: Iterable[Test]) -> list[str]:
    return sorted({program for test in tests for program in test.programs})
