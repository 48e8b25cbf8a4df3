# SPDX-License-Identifier: GPL-2.0
"""Group saved samples by case and side, and judge the differences."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from ..bench import workloads
from ..core.proc import LabError
from . import stats
from .stats import Estimate
from .store import Run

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
HEADLINES = {"memcached": "ops_per_s", "sort": "time_ms",
             "chase": "samples_per_s", "mmu_stress": "time_ms",
             "density": "held_mib", "teardown": "time_ms"}
_MORE_IS_BETTER = ("ops_per_s", "samples_per_s", "fit")

# What two runs must share, and its name for the user.
_SHARED = {"arch": "architecture", "host": "HOST", "mode": "MODE",
           "clock": "CLOCK", "scale": "SCALE"}


@dataclass(frozen=True)
class Change:
    """In percent of the old median, or in the metric's unit if that is zero."""

    estimate: Estimate | None
    relative: bool
    verdict: str


@dataclass
class Group:
    """The samples of one case."""

    workload: str
    label: str
    thp: bool
    values: dict[str, dict[str, list[float]]]   # by side, then metric
    paired: bool = False   # each round has a limit of its own

    def of(self, side: str, metric: str) -> list[float]:
        return self.values.get(side, {}).get(metric, [])

    def by_round(self, side: str, metric: str) -> dict[float, float]:
        return dict(zip(self.of(side, "round"), self.of(side, metric)))

    def _shift(self, metric: str, old: str, new: str) -> Estimate | None:
        if not self.paired:
            return stats.shift(self.of(old, metric), self.of(new, metric))
        before, after = self.by_round(old, metric), self.by_round(new, metric)
        return stats.paired_shift([after[number] - before[number]
                                   for number in before if number in after])

    def change(self, metric: str, old: str, new: str) -> Change | None:
        before, after = self.of(old, metric), self.of(new, metric)
        if not before or not after:
            return None
        shift, base = self._shift(metric, old, new), median(before)
        if not shift:
            return Change(None, False, "too few runs")
        if shift.low <= 0 <= shift.high:
            verdict = "no difference"
        else:
            gain = (shift.low > 0) == (metric in _MORE_IS_BETTER)
            verdict = "better" if gain else "worse"
        unit = base / 100 or 1
        return Change(Estimate(shift.value / unit, shift.low / unit,
                               shift.high / unit), bool(base), verdict)


def _by_case(run: Run) -> dict[str, Group]:
    found: dict[str, Group] = {}
    seen = set()
    for number, sample in enumerate(run.samples, 1):
        name, params = sample["workload"], sample["params"]
        if name not in workloads.NAMES:
            continue
        key = json.dumps([name, params], sort_keys=True)
        problem = ""
        if (key, sample["side"], sample["round"]) in seen:
            problem = "repeats an earlier one"
        seen.add((key, sample["side"], sample["round"]))
        for metric in (HEADLINES[name], "reclaim_ms"):
            if metric not in sample["values"]:
                problem = f"has no '{metric}'"
        if any(value < 0 for value in sample["values"].values()):
            problem = "has a negative value"
        if problem:
            raise LabError(f"{run.path} is damaged: sample {number} {problem}")
        group = found.setdefault(key, Group(
            name, workloads.label(name, {**params, "thp": False}),
            bool(params.get("thp")), {}, "spread_mib" in params))
        for metric, value in {**sample["values"], "round": sample["round"]}.items():
            group.values.setdefault(sample["side"], {}).setdefault(
                metric, []).append(value)
    return found


def _ordered(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (
        group.thp, workloads.NAMES.index(group.workload), group.label))


def groups(run: Run) -> list[Group]:
    return _ordered(_by_case(run).values())


def total(groups: Sequence[Group], sides: Iterable[str]) -> Group:
    """The reclaim time of all `groups` together, in the rounds that ran all."""
    values = {}
    for side in sides:
        times = [group.by_round(side, "reclaim_ms") for group in groups]
        rounds = [number for number in times[0]
                  if all(number in each for each in times)]
        values[side] = {"round": rounds, "reclaim_ms": [
            sum(each[number] for each in times) for number in rounds]}
    return Group("", "all together", groups[0].thp, values,
                 any(group.paired for group in groups))


def across(old: Run, new: Run) -> dict[str, list[Group]]:
    """For each side that both runs have, groups with sides "old" and "new"."""
    def refuse(why: str) -> LabError:
        return LabError(f"cannot compare {new.path} with {old.path}: {why}")

    shared = dict(_SHARED)
    if new.header["clock"] == "wall":
        shared["machine"] = "machine"
    for key, name in shared.items():
        if old.header[key] != new.header[key]:
            raise refuse(f"the {name} is {new.header[key]} in one "
                         f"and {old.header[key]} in the other")
    before, after = _by_case(old), _by_case(new)
    sides: dict[str, list[Group]] = {}
    for key in before.keys() & after.keys():
        group = after[key]
        for side in sorted(group.values.keys() & before[key].values.keys()):
            sides.setdefault(side, []).append(Group(
                group.workload, group.label, group.thp,
                {"old": before[key].values[side], "new": group.values[side]},
                group.paired))
    if not sides:
        raise refuse("they share no workload with the same sizes, THP and side")
    if old.header["kit"] != new.header["kit"]:
        raise refuse("their guests or QEMU differ; give both runs the same KIT")
    return {side: _ordered(sides[side]) for side in sorted(sides)}
