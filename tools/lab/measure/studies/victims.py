# SPDX-License-Identifier: GPL-2.0
"""replay traces in a guest, and set its page-ins against an exact LRU's"""

import lzma
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...core import variables as v
from ...core.linuxes import MAIN
from ...core.platforms import Arch, Mode
from ...core.settings import LAB
from ...series import selection
from .. import huge, plot
from ..cases import BASE, CLASSIC, DISK, STEADY, SERIES, Boot, Case, Cut, Side, under_kswapd
from ..store import Figures, Params, Run
from ..study import Goal, Study
from ..tables import Table, number, text

_GIVEN = ("zipf", "hotset", "shift")
_SEEDS = (1, 2, 3)
_RECORDED = huge.RECORDED
_OTHERS = (_RECORDED, "scan", "drift", "slide", "turns", "twice", "loop")
_WALK = 0x0002
_LARGE_PAGES = 270_000   # over 1 GiB, from where reclaim stays at its default priority


@dataclass(frozen=True)
class Group:
    """The series may page in `limit` times as often as the side `against`."""

    title: str
    against: str
    limit: float
    columns: tuple[str, ...] = ("base", "series", "classic")   # the sides in its table
    seconds: int = 10
    memory_mib: int = 0   # of the host, if the usual is too small


_GROUPS = {
    "half": Group("Half of the guest fits", "classic", 1.03),
    "traces": Group("Other traces", "classic", 1.05),
    "room": Group("Other rooms", "classic", 1.05),
    "ways": Group("Other ways to run", "classic", 1.05),
    "large": Group("A large guest", "classic", 1.03, seconds=600, memory_mib=2048),
    "watched": Group("While `kvm_mem wss` runs all the time", "series alone", 1.05,
                     ("series alone", "series")),
    "cache": Group("Page cache and streams, in a plain process", "base", 1.02,
                   ("base", "series"), seconds=3),
    "neighbour": Group("Beside an idle guest, under kswapd", "base", 0.5, ("base", "series"))}
_EXACT = 1.10
_KILLED: Figures = {"oom_kills": 1}
_WATCHED, _ALONE = Side("series"), Side("series alone")


@dataclass(frozen=True)
class Way:
    """How a trace is replayed. Saved runs know it by its name."""

    name: str = ""
    owner: str = "guest"
    backing: str = "anon"    # or shmem; or of a disk: mmap, read, or mixed with anon
    stream: str = ""         # the backing of memory that is used once, beside the trace
    stream_loops: bool = False   # it rereads a file of twice the room
    settled: bool = False    # a whole replay more warms up
    kswapd: bool = False
    idle_neighbour: bool = False
    walk: bool = True        # MGLRU may walk page tables
    pages: int = 0           # if not the program's default

    def options(self, side: Side, mode: Mode) -> list[str]:
        words = [f"-o {self.owner} -d /dev/zram1 -b {self.backing}"]
        if self.stream:
            words.append(f"-S {self.stream}")
        if self.pages:
            words.append(f"-n {self.pages}")
        if not self.walk and side is not CLASSIC:
            # The base takes no notice of the series' bit.
            words.append(f"-e {mode.enabled & ~_WALK:#x}")
        flags = {"-L": self.stream_loops, "-w": self.settled, "-k": self.kswapd,
                 "-i": self.idle_neighbour}
        return words + [flag for flag, wanted in flags.items() if wanted]


_PLAIN = Way()
_OTHER_WAYS = (Way("shmem", backing="shmem"), Way("kswapd", kswapd=True), Way("process", "process"),
               Way("no walk", walk=False))
_MIXED = Way("mixed", "process", "mixed")
_CACHED = (Way("read", "process", "read"), Way("mmap", "process", "mmap"), _MIXED,
           replace(_MIXED, name="mixed settled", settled=True))
_STREAMS = (Way("read beside read", "process", "read", stream="read"),
            Way("anon beside read", "process", stream="read"),
            Way("mmap beside mmap", "process", "mmap", stream="mmap"),
            Way("anon beside mmap", "process", stream="mmap"),
            Way("anon beside loop", "process", stream="read", stream_loops=True),
            Way("anon beside new", "process", stream="anon"))
_IDLE = Way("idle", kswapd=True, idle_neighbour=True)
_LARGE = Way("1 GiB", pages=_LARGE_PAGES)
_WAYS = {way.name: way for way in (_PLAIN, *_OTHER_WAYS, *_CACHED, *_STREAMS, _IDLE, _LARGE)}


