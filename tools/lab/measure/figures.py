# SPDX-License-Identifier: GPL-2.0
"""make figures: write the docs' and covers' tables and plots from the runs in docs/results.

It takes the newest run of each study and host, and deletes the runs that those supersede and the
plots that no page shows. make lint fails if it would change anything, and on a table of figures
that is not between these two lines:

    <!-- figures: STUDY NAME [HOST ...] [VERSION ...] [zram] [memcg] [beside] [only TOPIC] -->
    <!-- end -->

STUDY may also be "workloads" or "agents". NAME is "goals", or a key of the study's tables(),
extracts() or plots(). A HOST is an architecture or a mode, and VERSION is of Linux. "zram" leaves
out the runs with a disk, and "memcg" those with LIMIT=host. "beside" sets the hosts side by side.
"only aging" shows the runs with TOPICS=aging in place of the whole series'.

In a cover letter, the table replaces the indented lines after a line "Measured (STUDY NAME ...):".
Run make tree again once a cover has changed.
"""

import os
import re
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..core import files, linuxes, platforms
from ..core.files import File
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import provenance, report, store, tables
from .agents import AgentTables
from .guests import Guests
from .store import Run
from .study import Study, discover
from .tables import Table

RESULTS = Path("docs/results")
README = Path("README.md")

_BLOCK = re.compile(r"^(<!-- figures: (\S+) (\S+)(.*) -->\n)(?:(?!<!-- ).*\n)*<!-- end -->$", re.M)
# In a cover letter, which is plain text: such a line, and the indented lines that follow it.
_COVER_BLOCK = re.compile(r"^(Measured \((\S+) ([^\s)]+)(.*)\):\n)(?:\n*  .*\n)*", re.M)
_COVER_WIDTH = 73
# A column that is aligned to the right, a cell like 1,020 or 30.9%, or half a marker.
_STRAY = re.compile(r"^(\|.*-: ?\||\|(.*\|)? *\**[-+]?\d+(,\d{3}|\.\d)[\d,.]*%?\** *\||"
                    r"<!-- (figures|end)).*", re.M)
_HOSTS = [(arch.name, mode.name) for arch in platforms.ARCHES.values() for mode in arch.modes]
# A marker's words that keep only the runs with that value, and the key that holds it.
_ONLY = {"zram": "swap", "memcg": "limit"}
_NO_HOSTS = {"beside", *_ONLY, *linuxes.LINUXES}
_NO_RUN = "No run is saved."


def _current(settings: Settings) -> tuple[list[tuple[Study, Run]], list[Run]]:
    """The newest run of each study on each host, and the runs that they supersede."""
    newest: dict[object, tuple[Study, Run]] = {}
    superseded = []
    runs = map(store.load, sorted((settings.repo / RESULTS).glob("*.json")))
    for whole in sorted(runs, key=lambda run: str(run.header["started"]), reverse=True):
        for study, run in report.parts(settings, whole):
            key = (study.name, run.linux, *(run.header[name] for name in
                   ("arch", "mode", "host", "clock", "scale", "flavor", "swap", "limit",
                    "selection")))
            _, new = newest.setdefault(key, (study, run))
            if new is not run:
                if not ({store.key(sample, False) for sample in run.samples}
                        <= {store.key(sample, False) for sample in new.samples}):
                    raise LabError(f"{new.path} lacks cases of the older {run.path.name}: "
                                   "finish it, or delete one of the two")
                superseded.append(run)
    usual_first = sorted(newest.values(), key=lambda pair: report.unusual(pair[1]))
    return [pair for host in _HOSTS + [(arch, "native") for arch in platforms.ARCHES]
            for pair in usual_first
            if (pair[1].header["arch"], pair[1].header["mode"]) == host], superseded


def _origins(runs: list[Run]) -> list[str]:
    hosts: dict[str, list[str]] = {}
    for run in runs:
        hosts.setdefault(report.origin(run), []).append(report.host(run))
    return [f"{', '.join(names)}: {origin}." for origin, names in hosts.items()]


