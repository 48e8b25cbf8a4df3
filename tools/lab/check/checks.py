# SPDX-License-Identifier: GPL-2.0
"""make lint and make check-series: name their checks, and run those that T chooses."""

from collections.abc import Callable, Iterator
from functools import partial

from ..core import deps, files, linuxes, platforms, variables
from ..core.files import Files
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..measure import figures
from ..series import overlay, replay, source
from ..series.patch import paths, without_covers
from ..suites.tally import Tally
from . import (check_build, check_configs, check_delivery, check_docs, lint_kernel, lint_style,
               selftests)

# Returns the problems that it finds.
Check = Callable[[Settings], list[str]]
# The name that T matches, what else to print, and the check.
Step = tuple[str, str, Check]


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
        failed += [name] * bool(problems)
    if failed:
        raise LabError(f"lint failed: {', '.join(failed)}")
    return 0


def _whole(settings: Settings, arches: list[Arch]) -> Iterator[Step]:
    yield "git-am", "", check_delivery.git_am
    yield "dist", "", check_delivery.tarball
    yield "recipients", "", check_delivery.recipients
    yield "kernel-doc", "", check_docs.kernel_doc
    yield "sphinx", "", check_docs.sphinx
    for name, check in _lint_checks(settings, arches).items():
        yield f"lint-{name}", "", check
    changes = overlay.get(settings)
    for config in check_configs.AT_THE_TIP:
        if config.arch.name in (arch.name for arch in arches) or (
                len(arches) == len(platforms.ARCHES)):
            yield f"tip-{config.name}", "", partial(
                check_build.check, config=config, before={}, after=changes,
                in_series=changes)


def _each_patch(settings: Settings, arches: list[Arch]) -> Iterator[Step]:
    patches = without_covers(overlay.patches(settings))
    pristine = source.get(settings).path
    # The changes to the source: none, then those up to each patch.
    states: list[Files] = [{}]
    for patch in patches:
        now = {**files.read_all(pristine, patch.paths), **states[-1]}
        states.append({**now, **replay.onto_files(
            {name: now[name] for name in patch.paths}, [patch])})
    for config in (each for each in check_configs.STEPWISE if each.arch in arches):
        arch, out = config.arch, settings.cache.scratch()
        # mm's users of a header are the same everywhere, and slow to compile.
        users = [name for name in paths(patches) if "kvm" in name or arch.name == "x86"]
        for number, patch in enumerate(patches, 1):
            name = f"patch-{number:02}-{arch.name}"
            if check_build.affected(arch, patch.paths, users):
                yield name, patch.subject, partial(
                    check_build.check, config=config, before=states[number - 1],
                    after=states[number], in_series=users)
            if programs := selftests.buildable(
                    selftests.affected(arch, patch.paths), arch, pristine, states[number]):
                yield f"{name}-selftests", patch.subject, partial(
                    selftests.check, arch=arch, after=states[number],
                    programs=programs, out=out)


def series(settings: Settings) -> int:
    arches = _arches(settings)
    steps = [*_whole(settings, arches), *_each_patch(settings, arches)]
    chosen = [step for step in steps if settings.wants(step[0])]
    if not chosen:
        names = [name for name, subject, _ in steps if not subject]
        raise LabError(f"T matches no check: use {', '.join(names)} "
                       "or patch-NN-ARCH")
    tally = Tally()
    for name, subject, check in chosen:
        try:
            problems = check(settings)
        except LabError as error:
            problems = [str(error)]
        tally.one("series", name + f" ({subject})" * bool(subject), "\n  ".join(problems))
    return tally.finish()
