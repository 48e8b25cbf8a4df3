# SPDX-License-Identifier: GPL-2.0
"""Group the samples of Linux guests by case and side, and judge the differences.

A change is the Hodges-Lehmann shift of the logarithms, with its exact 95% interval, and a verdict
needs four rounds. With SPREAD, and always with powerpc's 64K pages, the limit varies by round, and
the sides are paired, by Wilcoxon's test. That needs six rounds, and on powerpc RUNS=20 to see past
zram's cost. There is no correction for the number of comparisons.
"""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field

from ..core.proc import LabError
from . import stats, store
from .stats import Estimate
from .store import Params, Run, Sample

# Each workload, and the figure by which it is judged.
HEADLINES = {"memcached": "ops_per_s", "sort": "time_ms",
             "chase": "samples_per_s", "mmu_stress": "time_ms",
             "density": "held_mib", "teardown": "time_ms"}
# Linux guests that are warm when the clock starts.
STEADY_WORKLOADS = ("memcached", "sort", "chase")
_MORE_IS_BETTER = ("ops_per_s", "samples_per_s", "fit")

# What two runs must share, and its name for the user.
_SHARED = {"arch": "architecture", "host": "HOST", "mode": "MODE",
           "clock": "CLOCK", "scale": "SCALE"}


def label(workload: str, params: Params) -> str:
    return f"{workload}, reporting" if params.get("reporting") else workload


@dataclass(frozen=True)
class Change:
    """New divided by old or, if a sample is zero, new less old."""

    verdict: str
    estimate: Estimate | None = None
    ratio: bool = False


@dataclass
class Group:
    """The samples of one case."""

    workload: str
    label: str
    thp: bool
    paired: bool = False   # each round has a limit of its own
    # By side and metric, then by round.
    values: dict[tuple[str, str], dict[int, float]] = field(default_factory=dict)

    def of(self, side: str, metric: str) -> dict[int, float]:
        return self.values.get((side, metric), {})

    def change(self, metric: str, old: str, new: str) -> Change:
        before, after = self.of(old, metric), self.of(new, metric)
        if not before or not after:
            return Change("too few runs" if before or after else "")
        ratio = all((*before.values(), *after.values()))
        if ratio:
            before, after = ({number: math.log(value) for number, value in side.items()}
                             for side in (before, after))
        if self.paired:
            shift = stats.paired_shift([after[number] - before[number]
                                        for number in before if number in after])
        else:
            shift = stats.shift(list(before.values()), list(after.values()))
        if not shift:
            return Change("too few runs")
        if shift.low <= 0 <= shift.high:
            verdict = "no difference"
        elif metric in _MORE_IS_BETTER:
            verdict = "better" if shift.low > 0 else "worse"
        else:
            verdict = "worse" if shift.low > 0 else "better"
        return Change(verdict, Estimate(*map(math.exp, astuple(shift))) if ratio else shift, ratio)


def groups(run: Run) -> list[Group]:
    found: dict[str, Group] = {}
    for number, sample in enumerate(run.samples, 1):
        name, params, values = sample["workload"], sample["params"], sample["values"]
        if name not in HEADLINES:
            continue
        for metric in (HEADLINES[name], "reclaim_ms"):
            if metric not in values:
                raise LabError(f"{run.path} is damaged: sample {number} has no '{metric}'")
        if min(values.values()) < 0:
            raise LabError(f"{run.path} is damaged: sample {number} has a negative value")
        group = found.setdefault(json.dumps([name, params], sort_keys=True), Group(
            name, label(name, params), bool(params.get("thp")), "spread_mib" in params))
        for metric, value in values.items():
            group.values.setdefault((sample["side"], metric), {})[sample["round"]] = value
    return sorted(found.values(), key=lambda group: (
        group.thp, list(HEADLINES).index(group.workload), group.label))


def total(groups: Sequence[Group], sides: Iterable[str]) -> Group:
    """The reclaim time of all `groups` together, in the rounds that ran all."""
    whole = Group("", "all together", groups[0].thp, any(group.paired for group in groups))
    for side in sides:
        times = [group.of(side, "reclaim_ms") for group in groups]
        whole.values[side, "reclaim_ms"] = {
            number: sum(each[number] for each in times)
            for number in times[0] if all(number in each for each in times)}
    return whole


def across(old: Run, new: Run) -> dict[str, list[Sample]]:
    """For each side, the cases that both runs have, on the sides "old" and "new"."""
    def refuse(why: str) -> LabError:
        return LabError(f"cannot compare {new.path} with {old.path}: {why}")

    shared = dict(_SHARED)
    if new.header["clock"] == "wall":
        shared["machine"] = "machine"
    for key, name in shared.items():
        if old.header[key] != new.header[key]:
            raise refuse(f"the {name} is {new.header[key]} in one "
                         f"and {old.header[key]} in the other")
    both = set.intersection(*({store.key(sample, False) for sample in run.samples
                               if sample["workload"] in HEADLINES} for run in (old, new)))
    if not both:
        raise refuse("they share no workload with the same sizes, THP and side")
    if old.header["kit"] != new.header["kit"]:
        raise refuse("their guests or QEMU differ; give both runs the same KIT")
    sides: dict[str, list[Sample]] = {}
    for age, run in (("old", old), ("new", new)):
        groups(run)   # names the file and the sample that is damaged
        for sample in run.samples:
            if store.key(sample, False) in both:
                sides.setdefault(sample["side"], []).append({**sample, "side": age})
    return dict(sorted(sides.items()))
