# SPDX-License-Identifier: GPL-2.0
"""What a study asks for: commands, each on a side and in a boot."""

from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from ..core.platforms import Arch, Flavor, Swap
from .store import Params

LRU_GEN = Path("/sys/kernel/mm/lru_gen/enabled")
BATCHING = 0x0008   # its bit

STEADY = (
    # Where mappings land decides how many page tables a pass visits.
    "echo 0 > /proc/sys/kernel/randomize_va_space",
    # The per-CPU free lists would size themselves by the runs before, which
    # changes the cost of freeing an evicted page.
    "echo 8 > /proc/sys/vm/percpu_pagelist_high_fraction",
)
UNSWAPPABLE_ROOT = "rootfstype=ramfs"   # a kernel argument
# /dev/zram1, for page cache.
DISK = ("cat /sys/class/zram-control/hot_add >/dev/null", "echo 2G >/sys/block/zram1/disksize")


@dataclass(frozen=True)
class Side:
    """One of the things compared: a kernel, and commands that set it up."""

    name: str
    patched: bool = True
    flavor: Flavor | None = None   # if not FLAVOR
    setup: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()   # if not TOPICS

    @property
    def kernel(self) -> str:
        name = "+".join(self.topics) or ("series" if self.patched else "base")
        return f"{name}-{self.flavor.name}" if self.flavor else name


BASE = Side("base", patched=False)
SERIES = Side("series")
CLASSIC = Side("classic", patched=False, setup=(f"echo n >{LRU_GEN}",))


@dataclass(frozen=True)
class Boot:
    """What a case needs of its host."""

    setup: tuple[str, ...] = STEADY
    memory_mib: int = 2048
    append: str = ""               # kernel arguments
    files: tuple[Path, ...] = ()   # for /bin, beside the study's programs
    name: str = ""                 # sets apart boots that are otherwise equal
    swap: Swap | None = None       # if not SWAP's


def under_kswapd(boot: Boot, arch: Arch, memory_mib: int) -> Boot:
    """For cases that lock all spare memory, and must not find the programs swappable.

    A host with pages of 64 KiB gets 1 GiB, in place of `memory_mib`.
    """
    return replace(boot, memory_mib=memory_mib if arch.page_size == 4096 else 1024,
                   append=UNSWAPPABLE_ROOT)


class Cut(Enum):
    """Why a boot ended before its cases had."""

    OOM_KILL = "the OOM killer ran"   # as the console puts it
    HANG = "the host hung"


@dataclass(frozen=True)
class Case:
    """A command that prints one line "PROGRAM: key=value ...", a sample."""

    side: Side
    params: Params    # what tells it from the side's other cases
    command: str
    boot: Boot = Boot()
    round: int = 1
    seconds: int = 5    # roughly, in an emulated host
    workload: str = ""  # if not the study's name
    label: str = ""     # if not made of the parameters

    def __str__(self) -> str:
        return self.label or ", ".join(
            name if value is True else f"{name}={value}"
            for name, value in self.params.items() if value is not False)