class _Docs:
    """What the pages, covers and plots should be, and which runs should be gone."""

    def __init__(self, settings: Settings) -> None:
        self._runs, superseded = _current(settings)
        stale = [*(settings.repo / RESULTS).glob("*.svg"), *(run.path for run in superseded)]
        self.files: dict[str, File | None] = {str(RESULTS / path.name): None for path in stale}
        self.strays: list[str] = []
        self.sources: dict[Path, dict[Path, Run]] = {}   # the runs that each page shows
        for path in (settings.repo / README, *sorted(settings.repo.glob("docs/*.md"))):
            page, old = path.relative_to(settings.repo), path.read_text("utf-8")
            self.files[str(page)] = File(_BLOCK.sub(partial(self._fill, page), old).encode())
            if stray := _STRAY.search(_BLOCK.sub("", old)):
                self.strays.append(f"{page}: figures outside a pair of markers: {stray[0]}")
        for path in sorted(settings.repo.glob("patches/**/00-cover.txt")):
            page, old = path.relative_to(settings.repo), path.read_text("utf-8")
            self.files[str(page)] = File(
                _COVER_BLOCK.sub(partial(self._fill_cover, page), old).encode())
        self.changes = {name: file for name, file in self.files.items()
                        if files.read(settings.repo / name) != file}

    def _choose(self, name: str, words: set[str], selection: str) -> Iterator[tuple[Study, Run]]:
        hosts = words - _NO_HOSTS
        versions = words & linuxes.LINUXES.keys() or {linuxes.MAIN.name}
        for study, run in self._runs:
            if study.name != name or run.linux.name not in versions:
                continue
            if run.header["selection"] != selection:
                continue
            if hosts and not hosts & {run.header["arch"], run.header["mode"]}:
                continue
            if all(run.header[_ONLY[word]] == word for word in words & _ONLY.keys()):
                yield study, run

    def _find(self, page: Path, block: re.Match[str]) -> list[tuple[Table | Path, list[Run]]]:
        """The tables or plots that a marker names, each with its runs."""
        marker, name, wanted, rest = block.groups()
        rest, _, selection = rest.partition(" only ")
        words = set(rest.split())
        chosen = list(self._choose(name, words, selection))
        shown: list[tuple[Table | Path, list[Run]]] = []
        alike: dict[object, list[tuple[Run, Table]]] = {}
        for study, run in chosen:
            found, plots = report.render(study, run, extracts=True)
            if table := found.get(wanted):
                alike.setdefault((table.caption, *table.header), []).append((run, table))
            elif wanted in plots:
                file, svg = plots[wanted]
                self.files[str(RESULTS / file)] = File(svg.encode())
                shown.append((RESULTS / file, [run]))
        for pairs in alike.values():
            merge = tables.beside if "beside" in words else tables.stacked
            by_host = {report.host(run): table for run, table in pairs}
            if len(by_host) < len(pairs):
                raise LabError(f"{RESULTS} has two runs of {name} on one host: delete one")
            shown.append((merge(by_host) if len(pairs) > 1 else pairs[0][1],
                          [run for run, _ in pairs]))
        if (name not in (Guests.name, AgentTables.name, *discover())
                or words - _NO_HOSTS - set(sum(_HOSTS, ())) or chosen and not shown):
            raise LabError(f"{page}: no such study, table or host: {marker.strip()}")
        self.sources.setdefault(page, {}).update(
            {run.path: run for _, runs in shown for run in runs})
        return shown

    def _fill(self, page: Path, block: re.Match[str]) -> str:
        parts = []
        for item, runs in self._find(page, block):
            if isinstance(item, Table):
                parts.append(str(item))
            else:
                parts.append(report.image(os.path.relpath(item, page.parent)))
            parts.append("<sub>" + "<br>\n".join(_origins(runs)) + "</sub>")
        return "\n\n".join([block[1].strip(), *(parts or [_NO_RUN]), "<!-- end -->"])

    def _fill_cover(self, page: Path, block: re.Match[str]) -> str:
        parts = []
        for item, runs in self._find(page, block):
            if not isinstance(item, Table):
                raise LabError(f"{page}: a cover letter cannot show a plot: {block[1].strip()}")
            parts += [textwrap.fill(item.caption, _COVER_WIDTH), item.plain_columns(),
                      textwrap.fill(" ".join(_origins(runs)), _COVER_WIDTH)]
        return block[1] + textwrap.indent("\n" + "\n\n".join(parts or [_NO_RUN]) + "\n", "  ")


def check(settings: Settings) -> list[str]:
    """For make lint."""
    docs = _Docs(settings)
    problems = docs.strays + [f"{name} differs from the saved runs: run 'make figures'"
                              for name in docs.changes]
    for path, run in docs.sources.get(README, {}).items():
        if reason := provenance.outdated(settings, run):
            problems.append(f"{README} shows {path.name}, which is older than the kernel code: "
                            f"{reason}. Measure it again, and run 'make figures'")
    return problems


def main(settings: Settings) -> int:
    changes = _Docs(settings).changes
    files.write_all(settings.repo, changes)
    for name, file in changes.items():
        say(f"Wrote {name}" if file else f"Deleted {name}, which is superseded")
    return 0
