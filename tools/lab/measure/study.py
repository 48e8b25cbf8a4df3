# SPDX-License-Identifier: GPL-2.0
"""The one kind of study: cases on sides, and the goals and tables of its runs."""

import importlib
import math
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..build import userspace
from ..core import platforms
from ..core import variables as v
from ..core.platforms import Arch, Mode
from ..core.settings import Settings
from . import studies
from .cases import Case, Cut
from .hosts import Emulated, Host
from .store import Figures, Run
from .tables import Table, number


@dataclass(frozen=True)
class Goal:
    """The series' figure is at most `limit` times the base's, or `other`."""

    name: str
    base: float   # NaN if the base does not run it
    series: float
    limit: float
    other: tuple[str, float] | None = None   # a figure's name and value

    @property
    def reference(self) -> tuple[str, float]:
        return self.other or ("base", self.base)

    def met(self) -> bool:
        return self.series <= self.limit * self.reference[1]

    def cells(self) -> list[str]:
        """The base, the series, the ratio and the limit."""
        name, value = self.reference
        ratio = ""
        if value:
            decimals = 4 if self.series < value / 100 else 3
            ratio = f"{self.series / value:.{decimals}f}"
        return [number(self.base), number(self.series), ratio, f"{self.limit:.2f} x {name}"]


class Share(Goal):
    """The series' figure is a percentage, and itself at most `limit`."""

    def met(self) -> bool:
        return self.series <= self.limit

    def cells(self) -> list[str]:
        return ["" if math.isnan(self.base) else f"{self.base:.2f}%", f"{self.series:.2f}%", "",
                f"{self.limit:g}%"]


class Study:
    """A module of studies/ has one subclass, which takes the module's name.

    The module's docstring is its line in make help.
    """

    name = ""
    program = ""   # of programs/measure/; it prints the samples
    needs: tuple[str, ...] = ()   # further programs, as userspace.build() names them
    arches: Sequence[str] = tuple(platforms.ARCHES)
    variables: tuple[v.Variable[object], ...] = ()   # further ones that it reads; T picks cases
    clock = "icount"   # or wall: two CPUs, and one boot at a time
    timed = True       # its figures are read off that clock
    scale = 1
    limit = "memcg"    # or host: what is short of memory
    unit = "The goals:"   # the caption of their table
    in_full = False   # make bench FULL=1 runs it
    # Save a sample at once, and not when its boot has ended without a warning.
    eager = False
    # Its program reports OOM kills and goes on, so one in a boot's log is no error.
    survives_oom = False
    topics: tuple[str, ...] = ()   # those that it cannot be measured without
    # It is for show, and goes on with the topics that fit. A measurement must not.
    survives_conflicts = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    # Taking samples.

    def modes(self, arch: Arch) -> list[Mode]:
        """Each gets a run of its own. make bench measures every ARCH, whatever MODE names."""
        named = self.settings.modes(arch)
        if not named and self.in_full:
            return [arch.modes[0]]
        return named[:1]

    def cases(self, arch: Arch, mode: Mode) -> Iterable[Case]:
        """Those with the same round, kernel and set-up share a boot, in this order."""
        raise NotImplementedError

    def wanted(self, case: Case) -> bool:
        return v.T not in self.variables or self.settings.wants(str(case))

    def files(self, arch: Arch) -> list[Path]:
        """What every boot has in /bin."""
        return userspace.build(self.settings, arch, [f"lab/measure/{self.program}", *self.needs])

    def host(self, arch: Arch, mode: Mode, cases: Sequence[Case]) -> Host:
        return Emulated(self.settings, arch, mode, self.clock, cases,
                        self.program, self.files(arch))

    def accept(self, run: Run, case: Case, figures: Figures) -> Figures:
        """Return the values to save, or raise ValueError with what is wrong."""
        return figures

    def cut_short(self, case: Case, cut: Cut) -> Figures | None:
        """The values to save for a case that ended its boot, if that is a result."""
        return None

    def finish(self, arch: Arch, mode: Mode) -> None:
        """The last thing that its own target does, after the report."""

    # Showing a saved run.

    def goals(self, run: Run) -> Iterable[Goal]:
        return ()

    def tables(self, run: Run) -> dict[str, Table]:
        return {}

    def extracts(self, run: Run) -> dict[str, Table]:
        """Tables for the docs only, as they repeat figures of the others."""
        return {}

    def plots(self, run: Run) -> dict[str, str]:
        """SVG, by name."""
        return {}


def discover() -> dict[str, type[Study]]:
    found = {}
    for entry in pkgutil.iter_modules(studies.__path__):
        module = importlib.import_module(f"{studies.__name__}.{entry.name}")
        for kind in vars(module).values():
            if (isinstance(kind, type) and issubclass(kind, Study)
                    and kind.__module__ == module.__name__):
                kind.name, kind.__doc__ = entry.name, module.__doc__
                found[entry.name] = kind
    return found