@dataclass(frozen=True)
class Replay:
    group: str
    trace: str
    seed: int = 1
    room: int = 50   # percent
    way: Way = _PLAIN

    def params(self) -> Params:
        return {**vars(self), "way": self.way.name}

    def command(self, side: Side, mode: Mode) -> str:
        trace = f"/bin/{self.trace}" if self.trace == _RECORDED else self.trace
        command = " ".join([f"victims -s {self.seed} -r {self.room}",
                            *self.way.options(side, mode), trace])
        if side is _WATCHED:
            # A replay takes about a second.
            watch = "while :; do kvm_mem wss --seconds 0.05 >/dev/null; done"
            command = f"{watch} & {command}; kill $!"
        # Without readahead, each refault is an access of the trace.
        ahead = 128 if self.way.stream else 0
        return f"echo {ahead} >/sys/block/zram1/queue/read_ahead_kb; {command}"

    def has_base_policy(self, has_policy: bool) -> bool:
        """Only 7.3's topic policy chooses other victims than the base, and only for a guest."""
        return self.way.owner == "process" or not has_policy

    def sides(self) -> list[Side]:
        """The base has the first seed of the rooms that are plotted, and all page cache."""
        if _GROUPS[self.group].against == "base":
            return [BASE, SERIES]
        if self.group == "watched":
            return [_WATCHED, _ALONE]
        if self.seed == 1 and self.way == _PLAIN and (self.room == 50 or self.trace == "hotset"):
            return [BASE, SERIES, CLASSIC]
        return [SERIES, CLASSIC]

    def __str__(self) -> str:
        words = [text(self.trace)]
        if self.way.name:
            words.append(text(self.way.name))
        if self.group == "half" or self.seed != 1:
            words.append(f"seed {self.seed:d}")
        if self.room != 50:
            words.append(f"room {self.room:d}%")
        return ", ".join(words)


def _plan(arch: Arch, mode: Mode) -> list[Replay]:
    ways = [way for way in _OTHER_WAYS if way.walk or mode.walks]
    cache = [*(Replay("cache", trace, way=way) for way in _CACHED for trace in _GIVEN),
             Replay("cache", "drift", room=35, way=_MIXED),
             *(Replay("cache", "hotset", way=way) for way in _STREAMS)]
    plan = [*(Replay("half", trace, seed) for trace in _GIVEN for seed in _SEEDS),
            *(Replay("traces", trace) for trace in _OTHERS),
            *(Replay("room", trace, room=room) for trace in _GIVEN for room in (30, 40, 60, 70)),
            *(Replay("ways", trace, way=way) for way in ways for trace in _GIVEN),
            *(replace(replay, seed=seed) for replay in cache for seed in _SEEDS),
            *(Replay("watched", trace) for trace in (*_GIVEN, _RECORDED)),
            Replay("neighbour", "hotset", room=100, way=_IDLE)]
    if arch.name == "x86":
        plan.append(Replay("large", "hotset", way=_LARGE))
    return plan


def _samples(run: Run) -> Iterator[tuple[Replay, dict[str, Figures]]]:
    """Each case that has a sample on all of its sides."""
    for params in run.cases("series"):
        if huge.owns(params):
            continue
        replay = replace(Replay(**params), way=_WAYS[params["way"]])
        if all(params in run.cases(side.name) for side in replay.sides()):
            yield replay, {side.name: run.find(side.name, **params)
                           for side in (BASE, *replay.sides()) if params in run.cases(side.name)}


def _results(run: Run) -> Iterator[tuple[Replay, dict[str, Figures]]]:
    """The same without the sides that were OOM-killed, which have no figures.

    Page cache's seeds are added up, as one kernel's runs of it differ by more than its limit.
    A seed in which the base was killed is left out of both sums.
    """
    results: dict[Replay, dict[str, Figures]] = {}
    for replay, sides in _samples(run):
        survivors = {name: figures for name, figures in sides.items() if figures != _KILLED}
        if replay.group != "cache":
            results[replay] = survivors
        elif survivors == sides:
            sums = results.setdefault(replace(replay, seed=1), {})
            for name, figures in sides.items():
                sums[name] = {key: value + sums.get(name, {}).get(key, 0)
                              for key, value in figures.items()}
    yield from results.items()


def _ratios(group: Group, sides: dict[str, Figures]) -> list[str]:
    """Each side against an exact LRU, and then the series against the group's other side."""
    def ratio(page_ins: float, other: float) -> str:
        return f"{page_ins / other:.2f}" if other else ""

    cells = [ratio(sides[name]["page_ins"], sides[name]["exact"]) if name in sides else ""
             for name in group.columns]
    if group.against not in sides:
        return [*cells, "OOM kill"]
    return [*cells, ratio(sides["series"]["page_ins"], sides[group.against]["page_ins"])]


def _headline(run: Run) -> Table:
    memories = {"huge pages": huge.with_room_for_half(run).get("hotset", []),
                "base pages": [sides for replay, sides in _results(run)
                               if replay.group == "half" and replay.trace == "hotset"]}
    names = ("base", "classic", "series")
    return Table(
        "A guest's hot set nearly fills its memory limit. Its page-ins, divided by an exact LRU's:",
        ("the guest is in", "unpatched, MGLRU", "unpatched, classic LRU", "the series"),
        [[memory, *(huge.over_exact(seeds, name) for name in names)]
         for memory, seeds in memories.items() if seeds])


