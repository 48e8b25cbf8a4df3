# SPDX-License-Identifier: GPL-2.0
"""What the emulated host and the native one have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from ..measure.sampling import Figures
from .workloads import Case

LRU_GEN = Path("/sys/kernel/mm/lru_gen/enabled")
THP = Path("/sys/kernel/mm/transparent_hugepage/enabled")
ZRAM_CONTROL = Path("/sys/class/zram-control")
CGROUPS = Path("/sys/fs/cgroup")
DISK_MIB = 16

OnResult = Callable[[Case, Figures], None]


def thp_setting(case: Case) -> str:
    """QEMU asks for THP with madvise()."""
    return "madvise" if case.thp else "never"


def swap_mib(scale: int) -> int:
    return 512 * scale


class Host(Protocol):
    mode: str
    kernels: dict[str, dict[str, str]]
    machine: dict[str, str | int]

    def run(self, side: str, cases: Sequence[Case], seed: int,
            on_result: OnResult) -> None:
        """Run each case once, and report each as it ends."""
