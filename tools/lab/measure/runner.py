# SPDX-License-Identifier: GPL-2.0
"""Take the samples of studies, boot by boot, save them and report.

The order of the sides is reversed every round. make STUDY measures afresh, while make bench, also
with W=STUDY, takes only the missing samples. A changed kernel, guest or machine starts a new file.
To have make bench measure afresh, delete its file.
"""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..core import cache, platforms, proc
from ..core import variables as v
from ..core.platforms import Arch, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host.boot import CutShort
from ..series import fallback, selection
from . import hosts, report, store
from .cases import Case, Cut
from .store import Figures, Run, Sample
from .study import Study


def _commit(settings: Settings) -> str:
    if not (settings.repo / ".git").exists():
        return "unknown"
    status, out, _ = proc.attempt(["git", "describe", "--always", "--dirty",
                                   "--abbrev=12", "--exclude=*"], settings.repo)
    if status:
        return "unknown"
    return f"{out.strip()}+tree" if settings.from_tree else out.strip()


class Task:
    """A run, and the cases that it is to get."""

    def __init__(self, study: Study, arch: Arch, mode: Mode, cases: list[Case]) -> None:
        """A run is resumed only if all that decides its figures is the same."""
        self.study, self.cases = study, list(filter(study.wanted, cases))
        out, self.host = study.settings.out(store.FOLDER), study.host(arch, mode, cases)
        header = {"arch": arch.name, "clock": study.clock, "scale": study.scale, **self.host.header}
        if study.limit != "memcg":
            header["limit"] = study.limit
        work = [(case.command, case.side.setup, repr(replace(case.boot, files=())))
                for case in cases if case.round == 1]
        # The images stand for the patches, so that a new subject starts no new file.
        decisive = {name: value for name, value in header.items() if name != "patches"}
        path = out / f"{arch.name}-{study.name}-{store.fingerprint([decisive, work])}.json"
        self.run = Run(path, {**header, "commit": _commit(study.settings),
                              "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())})
        if len(set(map(self._key, cases))) < len(cases):
            raise LabError(f"two cases of {study.name} have the same side, parameters and round")

    def sample(self, case: Case, values: Figures) -> Sample:
        return {"workload": case.workload or self.study.name, "side": case.side.name,
                "params": case.params, "round": case.round, "values": values}

    def _key(self, case: Case, with_round: bool = True) -> str:
        return store.key(self.sample(case, {}), with_round)

    def resume(self, afresh: bool) -> None:
        """Take over what is saved; with `afresh`, only the other cases' samples."""
        if not self.run.path.exists():
            return
        saved = store.load(self.run.path)
        if afresh:
            again = {self._key(case, False) for case in self.cases}
            self.run.samples = [sample for sample in saved.samples
                                if store.key(sample, False) not in again]
        else:
            # The kernels are the same, however their code is now cut into patches.
            saved.header["patches"] = self.run.header.get("patches", {})
            self.run = saved
            say(f"Resuming {saved.path}, which has {len(saved.samples)} samples")

    def boots(self) -> list[list[Case]]:
        """The missing cases. The sides alternate, in an order that is reversed every round."""
        saved = set(map(store.key, self.run.samples))
        rounds: dict[int, dict[object, list[Case]]] = {}
        for case in self.cases:
            if self._key(case) not in saved:
                rounds.setdefault(case.round, {}).setdefault(
                    (replace(case.side, name=""), case.boot), []).append(case)
        ordered: list[list[Case]] = []
        for number, boots in sorted(rounds.items()):
            ordered += boots.values() if number % 2 else reversed(boots.values())
        return ordered

    def save(self, samples: Sequence[Sample]) -> None:
        """Keep the study's order, whichever boot ends first."""
        order = {self._key(case): index for index, case in enumerate(self.cases)}
        merged = {store.key(sample): sample for sample in (*self.run.samples, *samples)}
        self.run.samples = [merged[key] for key
                            in sorted(merged, key=lambda key: order.get(key, -1))]
        self.run.header["unfinished"] = not order.keys() <= merged.keys()
        self.run.save()


class Runner:
    """Estimates the time left by the usual seconds, corrected by the cases so far."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._boots = [(task, cases) for task in tasks for cases in task.boots()]
        self._left = [case.seconds for _, cases in self._boots for case in cases]
        self._done: list[int] = []
        self._started, self._lock = time.monotonic(), threading.Lock()
        self.lost: list[str] = []   # a line for each case that gave no sample

    def _step(self, case: Case, what: str) -> None:
        self._left.remove(case.seconds)
        self._done.append(case.seconds)
        pace = (time.monotonic() - self._started) / sum(self._done)
        say(f"[{len(self._done)}/{len(self._done + self._left)}] {what}; "
            f"about {math.ceil(sum(self._left) * pace / 60)} min left")

    def _visit(self, task: Task, left: list[Case]) -> None:
        """Boot again after a case that hangs or is OOM-killed."""
        taken: list[Sample] = []

        def name(case: Case) -> str:
            where = f"{task.run.header['arch']}/{task.run.header['mode']}"
            if task.cases[-1].round > 1:
                where += f", round {case.round}"
            return f"{where}, {case.side.name}: {case}".rstrip(": ")

        def record(case: Case, figures: Figures) -> None:
            try:
                values = task.study.accept(task.run, case, figures)
            except ValueError as error:
                raise LabError(f"{name(case)}: {error}") from None
            keep(case, values)

        def keep(case: Case, values: Figures) -> None:
            taken.append(task.sample(case, values))
            with self._lock:
                if task.study.eager:
                    task.save(taken)
                if case in left:
                    left.remove(case)
                    self._step(case, name(case))

        while left:
            try:
                task.host.run(list(left), record)
            except CutShort as error:
                cut = Cut.OOM_KILL if str(error).startswith(Cut.OOM_KILL.value) else Cut.HANG
                if not left:
                    if cut is Cut.HANG or not task.study.survives_oom:
                        raise
                elif values := task.study.cut_short(left[0], cut):
                    say(f"{name(left[0])}: {error}")
                    keep(left[0], values)
                else:
                    with self._lock:
                        self.lost.append(f"{name(left[0])}: {error}")
                        self._step(left[0], f"{name(left.pop(0))} gave no sample")
            with self._lock:
                task.save(taken)

    def complete(self) -> None:
        """Boots that count instructions run side by side, and the others alone."""
        say(f"{len(self._left)} samples to take, about {math.ceil(sum(self._left) / 60)} min")
        counted = [boot for boot in self._boots if boot[0].study.clock == "icount"]
        fit = hosts.memory_mib() // max([1, *(cases[0].boot.memory_mib for _, cases in counted)])
        proc.parallel(lambda boot: self._visit(*boot), counted, fit)
        for task, cases in self._boots:
            if task.study.clock != "icount":
                self._visit(task, cases)


def _plan(studies: Sequence[Study], arches: Sequence[Arch]) -> list[Task]:
    """Refuse what cannot be measured before anything is built."""
    plans = []
    for study in studies:
        selection.present(study.settings)   # refuses a wrong name
        if study.settings.swap.on_disk and study.timed and study.clock == "icount":
            culprit = f"SWAP={study.settings.swap.name}"
            if study.program == "bench":
                culprit += " or CLOCK=icount"
            raise LabError(f"{study.name} counts instructions, and a wait for a disk has none: "
                           f"leave out {culprit}")
        for arch in arches:
            if arch.name not in study.arches:
                say(f"{arch.name}: {study.name} is measured on {', '.join(study.arches)} only")
                continue
            for topic in study.topics:
                if reason := selection.lacks(study.settings, topic, arch):
                    raise LabError(f"{study.name} cannot be measured on {arch.name}: {reason}")
            plans += [(study, arch, mode, list(study.cases(arch, mode)))
                      for mode in dict.fromkeys(study.modes(arch))]
    if not plans:
        raise LabError("nothing was measured: choose another ARCH or MODE")
    tasks = [Task(study, arch, mode, cases) for study, arch, mode, cases in plans
             if any(map(study.wanted, cases))]
    if not tasks:
        *_, cases = plans[0]
        raise LabError(f"T matches no case: one is called '{cases[0]}'")
    return tasks


def measure(settings: Settings, studies: Sequence[Study], arches: Sequence[Arch],
            afresh: bool = False) -> int:
    tasks = _plan(studies, arches)
    with ExitStack() as locks:
        for task in sorted(tasks, key=lambda task: task.run.path):
            name = store.fingerprint(str(task.run.path))
            locks.enter_context(cache.locked(settings.cache.root / "running" / name))
            task.resume(afresh)
        runner = Runner(tasks)
        runner.complete()
    shown = report.Report(settings)
    for task in tasks:
        shown.add(task.run)
    shown.show()
    for line in (*(f"The samples are in {task.run.path}" for task in tasks), *runner.lost):
        say(line)
    if runner.lost:
        raise LabError("the cases above gave no sample: the same command tries them again")
    return int(not all(shown.verdicts))


def main(kind: type[Study], settings: Settings) -> int:
    """A study's own target. ARCH can only narrow one for some architectures."""
    arches = settings.arches
    if len(kind.arches) == 1 or len(kind.arches) < len(platforms.ARCHES) and not settings[v.ARCH]:
        arches = [platforms.ARCHES[name] for name in kind.arches]
    remainder = fallback.Remainder(settings)
    if kind.survives_conflicts:
        remainder = fallback.what_fits(settings, arches)
    study = kind(remainder.settings)
    status = measure(study.settings, [study], arches, afresh=True)
    for arch in arches:
        if arch.name in study.arches:
            for mode in study.modes(arch):
                study.finish(arch, mode)
    remainder.announce()
    return status
