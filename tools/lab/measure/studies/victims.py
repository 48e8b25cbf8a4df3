# SPDX-License-Identifier: GPL-2.0
"""replay traces in a guest, and set its page-ins against an exact LRU's"""

import lzma
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from ...core import variables as v
from ...core.platforms import Arch, Mode
from ...core.settings import LAB
from .. import plot
from ..cases import BASE, CLASSIC, DISK, STEADY, SERIES, Boot, Case, Side
from ..store import Figures, Run
from ..study import Goal, Study
from ..tables import Table, number, text

_GIVEN = ("zipf", "hotset", "shift")
_SEEDS = (1, 2, 3)
_RECORDED = "memcached"
_OTHERS = (_RECORDED, "scan", "drift", "slide", "turns", "twice", "loop")
# "X beside Y" has the hot set in X, and streams by Y. loop rereads a file of twice the room,
# and new is anonymous memory that was never touched.
_STREAMS = {"read": "-S read", "mmap": "-S mmap", "loop": "-S read -L", "new": "-S anon"}
_WALK = 0x0002
_LARGE_PAGES = 270_000   # over 1 GiB, from where reclaim stays at its default priority

# Each group's title, and the side whose page-ins it may exceed by how much.
_GROUPS = {"half": ("Half of the guest fits", "classic", 1.03),
           "traces": ("Other traces", "classic", 1.05),
           "room": ("Other rooms", "classic", 1.05),
           "ways": ("Other ways to run", "classic", 1.05),
           "large": ("A large guest", "classic", 1.03),
           "watched": ("While `kvm_mem wss` runs all the time", "series alone", 1.05),
           "cache": ("Page cache and streams, in a plain process", "base", 1.02),
           "neighbour": ("Beside an idle guest, under kswapd", "base", 0.5)}
_EXACT = 1.10
_WATCHED, _ALONE = Side("series"), Side("series alone")


@dataclass(frozen=True)
class Replay:
    group: str
    trace: str
    seed: int = 1
    room: int = 50   # percent
    way: str = ""

    def options(self, side: Side, mode: Mode) -> str:
        if self.group == "cache":
            way, settled, _ = self.way.partition(" settled")
            backing, _, stream = way.partition(" beside ")
            return (f"-o process -d /dev/zram1 -b {backing} {_STREAMS.get(stream, '')}"
                    + " -w" * bool(settled))
        # The base takes no notice of the series' bit.
        no_walk = "" if side is CLASSIC else f"-e {mode.enabled & ~_WALK:#x}"
        return {"": "", "shmem": "-b shmem", "kswapd": "-k", "process": "-o process",
                "no walk": no_walk, "1 GiB": f"-n {_LARGE_PAGES}", "idle": "-k -i"}[self.way]

    def command(self, side: Side, mode: Mode) -> str:
        # Without readahead, each refault is an access of the trace.
        ahead = 128 * ("beside" in self.way)
        # A replay takes about a second.
        watch = "while :; do kvm_mem wss --seconds 0.05 >/dev/null; done & " * (side is _WATCHED)
        return (f"echo {ahead} >/sys/block/zram1/queue/read_ahead_kb; {watch}"
                f"victims -s {self.seed} -r {self.room} {self.options(side, mode)} "
                + "/bin/" * (self.trace == _RECORDED) + self.trace
                + "; kill $!" * bool(watch))

    def sides(self) -> list[Side]:
        """The base has the first seed of the rooms that are plotted, and all page cache."""
        if _GROUPS[self.group][1] == "base":
            return [BASE, SERIES]
        if self.group == "watched":
            return [_WATCHED, _ALONE]
        shown = self.seed == 1 and not self.way and (self.room == 50 or self.trace == "hotset")
        return [*[BASE] * shown, SERIES, CLASSIC]

    def __str__(self) -> str:
        return ", ".join(filter(None, (
            text(self.trace), text(self.way),
            f"seed {self.seed:d}" * (self.group == "half" or self.seed != 1),
            f"room {self.room:d}%" * (self.room != 50))))


def _plan(arch: Arch, mode: Mode) -> list[Replay]:
    ways = ("shmem", "kswapd", "process", *["no walk"] * mode.walks)
    streams = [f"{hot} beside {stream}" for stream in ("read", "mmap") for hot in (stream, "anon")]
    cache = [*(Replay("cache", trace, way=way)
               for way in ("read", "mmap", "mixed", "mixed settled") for trace in _GIVEN),
             Replay("cache", "drift", room=35, way="mixed"),
             *(Replay("cache", "hotset", way=way)
               for way in (*streams, "anon beside loop", "anon beside new"))]
    return [*(Replay("half", trace, seed) for trace in _GIVEN for seed in _SEEDS),
            *(Replay("traces", trace) for trace in _OTHERS),
            *(Replay("room", trace, room=room) for trace in _GIVEN for room in (30, 40, 60, 70)),
            *(Replay("ways", trace, way=way) for way in ways for trace in _GIVEN),
            *(replace(replay, seed=seed) for replay in cache for seed in _SEEDS),
            *(Replay("watched", trace) for trace in (*_GIVEN, _RECORDED)),
            Replay("neighbour", "hotset", room=100, way="idle"),
            *[Replay("large", "hotset", way="1 GiB")] * (arch.name == "x86")]


