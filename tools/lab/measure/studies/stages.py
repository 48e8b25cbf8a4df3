# SPDX-License-Identifier: GPL-2.0
"""count what each step from the base to the series saves"""

from ...core.platforms import Arch, Flavor, Mode
from ...core.proc import LabError
from ..cases import BASE, Case, Side
from ..jobs import WORKS, Counting, Job, test_of
from ..store import Run
from ..tables import Table, number

# With kvm.lockless_aging=0, this kernel takes mmu_lock for read.
_READ_LOCK = Flavor("readlock", "arm64", patches=("readlock",), like_default=True)
_FLOOR = Side("plain process")


def _stages(both: Job) -> dict[Side, Job]:
    locked = both.unbatched(locked=True)
    return {BASE: both, Side("write lock"): locked, Side("read lock", flavor=_READ_LOCK): locked,
            Side("lockless"): both.unbatched(), Side("lockless and batched"): both,
            _FLOOR: both.as_process()}


class Stages(Counting):
    arches = ("arm64",)
    in_full = True

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        if not (mode.lockless and mode.walks):
            raise LabError("stages needs lockless aging and MGLRU's walk, and "
                           f"MODE={mode.name} lacks one: use {arch.modes[0].name}")
        jobs = {test: _stages(Job(test, mode.enabled)) for test in ("aging", "reclaim")}
        return [jobs[test][side].case(arch, side, {"test": test})
                for side in jobs["aging"] for test in jobs]

    def tables(self, run: Run) -> dict[str, Table]:
        rows = [[side.name] for side in _stages(Job("", 0))]
        for key in WORKS:
            costs = [run.find(row[0], test=test_of(key))[key] for row in rows]
            gain = costs[0] - costs[-2]
            for index, row in enumerate(rows):
                staged = index and row[0] != _FLOOR.name and gain > 0
                row += [number(costs[index]),
                        f"{(costs[index - 1] - costs[index]) / gain:.1%}" if staged else ""]
        return {"shares": Table(
            "Emulated instructions a page, for a guest in base pages. A share is "
            "the part of the whole gain that a stage adds to the one above it.",
            ("stage", *(cell for work in WORKS.values() for cell in (work, "share"))), rows)}
