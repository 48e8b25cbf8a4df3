# SPDX-License-Identifier: GPL-2.0
"""count the I/O of a guest that only reads, with a disk that takes 10 ms a request"""

from collections.abc import Iterator

from ...core import variables as v
from ...core.platforms import Arch, Mode, Swap
from ..cases import BASE, SERIES, Boot, Case
from ..store import Run
from ..study import Goal, Study
from ..tables import Table, number

# Each case, and the figure of it that the series must not raise.
_CASES = {"swap": ("writes", "pages written to swap"), "file": ("reads", "pages read from a file")}
_COLUMNS = {"reads": "pages read", "writes": "pages written", "async_faults": "async faults",
            "other_waits": "the other vCPU's waits", "time_ms": "ms"}


class Disk(Study):
    program = "disk"
    clock = "wall"
    variables = (v.ROUNDS, v.T)
    unit = "Pages, in the median round:"

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        swap = Swap("disk", self.settings[v.SWAP_MS] or 10)
        for round_ in range(1, self.settings[v.ROUNDS] + 1):
            for side in (BASE, SERIES):
                for name in _CASES:
                    yield Case(side, {"memory": name}, f"disk {name}", Boot(swap=swap), round_, 15)

    def _measured(self, run: Run) -> list[str]:
        return [name for name in _CASES if {"memory": name} in run.cases("series")]

    def goals(self, run: Run) -> Iterator[Goal]:
        for name in self._measured(run):
            key, title = _CASES[name]
            yield Goal(title, run.median("base", key, memory=name),
                       run.median("series", key, memory=name), 1)

    def tables(self, run: Run) -> dict[str, Table]:
        return {"io": Table("The median round:", ("memory", "kernel", *_COLUMNS.values()), [
            [name, side, *(number(run.median(side, key, memory=name)) for key in _COLUMNS)]
            for name in self._measured(run) for side in ("base", "series")], 2)}
