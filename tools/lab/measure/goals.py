# SPDX-License-Identifier: GPL-2.0
"""The cost targets of the series, and the runs that each one needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..core.platforms import Arch, Mode
from . import sampling
from .sampling import BATCHING, Figures, Run

Results = dict[Run, Figures]

OVER_PROCESS = 1.25   # aging a guest, against aging a plain process
SURCHARGE = 0.5       # what reclaim pays extra for a guest, against the base
UNCHANGED = 1.02      # work that the series should leave alone
FALLBACK = 1.05       # MMUs that keep their slow path
HOT_PERCENT = 1.0     # hot pages among the evicted

_WORK = {"idle": "aging, idle", "hot": "aging, all hot", "reclaim": "reclaim"}
_ENABLED = (0x000f, 0x0007, 0x0009, 0x0001)


def on_base(run: Run) -> Run:
    """The same run on the unpatched kernel, which has neither switch."""
    return replace(run, enabled=run.enabled & ~BATCHING, locked=False)


def as_process(run: Run) -> Run:
    return replace(run, owner="process", locked=False)


def run_for(key: str, mode: Mode) -> Run:
    """The guest's run that yields a figure, with the kernel's defaults."""
    return Run("aging" if key in ("idle", "hot") else "reclaim", mode.enabled)


def works(mode: Mode) -> dict[str, str]:
    """The keys and names of the costs that a mode has."""
    return {key: name for key, name in _WORK.items()
            if mode.walks or key == "reclaim"}


@dataclass(frozen=True)
class Goal:
    """The series' figure is at most `limit` times the base's."""

    name: str
    run: Run
    key: str
    limit: float

    def runs(self) -> list[Run]:
        return [self.run]

    def figure(self, results: Results, run: Run) -> float:
        return results[run][self.key]

    def figures(self, base: Results, series: Results) -> tuple[float, float]:
        return (self.figure(base, on_base(self.run)),
                self.figure(series, self.run))

    def score(self, base: Results, series: Results) -> float:
        """The number that is held against the limit."""
        before, after = self.figures(base, series)
        return after / before

    def met(self, base: Results, series: Results) -> bool:
        return self.score(base, series) <= self.limit

    def target(self) -> str:
        return f"{self.limit:.2f} x base"


class OverProcess(Goal):
    """The ratio is to a plain process on the same kernel."""

    def runs(self) -> list[Run]:
        return [self.run, as_process(self.run)]

    def score(self, base: Results, series: Results) -> float:
        return (self.figure(series, self.run)
                / self.figure(series, as_process(self.run)))

    def target(self) -> str:
        return f"{self.limit:.2f} x process"


class Surcharge(Goal):
    """The figure is the guest's less a plain process's."""

    def runs(self) -> list[Run]:
        return [self.run, as_process(self.run)]

    def figure(self, results: Results, run: Run) -> float:
        return results[run][self.key] - results[as_process(run)][self.key]


class Share(Goal):
    """The series' figure is a percentage, and itself at most `limit`."""

    def score(self, base: Results, series: Results) -> float:
        return self.figure(series, self.run)

    def target(self) -> str:
        return f"{self.limit:g}%"


def _hot_evictions(who: str, run: Run) -> Goal:
    return Share(f"{who}: hot evictions, enabled={run.enabled:#x}", run,
                 "hot_percent", HOT_PERCENT)


def _faults(who: str, run: Run) -> Goal:
    return Goal(f"{who}: page fault", run, "fault", UNCHANGED)


def _costs(who: str, mode: Mode, limit: float, owner: str = "guest",
           thp: bool = False, locked: bool = False) -> Iterator[Goal]:
    for key, work in works(mode).items():
        run = replace(run_for(key, mode), owner=owner, thp=thp, locked=locked)
        yield Goal(f"{who}: {work}", run, key, limit)


def _fast_guest(mode: Mode) -> Iterator[Goal]:
    for key, work in works(mode).items():
        run = run_for(key, mode)
        if key == "reclaim":
            yield Surcharge("guest: reclaim surcharge", run, key, SURCHARGE)
        else:
            yield OverProcess(f"guest: {work}", run, key, OVER_PROCESS)


def _default_mode(arch: Arch, mode: Mode) -> Iterator[Goal]:
    """What does not depend on the mode, and is measured once."""
    reclaim = run_for("reclaim", mode)
    yield from _costs("process", mode, UNCHANGED, owner="process")
    yield from _costs("THP guest", mode, UNCHANGED, thp=True)
    if sampling.has_lock_switch(arch):
        yield from _costs("lockless_aging=0", mode, FALLBACK, locked=True)
        yield _hot_evictions("lockless_aging=0", replace(reclaim, locked=True))
    if arch.name == "powerpc":
        for who, owner in (("HPT guest", "hpt"), ("nested guest", "nested")):
            yield from _costs(who, mode, FALLBACK, owner=owner)
            yield _faults(who, replace(reclaim, owner=owner))
            yield _hot_evictions(who, replace(reclaim, owner=owner))


def of(arch: Arch, mode: Mode) -> list[Goal]:
    reclaim = run_for("reclaim", mode)
    fast = mode.lockless and mode.name != "shadow"
    goals = [*(_fast_guest(mode) if fast else _costs("guest", mode, FALLBACK)),
             _faults("guest", reclaim)]
    if mode != arch.modes[0]:
        return [*goals, _hot_evictions("guest", reclaim)]

    # Bits that the host lacks make some of these values the same.
    masks = dict.fromkeys(mask & mode.enabled for mask in _ENABLED)
    return [*goals, *_default_mode(arch, mode),
            *(_hot_evictions(owner, Run("reclaim", mask, owner))
              for owner in ("guest", "process") for mask in masks)]
