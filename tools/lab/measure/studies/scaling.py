# SPDX-License-Identifier: GPL-2.0
"""count the cost a page by memory, VMs and hot share"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any

from ...core.platforms import Arch, Mode
from ..cases import BASE, SERIES, Case
from ..jobs import AFTER_PROBES, PAGES, Counting, Job, test_of, works
from ..store import Run
from ..tables import Table, number

FLAT = 1.10   # the most that a cost may be, against the usual size's

_GROWTH = ((1, 1), (10, 1), (1, 4), (1, 16))   # times the usual memory, VMs
# Half of the memory is evicted, so from 2/3 hot it thrashes, and two owners need not scan alike.
_HOT = ("0/1", "1/3", "2/3", "1/1")
_WHY = {"pgscan": "pages isolated an eviction", "hot_percent": "hot evictions, %"}


def _cost(run: Run, key: str, side: str = "series", **point: Any) -> float:
    if key == "surcharge":
        return _cost(run, "reclaim", **point) - _cost(run, "reclaim", owner="process", **point)
    usual = {"test": test_of(key), "owner": "guest", "times": 1, "vms": 1, "hot": "usual"}
    return run.find(side, **{**usual, **point})[key]


def _growth(run: Run) -> Table:
    rows = []
    for thp, pages in PAGES.items():
        extra = {} if thp else {"surcharge": "reclaim surcharge", "pgscan": _WHY["pgscan"]}
        for key, name in {**works(run.mode), **extra}.items():
            costs = [_cost(run, key, thp=thp, times=times, vms=vms) for times, vms in _GROWTH]
            worst = max(costs[1:]) / costs[0]
            verdict = [f"{worst:.3f}", "flat" if worst <= FLAT else "GROWS"]
            rows.append([pages, name, *map(number, costs), *(["", ""] if key in _WHY else verdict)])
    base, huge = (round(_cost(run, "pages", thp=thp) * _cost(run, "page_size", thp=thp)) >> 20
                  for thp in PAGES)
    return Table(
        f"Emulated instructions a page. The usual is one VM with {base} MiB in "
        f"base pages, or {huge} MiB in THP, and each further VM has as much. "
        f"A cost is flat if it is at most {FLAT:.2f} times the usual.",
        ("memory", "series", "usual", *(f"{vms} VMs" if vms > 1 else f"{times} x memory"
                                        for times, vms in _GROWTH[1:]),
         "worst / usual", "result"), rows, 2)


def _heat(run: Run) -> Table:
    names = {**({"hot": "aging"} if run.mode.walks else {}), "reclaim": "reclaim", **_WHY}
    lines = {"base": ("base", "guest"), "series": ("series", "guest"),
             "plain process": ("series", "process")}
    return Table(
        "The usual VM, by the share of its memory that is hot:",
        ("memory", "figure", "of", *(f"{float(Fraction(hot)):.0%} hot" for hot in _HOT)),
        [[pages, names[key], line,
          *(number(_cost(run, key, side, thp=thp, owner=owner, hot=hot)) for hot in _HOT)]
         for thp, pages in PAGES.items() for key in names for line, (side, owner) in lines.items()
         if not thp or (owner == "guest" and key not in _WHY)], 3)


class Scaling(Counting):
    in_full = True

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        for side, thp in product((SERIES, BASE), PAGES):
            # Reclaim takes a 32nd at a time: at least a THP, or 32 base pages.
            usual_mib = 64 if thp or arch.page_size > 4096 else 16
            points = [(1, 1, hot) for hot in _HOT]
            if side.patched:
                points += [(times, vms, "") for times, vms in _GROWTH]
            # A THP's surcharge is lost in the cost of compressing it.
            owners = ["guest", "process"] if side.patched and not thp else ["guest"]
            tests = ["aging", "reclaim"] if mode.walks else ["reclaim"]
            for test, (times, vms, hot), owner in product(tests, points, owners):
                job = Job(test, mode.enabled, owner, thp, mib=times * usual_mib,
                          owners=vms, hot=hot)
                yield job.case(arch, side, {"test": test, "owner": owner, "thp": thp, "vms": vms,
                                            "times": times, "hot": hot or "usual"}, AFTER_PROBES)

    def tables(self, run: Run) -> dict[str, Table]:
        return {"growth": _growth(run), "heat": _heat(run)}
