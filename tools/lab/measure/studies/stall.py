# SPDX-License-Identifier: GPL-2.0
"""time a guest's page faults while it is being aged"""

from statistics import median

from ...core import variables as v
from ...core.platforms import Arch, Mode
from ..cases import BASE, SERIES, Boot, Case
from ..store import Run
from ..study import Goal, Study
from ..tables import Table

_ROWS = {"wait_us": "total wait for mmu_lock, us", "waits": "waits",
         "p999_us": "99.9th percentile of a fault, us",
         "median_us": "median fault, us", "passes": "aging passes"}


class Less(Goal):
    def met(self) -> bool:
        return self.series < self.base


def _values(run: Run, side: str, key: str) -> list[float]:
    return [figures[key] for figures in run.rounds(side)]


class Stall(Study):
    program = "stall"
    arches = ("arm64", "powerpc")   # x86 ages without mmu_lock on the base too
    variables = (v.ROUNDS,)
    clock = "wall"

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        return [Case(side, {}, "stall", Boot(setup=()), number + 1, seconds=20)
                for number in range(self.settings[v.ROUNDS]) for side in (BASE, SERIES)]

    def goals(self, run: Run) -> list[Goal]:
        return [Less("wait for mmu_lock, us: the base's best round, the series' worst",
                     min(_values(run, "base", "wait_us")),
                     max(_values(run, "series", "wait_us")), 1)]

    def tables(self, run: Run) -> dict[str, Table]:
        def cell(values: list[float]) -> str:
            return f"{median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"

        return {"waits": Table(
            f"{run.find('base')['faults']:,.0f} faults a round, aged by "
            + ("MGLRU's walk" if run.mode.walks else "idle page tracking")
            + f". Median and range of {len(run.rounds('base'))} rounds.",
            ("emulated, wall time", "base", "series"),
            [[name, *(cell(_values(run, side, key)) for side in ("base", "series"))]
             for key, name in _ROWS.items()])}
