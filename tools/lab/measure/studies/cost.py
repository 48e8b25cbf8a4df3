# SPDX-License-Identifier: GPL-2.0
"""count instructions against the unpatched kernel"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...core import variables as v
from ...core.platforms import Arch, Mode
from ...series import selection
from ..cases import BASE, SERIES, Case, Side
from ..jobs import WORKS, Counting, Job, has_lock_switch, job_for, works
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
_SCANS = ("reclaim", "pgscan", "pgrefill")


@dataclass(frozen=True)
class Layout:
    """Memslots, which are spread evenly over the memory, and are aliases where they overlap."""

    pages: int    # of the memory
    slots: int
    each: int     # the pages of a slot
    period: int   # of how many pages one is present

    def case(self, side: Side) -> Case:
        return Case(side, asdict(self), f"cost -n {self.pages} "
                    f"-L {self.slots},{self.each},{self.period} aging", seconds=15)

    def __str__(self) -> str:
        return f"{self.slots:,} x {self.each:,} of {self.pages:,} pages, 1 in {self.period} present"


# Many hot aliases of one page are the worst case: a batch visits a slot twice, to test and to
# clear.
_LAYOUTS = (Layout(16384, 1, 16384, 512), Layout(16384, 16, 16384, 512),
            Layout(16384, 4000, 1, 512), Layout(16384, 4000, 4, 8), Layout(16384, 4000, 1, 1),
            Layout(2048, 16, 2048, 2), Layout(2048, 16, 2048, 1), Layout(250, 4000, 1, 1))


def _base(run: Run, job: Job) -> Figures:
    return run.find("base", **asdict(job.unbatched()))


def _series(run: Run, job: Job) -> Figures:
    return run.find("series", **asdict(job))


@dataclass(frozen=True)
class AgainstBase:
    """A goal for one figure of a job: at most `limit` times the base's. The others vary this."""

    name: str
    job: Job
    key: str
    limit: float

    def jobs(self) -> list[Job]:
        return [self.job]

    def goal(self, run: Run) -> Goal:
        return Goal(self.name, _base(run, self.job)[self.key], _series(run, self.job)[self.key],
                    self.limit)


class AgainstProcess(AgainstBase):
    """At most `limit` times what a plain process costs on the series."""

    def jobs(self) -> list[Job]:
        return [self.job, self.job.as_process()]

    def goal(self, run: Run) -> Goal:
        process = _series(run, self.job.as_process())[self.key]
        return replace(super().goal(run), other=("process", process))


class Surcharge(AgainstProcess):
    """What a guest costs above a process is at most `limit` times the base's."""

    def goal(self, run: Run) -> Goal:
        # Both from the base's process, or a series that slowed processes down would gain.
        process = _base(run, self.job.as_process())[self.key]
        return Goal(self.name, _base(run, self.job)[self.key] - process,
                    _series(run, self.job)[self.key] - process, self.limit)


class Percentage(AgainstBase):
    """The figure itself is at most `limit`."""

    def goal(self, run: Run) -> Goal:
        return Share(self.name, _base(run, self.job)[self.key], _series(run, self.job)[self.key],
                     self.limit)


def _fast_guest(mode: Mode, surcharge: float) -> list[AgainstBase]:
    checks: list[AgainstBase] = []
    for key, work in works(mode).items():
        if key == "reclaim":
            checks.append(Surcharge("guest: reclaim surcharge", job_for(key, mode), key, surcharge))
        else:
            checks.append(AgainstProcess(f"guest: {work}", job_for(key, mode), key, OVER_PROCESS))
    return checks


def _checks(arch: Arch, mode: Mode, surcharge: float = SURCHARGE) -> list[AgainstBase]:
    """Their jobs are measured in this order."""
    def costs(who: str, limit: float, names: dict[str, str] = works(mode),
              **changes: Any) -> list[AgainstBase]:
        return [AgainstBase(f"{who}: {work}", job_for(key, mode, **changes), key, limit)
                for key, work in names.items()]

    def hot(who: str, mask: int = 0xf, **changes: Any) -> Percentage:
        job = Job("reclaim", mask & mode.enabled, **changes)
        return Percentage(f"{who}: hot evictions, enabled={job.enabled:#x}", job, "hot_percent",
                          HOT_PERCENT)

    if mode.lockless and mode.name != "shadow":
        checks = _fast_guest(mode, surcharge)
    else:
        checks = costs("guest", FALLBACK)
    checks += costs("guest", UNCHANGED, _FAULT)
    if mode != arch.modes[0]:
        return [*checks, hot("guest")]

    # The rest does not depend on the mode, and is measured once.
    checks += costs("process", UNCHANGED, owner="process")
    if mode.walks:
        checks += costs("process", UNCHANGED, _FIRST, owner="process")
    checks += costs("THP guest", UNCHANGED, thp=True)
    if has_lock_switch(arch):
        checks += costs("lockless_aging=0", FALLBACK, locked=True)
        checks.append(hot("lockless_aging=0", locked=True))
    if arch.name == "powerpc":
        for who, owner in (("HPT guest", "hpt"), ("nested guest", "nested")):
            checks += costs(who, FALLBACK, owner=owner)
            checks += costs(who, UNCHANGED, _FAULT, owner=owner)
            checks.append(hot(who, owner=owner))
    for owner in ("guest", "process"):
        checks += [hot(owner, mask, owner=owner) for mask in _masks(mode)]
    return checks


