# SPDX-License-Identifier: GPL-2.0
"""The values of the variables in one run, and the cache that they name."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from . import linuxes, platforms, variables
from .cache import Cache
from .linuxes import Linux
from .platforms import Arch, Flavor, Mode, Swap
from .proc import Item, LabError
from .variables import Value, Variable

LAB = Path(__file__).resolve().parents[1]


class Settings:
    """settings[variables.RUNS] is the typed value of RUNS.

    A target's variables, `reads`, are parsed here, so that bad input stops it
    before it starts. It can read no others. A test may leave `reads` out.
    """

    def __init__(self, given: Mapping[str, str],
                 reads: Collection[Variable[object]] | None = None) -> None:
        self.repo = LAB.parents[1]
        self._given = given
        self._open = reads is None
        self._values = {variable: self._parse(variable) for variable in reads or ()}

    def _parse(self, variable: Variable[object]) -> Any:
        text = self._given.get(variable.name, "")
        return variable.parse(variable.name, text) if text.strip() else variable.default

    def __getitem__(self, variable: Variable[Value]) -> Value:
        assert self._open or variable in self._values, f"commands.py omits {variable.name}"
        value: Value = self._parse(variable) if self._open else self._values[variable]
        return value

    def is_given(self, variable: Variable[object]) -> bool:
        """Is it set, and one that this target reads?"""
        is_read = self._open or variable in self._values
        return is_read and bool(self._given.get(variable.name, "").strip())

    def changed(self, **texts: str) -> "Settings":
        """These settings with some variables set anew, and the same cache."""
        other = Settings({**self._given, **texts})
        other.repo, other.cache = self.repo, self.cache
        return other

    @property
    def arches(self) -> list[Arch]:
        return self[variables.ARCH] or [platforms.host()]

    @property
    def linux(self) -> Linux:
        """What LINUX names, or else the version of RELEASE."""
        linux = self[variables.LINUX]
        if not self.is_given(variables.RELEASE):
            return linux
        release = self[variables.RELEASE]
        if self.is_given(variables.LINUX) and linuxes.of(release) != linux:
            raise LabError(f"RELEASE is {release}, and LINUX is {linux.name}")
        return linuxes.of(release) or linux

    @cached_property
    def main(self) -> "Settings":
        """Those for the selftests, the lab's programs and kvm_mem: of the main version."""
        if self.linux == linuxes.MAIN:
            return self
        return self.changed(LINUX="", RELEASE="", FROM="", TREE="", KERNEL_SRC="", TOPICS="")

    @property
    def topics(self) -> tuple[str, ...]:
        """What TOPICS names. Nothing stands for the whole series."""
        return tuple(self[variables.TOPICS]) if self.is_given(variables.TOPICS) else ()

    @property
    def flavor(self) -> str:
        return self[variables.FLAVOR] or "default"

    @property
    def base(self) -> bool:
        return self[variables.BASE]

    @property
    def from_tree(self) -> bool:
        return self.is_given(variables.FROM) and self[variables.FROM] == "tree"

    @property
    def tree(self) -> Path:
        return self[variables.TREE] or self.cache_dir / f"tree{self.linux.suffix}"

    @property
    def swap(self) -> Swap:
        swap = Swap(self[variables.SWAP], self[variables.SWAP_MS])
        if swap.delay_ms and not swap.on_disk:
            raise LabError("SWAP_MS slows a disk down: add SWAP=disk or SWAP=zswap")
        return swap

    def modes(self, arch: Arch) -> list[Mode]:
        """The modes of `arch` that MODE names, or all that can have SWAP."""
        elsewhere = {mode.name for other in self.arches if other != arch
                     for mode in other.modes}
        named = [platforms.mode(arch, name) for name in self[variables.MODE]
                 if name not in elsewhere]
        for mode in named:
            if mode.bochs and self.swap.on_disk:
                raise LabError(f"MODE={mode.name} runs in Bochs, which has no disk: "
                               f"leave out SWAP={self.swap.name}")
        usable = [mode for mode in arch.modes if not (mode.bochs and self.swap.on_disk)]
        return list(map(self.linux.mode, named if self[variables.MODE] else usable))

    def kernels(self) -> list[tuple[Arch, Flavor]]:
        """What ARCH and FLAVOR name."""
        return [(arch, platforms.flavor(arch, self.flavor)) for arch in self.arches]

    def hosts(self) -> list[tuple[Arch, Mode]]:
        """What ARCH and MODE name. Without MODE, the first of each architecture."""
        return [(arch, mode) for arch in self.arches
                for mode in self.modes(arch)[:None if self[variables.MODE] else 1]]

    def wants(self, name: str) -> bool:
        """Does T let this through?"""
        return any(word in name for word in self[variables.T] or [""])

    def select(self, what: str, items: Iterable[Item], name: Callable[[Item], str]) -> list[Item]:
        """The items that T lets through, of which there must be one."""
        items = list(items)
        chosen = [item for item in items if self.wants(name(item))]
        if not chosen:
            raise LabError(f"T matches no {what}: use a part of "
                           + ", ".join(dict.fromkeys(map(name, items))))
        return chosen

    def out(self, default: str) -> Path:
        """Create the folder that OUT names, or else `default` in the cache."""
        out = self[variables.OUT] or self.cache.root / default
        if out.exists() and not out.is_dir():
            raise LabError(f"OUT: {out} is not a folder")
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise LabError(f"OUT: cannot write to {out}")
        return out

    @cached_property
    def cache_dir(self) -> Path:
        home = self[variables.XDG_CACHE_HOME] or Path.home() / ".cache"
        return self[variables.CACHE] or home / "kvm-aging"

    @cached_property
    def cache(self) -> Cache:
        """The cache, which is created on first use."""
        return Cache(self.cache_dir)

    def close(self) -> None:
        if "cache" in vars(self):
            self.cache.close()
            del self.cache
