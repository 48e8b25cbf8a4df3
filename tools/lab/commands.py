# SPDX-License-Identifier: GPL-2.0
"""Every make target: its line in make help, its function and its variables."""

import importlib
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain

from .core import variables as v
from .core.proc import LabError
from .core.settings import Settings
from .core.variables import Variable
from .measure import runner, study

Reads = tuple[Variable[object], ...]


@dataclass(frozen=True)
class Command:
    usage: str   # the target, and any variable that it cannot do without
    help: str
    run: Callable[[Settings], int]   # returns the exit status
    reads: Reads

    @property
    def name(self) -> str:
        return self.usage.split()[0]


def _at(module: str, function: str = "main", **options: object) -> Callable[[Settings], int]:
    """A function whose module is loaded only if its target runs."""
    return lambda settings: int(getattr(
        importlib.import_module(f".{module}", __package__), function)(settings, **options))


# What a target reads to have a cache, a source, the series, a kernel and a booted host.
_CACHE: Reads = (v.CACHE, v.XDG_CACHE_HOME)
_SOURCE: Reads = (v.LINUX, v.RELEASE, v.KERNEL_SRC, *_CACHE)
_SERIES: Reads = (*_SOURCE, v.FROM, v.TREE, v.JSON_C)
_KERNEL: Reads = (v.ARCH, v.FLAVOR, v.BASE, v.TOPICS, *_SERIES)
_HOST: Reads = (*_KERNEL, v.MODE, v.SWAP, v.SWAP_MS, v.BUSYBOX)


