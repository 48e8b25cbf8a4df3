# SPDX-License-Identifier: GPL-2.0
"""make bench: take the samples of workloads and studies that are not saved yet."""

from ..core import variables as v
from ..core.proc import LabError
from ..core.settings import Settings
from ..measure import runner
from ..measure.compare import HEADLINES, STEADY_WORKLOADS
from ..measure.study import Study, discover
from . import native, rehearsal
from .workloads import Workloads


def chosen(settings: Settings, undo: native.Undo) -> list[Study]:
    kinds, emulated = discover(), settings[v.HOST] == "emulated"
    names = v.some_of(*HEADLINES, *kinds)("W", ",".join(settings[v.W])) or [
        *HEADLINES, *(name for name in kinds
                      if kinds[name].in_full and settings[v.FULL] and emulated)]
    if settings[v.LIMIT] == "host" and set(settings[v.W]) - set(STEADY_WORKLOADS):
        raise LabError(f"LIMIT=host takes only W={','.join(STEADY_WORKLOADS)}")
    studies = [kinds[name](settings) for name in names if name in kinds]
    if studies and not emulated:
        raise LabError(f"W={studies[0].name} boots its own kernels, which takes HOST=emulated")
    for side in ("aging", "groups"):
        if side in settings[v.SIDES] and not emulated:
            raise LabError(f"SIDES={side} boots its own kernels, which takes HOST=emulated")
    if settings[v.CLOCK] == "icount" and not emulated:
        raise LabError("CLOCK=icount takes HOST=emulated")
    if settings.swap.on_disk and not emulated:
        raise LabError("SWAP takes HOST=emulated: a real host swaps to zram of its own")
    if settings[v.LIMIT] == "host" and not emulated:
        raise LabError("LIMIT=host takes HOST=emulated, as it locks all free memory")
    if len(studies) < len(names):
        studies.insert(0, Workloads(settings) if emulated else native.Native(settings, undo))
    return studies


def main(settings: Settings) -> int:
    with native.Undo() as undo:
        studies = chosen(settings, undo)
        if settings[v.HOST] == "rehearsal":
            return rehearsal.main(settings)
        return runner.measure(settings, studies, settings.arches)
