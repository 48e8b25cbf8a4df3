# SPDX-License-Identifier: GPL-2.0
"""look for workloads that the series makes worse than the base"""

# scenarios.py lists the workloads, and margins.py says what counts as worse. ROUNDS is the number
# of seeds. To save boots, all seeds of a kernel share one for each kind of host. So a case's
# figures move a little with what ran before it, and with T.
#
# The time is emulated instructions, and any sleep. The workloads do nothing but touch their memory,
# so a ratio is larger than a real program's would be. The waits for a disk are not in the time: its
# page-ins and requests stand in for them, and are judged too. They depend a little on how fast the
# machine serves that disk. The sleeps of the cases with dirty page cache are left out too: see
# trial.h.

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...core import variables as v
from ...core.platforms import Arch, Mode, Swap
from .. import margins
from ..cases import BASE, SERIES, STEADY, Boot, Case, Cut, Side, under_kswapd
from ..margins import Comparison
from ..scenarios import CLASSIC_LRU, SCENARIOS, Excuse, Scenario
from ..store import Figures, Run
from ..study import Goal, Study
from ..tables import Table, number

# A count may exceed the base's by one batch of reclaim, as 0 against 3 pages says nothing.
FLOOR = 32
LOW_SWAPPINESS = 10
NOTABLE = 0.05   # a smaller change gets no row in the docs
MORE_SEEDS = 4   # times ROUNDS, for a scenario that scatters

_NO_HARM = "no harm"
_FAILURES = {"oom_kills": "OOM kills", "lost_writes": "lost writes", "hangs": "hangs",
             "warnings": "kernel warnings", "failed_allocations": "failed allocations"}


@dataclass(frozen=True)
class Cost:
    key: str
    title: str
    limit: float
    floor: int = FLOOR


_TIME = Cost("time_us", "time, us", 1.05, 0)
_PAGE_INS = Cost("page_ins", "page-ins", 1.05)
_WRITES = Cost("writes", "pages written", 1.10)
_WRITE_REQUESTS = Cost("write_requests", "write requests", 1.10)
_READ_REQUESTS = Cost("read_requests", "read requests", 1.10)
_IN_SWAP = Cost("in_swap", "pages left in swap", 1)
_SHOWN = (_TIME, _PAGE_INS, _WRITES, _WRITE_REQUESTS)


@dataclass(frozen=True)
class Bound(Goal):
    """The series' mean is at most `allowed`, which includes the noise and the floor."""

    allowed: float = 0

    def met(self) -> bool:
        return self.series <= self.allowed

    def cells(self) -> list[str]:
        *figures, limit = super().cells()
        return [*figures, f"{limit}: {number(self.allowed)}"]


@dataclass(frozen=True)
class Results:
    """A scenario's samples, by side, for the seeds that every side has."""

    scenario: Scenario
    sides: dict[str, list[Figures]]

    def failures(self, side: str, key: str) -> int:
        """In how many seeds it happened."""
        return sum(1 for figures in self.sides[side] if figures.get(key))

    def compare(self, side: str, cost: Cost) -> Comparison | None:
        """Over the seeds that ran to their end on that side and on the series."""
        pairs = [(other[cost.key], series[cost.key])
                 for other, series in zip(self.sides[side], self.sides["series"])
                 if cost.key in other and cost.key in series]
        return margins.compare(pairs) if pairs else None

    def failure_goals(self) -> Iterator[Goal]:
        """Only for what happened. The base excuses no lost write, as the check may be at fault."""
        for key, title in _FAILURES.items():
            base, series = (self.failures(side, key) for side in ("base", "series"))
            if not base and not series:
                continue
            name = f"{self.scenario.name}: seeds with {title}"
            if key == "failed_allocations":
                # On any kernel, kswapd fails to allocate a swap table in about one boot of two.
                yield Bound(name, base, series, 1, allowed=base + 1)
            else:
                yield Goal(name, base, series, 0 if key == "lost_writes" else 1)

    def cost_goal(self, cost: Cost) -> Bound | None:
        """With an excuse, the side that allows more sets the bound."""
        goals = []
        base = self.compare("base", cost)
        for side in self.sides:
            if side != "series" and (found := self.compare(side, cost)):
                goals.append(Bound(f"{self.scenario.name}: {cost.title}",
                                   base.other if base else float("nan"), found.series, cost.limit,
                                   (side, found.other), found.allowed(cost.limit, cost.floor)))
        return max(goals, key=lambda goal: goal.allowed - goal.series) if goals else None

    def goals(self) -> dict[Cost, Goal]:
        costs = [_TIME, _WRITES, _WRITE_REQUESTS]
        if self.scenario.disk:
            costs += [_PAGE_INS, _READ_REQUESTS]
        elif self.scenario.judge_page_ins:
            costs.append(_PAGE_INS)
        if self.scenario.swappiness <= LOW_SWAPPINESS:
            costs.append(_IN_SWAP)
        return {cost: goal for cost in costs if (goal := self.cost_goal(cost))}

    def cell(self, cost: Cost, with_means: bool) -> str:
        """In bold if it misses its goal."""
        found = self.compare("base", cost)
        if not found:
            return ""
        means = f"{found.other:,.0f} → {found.series:,.0f}"
        if found.other <= cost.floor:
            words = means
        elif with_means:
            words = f"{means}, {found.ratio()}"
        else:
            words = found.ratio()
        goal = self.goals().get(cost)
        return f"**{words}**" if goal and not goal.met() else words

    def stands_out(self) -> bool:
        """Whether it has a remark, or a cost that changes by more than NOTABLE and the noise."""
        return self.verdict() != _NO_HARM or any(
            abs(found.series - found.other) > max(NOTABLE * found.other, found.noise, cost.floor)
            for cost in _SHOWN if (found := self.compare("base", cost)))

    def verdict(self) -> str:
        notes = [f"{title}: {self.failures('base', key)} → {self.failures('series', key)}"
                 for key, title in _FAILURES.items()
                 if self.failures("base", key) or self.failures("series", key)]
        goals = [*self.failure_goals(), *self.goals().values()]
        if not all(goal.met() for goal in goals):
            return ", ".join(["**worse**", *notes])
        if any(goal.series > max(cost.limit * goal.reference[1], goal.reference[1] + cost.floor)
               for cost, goal in self.goals().items()):
            notes.append("over a limit, within the noise")
        if excuse := self.scenario.excuse:
            notes.append(f"within {excuse.value}")
        return ", ".join(notes) or _NO_HARM


