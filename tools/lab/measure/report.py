# SPDX-License-Identifier: GPL-2.0
"""make report: turn saved runs into tables and plots."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ..core import files, linuxes
from ..core import variables as v
from ..core.files import File
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import compare, store
from .agents import AgentTables
from .guests import Guests
from .store import Run
from .study import Study, discover
from .tables import Table, code, text

_CLOCKS = {"icount": "a nanosecond is one instruction", "wall": "wall time"}


def unusual(run: Run) -> list[str]:
    """Its version of Linux, its topics, its swap and its limit, if they are not the default."""
    swap = str(run.header.get("swap", "zram")).partition(",")[0]
    traits = []
    if run.linux != linuxes.MAIN:
        traits.append(run.linux.name)
    if run.header.get("selection"):
        traits.append(f"only {run.header['selection']}")
    if swap != "zram":
        traits.append(swap)
    if run.header.get("limit") == "host":
        traits.append("kswapd")
    return traits


def host(run: Run) -> str:
    traits = ", ".join(map(text, [run.header["mode"], *unusual(run)]))
    return f"{text(run.header['arch'])} ({traits})"


def origin(run: Run) -> str:
    """Whether it was emulated, and on which kernel, commit and machine."""
    header, machine = run.header, run.header["machine"]
    versions = sorted({kernel["version"] for kernel in header["kernels"].values()})
    emulator = str(machine.get("emulator") or "QEMU").replace("emulator version ", "")
    flavor, scale = str(header.get("flavor", "default")), int(header["scale"])
    swap = str(header.get("swap", "zram"))
    if header["host"] == "native":
        words = ["native, where the base is the same kernel with both switches off"]
    else:
        words = [f"emulated by {text(emulator.split(' (')[0])}"]
    words.append(f"on {text(machine.get('cores', 'some'))} cores of "
                 f"{text(machine.get('cpu') or 'an unknown CPU')}; "
                 f"Linux {text(', '.join(versions))}")
    if flavor != "default":
        words.append(f"flavor {text(flavor)}")
    if swap != "zram":
        words.append(f"swap on {text(swap)}")
    if scale != 1:
        words.append(f"SCALE={scale}")
    return ", ".join([*words, f"commit {text(header['commit'])}"])


def parts(settings: Settings, run: Run) -> Iterator[tuple[Study, Run]]:
    """Each study that has samples in a run, with just those."""
    kinds: dict[str, type[Study]] = {**dict.fromkeys(compare.HEADLINES, Guests),
                                     AgentTables.name: AgentTables, **discover()}
    for sample in run.samples:
        if sample["workload"] not in kinds:
            raise LabError(f"{run.path} has the unknown workload {sample['workload']!r}")
    for kind in dict.fromkeys(kinds.values()):
        if own := [sample for sample in run.samples if kinds[sample["workload"]] is kind]:
            yield kind(settings), replace(run, samples=own)


def render(study: Study, run: Run,
           extracts: bool = False) -> tuple[dict[str, Table], dict[str, tuple[str, str]]]:
    """Return the tables, and the file name and SVG of each plot."""
    try:
        rows = [[goal.name, *goal.cells(), "met" if goal.met() else "MISSED"]
                for goal in study.goals(run)]
        tables = study.tables(run) | (study.extracts(run) if extracts else {})
        plots = study.plots(run)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        state = "unfinished" if run.header.get("unfinished") else "damaged"
        raise LabError(f"{run.path} is {state}: its samples of {study.name} are "
                       f"incomplete ({error!r})") from None
    if rows:
        header = ("figure", "base", "series", "ratio", "at most", "result")
        tables = {"goals": Table(study.unit, header, rows), **tables}
    plot_files = {}
    for name, svg in plots.items():
        stem = f"{run.path.stem}-{name}" if len(plots) > 1 else run.path.stem
        plot_files[name] = (f"{stem}.svg", svg)
    return tables, plot_files


def image(path: str) -> str:
    return f"![plot]({quote(os.fsencode(path))})"


class Report:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.parts: list[str] = []
        self.plots: dict[str, str] = {}   # by file name
        self.verdicts: list[bool] = []

    def add(self, run: Run, source: str = "") -> None:
        clock = run.header["clock"]
        self.parts += [f"## {host(run)}, {_CLOCKS.get(clock) or text(clock)}",
                       source or _source(run)]
        if not run.samples:
            self.parts.append("It has no samples yet.")
        for study, own in parts(self._settings, run):
            try:
                tables, plots = render(study, own)
            except LabError:
                if not run.header.get("unfinished"):
                    raise
                self.parts.append(f"It is unfinished, and too short for {study.name}'s tables.")
                continue
            self.parts += [f"### {study.name}", *map(str, tables.values()),
                           *(image(file) for file, _ in plots.values())]
            self.plots.update(plots.values())
            self.verdicts += [goal.met() for goal in study.goals(own)]

    def show(self) -> None:
        shown = [part for part in self.parts if not part.startswith("![")]
        if self.verdicts:
            shown.append(f"{self.verdicts.count(True)} met, {self.verdicts.count(False)} missed")
        encoding = sys.stdout.encoding or "utf-8"
        print("\n\n".join(shown).encode(encoding, "replace").decode(encoding), flush=True)


def _source(run: Run) -> str:
    return f"{code(run.path.name)}, {text(run.header['started'])}: {origin(run)}."


def _inputs(settings: Settings) -> list[Path]:
    paths = settings[v.IN]
    found = []
    for path in paths or [settings.cache.root / store.FOLDER]:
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
    old = settings[v.AGAINST]
    against = store.load(old) if old else None
    report = Report(settings)
    for run in runs:
        if sum(other.path.stem == run.path.stem for other in runs) > 1:
            raise LabError(f"IN has two runs called {run.path.name}, whose "
                           "plots would collide: rename one, or use AGAINST")
        if not against:
            report.add(run)
            continue
        for side, samples in compare.across(against, run).items():
            stem = run.path.stem + "-" + re.sub(r"\W", "_", side)
            report.add(Run(run.path.with_stem(stem), run.header, samples),
                       f"The side {text(side)}. Old is {_source(against)} New is {_source(run)}")
    out = settings.out(store.FOLDER)
    page = "\n\n".join(["# Benchmark report", *report.parts]) + "\n"
    files.write_all(out, {name: File(content.encode()) for name, content
                          in {"report.md": page, **report.plots}.items()})
    report.show()
    say(f"The tables and plots are in {out / 'report.md'}")
    return 0
