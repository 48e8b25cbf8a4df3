# SPDX-License-Identifier: GPL-2.0
"""count what unmapping an arm64 guest costs"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ...core import platforms
from ...core import variables as v
from ...core.platforms import Arch, Flavor, Mode
from ..cases import Case, Side
from ..store import Run
from ..study import Goal, Study
from ..tables import Table, number, text

_FLAVOR = Flavor("tlbis", "arm64", like_default=True, patches=("tlbis",), patch_base=True)
_GIB = 1 << 20  # sizes are in KiB
_FIGURES = {"map": "instructions to map a page", "unmap": "instructions to unmap a page",
            "tlbis": "TLB invalidations", "hold": "longest hold, instructions"}


@dataclass(frozen=True)
class Unmapping:
    path: str
    kib: int = _GIB // 16
    thp: bool = False
    waiter: bool = False

    def command(self) -> str:
        # The nested host's other VMs are to be ordinary ones.
        words = ["NV=1" if self.path.startswith("nested") else "NV=0", "unmap"]
        if self.thp:
            words.append("-t")
        if self.waiter:
            words.append("-w")
        return " ".join([*words, self.path, str(self.kib)])

    def limits(self, mode: Mode) -> dict[str, float]:
        """The figures to show, and the most that each may be of the base's."""
        if self.waiter:
            return {"unmap": 2 / 3 if mode.name == "fwb" else 1.02, "tlbis": 0.01, "hold": 0.25}
        limits = {}
        if self.path in ("delete", "pages"):
            limits["map"] = 1.02
        limits["unmap"] = 1.02
        # An nVHE host's invalidations are at EL2, and are not counted.
        if mode.name != "nvhe":
            limits["tlbis"] = 1.0
        return limits

    def __str__(self) -> str:
        size = f"{self.kib >> 10} MiB" if self.kib >> 10 else f"{self.kib} KiB"
        label = f"{text(self.path)}, {size}"
        return f"{label}, THP" if self.thp else label


class Unmap(Study):
    program = "unmap"
    arches = ("arm64",)
    variables = (v.T,)
    unit = "Unmapping a guest in 4 KiB pages:"

    def modes(self, arch: Arch) -> list[Mode]:
        return [platforms.mode(arch, name) for name in ("fwb", "vhe", "nvhe", "nested")]

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        plan = [*map(Unmapping, ("delete", "dontneed", "munmap", "exit", "munmap_exit")),
                Unmapping("delete", _GIB // 4, thp=True), Unmapping("pages", 8192),
                Unmapping("untouched_pages", 8192)]
        if mode.name in ("fwb", "vhe"):
            plan.append(Unmapping("delete", _GIB, waiter=True))
        if mode.name == "nested":
            plan.append(Unmapping("nested_pages", 4))
        return [Case(side, asdict(each), each.command(), seconds=60 if each.waiter else 10,
                     label=f"{mode.cpu.split(',')[0]}: {each}")
                for side in (Side("base", False, _FLAVOR), Side("series", True, _FLAVOR))
                for each in plan]

    def goals(self, run: Run) -> Iterator[Goal]:
        for params in run.cases("series"):
            each = Unmapping(**params)
            for key, limit in each.limits(run.mode).items():
                yield Goal(f"{each}: {_FIGURES[key]}", run.find("base", **params)[key],
                           run.find("series", **params)[key], limit)

    def extracts(self, run: Run) -> dict[str, Table]:
        return {"costs": Table("Each reads base → series:", ("figure", ""), [
            [goal.name, f"{number(goal.base)} → {number(goal.series)}"]
            for goal in self.goals(run)])}
