# SPDX-License-Identifier: GPL-2.0
"""The tables of make report."""

from collections.abc import Sequence

from ..core import markdown
from . import stats
from .compare import HEADLINES, METRICS, Change, Group, total


def _number(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) else markdown.number(value)


def _median(values: Sequence[float]) -> str:
    if not values:
        return ""
    middle = stats.middle(values)
    low, high = _number(middle.low), _number(middle.high)
    return _number(middle.value) + f" ({low}–{high})" * (low != high)


def verdict(change: Change | None) -> str:
    if not change or not change.estimate:
        return change.verdict if change else ""
    size, unit = change.estimate, "%" * change.relative
    if size.low == size.high == 0:
        return change.verdict
    digits = 1 if change.relative else 2
    interval = f"({size.low:+.{digits}f} to {size.high:+.{digits}f}{unit})"
    if change.verdict == "no difference":
        return f"no difference {interval}"
    return f"**{size.value:+.{digits}f}{unit} {change.verdict}** {interval}"


def _runs(group: Group, sides: Sequence[str]) -> str:
    counts = [len(group.of(side, "reclaim_ms")) for side in sides]
    return "/".join(map(str, counts if len(set(counts)) > 1 else counts[:1]))


def details(groups: Sequence[Group], sides: Sequence[str]) -> str:
    """Every metric of every side, and the last side against each other one."""
    *others, last = sides
    rows = []
    for group in groups:
        label = f"{group.label} (n={_runs(group, sides)})"
        for metric, name in METRICS.items():
            # Its rate is made from its time. memcached's is the client's own.
            repeats = metric == "time_ms" and group.workload == "chase"
            if any(group.of(side, metric) for side in sides) and not repeats:
                rows.append([label, name,
                             *(_median(group.of(side, metric)) for side in sides),
                             *(verdict(group.change(metric, side, last))
                               for side in others[::-1])])
                label = ""
    return markdown.table(["workload", "", *sides, *(
        f"{last} against {side}" for side in others[::-1])], rows, labels=2)


def summary(groups: Sequence[Group], old: str, new: str) -> str:
    """A row a workload: its own figure, and the host's reclaim time."""
    rows = [[group.label, _runs(group, (old, new)),
             METRICS[HEADLINES[group.workload]],
             *(verdict(group.change(metric, old, new))
               for metric in (HEADLINES[group.workload], "reclaim_ms"))]
            for group in groups]
    if len(groups) > 1:
        whole = total(groups, (old, new))
        rows.append([whole.label, _runs(whole, (old, new)), "", "",
                     verdict(whole.change("reclaim_ms", old, new))])
    return markdown.table(
        ["workload", "n", "its figure", f"{new} against {old}", "reclaim CPU"],
        rows, labels=5)
