# SPDX-License-Identifier: GPL-2.0
"""The goals, the table and the plot of make agents. bench/ takes its samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from . import plot, stats
from .store import Figures, Run
from .study import Goal, Share, Study
from .tables import Table, code, number, text

# By how many percent the agents that take a target shrink the guest. kvm_mem stops a little
# short of its target, and has to save 30% with the first.
SMALL_CUT, LARGE_CUT = 33, 53


def down_by(cut: int) -> str:
    return f"down by {cut}%"


@dataclass(frozen=True)
class _Row:
    """An agent and its setting: medians, of each guest set against its twin with no agent."""

    agent: str
    setting: str
    thp: bool
    rounds: int
    saved: float
    page_ins: float
    slowdown: stats.Estimate
    agent_ms: float

    def cells(self) -> list[str]:
        spread = f"{self.slowdown.low:.1f} to {self.slowdown.high:.1f}" if self.rounds > 1 else ""
        return [code(self.agent), text(self.setting), "on" if self.thp else "off",
                number(self.rounds), f"{self.saved:.1f}%", number(self.page_ins),
                f"{self.slowdown.value:.1f}%", spread, number(self.agent_ms)]


def _alone(run: Run, case: dict[str, object]) -> list[Figures]:
    twin: dict[str, object] = {**case, "agent": "none", "setting": ""}
    return run.rounds("series", **twin)


def _slowdowns(each: Figures, none: Figures) -> list[float]:
    """In percent, for each round. Older runs timed only the whole."""
    rounds = [name for name in each if name.startswith("round_")] or ["guest_ms"]
    return [100 * each[name] / none[name] - 100 for name in rounds]


def _rows(run: Run) -> list[_Row]:
    """Older runs had THP off, and no parameter for it."""
    cases = {tuple(sorted(case.items())): case for case in run.cases("series")}
    rows = []
    for case in cases.values():
        if case["agent"] == "none":
            continue
        pairs = list(zip(run.rounds("series", **case), _alone(run, case)))
        slowdowns = [percent for pair in pairs for percent in _slowdowns(*pair)]
        rows.append(_Row(
            case["agent"], case["setting"], case.get("thp", False), len(slowdowns),
            median(100 - 100 * each["held_mib"] / none["held_mib"] for each, none in pairs),
            median(each["page_ins"] for each, _ in pairs),
            stats.middle(slowdowns),
            median(each["agent_ms"] for each, _ in pairs)))
    return rows


class AgentTables(Study):
    name = "agents"
    unit = f"With `kvm_mem` {down_by(SMALL_CUT)}, and for `kvm_mem wss` in MiB:"

    def goals(self, run: Run) -> Iterator[Goal]:
        for row in _rows(run):
            if (row.agent, row.setting) == ("kvm_mem", down_by(SMALL_CUT)):
                thp = "THP on" if row.thp else "THP off"
                yield Share(f"memory held, {thp}", math.nan, 100 - row.saved, 70)
                yield Share(f"slowdown at worst, {thp}", math.nan, row.slowdown.high, 2)

        if {"agent": "none", "setting": "", "thp": True} in run.cases("series"):
            off, on = (run.median("series", "wss_mib", agent="none", setting="", thp=thp)
                       for thp in (False, True))
            yield Goal("working set, THP on", math.nan, on, 1.25, ("THP off", off))

    def tables(self, run: Run) -> dict[str, Table]:
        alone = _alone(run, run.cases("series")[0])
        return {"savings": Table(
            f"Left alone with THP off, the guest holds "
            f"{number(median(each['held_mib'] for each in alone))} MiB and takes "
            f"{number(median(each['guest_ms'] for each in alone))} ms of CPU. Medians:",
            ("agent", "setting", "THP", "rounds", "memory saved", "page-ins", "slowdown",
             "95% interval", "agent's CPU, ms"),
            [row.cells() for row in _rows(run)], 3)}

    def plots(self, run: Run) -> dict[str, str]:
        lines: dict[str, list[tuple[float, float]]] = {}
        for row in _rows(run):
            name = f"{row.agent}, THP" if row.thp else row.agent
            lines.setdefault(name, []).append((round(row.saved), row.page_ins))
        return {"plot": plot.lines(
            f"memcached on {run.arch.name}, emulated", "memory saved, %", "page-ins",
            {name: sorted(line) for name, line in lines.items()})}
