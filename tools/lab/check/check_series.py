# SPDX-License-Identifier: GPL-2.0
"""make check-series: what to check before the series is posted or packaged."""

from collections.abc import Iterator
from functools import partial

from ..core import files, platforms
from ..core.files import Files
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..series import overlay, replay, source
from ..series.patch import paths, without_covers
from ..suites.tally import Tally
from . import check_build, check_configs, check_delivery, check_docs, lint, selftests
from .check_configs import Config
from .lint import Check

# The name that T matches, what else to print, and the check.
Step = tuple[str, str, Check]


def _whole(settings: Settings, arches: list[Arch]) -> Iterator[Step]:
    yield "git-am", "", check_delivery.git_am
    yield "dist", "", check_delivery.tarball
    yield "recipients", "", check_delivery.recipients
    yield "kernel-doc", "", check_docs.kernel_doc
    yield "sphinx", "", check_docs.sphinx
    for name, check in lint.of_series(arches).items():
        yield f"lint-{name}", "", check
    changes = overlay.get(settings)
    for config in check_configs.AT_THE_TIP:
        if config.arch.name in (arch.name for arch in arches) or (
                len(arches) == len(platforms.ARCHES)):
            yield f"tip-{config.name}", "", partial(
                check_build.check, config=config, before={}, after=changes,
                in_series=changes)


def _each_patch(settings: Settings, configs: list[Config]) -> Iterator[Step]:
    patches = without_covers(overlay.patches(settings))
    pristine = source.get(settings).path
    # The changes to the source: none, then those up to each patch.
    states: list[Files] = [{}]
    for patch in patches:
        before = {**files.read_all(pristine, patch.paths), **states[-1]}
        states.append(replay.onto_files(before, [patch]))
    for config in configs:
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


def main(settings: Settings) -> int:
    arches = lint.chosen_arches(settings)
    steps = [*_whole(settings, arches),
             *_each_patch(settings, [config for config in check_configs.STEPWISE
                                     if config.arch in arches])]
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
