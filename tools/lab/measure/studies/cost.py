# SPDX-License-Identifier: GPL-2.0
"""count instructions against the unpatched kernel"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from ...core import variables as v
from ...core.linuxes import Linux
from ...core.platforms import Arch, Mode
from ..cases import BASE, SERIES, Case
from ..jobs import Counting, Job, has_lock_switch, job_for, works
from ..store import Figures, Run
from ..study import Goal, Share
from ..tables import Table, number

OVER_PROCESS = 1.25   # aging a guest, against aging a plain process
SURCHARGE = 0.2       # what reclaim pays extra for a guest, against the base, if it is batched
UNCHANGED = 1.02      # work that the series should leave alone
FALLBACK = 1.05       # MMUs that keep their slow path, and awkward memslots
HOT_PERCENT = 1.0     # hot pages among the evicted

_ENABLED = (0x000f, 0x0007, 0x0009, 0x0001)
_FIRST = {"first_pass": "aging, the first pass", "first_round": "aging, the first three passes"}
_FAULT = {"fault": "page fault"}
# The memory's pages, the memslots, the pages of each, and of how many pages one is present.
# The slots are spread evenly, so they are aliases where they overlap. Many hot aliases of one
# page are the worst case: a batch visits a slot twice, to test and to clear.
_LAYOUTS = [dict(zip(("pages", "slots", "each", "period"), row)) for row in (
    (16384, 1, 16384, 512), (16384, 16, 16384, 512), (16384, 4000, 1, 512), (16384, 4000, 4, 8),
    (16384, 4000, 1, 1), (2048, 16, 2048, 2), (2048, 16, 2048, 1), (250, 4000, 1, 1))]

# Gives a job's figures on the base and on the series.
Lookup = Callable[[Job], tuple[Figures, Figures]]


def _fast_guest(linux: Linux, mode: Mode, lookup: Lookup) -> Iterator[Goal]:
    for key, work in works(mode).items():
        guest, process = ([figures[key] for figures in lookup(job_for(key, mode, owner=owner))]
                          for owner in ("guest", "process"))
        if key == "reclaim":
            # Both from the base's process, or a series that slowed processes down would gain.
            yield Goal("guest: reclaim surcharge", guest[0] - process[0],
                       guest[1] - process[0], 1 if "evict" in linux.left_out else SURCHARGE)
        else:
            yield Goal(f"guest: {work}", guest[0], guest[1], OVER_PROCESS, ("process", process[1]))


def _goals(linux: Linux, arch: Arch, mode: Mode, lookup: Lookup) -> Iterator[Goal]:
    """Whatever they look up is measured, in that order."""
    def costs(who: str, limit: float, names: dict[str, str] = works(mode),
              **job: Any) -> Iterator[Goal]:
        for key, work in names.items():
            base, series = lookup(job_for(key, mode, **job))
            yield Goal(f"{who}: {work}", base[key], series[key], limit)

    def hot(who: str, mask: int = 0xf, **changes: Any) -> Goal:
        job = Job("reclaim", mask & mode.enabled, **changes)
        base, series = (figures["hot_percent"] for figures in lookup(job))
        return Share(f"{who}: hot evictions, enabled={job.enabled:#x}", base, series, HOT_PERCENT)

    fast = mode.lockless and mode.name != "shadow"
    yield from _fast_guest(linux, mode, lookup) if fast else costs("guest", FALLBACK)
    yield from costs("guest", UNCHANGED, _FAULT)
    if mode != arch.modes[0]:
        yield hot("guest")
        return
    # The rest does not depend on the mode, and is measured once.
    yield from costs("process", UNCHANGED, owner="process")
    # Older runs lack these figures.
    if mode.walks and _FIRST.keys() <= lookup(job_for("hot", mode, owner="process"))[0].keys():
        yield from costs("process", UNCHANGED, _FIRST, owner="process")
    yield from costs("THP guest", UNCHANGED, thp=True)
    if has_lock_switch(arch):
        yield from costs("lockless_aging=0", FALLBACK, locked=True)
        yield hot("lockless_aging=0", locked=True)
    if arch.name == "powerpc":
        for who, owner in (("HPT guest", "hpt"), ("nested guest", "nested")):
            yield from costs(who, FALLBACK, owner=owner)
            yield from costs(who, UNCHANGED, _FAULT, owner=owner)
            yield hot(who, owner=owner)
    for owner in ("guest", "process"):
        yield from (hot(owner, mask, owner=owner) for mask in _masks(mode))


def _masks(mode: Mode) -> list[int]:
    """Bits that the host lacks make some of the values the same."""
    return list(dict.fromkeys(mask & mode.enabled for mask in _ENABLED))


def _switches(arch: Arch, both: Job) -> dict[str, Job]:
    """A guest's job in each position of the two switches."""
    if not has_lock_switch(arch):
        return {"unbatched": both.unbatched(), "batched": both}
    return {"locked, unbatched": both.unbatched(locked=True), "lockless only": both.unbatched(),
            "batched only": Job(both.test, both.enabled, locked=True), "both": both}