def _masks(mode: Mode) -> list[int]:
    """Bits that the host lacks make some of the values the same."""
    return list(dict.fromkeys(mask & mode.enabled for mask in _ENABLED))


def _switches(arch: Arch, both: Job) -> dict[str, Job]:
    """A guest's job in each position of the two switches."""
    if not has_lock_switch(arch):
        return {"unbatched": both.unbatched(), "batched": both}
    return {"locked, unbatched": both.unbatched(locked=True), "lockless only": both.unbatched(),
            "batched only": Job(both.test, both.enabled, locked=True), "both": both}


def _switch_table(run: Run) -> Table:
    rows = []
    for key, work in works(run.mode).items():
        guest = job_for(key, run.mode)
        switches = _switches(run.arch, guest)
        columns = [_base(run, guest), *(_series(run, job) for job in switches.values()),
                   _series(run, guest.as_process())]
        for field, name in ((key, work), (f"{key}_walk", f"{work}: walk alone")):
            if field in columns[0]:
                rows.append([name, *(number(column[field]) for column in columns)])
    return Table("Instructions a page, with the switches in each position:",
                 ("guest, base pages", "base", *switches, "plain process"), rows)


def _scan_table(run: Run) -> Table:
    """What the look-around fix costs in scanning."""
    header = ["enabled"]
    for key in _SCANS:
        header += [f"{key}, base", f"{key}, series"]
    rows = []
    for mask in _masks(run.mode):
        job, row = Job("reclaim", mask), [f"{mask:#x}"]
        for key in _SCANS:
            row += [number(_base(run, job)[key]), number(_series(run, job)[key])]
        rows.append(row)
    return Table("Instructions and pages scanned for each page evicted from a guest:", header, rows)


class Cost(Counting):
    unit = "Instructions a page. The pages are base pages, unless it says THP."

    def modes(self, arch: Arch) -> list[Mode]:
        named = self.settings.modes(arch)
        if self.settings[v.MODE]:
            return named
        return [mode for mode in named if not mode.unmap_only and not mode.bochs
                and not any(selection.lacks(self.settings, need, arch) for need in mode.needs)]

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        jobs = [job for check in _checks(arch, mode) for job in check.jobs()]
        if mode == arch.modes[0]:
            for key in works(mode):
                jobs += _switches(arch, job_for(key, mode)).values()
        cases: list[Case] = [job.case(arch, SERIES) for job in dict.fromkeys(jobs)]
        cases += [job.case(arch, BASE) for job in dict.fromkeys(map(Job.unbatched, jobs))]
        if mode == arch.modes[0] and mode.walks:
            cases += [layout.case(side) for side in (SERIES, BASE) for layout in _LAYOUTS]
        return cases

    def goals(self, run: Run) -> Iterator[Goal]:
        surcharge = SURCHARGE if run.has("evict") and run.has("policy") else 1
        for check in _checks(run.arch, run.mode, surcharge):
            # It is that topic which keeps hot pages from being evicted.
            if isinstance(check, Percentage) and not run.has("policy"):
                continue
            # Older runs lack the first passes, and the layouts.
            if check.key not in _FIRST or check.key in _base(run, check.job):
                yield check.goal(run)
        for layout in _LAYOUTS:
            params = asdict(layout)
            if params not in run.cases("series"):
                continue
            for key in ("idle", "hot"):
                yield Goal(f"memslots: {layout}, {key}", run.find("base", **params)[key],
                           run.find("series", **params)[key], FALLBACK)

    def tables(self, run: Run) -> dict[str, Table]:
        if run.mode != run.arch.modes[0]:
            return {}
        return {"switches": _switch_table(run), "scans": _scan_table(run)}

    def extracts(self, run: Run) -> dict[str, Table]:
        if run.mode != run.arch.modes[0]:
            return {}
        rows = []
        for check in _fast_guest(run.mode, SURCHARGE):
            goal = check.goal(run)
            figures = [number(goal.base), f"**{number(goal.series)}**"]
            if goal.other:
                rows.append([WORKS[check.key], *figures, number(goal.other[1])])
            else:
                rows.append(["an eviction, above a process's", *figures, ""])
        return {"headline": Table("Emulated instructions a page, for a guest in base pages:",
                                  ("work", "base", "series", "a plain process"), rows)}
