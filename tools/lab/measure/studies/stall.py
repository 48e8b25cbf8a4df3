# SPDX-License-Identifier: GPL-2.0
"""time a guest's page faults while it is being aged"""

from collections.abc import Sequence
from statistics import median

from ...core import variables as v
from ...core.platforms import Arch, Mode
from ..cases import BASE, SERIES, Boot, Case
from ..store import Run
from ..study import Goal, Study
from ..tables import Table

ROWS = {"wait_us": "total wait for mmu_lock, us", "waits": "waits",
        "p999_us": "99.9th percentile of a fault, us",
        "median_us": "median fault, us", "passes": "passes"}


class Less(Goal):
    def met(self) -> bool:
        return self.series < self.base


def values(run: Run, side: str, key: str) -> list[float]:
    return [figures[key] for figures in run.rounds(side)]


class Stall(Study):
    program = "stall"
    arches: Sequence[str] = ("arm64", "powerpc")   # x86 ages without mmu_lock on the base too
    variables = (v.ROUNDS,)
    clock = "wall"
    command = "stall"

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        return [Case(side, {}, self.command, Boot(setup=()), number + 1, seconds=20)
                for number in range(self.settings[v.ROUNDS]) for side in (BASE, SERIES)]

    def goals(self, run: Run) -> list[Goal]:
        return [Less("wait for mmu_lock, us: the base's best round, the series' worst",
                     min(values(run, "base", "wait_us")),
                     max(values(run, "series", "wait_us")), 1)]

    def work(self, mode: Mode) -> str:
        return "aged by " + ("MGLRU's walk" if mode.walks else "idle page tracking")

    def tables(self, run: Run) -> dict[str, Table]:
        def cell(rounds: list[float]) -> str:
            return f"{median(rounds):,.0f} ({min(rounds):,.0f} to {max(rounds):,.0f})"

        return {"waits": Table(
            f"{run.find('base')['faults']:,.0f} faults a round, {self.work(run.mode)}. "
            f"Median and range of {len(run.rounds('base'))} rounds.",
            ("emulated, wall time", "base", "series"),
            [[name, *(cell(values(run, side, key)) for side in ("base", "series"))]
             for key, name in ROWS.items()])}
