# SPDX-License-Identifier: GPL-2.0
"""make lint and make check-series: name their checks, and run those that T chooses.

In lint, a warning counts if it is on a line that the series adds or, in the kernel, if the base
does not give it. Each check of make check-series passes if:

  git-am, dist        the mails, and the tarball by patch and by quilt, give make apply's files
  recipients          get_maintainer.pl names the list of each subsystem that a patch touches
  kernel-doc, sphinx  the changed files and pages give no new warning
  lint-*              lint is clean
  patch-NN-ARCH       the series up to that patch compiles and links, on each architecture that
                      it can affect; with -selftests, so do the selftests that it changes
  topic-NAME          the topic applies to the pristine source with only the topics that it needs
  topic-NAME-ARCH     that kernel compiles and links, on each architecture that the topic touches,
                      or else on one; with -selftests, so do the programs that it changes
  tip-CONFIG          the whole series compiles in a configuration of check_configs.py

A check compiles the files that its change affects, with warnings as errors. Linking takes most of
the time, as several patches change a header that most of the kernel includes. It starts from what
make kernel has built, with BASE=1 for the patches. A step that has passed is remembered until its
inputs change, or until make clean. The further compilers, Sphinx and quilt are installed on first
use, and not by make deps. MIPS, LoongArch and powerpc's e500 are not compiled.
"""

from collections.abc import Iterator
from functools import partial

from ..core import deps, linuxes, platforms, variables
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..measure import figures
from ..series import overlay
from ..suites.tally import Tally
from . import (check_build, check_configs, check_delivery, check_docs, lint_kernel, lint_style,
               selftests, steps)
from .steps import Check, Step


def _arches(settings: Settings) -> list[Arch]:
    """All of them, unless ARCH says otherwise."""
    return settings[variables.ARCH] or list(platforms.ARCHES.values())


def _lint_checks(settings: Settings, arches: list[Arch]) -> dict[str, Check]:
    checks: dict[str, Check] = {"checkpatch": lint_style.checkpatch,
                                "maintainers": lint_style.maintainers}
    for arch in arches:
        checks[f"kernel-{arch.name}"] = partial(lint_kernel.check, arch=arch)
        if settings.linux == linuxes.MAIN:
            checks[f"programs-{arch.name}"] = partial(selftests.lint, arch=arch)
    return checks


def lint(settings: Settings) -> int:
    arches = _arches(settings)
    checks: dict[str, Check] = {"scripts": lint_style.scripts, "figures": figures.check,
                                **_lint_checks(settings, arches)}
    chosen = settings.select("check", checks, str)
    deps.require(settings, [*deps.LINT, *(tool for arch in arches
                                          for tool in deps.to_build(arch))])
    failed = []
    for name in chosen:
        problems = checks[name](settings)
        print(f"lint {name}: {'FAILED' if problems else 'clean'}",
              *problems, sep="\n  ")
        if problems:
            failed.append(name)
    if failed:
        raise LabError(f"lint failed: {', '.join(failed)}")
    return 0


def _whole(settings: Settings, arches: list[Arch]) -> Iterator[Step]:
    yield Step("git-am", check_delivery.git_am)
    yield Step("dist", check_delivery.tarball)
    yield Step("recipients", check_delivery.recipients)
    yield Step("kernel-doc", check_docs.kernel_doc)
    yield Step("sphinx", check_docs.sphinx)
    for name, check in _lint_checks(settings, arches).items():
        yield Step(f"lint-{name}", check)
    changes = overlay.get(settings)
    for config in check_configs.AT_THE_TIP:
        if config.arch.name in (arch.name for arch in arches) or (
                len(arches) == len(platforms.ARCHES)):
            yield Step(f"tip-{config.name}", partial(check_build.check, config=config, before={},
                                                     after=changes, in_series=changes))


def series(settings: Settings) -> int:
    arches = _arches(settings)
    whole = list(_whole(settings, arches))
    chosen = [step for step in (*whole, *steps.parts(settings, arches))
              if settings.wants(step.name)]
    if not chosen:
        raise LabError(f"T matches no check: use {', '.join(step.name for step in whole)}, "
                       "patch-NN-ARCH or topic-NAME-ARCH")
    tally = Tally()
    for step in chosen:
        try:
            problems = step.check(settings)
        except LabError as error:
            problems = [str(error)]
        label = f"{step.name} ({step.subject})" if step.subject else step.name
        tally.one("series", label, "\n  ".join(problems))
    return tally.finish()
