# SPDX-License-Identifier: GPL-2.0
"""count what MADV_COLD, clear_refs and smaps cost"""

from collections.abc import Iterator

from ...core.platforms import Arch, Mode
from ..cases import BASE, SERIES, Case
from ..store import Run
from ..study import Goal, Study
from ..tables import Table, number

_READERS = {"cold": "MADV_COLD", "clear_refs": "clear_refs", "smaps": "smaps_rollup"}
_OWNERS = ("process", "guest")


class Readers(Study):
    program = "cost"
    unit = "Emulated instructions a base page, for a process without KVM:"

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        return [Case(side, {"owner": owner}, f"cost -o {owner} readers")
                for side in (BASE, SERIES) for owner in _OWNERS]

    def goals(self, run: Run) -> Iterator[Goal]:
        base, series = (run.find(side, owner="process") for side in ("base", "series"))
        for key, name in _READERS.items():
            yield Goal(name, base[key], series[key], 1.01)

    def tables(self, run: Run) -> dict[str, Table]:
        return {"costs": Table(
            "Emulated instructions a hot base page, base → series:", ("reader", *_OWNERS),
            [[name, *(" → ".join(number(run.find(side, owner=owner)[key])
                                 for side in ("base", "series")) for owner in _OWNERS)]
             for key, name in _READERS.items()])}