def sections() -> dict[str, list[Command]]:
    studies = dict(sorted(study.discover().items(), key=lambda item: item[0] != "demo"))
    return {
        "See it work": [
            *(Command(name, str(kind.__doc__), partial(runner.main, kind),
                      (*_HOST, v.OUT, *kind.variables)) for name, kind in studies.items()),
            Command("bench", "run Linux guests short of memory on both kernels",
                    _at("bench.main"),
                    (*_HOST, v.OUT, v.W, v.RUNS, v.FULL, v.HOST, v.SIDES, v.THP, v.CLOCK, v.SCALE,
                     v.SPREAD, v.LIMIT, v.KIT,
                     *(each for kind in studies.values() for each in kind.variables))),
            Command("agents", "set kvm_mem beside DAMON_RECLAIM and memory.reclaim",
                    _at("bench.agents"), (*_HOST, v.OUT, v.KIT, v.T)),
            Command("report", "turn saved runs into tables and plots",
                    _at("measure.report"), (*_CACHE, v.OUT, v.IN, v.AGAINST))],
        "Use the series": [
            Command("topics", "list its topics, with the size and the needs of each",
                    _at("series.listing"), (v.LINUX, v.TOPICS, v.FROM, v.TREE, *_CACHE)),
            Command("apply KERNEL=dir", "apply it to your own kernel source, all or nothing",
                    _at("series.apply"), (*_CACHE, v.TOPICS, v.KERNEL)),
            Command("series OUT=dir", "write it as mails for git am and git send-email",
                    _at("series.mails"), (*_SERIES, v.TOPICS, v.OUT, v.SIGNOFF)),
            Command("dist", "write it as a tarball for patch and quilt",
                    _at("package.dist"), (*_SERIES, v.TOPICS, v.OUT)),
            Command("deb", "build a Debian package of the patched kernel",
                    _at("package.deb"), (*_KERNEL, v.OUT, v.CONFIG, v.DEBFULLNAME, v.DEBEMAIL)),
            Command("kvm_mem", "build the tool that measures and reclaims idle guests",
                    _at("build.tool"), (v.ARCH, *_SERIES, v.OUT))],
        "Test it": [
            Command("test", "build, boot and test, one kernel an architecture",
                    _at("suites.testrun"), (*_HOST, v.T)),
            Command("test-full", "test the further kernels, and all of every mode",
                    _at("suites.testrun", "full"), (*_HOST, v.T)),
            Command("test-lab", "test the lab itself; needs no kernel",
                    _at("suites.testrun", "lab"), _CACHE),
            Command("test-mm", "compare Linux's mm selftests on both kernels",
                    _at("suites.mmtests"), (*_HOST, v.T)),
            Command("test-deb DEB=file", "boot a package of make deb, and test it",
                    _at("suites.debtest"), (*_SERIES, v.TOPICS, v.BASE, v.BUSYBOX, v.T, v.DEB)),
            Command("check-series", "build each patch, each topic alone, and odd configurations",
                    _at("check.checks", "series"), (v.ARCH, *_SERIES, v.TOPICS, v.T)),
            Command("releases", "fit and compile it on each release of the mirror",
                    _at("check.releases"), (v.ARCH, v.LINUX, v.RELEASE, *_CACHE)),
            Command("stress", "race aging with all that changes a guest's memory",
                    _at("suites.stress"), (*_HOST, v.MINUTES, v.SEED)),
            Command("mutants", "break the series, and see a test catch it",
                    _at("suites.mutants"), (v.ARCH, v.MODE, *_SERIES, v.BUSYBOX, v.T)),
            Command("lint", "checkpatch, sparse, W=1, shellcheck, flake8, mypy",
                    _at("check.checks", "lint"), (v.ARCH, *_SERIES, v.T)),
            Command("kernel", "build a kernel and print the path of its image",
                    _at("build.kernel"), _KERNEL),
            Command("shell", "boot it, with a shell and the tests",
                    _at("suites.shell"), (*_HOST, v.T, v.FILES))],
        "Change it": [
            Command("tree", "make a git tree of Linux with a commit a patch",
                    _at("series.roundtrip", "make_tree"), (*_SOURCE, v.TREE)),
            Command("export", "store that tree's commits in this repository",
                    _at("series.roundtrip", "export"),
                    (v.LINUX, v.RELEASE, v.TREE, *_CACHE, v.FORCE)),
            Command("alternative", "resolve the conflicts with another RELEASE",
                    _at("series.resolve"), _SOURCE),
            Command("pin", "store the series against another RELEASE", _at("series.pin"), _SOURCE),
            Command("trace", "record the pages that a guest's memcached touches",
                    _at("bench.trace"), (*_SERIES, v.OUT, v.KIT, v.T)),
            Command("figures", "write the docs' tables from the runs in docs/results",
                    _at("measure.figures"), ())],
        "Housekeeping": [
            Command("deps", "install the tools now and not on first use",
                    _at("core.deps"), (v.ARCH, *_CACHE)),
            Command("clean", "delete builds and logs, but never the work tree",
                    _at("core.clean"), (v.LINUX, v.TREE, *_CACHE)),
            Command("distclean", "delete the downloads too",
                    _at("core.clean", downloads=True), (v.LINUX, v.TREE, *_CACHE)),
            Command("help", "list the targets and their variables", _help, ())]}


def find(name: str) -> Command:
    for command in chain(*sections().values()):
        if command.name == name:
            return command
    raise LabError(f"there is no target '{name}': see 'make help'")


def _row(usage: str, text: str) -> str:
    return textwrap.fill(text, 80, initial_indent=f"  {usage:<23} ", subsequent_indent=" " * 26,
                         break_on_hyphens=False)


def _help(settings: Settings) -> int:
    readers: dict[Variable[object], list[str]] = {}
    for title, section in sections().items():
        print(title)
        for command in section:
            print(_row(f"make {command.usage}", command.help))
            for variable in dict.fromkeys(command.reads):
                readers.setdefault(variable, []).append(command.name)
    print("\nVariables")
    for variable, names in readers.items():
        only = "" if variable in (*_HOST, v.T) else f"make {', '.join(names)}: "
        print(_row(variable.usage, only + variable.help))
    return 0
