# SPDX-License-Identifier: GPL-2.0
"""The table and the plot of make agents. bench/ takes its samples."""

from collections.abc import Iterator
from statistics import median

from . import plot
from .store import Run
from .study import Study
from .tables import Table, code, number, text


def _rows(run: Run) -> Iterator[tuple[str, str, list[float]]]:
    """Each agent and setting, with the median of each figure over the rounds."""
    alone = run.rounds("series", agent="none", setting="")
    for agent, setting in dict.fromkeys((case["agent"], case["setting"])
                                        for case in run.cases("series")):
        rounds = [(100 - 100 * each["held_mib"] / none["held_mib"], each["page_ins"],
                   100 * each["guest_ms"] / none["guest_ms"] - 100, each["agent_ms"])
                  for each, none in zip(run.rounds("series", agent=agent, setting=setting), alone)]
        if agent != "none":
            yield agent, setting, [median(column) for column in zip(*rounds)]


class AgentTables(Study):
    name = "agents"

    def tables(self, run: Run) -> dict[str, Table]:
        alone = run.find("series", agent="none", setting="")
        return {"savings": Table(
            f"Left alone, the guest holds {number(alone['held_mib'])} MiB and takes "
            f"{number(alone['guest_ms'])} ms of CPU. The median round:",
            ("agent", "setting", "memory saved", "page-ins", "slowdown", "agent's CPU, ms"),
            [[code(agent), text(setting), f"{saved:.1f}%", number(page_ins), f"{slower:.1f}%",
              number(cpu)] for agent, setting, (saved, page_ins, slower, cpu) in _rows(run)], 2)}

    def plots(self, run: Run) -> dict[str, str]:
        lines: dict[str, list[tuple[float, float]]] = {}
        for agent, _, (saved, page_ins, *_) in _rows(run):
            lines.setdefault(agent, []).append((round(saved), page_ins))
        return {"plot": plot.lines(
            f"memcached on {run.arch.name}, emulated", "memory saved, %", "page-ins",
            {name: sorted(line) for name, line in lines.items()})}
