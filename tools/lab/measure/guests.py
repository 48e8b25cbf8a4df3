# SPDX-License-Identifier: GPL-2.0
"""The tables of the study of Linux guests. bench/ takes its samples."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from . import compare, plot, stats
from .compare import HEADLINES, STEADY_WORKLOADS, Change, Group
from .store import Run
from .study import Goal, Share, Study
from .tables import Table, number, text

_RATE, _TIME = ("slower", "faster"), ("faster", "slower")
_AMOUNT, _COUNT = ("less", "more"), ("fewer", "more")


class Metric(NamedTuple):
    title: str
    words: tuple[str, str]   # for a fall, and for a rise


# The values of a sample, in the order of the tables.
METRICS = {
    "ops_per_s": Metric("operations a second", _RATE),
    "p50_us": Metric("p50, µs", _TIME),
    "p99_us": Metric("p99, µs", _TIME),
    "p999_us": Metric("p99.9, µs", _TIME),
    "samples_per_s": Metric("laps a second", _RATE),
    "time_ms": Metric("time, ms", _TIME),
    "exit_cpu_ms": Metric("CPU of the exit, ms", _AMOUNT),
    "stall_ms": Metric("worst stall, ms", _AMOUNT),
    "fit": Metric("guests that fit", _COUNT),
    "held_mib": Metric("held a guest, MiB", _AMOUNT),
    "reclaim_ms": Metric("reclaim CPU, ms", _AMOUNT),
    "swap_out": Metric("pages out", _COUNT),
    "swap_in": Metric("pages in", _COUNT),
    "refaults": Metric("refaults", _COUNT),
    "lock_wait_ms": Metric("mmu_lock wait, ms", _AMOUNT),
    "room_mib": Metric("resident at the end, MiB", _AMOUNT),
    "huge_mib": Metric("of that in THPs, MiB", _AMOUNT),
    "vmm_swap_percent": Metric("QEMU's own share of swap, %", _AMOUNT)}

OVER_THP_OFF = 1.15   # page-ins, against the same kernel's with THP off
VMM_SWAP_PERCENT = 10

# The sides of SIDES=groups, and the topics that each has.
GROUP_TOPICS = {"with-aging": ("aging",), "with-evict": ("aging", "evict")}
# What a table calls each. Older runs have the first three.
GROUPS = {"to-victims": "mm/mglru: Evict the right anon pages",
          "to-aging": "mm/KVM: Age guest memory in batches",
          "to-eviction": "mm/KVM: Evict guest pages in batches",
          **{side: f"the topic {topics[-1]}" for side, topics in GROUP_TOPICS.items()}}
_ORDER = ("classic", "base", "aging", "series", "old", "new")
_THP = {True: "on", False: "off"}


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


def _size(change: Change, value: float) -> str:
    """How far an end of its interval, or its estimate, is from no change."""
    if not change.ratio:
        return number(abs(value))
    percent = abs(value - 1) * 100
    return f"{percent:.1f}%" if percent < 9.95 else f"{percent:,.0f}%"


def _verdict(group: Group, metric: str, old: str, new: str) -> str:
    """Such as "**19% faster** (12% to 25%)". A percentage is of the old side's figure."""
    change = group.change(metric, old, new)
    size, unchanged = change.estimate, 1 if change.ratio else 0
    if not size or size.low == size.high == unchanged:
        return change.verdict
    fall, rise = METRICS[metric].words
    low, value, high = (_size(change, each) for each in (size.low, size.value, size.high))
    if change.verdict == "no difference":
        return f"no difference ({low} {fall} to {high} {rise})"
    if size.value > unchanged:
        return f"**{value} {rise}** ({low} to {high})"
    return f"**{value} {fall}** ({high} to {low})"


def _headline(group: Group) -> str:
    return f"{group.label}: {METRICS[HEADLINES[group.workload]].title}"


def _runs(group: Group, sides: Sequence[str]) -> str:
    counts = [len(group.of(side, "reclaim_ms")) for side in sides]
    return "/".join(map(str, counts if len(set(counts)) > 1 else counts[:1]))