class Victims(Study):
    program = "victims"
    needs = ("kvm_mem",)
    timed = False
    variables = (v.T,)
    unit = "Page-ins:"

    def _unpack(self, name: str, per_page: int = 1) -> Path:
        """A recorded trace, in which `per_page` neighbouring pages become one."""
        pages = lzma.decompress((LAB / f"traces/{name}.xz").read_bytes()).split()
        trace = self.settings.cache.scratch() / name
        trace.write_text("".join(f"{int(page) // per_page}\n" for page in pages))
        return trace

    def files(self, arch: Arch) -> list[Path]:
        return [*super().files(arch), self._unpack(_RECORDED)]

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        has_policy = (self.settings.linux == MAIN
                      and not selection.lacks(self.settings, "policy", arch))
        small = under_kswapd(Boot((*STEADY, *DISK)), arch, 256)
        for replay in _plan(arch, mode):
            group = _GROUPS[replay.group]
            boot = replace(small, name=replay.group,
                           memory_mib=group.memory_mib or small.memory_mib)
            sides = replay.sides()
            if CLASSIC in sides and BASE not in sides and replay.has_base_policy(has_policy):
                sides.append(BASE)
            for side in sides:
                yield Case(side, replay.params(), replay.command(side, mode), boot,
                           seconds=group.seconds, label=f"{replay.group}: {replay}")
        # It was recorded with pages of 4 KiB, and keeps its huge pages on every architecture.
        large = self._unpack(huge.RECORDED_LARGE, arch.page_size // 4096)
        for each in huge.plan(arch):
            for side in each.sides():
                # A small host that has been short of memory is too fragmented for the next case.
                boot, seconds = replace(small, name=each.group, memory_mib=2048), 15
                if each.pressure == "kswapd":
                    boot = replace(small, name=f"{each}, {side.name}")
                if each.trace == huge.RECORDED_LARGE:
                    boot, seconds = replace(boot, files=(large,)), 150
                yield Case(side, each.params(), each.command(arch, thp=side is not huge.THP_OFF),
                           boot, seconds=seconds, label=str(each))

    def accept(self, run: Run, case: Case, figures: Figures) -> Figures:
        if bool(figures["enabled"]) == (case.side is CLASSIC):
            raise ValueError(f"lru_gen/enabled read {int(figures['enabled']):#x}")
        return figures

    def cut_short(self, case: Case, cut: Cut) -> Figures | None:
        """An OOM kill of the unpatched kernel is a result, and one of the series is a failure."""
        return _KILLED if cut is Cut.OOM_KILL and not case.side.patched else None

    def goals(self, run: Run) -> Iterator[Goal]:
        has_policy = run.linux == MAIN and run.has("policy")
        for replay, sides in _results(run):
            other, limit = _GROUPS[replay.group].against, _GROUPS[replay.group].limit
            base, series = sides.get("base", {}).get("page_ins", math.nan), sides["series"]
            if replay.group == "neighbour":
                yield Goal("the idle guest's pages",
                           sides.get("base", {}).get("neighbour", math.nan),
                           series["neighbour"], limit, ("the busy one's", series["room"]))
                continue
            goal = partial(Goal, str(replay), base, series["page_ins"])
            if other == "classic" and "base" in sides and replay.has_base_policy(has_policy):
                other = "base"
            if other in sides:
                yield goal(limit, (other, sides[other]["page_ins"]))
            if replay.group == "half" and not replay.has_base_policy(has_policy):
                yield goal(_EXACT, ("exact LRU", series["exact"]))
        yield from huge.goals(run)

    def extracts(self, run: Run) -> dict[str, Table]:
        tables = {}
        for name, group in _GROUPS.items():
            rows = [[str(replay), *_ratios(group, sides)]
                    for replay, sides in _results(run) if replay.group == name]
            if rows:
                tables[name] = Table(f"{group.title}. Page-ins, divided by an exact LRU's:",
                                     ("trace", *group.columns, f"series ÷ {group.against}"), rows)
        return {**tables, **huge.extracts(run), "headline": _headline(run)}

    def tables(self, run: Run) -> dict[str, Table]:
        rows = [[name, *(number(figures[key]) for key in ("page_ins", "room", "neighbour"))]
                for replay, sides in _results(run) if replay.group == "neighbour"
                for name, figures in sides.items()]
        kills = [[str(replay), name] for replay, sides in _samples(run)
                 for name, figures in sides.items() if figures == _KILLED]
        tables = huge.tables(run)
        if rows:
            tables["idle"] = Table("Two guests, with room for one:", (
                "side", "the busy one's page-ins", "its pages", "the idle one's pages at the end"),
                rows)
        if kills:
            tables["kills"] = Table("OOM kills on the unpatched kernel:", ("case", "side"),
                                    kills, 2)
        return tables

    def plots(self, run: Run) -> dict[str, str]:
        lines: dict[str, list[tuple[float, float]]] = {}
        for replay, sides in _results(run):
            if replay.trace == "hotset" and replay.seed == 1 and replay.group in ("half", "room"):
                for name, figures in sides.items():
                    lines.setdefault(name, []).append((replay.room, figures["page_ins"]))
                lines.setdefault("exact LRU", []).append((replay.room, sides["series"]["exact"]))
        if len(lines.get("series", ())) < 2:
            return {}
        return {"plot": plot.lines(f"hotset on {run.arch.name}, emulated",
                                   "room, % of the guest", "page-ins", lines)}
