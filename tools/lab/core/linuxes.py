# SPDX-License-Identifier: GPL-2.0
"""The versions of Linux that there is a series for. To add one:

1. Add it to LINUXES, and give it a line in .ci/run.
2. Create an empty patches/VERSION/series, name a release in patches/VERSION/base, and run
   "make tree LINUX=VERSION".
3. Port the topics in that tree, under the same names and with their cover letters. Check the three
   hazards at the end of docs/packaging.md.
4. Run "make export", then "make check-series test cost victims bench stress ARCH=all", both with
   LINUX=VERSION.

If a version's Kconfig lacks an option of the lab's, turn that off in a fragment, as
configs/linux-6.12.config does.
"""

import re
from dataclasses import dataclass, replace

from .platforms import Mode
from .proc import LabError


@dataclass(frozen=True)
class Linux:
    name: str
    suite: str                        # of Debian, whose configuration make check-series tries
    locked: tuple[str, ...]           # the modes in which aging takes mmu_lock
    fragments: tuple[str, ...] = ()   # of configs/, on top of every host's

    def mode(self, mode: Mode) -> Mode:
        """A mode as it is in this version."""
        return replace(mode, lockless=mode.name not in self.locked)

    @property
    def folder(self) -> str:
        """Its series in the repository."""
        return f"patches/{self.name}"

    @property
    def new_files(self) -> str:
        """What comes before a new file's kernel path in the repository."""
        return "" if self == MAIN else f"{self.folder}/"

    @property
    def suffix(self) -> str:
        """Tells its source and its work tree in the cache from the main version's."""
        return "" if self == MAIN else f"-{self.name}"


# It has everything, and the one copy of the selftests and of kvm_mem.
MAIN = Linux("7.3", "trixie-backports", ("pkvm",))

LINUXES = {linux.name: linux for linux in (
    MAIN,
    Linux("6.12", "trixie", ("shadow",), ("linux-6.12",)),
)}


def of(version: str) -> Linux | None:
    """The one that a version such as 6.12.48 belongs to."""
    return LINUXES.get(".".join(version.split(".")[:2]))


def is_release(text: str) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+\.(0|[1-9]\d{0,5})", text, re.ASCII))


def sublevel(release: str) -> int:
    return int(release.rpartition(".")[2])


def parse_release(name: str, given: str) -> str:
    release = given.strip()
    if not is_release(release) or not of(release):
        raise LabError(f"{name} must be a release of {' or '.join(LINUXES)}, "
                       f"such as {MAIN.name}.1, not '{given}'")
    return release


def parse(name: str, given: str) -> Linux:
    """The Linux that a variable names."""
    if given.strip() not in LINUXES:
        raise LabError(f"unknown {name} '{given}': there is a series for {' and '.join(LINUXES)}")
    return LINUXES[given.strip()]
