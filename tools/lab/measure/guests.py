# SPDX-License-Identifier: GPL-2.0
"""The tables of the study of Linux guests. bench/ takes its samples."""

from collections.abc import Sequence

from . import compare, plot, stats
from .compare import HEADLINES, Change, Group
from .store import Run
from .study import Study
from .tables import Table, number, text

# The values of a sample in the order of the tables, and what they are called.
METRICS = {
    "ops_per_s": "operations a second", "p50_us": "p50, µs", "p99_us": "p99, µs",
    "p999_us": "p99.9, µs", "samples_per_s": "samples a second",
    "time_ms": "time, ms", "exit_cpu_ms": "CPU of the exit, ms",
    "stall_ms": "worst stall, ms",
    "fit": "guests that fit", "held_mib": "held a guest, MiB",
    "reclaim_ms": "reclaim CPU, ms", "swap_out": "pages out",
    "swap_in": "pages in", "refaults": "refaults",
    "lock_wait_ms": "mmu_lock wait, ms"}
# The sides of SIDES=groups, and the last group of patches that each has.
GROUPS = {"to-victims": "mm/mglru: Evict the right anon pages",
          "to-aging": "mm/KVM: Age guest memory in batches",
          "to-eviction": "mm/KVM: Evict guest pages in batches"}
_ORDER = ("classic", "base", "series", "old", "new")
_THP = {False: "off", True: "on"}


def _sides(groups: Sequence[Group]) -> list[str]:
    found = {side for group in groups for side, _ in group.values} - GROUPS.keys()
    return sorted(found - set(_ORDER)) + [side for side in _ORDER if side in found]


def _median(values: dict[int, float]) -> str:
    if not values:
        return ""
    middle = stats.middle(list(values.values()))
    low, high = number(middle.low), number(middle.high)
    if low == high:
        return number(middle.value)
    return f"{number(middle.value)} ({low}–{high})"


def _verdict(change: Change) -> str:
    size, form = change.estimate, "×{:.3f}" if change.ratio else "{:+.2f}"
    if not size or size.low == size.high == (1 if change.ratio else 0):
        return change.verdict
    interval = f"({form.format(size.low)} to {form.format(size.high)})".replace("×", "")
    if change.verdict == "no difference":
        return f"no difference {interval}"
    return f"**{form.format(size.value)} {change.verdict}** {interval}"


def _runs(group: Group, sides: Sequence[str]) -> str:
    counts = [len(group.of(side, "reclaim_ms")) for side in sides]
    return "/".join(map(str, counts if len(set(counts)) > 1 else counts[:1]))


def _details(groups: Sequence[Group]) -> Table:
    """Every metric of every side, and the last side against each other one."""
    *others, last = sides = _sides(groups)
    rows = [[f"{group.label} (n={_runs(group, sides)})", METRICS[metric],
             *(_median(group.of(side, metric)) for side in sides),
             *(_verdict(group.change(metric, side, last)) for side in others[::-1])]
            for group in groups for metric in METRICS
            if any(group.of(side, metric) for side in sides)
            # Its rate is made from its time. memcached's is the client's own.
            and (group.workload, metric) != ("chase", "time_ms")]
    counts = {len(values) for group in groups for values in group.values.values()}
    return Table(
        f"THP {_THP[groups[0].thp]}. Medians of n runs, with intervals whose confidence is "
        + ", ".join(f"{stats.confidence(count):.0%} for n={count}" for count in sorted(counts))
        + ". Those of the changes have at least 95%.",
        ["workload", "", *map(text, sides),
         *(f"{text(last)} against {text(side)}" for side in others[::-1])], rows, 2)


def _summary(groups: Sequence[Group], old: str, new: str) -> Table:
    """A row a workload: its own figure, and the host's reclaim time."""
    rows = [[group.label, _runs(group, (old, new)), METRICS[HEADLINES[group.workload]],
             *(_verdict(group.change(metric, old, new))
               for metric in (HEADLINES[group.workload], "reclaim_ms"))]
            for group in groups]
    if len(groups) > 1:
        whole = compare.total(groups, (old, new))
        rows.append([whole.label, _runs(whole, (old, new)), "", "",
                     _verdict(whole.change("reclaim_ms", old, new))])
    return Table(f"THP {_THP[groups[0].thp]}: {text(new)} divided by {text(old)}, with its "
                 "95% interval.", ["workload", "n", "its figure", "change", "reclaim CPU"], rows, 5)


def _steps(groups: Sequence[Group]) -> Table:
    """What the patches between two sides of GROUPS add to each workload's figure."""
    ends = {**GROUPS, "series": "the end"}
    return Table(
        "Each kernel divided by the one above, and the first by the base, with its 95% interval.",
        ["patches up to", *(f"{group.label}: {METRICS[HEADLINES[group.workload]]}"
                            for group in groups)],
        [[ends[new], *(_verdict(group.change(HEADLINES[group.workload], old, new))
                       for group in groups)] for old, new in zip(["base", *ends], ends)],
        1 + len(groups))


def _overview(groups: Sequence[Group], old: str, caption: str, columns: dict[bool, str]) -> Table:
    """The series against `old`, with a column for each state of THP."""
    rows: dict[str, list[str]] = {}
    for column, thp in enumerate(columns):
        if own := [group for group in groups if group.thp == thp]:
            changes = {f"{group.label}: {METRICS[HEADLINES[group.workload]]}":
                       group.change(HEADLINES[group.workload], old, "series") for group in own}
            changes["the host's reclaim CPU, all together"] = compare.total(
                own, (old, "series")).change("reclaim_ms", old, "series")
            for name, change in changes.items():
                rows.setdefault(name, [""] * len(columns))[column] = _verdict(change)
    return Table(f"{caption} series divided by {text(old)}, with its 95% interval.",
                 ["workload", *columns.values()], [[name, *row] for name, row in rows.items()])


class Guests(Study):
    name = "workloads"

    def tables(self, run: Run) -> dict[str, Table]:
        tables = {}
        for thp, state in _THP.items():
            if groups := [group for group in compare.groups(run) if group.thp == thp]:
                *others, last = _sides(groups)
                for side in others[::-1]:
                    tables[f"{side}-{state}"] = _summary(groups, side, last)
                if any(group.of(side, "reclaim_ms") for group in groups for side in GROUPS):
                    tables[f"groups-{state}"] = _steps(groups)
                tables[f"details-{state}"] = _details(groups)
        return tables

    def extracts(self, run: Run) -> dict[str, Table]:
        groups = compare.groups(run)
        tables = {side: _overview(groups, side, "The", {False: "THP off", True: "THP on"})
                  for side in _sides(groups) if side != "series"}
        if "base" in tables:
            tables["headline"] = _overview(groups, "base", "With THP off, the", {False: ""})
        return tables

    def plots(self, run: Run) -> dict[str, str]:
        groups = compare.groups(run)
        if len(pair := _sides(groups)[-2:]) < 2:
            return {}
        where = "native" if run.header["host"] == "native" else "emulated"
        labels = []
        for group in groups:
            label = f"{group.label}, THP" if group.thp else group.label
            labels.append(f"{label}: {METRICS[HEADLINES[group.workload]]}")
        return {"changes": plot.changes(
            f"{run.header['arch']}, {where}: {pair[1]} divided by {pair[0]}, with 95% intervals",
            labels,
            {"the workload's figure":
             [group.change(HEADLINES[group.workload], *pair) for group in groups],
             "the host's reclaim CPU time":
             [group.change("reclaim_ms", *pair) for group in groups]})}