def _tables(arch: Arch, mode: Mode, lookup: Lookup) -> dict[str, Table]:
    if mode != arch.modes[0]:
        return {}
    rows = []
    for key, work in works(mode).items():
        guest = job_for(key, mode)
        switches = _switches(arch, guest)
        columns = [lookup(guest)[0],
                   *(lookup(job)[1] for job in (*switches.values(), guest.as_process()))]
        rows += [[name, *(number(column[field]) for column in columns)] for field, name
                 in ((key, work), (f"{key}_walk", f"{work}: walk alone")) if field in columns[0]]
    scans = ("reclaim", "pgscan", "pgrefill")
    return {
        "switches": Table("Instructions a page, with the switches in each position:",
                          ("guest, base pages", "base", *switches, "plain process"), rows),
        # What the look-around fix costs in scanning.
        "scans": Table("Instructions and pages scanned for each page evicted from a guest:",
                       ("enabled", *(f"{key}, {side}" for key in scans
                                     for side in ("base", "series"))),
                       [[f"{mask:#x}", *(number(side[key]) for key in scans
                                         for side in lookup(Job("reclaim", mask)))]
                        for mask in _masks(mode)])}


def _saved(run: Run) -> Lookup:
    return lambda job: (run.find("base", **asdict(job.unbatched())),
                        run.find("series", **asdict(job)))


class Cost(Counting):
    unit = "Instructions a page. The pages are base pages, unless it says THP."

    def modes(self, arch: Arch) -> list[Mode]:
        return [mode for mode in self.settings.modes(arch)
                if self.settings[v.MODE] or not (mode.unmap_only or mode.bochs
                                                 or mode.part in self.settings.linux.left_out)]

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        jobs: dict[Job, tuple[Figures, Figures]] = defaultdict(
            lambda: (defaultdict(float), defaultdict(float)))
        list(_goals(self.settings.linux, arch, mode, jobs.__getitem__))
        _tables(arch, mode, jobs.__getitem__)
        return [*(job.case(arch, SERIES) for job in jobs),
                *(job.case(arch, BASE) for job in dict.fromkeys(map(Job.unbatched, jobs))),
                *(Case(side, {**each}, "cost -n {pages} -L {slots},{each},{period} aging"
                       .format(**each), seconds=15) for side in (SERIES, BASE)
                  for each in _LAYOUTS if mode.walks and mode == arch.modes[0])]

    def goals(self, run: Run) -> Iterator[Goal]:
        yield from _goals(run.linux, run.arch, run.mode, _saved(run))
        for each in filter(run.cases("series").__contains__, _LAYOUTS):
            name = "{slots:,} x {each:,} of {pages:,} pages, 1 in {period} present".format(**each)
            for key in ("idle", "hot"):
                yield Goal(f"memslots: {name}, {key}", run.find("base", **each)[key],
                           run.find("series", **each)[key], FALLBACK)

    def tables(self, run: Run) -> dict[str, Table]:
        return _tables(run.arch, run.mode, _saved(run))

    def extracts(self, run: Run) -> dict[str, Table]:
        if run.mode != run.arch.modes[0]:
            return {}
        return {"headline": Table(
            "Emulated instructions a page, for a guest in base pages:",
            ("work", "base", "series", "a plain process"),
            [[goal.name.removeprefix("guest: ") if goal.other else "an eviction, above a process's",
              number(goal.base), f"**{number(goal.series)}**",
              number(goal.other[1]) if goal.other else ""]
             for goal in _fast_guest(run.linux, run.mode, _saved(run))])}
