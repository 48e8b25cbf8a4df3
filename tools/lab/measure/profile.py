# SPDX-License-Identifier: GPL-2.0
"""make bench W=profile: where reclaim's surcharge for a guest is spent."""

from collections import defaultdict
from collections.abc import Sequence

from ..build import kernel, userspace
from ..core import markdown, platforms
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from . import calltree, goals
from .calltree import Node
from .sampling import AFTER_PROBES, PROGRAM, Figures, Sample, find, run_all, sample, study_mode

ARCHES = tuple(platforms.ARCHES)
MINUTES = 1.0

# A write to memory.reclaim, and what kernfs calls once that has returned.
_START, _STOP = "memory_reclaim", "kernfs_put_active"
_STEPS, _WARM_UP = 16, 4   # as in programs/measure/cost.c
_TOLERANCE = 0.005
_LISTED = 20

# An instruction belongs to the innermost of these on its call path.
PARTS = {
    "lru_gen_look_around": "aging: the folio under eviction",
    "age_ptes": "aging: its neighbours, in a batch",
    "__mmu_notifier_invalidate_range_start": "unmapping: common code, before",
    "kvm_unmap_gfn_range": "unmapping: KVM's page table",
    "__mmu_notifier_invalidate_range_end": "unmapping: common code, after",
    "__mmu_notifier_arch_invalidate_secondary_tlbs": "unmapping: nothing for KVM",
    "shrink_folio_list": "the rest of an eviction",
    _START: "choosing folios",
}


def summarize(trees: Sequence[Sequence[Node]],
              figures: Figures) -> dict[str, Figures]:
    """Turn the trees of one run's steps into figures an evicted page."""
    views: dict[str, Figures] = {name: defaultdict(float) for name
                                 in ("functions", "parts", "calls")}
    for node in (node for tree in trees[_WARM_UP:] for node in tree):
        part = next(name for name in reversed(node.path) if name in PARTS)
        views["functions"][node.path[-1]] += node.instructions
        views["parts"][part] += node.instructions
        views["calls"][part] += node.calls * (part == node.path[-1])
    counted = sum(views["parts"].values()) / figures["evicted"]
    if abs(counted / figures["reclaim"] - 1) > _TOLERANCE:
        raise LabError(f"the profile has {counted:.0f} instructions a page, "
                       f"but the host's clock {figures['reclaim']:.0f}")
    return {view: {name: round(total / figures["evicted"], 2)
                   for name, total in sorted(totals.items())}
            for view, totals in views.items()}


def measure(settings: Settings, arch: Arch) -> list[Sample]:
    mode = study_mode(settings, arch)
    program = userspace.build(settings, arch, [PROGRAM])
    guest = goals.run_for("reclaim", mode)
    samples = []
    for side, run in (("base", goals.on_base(guest)), ("series", guest)):
        built = kernel.build(settings, arch, side == "series")
        counter = calltree.Counter(settings, built.build_dir / "System.map",
                                   _START, _STOP)
        results = run_all(settings, built, mode, program,
                          [run, goals.as_process(run)], "profile",
                          AFTER_PROBES, counter.options)
        trees = counter.trees()
        if len(trees) != _STEPS * len(results):
            raise LabError(f"the profile has {len(trees)} calls of {_START}, "
                           f"not {_STEPS * len(results)}")
        for index, (each, figures) in enumerate(results.items()):
            views = summarize(trees[_STEPS * index:][:_STEPS], figures)
            samples += [sample("profile", side,
                               {"owner": each.owner, "view": view}, values)
                        for view, values in {"run": figures, **views}.items()]
    return samples


def surcharge(samples: list[Sample], side: str, view: str) -> Figures:
    guest, process = (find(samples, side, owner=owner, view=view)
                      for owner in ("guest", "process"))
    return {name: guest.get(name, 0) - process.get(name, 0)
            for name in sorted({*guest, *process})}


def _table(samples: list[Sample], view: str, header: Sequence[str],
           labels: dict[str, list[str]]) -> str:
    sides = [surcharge(samples, side, view) for side in ("base", "series")]
    rows = [([f"`{name}`", *more], [side.get(name, 0) for side in sides])
            for name, more in labels.items()]
    if view == "functions":
        rows.append((["all others"], [
            sum(value for name, value in side.items() if name not in labels)
            for side in sides]))
    else:
        rows.append((["total", "", ""], [sum(side.values()) for side in sides]))
    return markdown.table(
        (*header, "base", "series"),
        [[*cells, *(f"{round(value):,}" for value in values)]
         for cells, values in rows], min(2, len(header)))


def render(samples: list[Sample]) -> str:
    calls = find(samples, "series", owner="guest", view="calls")
    own = surcharge(samples, "series", "functions")
    top = sorted(own, key=lambda name: -own[name])[:_LISTED]
    return "\n\n".join((
        "The surcharge: emulated instructions for each evicted base page of a "
        "guest, less those for a plain process's. Each row includes what it "
        "calls, except for other rows. The base has no batch: all of its aging "
        "is in the first row.",
        _table(samples, "parts", ("function", "does", "calls, series"),
               {name: [job, f"{calls.get(name, 0):.2f}"]
                for name, job in PARTS.items()}),
        f"The {_LISTED} functions that add most with the series, without what "
        "they call:",
        _table(samples, "functions", ("function",), {name: [] for name in top})))