def _results(run: Run) -> Iterator[tuple[Replay, dict[str, Figures]]]:
    """Each case that has a sample on all of its sides.

    Page cache's seeds are added up, as one kernel's runs of it differ by more than its limit.
    """
    results: dict[Replay, dict[str, Figures]] = {}
    for params in run.cases("series"):
        replay = Replay(**params)
        if all(params in run.cases(side.name) for side in replay.sides()):
            sums = results.setdefault(
                replace(replay, seed=1) if replay.group == "cache" else replay, {})
            for side in replay.sides():
                sums[side.name] = {key: value + sums.get(side.name, {}).get(key, 0)
                                   for key, value in run.find(side.name, **params).items()}
    yield from results.items()


class Victims(Study):
    program = "victims"
    needs = ("kvm_mem",)
    timed = False
    variables = (v.T,)
    unit = "Page-ins:"

    def files(self, arch: Arch) -> list[Path]:
        trace = self.settings.cache.scratch() / _RECORDED
        trace.write_bytes(lzma.decompress((LAB / f"traces/{_RECORDED}.xz").read_bytes()))
        return [*super().files(arch), trace]

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        # kswapd's cases lock all spare memory, and must not find the programs swappable.
        small = Boot((*STEADY, *DISK), 256 if arch.page_size == 4096 else 1024,
                     "rootfstype=ramfs")
        for replay in _plan(arch, mode):
            large = replay.group == "large"
            boot = replace(small, name=replay.group, memory_mib=2048 if large else small.memory_mib)
            for side in replay.sides():
                yield Case(side, asdict(replay), replay.command(side, mode), boot,
                           seconds=600 if large else 3 if replay.group == "cache" else 10,
                           label=f"{replay.group}: {replay}")

    def accept(self, run: Run, case: Case, figures: Figures) -> Figures:
        if bool(figures["enabled"]) == (case.side is CLASSIC):
            raise ValueError(f"lru_gen/enabled read {int(figures['enabled']):#x}")
        return figures

    def goals(self, run: Run) -> Iterator[Goal]:
        for replay, sides in _results(run):
            _, other, limit = _GROUPS[replay.group]
            base, series = sides.get("base", {}).get("page_ins", math.nan), sides["series"]
            if replay.group == "neighbour":
                yield Goal("the idle guest's pages", sides["base"]["neighbour"],
                           series["neighbour"], limit, ("the busy one's", series["room"]))
                continue
            goal = partial(Goal, str(replay), base, series["page_ins"])
            yield goal(limit, (other, sides[other]["page_ins"]))
            if replay.group == "half":
                yield goal(_EXACT, ("exact LRU", series["exact"]))

    def extracts(self, run: Run) -> dict[str, Table]:
        def ratio(page_ins: float, other: float) -> str:
            return f"{page_ins / other:.2f}" if other else ""

        tables = {}
        for group, (title, other, _) in _GROUPS.items():
            names = {"base": ("base", "series"), "classic": ("base", "series", "classic")}.get(
                other, (other, "series"))
            rows = [[str(replay), *(ratio(sides[name]["page_ins"], sides[name]["exact"])
                                    if name in sides else "" for name in names),
                     ratio(sides["series"]["page_ins"], sides[other]["page_ins"])]
                    for replay, sides in _results(run) if replay.group == group]
            if rows:
                tables[group] = Table(f"{title}. Page-ins, divided by an exact LRU's:",
                                      ("trace", *names, f"series ÷ {other}"), rows)
        if half := tables.get("half"):
            tables["headline"] = replace(half, header=half.header[:-1], rows=[
                row[:-1] for row in half.rows if row[0] == "hotset, seed 1"])
        return tables

    def tables(self, run: Run) -> dict[str, Table]:
        rows = [[name, *(number(figures[key]) for key in ("page_ins", "room", "neighbour"))]
                for replay, sides in _results(run) if replay.group == "neighbour"
                for name, figures in sides.items()]
        return {"idle": Table("Two guests, with room for one:", (
            "side", "the busy one's page-ins", "its pages", "the idle one's pages at the end"),
            rows)} if rows else {}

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
