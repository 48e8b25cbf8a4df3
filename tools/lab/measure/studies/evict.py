# SPDX-License-Identifier: GPL-2.0
"""count the TLB flushes and the lock holds of evicting a guest"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...core import variables as v
from ...core.platforms import Arch, Flavor, Mode
from ..cases import BASE, CLASSIC, DISK, SERIES, STEADY, Boot, Case
from ..store import Figures, Run
from ..study import Goal, Share, Study
from ..tables import Table, code, number

_MIB = 256


@dataclass(frozen=True)
class Way:
    options: str
    most_flushes: int | None = None   # for 100 pages on x86, if that is a goal
    classic: bool = False
    on_base: bool = False   # the base runs it too


_WAYS = {"memory.reclaim": Way("-x reclaim", 5, on_base=True),
         "memory.reclaim, classic LRU": Way("-x reclaim", classic=True, on_base=True),
         "MADV_PAGEOUT": Way("-x pageout", 5),
         "memory.reclaim, shmem": Way("-x reclaim -b shmem", 5),
         "memory.reclaim, a file": Way("-x reclaim -b mmap -d /dev/zram1", 5),
         "memory.max": Way("-x max", 10),
         "memory.max, classic LRU": Way("-x max", classic=True)}


def _counts(arch: Arch, figures: Figures) -> Figures:
    """For 100 evicted pages. Only aging asks for a remote flush on arm64 and powerpc.

    On powerpc each page keeps its tlbie, and POWER9 adds one or two for each pair of barriers.
    """
    flushes, tlbis, barriers = (100 * figures[key] / figures["evicted"]
                                for key in ("flushes", "tlbis", "barriers"))
    return {"x86": {"flushes": flushes},
            "arm64": {"invalidations": tlbis - flushes, "aging's": flushes},
            "powerpc": {"tlbie": tlbis, "barriers": barriers, "aging's": flushes}}[arch.name]


class Evict(Study):
    program = "victims"
    timed = False
    variables = (v.T,)
    unit = "Remote TLB flushes for 100 evicted pages:"

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        flavor = Flavor("evict", arch.name, like_default=True, patches=("tlbis", "holds"),
                        patch_base=True)
        for side in (BASE, SERIES):
            for name, way in _WAYS.items():
                if side is BASE and not way.on_base:
                    continue
                yield Case(replace(side, flavor=flavor, setup=CLASSIC.setup if way.classic else ()),
                           {"way": name},
                           f"victims -n {(_MIB << 20) // arch.page_size} {way.options} hotset",
                           Boot((*STEADY, *DISK)), seconds=40, label=name)

    def goals(self, run: Run) -> Iterator[Goal]:
        for case in run.cases("series"):
            most = _WAYS[case["way"]].most_flushes
            if run.arch.name != "x86" or most is None:
                continue
            base, series = (_counts(run.arch, run.find(side, **case))["flushes"]
                            if case in run.cases(side) else math.nan for side in ("base", "series"))
            yield Share(code(case["way"]), base, series, most)

    def tables(self, run: Run) -> dict[str, Table]:
        samples = [(side, case["way"], run.find(side, **case))
                   for side in ("base", "series") for case in run.cases(side)]
        return {"counts": Table(
            f"Evicting from a guest of {_MIB} MiB. TLB maintenance is for 100 evicted pages, and "
            "a lock's longest hold is in emulated instructions:",
            ("way", "kernel", *_counts(run.arch, samples[0][2]), "mean batch", "mmu_lock", "rmap"),
            [[code(way), side, *map(number, _counts(run.arch, figures).values()),
              number(figures["batch_pages"] / (figures["batches"] or math.nan)),
              number(figures["mmu_hold"]), number(figures["rmap_hold"])]
             for side, way, figures in samples], 2)}
