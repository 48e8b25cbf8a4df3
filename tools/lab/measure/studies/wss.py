# SPDX-License-Identifier: GPL-2.0
"""count what kvm_mem wss costs, by the size and the number of VMs"""

from collections.abc import Iterator

from ...core.platforms import Arch, Mode
from ..cases import BASE, SERIES, Case
from ..store import Figures, Run
from ..study import Goal, Study
from ..tables import Table, number

_USUAL = {"vms": 1, "mib": 128}
_LARGER = {"ten times the size": {"vms": 1, "mib": 1280}, "50 VMs": {"vms": 50, "mib": 16}}
_MOST_BITS = 8


def _per_page(figures: Figures) -> float:
    return 1000 * figures["cpu_us"] / figures["resident"]


class Wss(Study):
    program = "wss"
    needs = ("kvm_mem",)
    unit = "Emulated instructions, and bits of kvm_mem's own memory, for a resident page:"

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        for side, sizes in ((BASE, [_USUAL]), (SERIES, [_USUAL, *_LARGER.values()])):
            for each in sizes:
                pages = (each["mib"] << 20) // arch.page_size
                yield Case(side, {**each}, f"wss -c {each['vms']} -n {pages}", seconds=40)

    def goals(self, run: Run) -> Iterator[Goal]:
        usual, large = (run.find("series", **each) for each in (_USUAL, *_LARGER.values())[:2])
        for name, each in _LARGER.items():
            yield Goal(f"instructions, {name}", float("nan"), _per_page(run.find("series", **each)),
                       1.25, ("usual", _per_page(usual)))
        yield Goal("bits for each further page", float("nan"),
                   8192 * (large["peak_kib"] - usual["peak_kib"])
                   / (large["resident"] - usual["resident"]), 1, ("a byte", _MOST_BITS))

    def tables(self, run: Run) -> dict[str, Table]:
        return {"costs": Table(
            "One `kvm_mem wss`, on base pages of which a quarter is hot:",
            ("kernel", "VMs", "MiB each", "instructions a page", "its memory, KiB"),
            [[side, number(each["vms"]), number(each["mib"]), number(_per_page(figures)),
              number(figures["peak_kib"])] for side in ("base", "series")
             for each in run.cases(side) for figures in [run.find(side, **each)]])}
