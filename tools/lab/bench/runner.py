# SPDX-License-Identifier: GPL-2.0
"""make bench: run what is not saved yet, side after side, and report."""

import importlib
import math
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..core import cache
from ..core.platforms import Arch
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host.boot import CutShort
from ..measure import store
from ..measure.sampling import Figures
from ..measure.store import Run
from . import emulated, kit, native, options, provenance, rehearsal, reporting, workloads
from .host import Host
from .options import Options
from .workloads import Case

# A round's number, a side, and the cases that it has yet to run.
Visit = tuple[int, str, list[Case]]


def plan(run: Run, cases: Sequence[Case], sides: Sequence[str],
         rounds: int) -> list[Visit]:
    """Alternate the sides, in an order that is reversed every round."""
    saved = [(sample["round"], sample["side"], sample["workload"],
              sample["params"]) for sample in run.samples]
    visits = [(number, side, [case for case in cases if (
                  number, side, case.workload, case.params) not in saved])
              for number in range(1, rounds + 1)
              for side in (sides if number % 2 else sides[::-1])]
    return [visit for visit in visits if visit[2]]


class Progress:
    """Estimates by the usual seconds, corrected by the runs so far."""

    def __init__(self, name: str, cases: Sequence[Case], scale: int) -> None:
        self._name, self._total, self._count = name, len(cases), 0
        self._left = sum(case.seconds for case in cases)
        self._done, self._started = 0, time.monotonic()
        say(f"{name}: {len(cases)} runs to make, "
            f"about {math.ceil(self._left * scale / 60)} min")

    def step(self, case: Case, what: str) -> None:
        self._count += 1
        self._done += case.seconds
        self._left -= case.seconds
        pace = (time.monotonic() - self._started) / self._done
        say(f"{self._name} [{self._count}/{self._total}] {what}; "
            f"about {math.ceil(self._left * pace / 60)} min left")


def complete(run: Run, host: Host, cases: Sequence[Case],
             chosen: Options) -> list[str]:
    """Make the runs that `run` lacks, and save each at once.

    Go on after one that hangs or is OOM-killed, and return a line for each.
    """
    visits = plan(run, cases, chosen.sides, chosen.runs)
    if run.samples:
        say(f"Resuming {run.path}, which has {len(run.samples)} runs")
    run.save()
    progress = Progress(run.header["arch"], [case for _, _, pending in visits
                                             for case in pending], chosen.scale)

    def record(number: int, side: str, left: list[Case], case: Case,
               figures: Figures) -> None:
        if not figures["swap_out"] or not figures["reclaim_ms"]:
            raise LabError(f"{case} on {side} never made the host swap")
        run.samples.append({"workload": case.workload, "side": side,
                            "params": case.params, "round": number,
                            "values": {**case.rates(figures.get("time_ms", 0)),
                                       **figures}})
        run.save()
        left.remove(case)
        progress.step(case, f"round {number}, {side}: {case}")

    lost = []
    for number, side, left in visits:
        while left:
            try:
                host.run(side, list(left), number,
                         partial(record, number, side, left))
            except CutShort as error:
                if not left:
                    raise
                what = f"round {number}, {side}: {left[0]}"
                lost.append(f"{run.header['arch']}, {what}: {error}")
                progress.step(left.pop(0), f"{what} gave no sample")
    return lost


def _open(settings: Settings, chosen: Options, name: str,
          header: dict[str, Any], work: object = None) -> Run:
    """A run is resumed only if all that decides its figures is the same."""
    path = chosen.out / (f"{header['arch']}-{name}-"
                         f"{store.fingerprint([header, work])}.json")
    return Run(path, {
        **header, "commit": provenance.commit(settings),
        "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())})


def _lock(settings: Settings, run: Run) -> Path:
    folder = store.fingerprint([str(run.path.parent.resolve())])
    return settings.cache.root / "running" / f"{folder}-{run.path.name}"


def _workloads(settings: Settings, arch: Arch, chosen: Options,
               lost: list[str]) -> Run:
    folder = kit.get(settings, arch)
    cases = [case for thp in chosen.thp
             for case in workloads.cases(arch, chosen.scale, thp)
             if case.workload in chosen.workloads]
    with native.Undo() as undo:
        host: Host
        if chosen.host == "native":
            host = native.Native(arch, chosen, folder, undo)
        else:
            host = emulated.Emulated(settings, arch, chosen, folder)
        new = _open(settings, chosen,
                    "native" if chosen.host == "native" else chosen.clock, {
                        "arch": arch.name, "host": chosen.host,
                        "mode": host.mode, "clock": chosen.clock,
                        "scale": chosen.scale, "kit": kit.digest(folder),
                        "machine": host.machine, "kernels": host.kernels},
                    workloads.definition(arch, chosen.scale))
        with cache.locked(_lock(settings, new)):
            run = store.resume(new.path, new.header)
            lost += complete(run, host, cases, chosen)
    return run


def _study(settings: Settings, arch: Arch, chosen: Options,
           name: str) -> list[Run]:
    module = importlib.import_module(f"..measure.{name}", __package__)
    if arch.name not in module.ARCHES:
        say(f"{arch.name}: {name} is measured on {', '.join(module.ARCHES)} only")
        return []
    host = emulated.Kernels(settings, arch)
    new = _open(settings, chosen, name, {
        "arch": arch.name, "host": "emulated", "mode": host.mode,
        "clock": "icount", "scale": 1, "kit": "", "machine": host.machine,
        "kernels": host.kernels})
    with cache.locked(_lock(settings, new)):
        run = store.resume(new.path, new.header)
        if not run.samples:
            say(f"{arch.name}: {name}, about {module.MINUTES:.0f} min")
            run.samples = module.measure(settings, arch)
            run.save()
    return [run]


def main(settings: Settings) -> int:
    chosen = options.read(settings)
    if chosen.host == "rehearsal":
        return rehearsal.main(settings)
    for arch in settings.arches:
        settings.modes(arch)
        if chosen.host == "native":
            native.check(arch)
    runs = []
    lost: list[str] = []
    for arch in settings.arches:
        if chosen.workloads:
            runs.append(_workloads(settings, arch, chosen, lost))
        for name in chosen.studies:
            runs += _study(settings, arch, chosen, name)
    if not runs:
        raise LabError("nothing was measured: choose another ARCH")
    reporting.build(runs).show()
    for run in runs:
        say(f"The samples are in {run.path}")
    for line in lost:
        say(line)
    if lost:
        raise LabError("the runs above gave no sample: the same command "
                       "tries them again")
    return 0
