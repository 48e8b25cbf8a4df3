# SPDX-License-Identifier: GPL-2.0
"""The groups of make victims whose guest is in huge pages. T=thp picks them all.

Each case runs on the series with THP on and off. The goals are for a kernel that watches huge
pages, which the program shows by printing that kernel's counters. Any other gets only the table.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from statistics import mean

from ..core.platforms import Arch
from .cases import BASE, CLASSIC, SERIES, Side
from .store import Figures, Params, Run
from .study import Goal, Share
from .tables import Table, number, text

RECORDED = "memcached"
RECORDED_LARGE = "memcached-large"   # of a guest with over 100 huge pages
THP_OFF = Side("THP off")

OVER_THP_OFF = 1.10    # page-ins, against the same kernel's with THP off
OVER_BASE = 0.5        # hotset's page-ins, against the better of the base's two LRUs
DENSE_TIME = 1.05      # a guest that uses all of its memory, against the base
LOST_PERCENT = 25      # of mixed's fully used huge pages, those that are not mapped huge
OVER_KVMS_COUNT = 1.05   # those that count as mapped huge, against KVM's own statistic

_HUGE_PAGE = 2 << 20
_PATTERNS = ("mixed", "zipf", "hotset", "uniform")
_PRESSURES: dict[str, list[str]] = {"memory.max": [], "kswapd": ["-k"], "memory.reclaim": ["-R"]}
# A case costs as much as it pages in. So the seeds differ in size, and most cases are small.
_HUGE_PAGES_BY_SEED = {1: 24, 2: 20, 3: 16}
_FEW_HUGE_PAGES = 16


@dataclass(frozen=True)
class HugeReplay:
    group: str
    trace: str
    seed: int = 1
    huge_pages: int = _FEW_HUGE_PAGES   # a recorded trace has its own size
    room: int = 50   # percent
    backing: str = "anon"
    pressure: str = "memory.max"

    def params(self) -> Params:
        return asdict(self)

    def pages(self, arch: Arch) -> int:
        """With 64 KiB pages there are four times as many, as reclaim takes two in one batch."""
        pages = self.huge_pages * _HUGE_PAGE // arch.page_size
        return pages if arch.page_size == 4096 else 4 * pages

    def command(self, arch: Arch, thp: bool, enabled: int | None = None) -> str:
        """`enabled` is for lru_gen/enabled, if that is not to stay as it is."""
        words = ["victims -H", f"-s {self.seed} -r {self.room} -n {self.pages(arch)}",
                 f"-b {self.backing}", *_PRESSURES[self.pressure]]
        if thp:
            words.append("-t")
        if enabled is not None:
            words.append(f"-e {enabled:#x}")
        words.append(self.trace if self.trace in _PATTERNS else f"/bin/{self.trace}")
        return " ".join(words)

    def sides(self) -> list[Side]:
        if self.group == "thp-dense":
            return [SERIES, BASE]
        if self.group == "thp-50" and self.trace == "hotset":
            return [SERIES, THP_OFF, BASE, CLASSIC]
        return [SERIES, THP_OFF]

    def __str__(self) -> str:
        if self.group == "thp-dense":
            return f"{text(self.group)}: {text(self.trace)}, {self.room:d}% fits"
        return f"{text(self.group)}: {text(self.trace)}, seed {self.seed:d}"


def plan(arch: Arch) -> list[HugeReplay]:
    """mixed is cheap, and turns on which huge pages go first: it always has three seeds."""
    def group(name: str, room: int = 50, backing: str = "anon",
              pressure: str = "memory.max") -> list[HugeReplay]:
        cases = [("mixed", seed, 24) for seed in _HUGE_PAGES_BY_SEED]
        for trace in ("zipf", "hotset"):
            if name == "thp-50":
                cases += [(trace, seed, size) for seed, size in _HUGE_PAGES_BY_SEED.items()]
            else:
                cases.append((trace, 1, _FEW_HUGE_PAGES))
        cases.append((RECORDED, 1, _FEW_HUGE_PAGES))
        return [HugeReplay(name, *case, room, backing, pressure) for case in cases]

    replays = [*group("thp-50"), *group("thp-30", room=30), *group("thp-70", room=70),
               HugeReplay("thp-large", RECORDED_LARGE),
               HugeReplay("thp-dense", "uniform", room=90),
               HugeReplay("thp-dense", "uniform", room=70)]
    if arch.name == "x86":
        replays += [*group("thp-shmem", backing="shmem"), *group("thp-kswapd", pressure="kswapd"),
                    *group("thp-reclaim", pressure="memory.reclaim")]
    return replays


def owns(params: Params) -> bool:
    """Whether a saved sample is of these groups."""
    return "huge_pages" in params


def _results(run: Run) -> dict[HugeReplay, dict[str, Figures]]:
    """By side, without the sides that have no sample yet or that were OOM-killed."""
    results = {}
    for params in filter(owns, run.cases("series")):
        replay = HugeReplay(**params)
        samples = {side.name: run.find(side.name, **params) for side in replay.sides()
                   if params in run.cases(side.name)}
        results[replay] = {name: figures for name, figures in samples.items()
                           if "page_ins" in figures}
    return results


def _page_in_goals(replay: HugeReplay, sides: dict[str, Figures]) -> Iterator[Goal]:
    page_ins = {name: figures["page_ins"] for name, figures in sides.items()}
    base = page_ins.get("base", math.nan)
    if THP_OFF.name in sides:
        yield Goal(str(replay), base, page_ins["series"], OVER_THP_OFF,
                   (THP_OFF.name, page_ins[THP_OFF.name]))
    unpatched = [name for name in ("base", "classic") if name in sides]
    if unpatched:
        better = min(unpatched, key=lambda name: page_ins[name])
        yield Goal(str(replay), base, page_ins["series"], OVER_BASE, (better, page_ins[better]))


def _mapping_goals(seeds: list[Figures]) -> Iterator[Goal]:
    """For mixed with room for half, over all of its seeds."""
    def total(key: str) -> float:
        return sum(figures[key] for figures in seeds)

    yield Share("thp-50: mixed, fully used huge pages not mapped huge at the end", math.nan,
                100 - 100 * total("dense_mapped") / total("dense"), LOST_PERCENT)
    if all("mean_kvm_mapped" in figures for figures in seeds):
        yield Goal("thp-50: mixed, fully used huge pages that count as mapped huge", math.nan,
                   total("mean_dense_mapped"), OVER_KVMS_COUNT,
                   ("KVM's huge mappings", total("mean_kvm_mapped")))


def goals(run: Run) -> Iterator[Goal]:
    mixed = []
    for replay, sides in _results(run).items():
        series = sides["series"]
        if "watch_start" not in series:
            continue
        if replay.group != "thp-dense":
            yield from _page_in_goals(replay, sides)
        elif "base" in sides:
            yield Goal(f"{replay}: time, us", sides["base"]["time_us"], series["time_us"],
                       DENSE_TIME)
        if replay.group == "thp-50" and replay.trace == "mixed":
            mixed.append(series)
    if mixed:
        yield from _mapping_goals(mixed)


def over_exact(seeds: list[dict[str, Figures]], side: str) -> str:
    """A side's page-ins divided by an exact LRU's, over the seeds that it survived."""
    samples = [sides[side] for sides in seeds if side in sides]
    exact = sum(figures["exact"] for figures in samples)
    return f"{sum(figures['page_ins'] for figures in samples) / exact:.2f}" if exact else ""


def with_room_for_half(run: Run) -> dict[str, list[dict[str, Figures]]]:
    """The seeds of each trace."""
    traces: dict[str, list[dict[str, Figures]]] = {}
    for replay, sides in _results(run).items():
        if replay.group in ("thp-50", "thp-large"):
            traces.setdefault(replay.trace, []).append(sides)
    return traces


def extracts(run: Run) -> dict[str, Table]:
    names = ("base", "classic", "series", THP_OFF.name)
    rows = []
    for trace, seeds in with_room_for_half(run).items():
        served = mean(sides["series"]["served_percent"] for sides in seeds)
        rows.append([text(trace), *(over_exact(seeds, name) for name in names), f"{served:.0f}%"])
    if not rows:
        return {}
    return {"thp-half": Table(
        "Half of a guest in huge pages fits. Page-ins, divided by an exact LRU's, and the share "
        "of the series' accesses that huge mappings serve:",
        ("trace", "base", "classic", "series", "series, THP off", "served huge"), rows)}


def tables(run: Run) -> dict[str, Table]:
    names = ("base", "classic", "series", THP_OFF.name)
    page_ins, mappings = [], []
    for replay, sides in _results(run).items():
        series = sides["series"]
        row = [str(replay)]
        for name in names:
            if name in sides and sides[name]["exact"]:
                row.append(f"{sides[name]['page_ins'] / sides[name]['exact']:.2f}")
            else:
                row.append("")
        page_ins.append([*row, f"{series['served_percent']:.0f}%"])

        dense = ""
        if "dense" in series:
            dense = f"{series['dense_mapped']:.0f} of {series['dense']:.0f}"
        mappings.append([str(replay), dense, *(number(series.get(key, math.nan)) for key in (
            "mean_mapped", "mean_kvm_mapped", "mean_watched", "watch_start", "watch_keep",
            "watch_split", "watch_cancel"))])
    if not page_ins:
        return {}
    return {
        "thp": Table("A guest in huge pages. Page-ins, divided by an exact LRU's of base pages, "
                     "and the share of the series' accesses that huge mappings serve:",
                     ("case", *names, "served huge"), page_ins),
        "thp-mappings": Table(
            "The series' huge pages: the fully used ones that are mapped huge at the end, three "
            "means over time, and how many watches began and how they ended:",
            ("case", "fully used", "mapped huge", "by KVM's count", "watched", "begun", "kept",
             "split", "cancelled"), mappings)}
