# SPDX-License-Identifier: GPL-2.0
"""What an entry of the catalog says: what to run, where, and in what kind of host."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core import platforms
from ..core.platforms import Flavor, Mode, Swap
from ..core.settings import Settings

_MODES = [mode for arch in platforms.ARCHES.values() for mode in arch.modes]
ALL_MODES = tuple(mode.name for mode in _MODES)
# Those that age in a way of their own.
AGING_MODES = tuple(mode.name for mode in _MODES if not mode.unmap_only)
FIRST_MODES = tuple(arch.modes[0].name for arch in platforms.ARCHES.values())


@dataclass(frozen=True)
class Where:
    """The modes and kernels that a test runs on."""

    modes: tuple[str, ...] = AGING_MODES
    only_on: tuple[str, ...] = ()   # flavors; empty for all
    not_on: tuple[str, ...] = ()    # flavors, and "base" for the unpatched kernel
    # It is skipped without these topics. "evict" also means the architecture's evict/ARCH.
    needs: tuple[str, ...] = ("aging",)
    # Without T or MODE, make test runs it only in an architecture's first mode.
    once: bool = False
    slow: bool = False              # without T, only make test-full runs it
    deb: bool = False               # make test-deb runs it without T

    def includes(self, mode: Mode, flavor: Flavor, base: bool) -> bool:
        if base and "base" in self.not_on:
            return False
        if self.only_on and flavor.name not in self.only_on:
            return False
        return mode.name in self.modes and flavor.name not in self.not_on


@dataclass(frozen=True)
class Host:
    """What a test needs of its host. Tests that need the same share a boot."""

    icount: bool = False       # it counts instructions
    swap: Swap | None = None   # if not SWAP's
    smp: bool = False          # two CPUs, which Bochs gives only on request
    append: str = ""           # kernel arguments


@dataclass(frozen=True)
class Test:
    name: str
    # For busybox sh. catalog.select() turns a function into its result.
    command: str | Callable[[Settings, Flavor, Mode], str]
    programs: tuple[str, ...] = ()   # as userspace.build() names them
    tap: bool = False                # count its subtests
    seconds: int = 180               # the time that it may need
    where: Where = Where()
    host: Host = Host()
    # An emulated kernel with KASAN and lockdep is some 25 times slower.
    on_debug: str = ""               # the arguments there, if they differ
    # Bochs is slower still. Without T, make test runs only the tests that have this there.
    in_bochs: str | None = None      # their arguments, or "" for the usual ones
    # A check of its output that cannot be made in the host. It returns what is wrong.
    check: Callable[[Settings, list[str]], str] | None = None
