# SPDX-License-Identifier: GPL-2.0
"""The variables given to make, checked."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from . import platforms
from .cache import Cache
from .platforms import Arch, Mode
from .proc import LabError

LAB = Path(__file__).resolve().parents[1]


class Settings:
    def __init__(self, variables: Mapping[str, str],
                 repo: Path = LAB.parent.parent) -> None:
        self._variables = variables
        self.repo = repo
        self.arches = self._arches()
        self.flavor = self.get("FLAVOR", "default")
        self.base = self.flag("BASE")
        origin = self.get("FROM", "patches")
        if origin not in ("patches", "tree"):
            raise LabError(f"unknown FROM '{origin}': use patches or tree")
        self.from_tree = origin == "tree"

    def get(self, name: str, default: str = "") -> str:
        return self._variables.get(name) or default

    def flag(self, name: str) -> bool:
        value = self.get(name, "0")
        if value not in ("0", "1"):
            raise LabError(f"{name} must be 0 or 1, not '{value}'")
        return value == "1"

    def words(self, name: str) -> list[str]:
        return self.get(name).replace(",", " ").split()

    def path(self, name: str) -> Path | None:
        value = self.get(name)
        return Path(value).expanduser().resolve() if value else None

    def _arches(self) -> list[Arch]:
        name = self.get("ARCH", platforms.host().name)
        if name == "all":
            return list(platforms.ARCHES.values())
        for arch in platforms.ARCHES.values():
            if name in (arch.name, arch.machine):
                return [arch]
        raise LabError(f"unknown ARCH '{name}': "
                       f"use {', '.join(platforms.ARCHES)} or all")

    def modes(self, arch: Arch) -> list[Mode]:
        """The modes of `arch` that MODE names, or all of them."""
        names = self.words("MODE")
        if not names:
            return list(arch.modes)
        elsewhere = {mode.name for other in self.arches if other != arch
                     for mode in other.modes}
        return [platforms.mode(arch, name) for name in names
                if name not in elsewhere]

    @cached_property
    def cache_dir(self) -> Path:
        home = self.path("XDG_CACHE_HOME") or Path.home() / ".cache"
        return self.path("CACHE") or home / "kvm-aging"

    @cached_property
    def cache(self) -> Cache:
        """The cache, which is created on first use."""
        return Cache(self.cache_dir)

    @property
    def tree(self) -> Path:
        return self.path("TREE") or self.cache_dir / "tree"

    def close(self) -> None:
        if "cache" in vars(self):
            self.cache.close()
            del self.cache
