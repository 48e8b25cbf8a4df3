# SPDX-License-Identifier: GPL-2.0
"""count where reclaim's surcharge for a guest is spent"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from ...core.platforms import Arch, Mode
from ...core.proc import LabError
from .. import calltree
from ..calltree import Node
from ..cases import BASE, SERIES, Case
from ..hosts import Emulated, OnResult
from ..jobs import AFTER_PROBES, Counting, job_for
from ..store import Figures, Run
from ..tables import Table, code

# A write to memory.reclaim, and what kernfs calls once that has returned.
_START, _STOP = "memory_reclaim", "kernfs_put_active"
_STEPS, _WARM_UP = 16, 4   # as in programs/measure/cost.c
_TOLERANCE = 0.005
_LISTED = 20
_OWNERS = ("guest", "process")

# An instruction belongs to the innermost of these on its call path.
PARTS = {
    "lru_gen_look_around": "aging: the folio under eviction",
    "age_ptes": "aging: its neighbours, in a batch",
    "mmu_notifier_test_young_batch": "aging: the folios of a list",
    "__mmu_notifier_invalidate_range_start": "unmapping one folio: KVM, before",
    "kvm_unmap_gfn_range": "unmapping one folio: KVM's page table",
    "__mmu_notifier_invalidate_range_end": "unmapping one folio: KVM, after",
    "mmu_notifier_invalidate_batch_start": "unmapping a batch: KVM, before",
    "mmu_notifier_invalidate_batch_end": "unmapping a batch: KVM, after",
    "__mmu_notifier_arch_invalidate_secondary_tlbs": "unmapping: nothing for KVM",
    "shrink_folio_list": "the rest of an eviction, with making the batches",
    _START: "choosing folios",
}


def summarize(trees: Sequence[Sequence[Node]], figures: Figures) -> dict[str, Figures]:
    """Turn the trees of one case's steps into figures an evicted page."""
    views: dict[str, Figures] = {name: defaultdict(float) for name
                                 in ("functions", "parts", "calls")}
    for node in (node for tree in trees[_WARM_UP:] for node in tree):
        part = next(name for name in reversed(node.path) if name in PARTS)
        views["functions"][node.path[-1]] += node.instructions
        views["parts"][part] += node.instructions
        views["calls"][part] += node.calls if part == node.path[-1] else 0
    counted = sum(views["parts"].values()) / figures["evicted"]
    if abs(counted / figures["reclaim"] - 1) > _TOLERANCE:
        raise LabError(f"the profile has {counted:.0f} instructions a page, "
                       f"but the host's clock {figures['reclaim']:.0f}")
    return {view: {name: round(total / figures["evicted"], 2)
                   for name, total in sorted(totals.items())}
            for view, totals in views.items()}


class Profiled(Emulated):
    """Adds to each sample those of its call trees."""

    def run(self, cases: Sequence[Case], on_result: OnResult, options: Sequence[str] = ()) -> None:
        system_map = self.kernels[cases[0].side.kernel].build_dir / "System.map"
        results: list[Figures] = []
        boot = partial(super().run, cases, lambda _, figures: results.append(figures))
        trees = calltree.count(self.settings, system_map, _START, _STOP, boot)
        if len(trees) != _STEPS * len(cases):
            raise LabError(f"the profile has {len(trees)} calls of {_START}, "
                           f"not {_STEPS * len(cases)}")
        for index, (case, figures) in enumerate(zip(cases, results)):
            on_result(case, figures)
            for view, values in summarize(trees[_STEPS * index:][:_STEPS], figures).items():
                on_result(Case(case.side, {**case.params, "view": view}, ""), values)


def _surcharge(run: Run, side: str, view: str) -> Figures:
    guest, process = (run.find(side, owner=owner, view=view) for owner in _OWNERS)
    return {name: guest.get(name, 0) - process.get(name, 0)
            for name in sorted({*guest, *process})}


def _sums(sides: Sequence[Figures], *names: str) -> list[str]:
    return [f"{round(sum(side.get(name, 0) for name in names)):,}" for side in sides]


class Profile(Counting):
    in_full = True

    def cases(self, arch: Arch, mode: Mode) -> list[Case]:
        return [job_for("reclaim", mode, owner=owner).case(
                    arch, side, {"owner": owner, "view": "run"}, AFTER_PROBES)
                for side in (BASE, SERIES) for owner in _OWNERS]

    def host(self, arch: Arch, mode: Mode, cases: Sequence[Case]) -> Profiled:
        return Profiled(self.settings, arch, mode, self.clock, cases, "cost", self.files(arch))

    def tables(self, run: Run) -> dict[str, Table]:
        parts, own = ([_surcharge(run, side, view) for side in ("base", "series")]
                      for view in ("parts", "functions"))
        calls = run.find("series", owner="guest", view="calls")
        top = sorted(own[1], key=lambda name: -own[1][name])[:_LISTED]
        return {
            "parts": Table(
                "The surcharge: emulated instructions for each evicted base page of a guest, less "
                "those for a plain process's. Each row includes what it calls, except for other "
                "rows. The base has no batch: all of its aging is in the first row.",
                ("function", "does", "base", "series", "calls, series"),
                [*([code(name), job, *_sums(parts, name), f"{calls.get(name, 0):.2f}"]
                   for name, job in PARTS.items()),
                 ["total", "", *_sums(parts, *(parts[0] | parts[1])), ""]], 2),
            "functions": Table(
                f"The {_LISTED} functions that add most with the series, without what they call:",
                ("function", "base", "series"),
                [*([code(name), *_sums(own, name)] for name in top),
                 ["all others", *_sums(own, *sorted({*own[0], *own[1]} - {*top}))]])}
