# SPDX-License-Identifier: GPL-2.0
"""make bench W=stages: what each step from the base to the series saves."""

from dataclasses import replace

from ..build import kernel, userspace
from ..core import markdown
from ..core.platforms import Arch, Flavor, Mode
from ..core.proc import LabError
from ..core.settings import Settings
from . import goals
from .sampling import BATCHING, PROGRAM, Run, Sample, find, run_all, sample, study_mode

ARCHES = ("arm64",)
MINUTES = 1.0

# With kvm.lockless_aging=0, this kernel takes mmu_lock for read.
READ_LOCK = Flavor("readlock", "arm64", patches=("readlock",),
                   like_default=True)

_ROWS = {"idle": ("aging", "aging, idle"), "hot": ("aging", "aging, all hot"),
         "reclaim": ("reclaim", "reclaim")}
_STAGES = ("base", "write lock", "read lock", "lockless",
           "lockless and batched")
_FLOOR = "plain process"


def plan(mode: Mode) -> dict[str, tuple[str, Run]]:
    """Each stage's kernel and its aging run."""
    both = Run("aging", mode.enabled)
    lockless = replace(both, enabled=both.enabled & ~BATCHING)
    locked = replace(lockless, locked=True)
    return dict(zip((*_STAGES, _FLOOR), (
        ("base", goals.on_base(both)), ("series", locked),
        (READ_LOCK.name, locked), ("series", lockless), ("series", both),
        ("series", goals.as_process(both)))))


def measure(settings: Settings, arch: Arch) -> list[Sample]:
    mode = study_mode(settings, arch)
    if not (mode.lockless and mode.walks):
        raise LabError("stages needs lockless aging and MGLRU's walk, and "
                       f"MODE={mode.name} lacks one: use {arch.modes[0].name}")
    program = userspace.build(settings, arch, [PROGRAM])
    samples = []
    for name, flavor in (("base", None), ("series", None), (READ_LOCK.name, READ_LOCK)):
        runs = {replace(run, test=test): stage
                for stage, (where, run) in plan(mode).items() if where == name
                for test in ("aging", "reclaim")}
        built = kernel.build(settings, arch, name != "base", flavor)
        results = run_all(settings, built, mode, program, list(runs), "stages")
        samples += [sample("stages", stage, {"test": run.test}, results[run])
                    for run, stage in runs.items()]
    return samples


def render(samples: list[Sample]) -> str:
    costs = {stage: [find(samples, stage, test=test)[key]
                     for key, (test, _) in _ROWS.items()]
             for stage in (*_STAGES, _FLOOR)}
    gains = [first - last for first, last
             in zip(costs[_STAGES[0]], costs[_STAGES[-1]])]
    rows = []
    for before, stage in zip(("", *_STAGES), costs):
        row = [stage]
        for index, cost in enumerate(costs[stage]):
            staged = before and stage != _FLOOR and gains[index] > 0
            row += [markdown.number(cost),
                    f"{(costs[before][index] - cost) / gains[index]:.1%}"
                    if staged else ""]
        rows.append(row)
    return "\n\n".join((
        "Emulated instructions a page, for a guest in base pages. A share is "
        "the part of the whole gain that a stage adds to the one above it.",
        markdown.table(("stage", *(cell for _, name in _ROWS.values()
                                   for cell in (name, "share"))), rows)))