def _details(groups: Sequence[Group]) -> Table:
    """Every metric of every side, and the last side against each other one."""
    *others, last = sides = _sides(groups)
    rows = [[f"{group.label} (n={_runs(group, sides)})", METRICS[metric].title,
             *(_median(group.of(side, metric)) for side in sides),
             *(_verdict(group, metric, side, last) for side in others[::-1])]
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
    rows = [[group.label, _runs(group, (old, new)), METRICS[HEADLINES[group.workload]].title,
             *(_verdict(group, metric, old, new)
               for metric in (HEADLINES[group.workload], "reclaim_ms"))]
            for group in groups]
    if len(groups) > 1:
        whole = compare.total(groups, (old, new))
        rows.append([whole.label, _runs(whole, (old, new)), "", "",
                     _verdict(whole, "reclaim_ms", old, new)])
    return Table(f"THP {_THP[groups[0].thp]}: {text(new)} against {text(old)}, with its "
                 "95% interval.", ["workload", "n", "its figure", "change", "reclaim CPU"], rows, 5)


def _steps(groups: Sequence[Group]) -> Table:
    """What the patches between two sides of GROUPS add to each workload's figure."""
    ends = {side: title for side, title in GROUPS.items()
            if any(group.of(side, "reclaim_ms") for group in groups)}
    ends["series"] = "the end"
    return Table(
        "Each kernel against the one above, and the first against the base, with its 95% interval.",
        ["patches up to", *map(_headline, groups)],
        [[ends[new], *(_verdict(group, HEADLINES[group.workload], old, new)
                       for group in groups)] for old, new in zip(["base", *ends], ends)],
        1 + len(groups))


def _steady(groups: Sequence[Group]) -> list[Group]:
    return [group for group in groups if group.workload in STEADY_WORKLOADS]


def _changes(groups: Sequence[Group], old: str, new: str, thp: bool) -> dict[str, str]:
    """`new` against `old` in one state of THP, for the workloads that ran on both."""
    own = [group for group in groups
           if group.thp == thp and group.of(old, "reclaim_ms") and group.of(new, "reclaim_ms")]
    cells = {_headline(group): _verdict(group, HEADLINES[group.workload], old, new)
             for group in own}
    if steady := _steady(own):
        cells["the host's CPU time in reclaim"] = _verdict(
            compare.total(steady, (old, new)), "reclaim_ms", old, new)
    return cells


def _overview(groups: Sequence[Group], old: str) -> Table:
    """The series against `old`, with a column for each state of THP."""
    on, off = (_changes(groups, old, "series", thp) for thp in _THP)
    return Table(f"The series against the side `{text(old)}`, with 95% intervals:",
                 ["workload", "THP on", "THP off"],
                 [[name, on.get(name, ""), off.get(name, "")] for name in on | off])


def _briefly(groups: Sequence[Group], side: str, title: str) -> Table:
    """`side` against the base, with THP on if that was run. Three of these fit a mail's width."""
    thp = any(group.thp for group in groups)
    return Table(f"Linux guests that do not fit in their memory limit, with THP {_THP[thp]}. "
                 f"{title} against the unpatched kernel:", ["", ""],
                 [[name, cell.partition(" (")[0]]
                  for name, cell in _changes(groups, "base", side, thp).items()])


def _page_ins(groups: Sequence[Group]) -> Table:
    sides = _sides(groups)
    rows = []
    for group in sorted(groups, key=lambda group: (list(HEADLINES).index(group.workload),
                                                   group.label, not group.thp)):
        counts = [group.of(side, "swap_in").values() for side in sides]
        rows.append([group.label, _THP[group.thp],
                     *(number(round(median(each))) if each else "" for each in counts)])
    return Table("Pages that were swapped in, in the median round:",
                 ["workload", "THP", *map(text, sides)], rows, 2)


def _density(groups: Sequence[Group]) -> Table:
    columns = [(side, thp) for thp in _THP for side in ("base", "series")]
    held = {(group.label, side, group.thp): group.of(side, "held_mib").values()
            for group in groups for side, _ in columns}
    rows = []
    for state, label in (("off", "density"), ("on", "density, reporting")):
        values = [held.get((label, *column)) for column in columns]
        rows.append([state, *(number(median(each)) if each else "" for each in values)])
    return Table("MiB of the host's memory that an idle guest holds, in the median round:",
                 ["free page reporting", *(f"{side}, THP {_THP[thp]}" for side, thp in columns)],
                 rows)


def _page_in_goals(groups: Sequence[Group]) -> Iterator[Goal]:
    """Only for a kernel that watches huge pages, and over the rounds that ran in both states."""
    by_state = {(group.workload, group.thp): group for group in groups}
    for name in ("memcached", "chase"):
        on, off = by_state.get((name, True)), by_state.get((name, False))
        if not on or not off or not on.of("series", "watches"):
            continue
        huge, small = on.of("series", "swap_in"), off.of("series", "swap_in")
        if rounds := huge.keys() & small.keys():
            yield Goal(f"{name}: page-ins with THP on", math.nan,
                       sum(huge[each] for each in rounds), OVER_THP_OFF,
                       ("THP off", sum(small[each] for each in rounds)))


class Guests(Study):
    name = "workloads"

    def goals(self, run: Run) -> Iterator[Goal]:
        groups = compare.groups(run)
        yield from _page_in_goals(groups)
        shares = [share for group in groups for side in _sides(groups)
                  for share in group.of(side, "vmm_swap_percent").values()]
        if shares:
            yield Share("QEMU's own share of what is swapped, in the worst sample", math.nan,
                        max(shares), VMM_SWAP_PERCENT)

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
        sides = _sides(groups)
        timed = [group for group in groups if group.workload != "density"]
        steady = _steady(groups)
        tables = {"page-ins": _page_ins(steady)}
        tables |= {side: _overview(timed, side) for side in sides if side != "series"}
        if len(timed) < len(groups):
            tables["density"] = _density(groups)
        if "base" in sides:
            tables["headline"] = _briefly(steady, "series", "The whole series")
        if "base" in sides and "aging" in sides:
            tables["aging-alone"] = _briefly(steady, "aging", "The topic aging alone")
        return tables

    def plots(self, run: Run) -> dict[str, str]:
        groups = compare.groups(run)
        if len(pair := _sides(groups)[-2:]) < 2:
            return {}
        where = "native" if run.header["host"] == "native" else "emulated"
        labels = []
        for group in groups:
            label = f"{group.label}, THP" if group.thp else group.label
            labels.append(f"{label}: {METRICS[HEADLINES[group.workload]].title}")
        return {"changes": plot.changes(
            f"{run.header['arch']}, {where}: {pair[1]} against {pair[0]}, with 95% intervals",
            labels,
            {"the workload's figure":
             [group.change(HEADLINES[group.workload], *pair) for group in groups],
             "the host's reclaim CPU time":
             [group.change("reclaim_ms", *pair) for group in groups]})}
