# SPDX-License-Identifier: GPL-2.0
"""make report: turn saved runs into tables and plots."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core import files
from ..core.files import File
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..measure import compare, plot, stats, store, tables
from ..measure.compare import Group
from ..measure.store import Run
from . import options, workloads

_CLOCKS = {"icount": "a nanosecond is one instruction", "wall": "wall time"}


@dataclass
class Report:
    parts: list[str] = field(default_factory=list)
    plots: dict[str, str] = field(default_factory=dict)   # by file name
    linked: bool = False   # the text shows the plots

    def add_plot(self, stem: str, svg: str) -> None:
        self.plots[f"{stem}.svg"] = svg
        self.parts += [f"![{stem}]({stem}.svg)"] * self.linked

    def __str__(self) -> str:
        return "\n\n".join(self.parts)

    def show(self) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        print(str(self).encode(encoding, "replace").decode(encoding))


def _title(run: Run) -> str:
    header = run.header
    where = ("native" if header["host"] == "native"
             else f"emulated ({header['mode']})")
    return (f"{header['arch']}, {where}, "
            f"{_CLOCKS.get(header['clock'], header['clock'])}")


def _origin(run: Run) -> str:
    header, machine = run.header, run.header["machine"]
    versions = {kernel["version"] for kernel in header["kernels"].values()}
    emulator = f", {machine['emulator']}" if machine.get("emulator") else ""
    note = (" Base is this kernel with both switches off."
            if header["host"] == "native" else "")
    return (f"`{run.path.name}`: Linux {', '.join(sorted(versions))}, commit "
            f"{header['commit']}, SCALE={header['scale']}, {header['started']}. "
            f"{machine.get('cpu') or 'Unknown CPU'}, "
            f"{machine.get('cores', '?')} cores{emulator}.{note}")


def _sides(groups: Sequence[Group]) -> list[str]:
    found = {side for group in groups for side in group.values}
    known = [side for side in (*options.SIDES, "old", "new") if side in found]
    return sorted(found - set(known)) + known


def _add_groups(report: Report, groups: Sequence[Group], title: str,
                stem: str) -> None:
    counts = sorted({len(group.of(side, "reclaim_ms"))
                     for group in groups for side in group.values})
    report.parts.append(
        "Medians of n runs, with intervals whose confidence is " + ", ".join(
            f"{stats.confidence(count):.0%} for n={count}" for count in counts)
        + ". Those of the changes have at least 95%.")
    pair = _sides(groups)[-2:]
    if len(pair) == 2:
        report.add_plot(stem, plot.changes(title, groups, *pair))
    for thp in (False, True):
        chosen = [group for group in groups if group.thp == thp]
        if chosen:
            sides = _sides(chosen)
            report.parts.append(f"### THP {'on' if thp else 'off'}")
            if len(sides) > 1:
                report.parts.append(tables.summary(chosen, *sides[-2:]))
            report.parts.append(tables.details(chosen, sides))


def _add_study(report: Report, run: Run, name: str) -> None:
    module = importlib.import_module(f"..measure.{name}", __package__)
    samples = [sample for sample in run.samples if sample["workload"] == name]
    try:
        report.parts += [f"### {name}", module.render(samples)]
        for stem, svg in getattr(module, "plots", lambda _: {})(samples).items():
            report.add_plot(f"{run.path.stem}-{stem}", svg)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise LabError(f"{run.path} is damaged: its samples of {name} are "
                       f"incomplete ({error!r})") from None


def _add_run(report: Report, run: Run) -> None:
    names = {sample["workload"] for sample in run.samples}
    for name in sorted(names - {*workloads.NAMES, *options.STUDIES}):
        raise LabError(f"{run.path} has the unknown workload '{name}'")
    report.parts += [f"## {_title(run)}", _origin(run)]
    if not names:
        report.parts.append("It has no samples yet.")
    groups = compare.groups(run)
    if groups:
        _add_groups(report, groups, _title(run), run.path.stem)
    for name in options.STUDIES:
        if name in names:
            _add_study(report, run, name)


def build(runs: Sequence[Run], against: Run | None = None,
          linked: bool = False) -> Report:
    report = Report(linked=linked)
    for run in runs:
        if not against:
            _add_run(report, run)
            continue
        for side, groups in compare.across(against, run).items():
            title = f"{_title(run)}, {side}"
            report.parts += [f"## {title}", f"Old is {_origin(against)}",
                             f"New is {_origin(run)}"]
            _add_groups(report, groups, title, f"{run.path.stem}-{side}")
    return report


def _inputs(settings: Settings) -> list[Path]:
    names = [name.strip() for name in settings.get("IN").split(",")]
    paths = [Path(name).expanduser().resolve() for name in names if name]
    found = []
    for path in paths or [options.results(settings)]:
        if paths and not path.exists():
            raise LabError(f"IN: {path} does not exist")
        inside = [path] if path.is_file() else sorted(path.glob("*.json"))
        if not inside:
            raise LabError(f"{path} has no saved runs: run 'make bench', "
                           "or set IN, as in IN=docs/results")
        found += inside
    return list(dict.fromkeys(found))


def main(settings: Settings) -> int:
    runs = [store.load(path) for path in _inputs(settings)]
    for run in runs:
        if sum(other.path.stem == run.path.stem for other in runs) > 1:
            raise LabError(f"IN has two runs called {run.path.name}, whose "
                           "plots would collide: rename one, or use AGAINST")
    old = settings.path("AGAINST")
    if old and not old.is_file():
        raise LabError(f"AGAINST: {old} is not a file")
    against = store.load(old) if old else None
    report = build(runs, against, linked=True)
    out = options.out_folder(settings)
    files.write_all(out, {name: File(text.encode()) for name, text in {
        "report.md": f"# Benchmark report\n\n{report}\n", **report.plots}.items()})
    build(runs, against).show()
    say(f"The tables and plots are in {out / 'report.md'}")
    return 0