def _sides(scenario: Scenario) -> dict[Side, Scenario]:
    """Each side, and the scenario as it runs there."""
    sides = {BASE: scenario, SERIES: scenario}
    if scenario.excuse is Excuse.LOOP:
        sides[replace(BASE, name=scenario.excuse.value)] = replace(scenario, classic=True)
    elif scenario.excuse is Excuse.SMAPS:
        sides[replace(BASE, name=scenario.excuse.value)] = replace(scenario, thp=False)
    return sides


def _boot(scenario: Scenario, arch: Arch) -> Boot:
    boot = Boot(STEADY, swap=Swap("disk" if scenario.disk else "zram"))
    if scenario.limit != "kswapd":
        return boot
    # An allocation can fail here, and its stack on the console would stop the study. The program
    # counts such warnings instead, and copies them to the boot's log.
    return under_kswapd(replace(boot, setup=(*STEADY, "dmesg -n 4")), arch, 128)


def _results(run: Run) -> Iterator[Results]:
    for scenario in SCENARIOS:
        names = [side.name for side in _sides(scenario)]
        seeds = [params for params in run.cases("series") if params["case"] == scenario.name
                 and all(params in run.cases(name) for name in names)]
        if seeds:
            yield Results(scenario, {name: [run.find(name, **params) for params in seeds]
                                     for name in names})


def _table(caption: str, cases: list[Results], with_means: bool) -> Table:
    titles = [cost.title if with_means else cost.title.partition(",")[0] for cost in _SHOWN]
    return Table(caption, ("workload", *titles, "result"), [
        [results.scenario.name, *(results.cell(cost, with_means) for cost in _SHOWN),
         results.verdict()] for results in cases])


class Harm(Study):
    program = "harm"
    survives_oom = True
    variables = (v.ROUNDS, v.T)
    unit = "The mean of the seeds. What is allowed includes the noise:"

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        # The first case's swap names the run, and most of it is on zram.
        for scenario in sorted(SCENARIOS, key=lambda scenario: scenario.disk):
            seeds = self.settings[v.ROUNDS] * (MORE_SEEDS if scenario.scatters else 1)
            for seed in range(1, seeds + 1):
                for side, variant in _sides(scenario).items():
                    # After an OOM kill in the same boot, a failing script would pass for a hang.
                    command = f"{variant.command(arch, seed)} || echo harm: failed=$?"
                    yield Case(side, {"case": scenario.name, "seed": seed}, command,
                               _boot(scenario, arch), seconds=1,
                               label=f"{scenario.name}, seed {seed}")

    def cut_short(self, case: Case, cut: Cut) -> Figures | None:
        """The program itself reports OOM kills, so a boot that ends without its line has hung."""
        return {"hangs": 1}

    def accept(self, run: Run, case: Case, figures: Figures) -> Figures:
        if "failed" in figures:
            raise ValueError(f"the program ended with status {figures['failed']:.0f}: "
                             f"see this boot's log in {self.settings.cache.root / 'logs'}")
        if (figures["enabled"] == 0) != (CLASSIC_LRU in case.command):
            raise ValueError(f"lru_gen/enabled read {int(figures['enabled']):#x}")
        return figures

    def goals(self, run: Run) -> Iterator[Goal]:
        for results in _results(run):
            yield from results.failure_goals()
            yield from results.goals().values()

    def tables(self, run: Run) -> dict[str, Table]:
        return {"means": _table(
            "The mean of the seeds, base → series, and their ratio with its 95% interval:",
            list(_results(run)), with_means=True)}

    def extracts(self, run: Run) -> dict[str, Table]:
        every = list(_results(run))
        shown = [results for results in every if results.stands_out()]
        return {"ratios": _table(
            f"The series divided by the base, with its 95% interval, for {len(shown)} of the "
            f"{len(every)} cases. The others change by under {NOTABLE:.0%}, or by less than their "
            "noise. Less is better, and small counts are given as base → series.",
            shown, with_means=False)}
