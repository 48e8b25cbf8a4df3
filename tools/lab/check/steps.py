# SPDX-License-Identifier: GPL-2.0
"""The steps of make check-series that build a part: up to each patch, and each topic alone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ..build import tool
from ..core import files, platforms
from ..core.files import Files
from ..core.platforms import Arch
from ..core.settings import Settings
from ..series import fit, overlay, replay, selection, source, topics
from ..series.patch import paths, without_covers
from ..series.topics import Topic
from . import check_build, check_configs, route, selftests
from .check_configs import Config
from .lint_kernel import concerns

# Returns the problems that it finds.
Check = Callable[[Settings], list[str]]


@dataclass(frozen=True)
class Step:
    name: str            # which T matches
    check: Check
    subject: str = ""    # what else to print
    kernel: Files = field(default_factory=dict)   # its changes to the kernel that it builds


def _kernel_step(name: str, subject: str, config: Config, before: Files, after: Files,
                 users: list[str]) -> Step:
    check = partial(check_build.check, config=config, before=before, after=after, in_series=users)
    return Step(name, check, subject,
                {path: file for path, file in after.items() if concerns(config.arch, path)})


def _each_patch(settings: Settings, config: Config) -> tuple[list[Step], list[Step]]:
    """The steps that build the kernel, and those that build selftests."""
    patches, pristine = without_covers(overlay.patches(settings)), source.get(settings).path
    arch, out = config.arch, settings.cache.scratch()
    # mm's users of a header are the same everywhere, and slow to compile.
    users = [name for name in paths(patches) if "kvm" in name or arch.name == "x86"]
    kernels, tests = [], []
    after: Files = {}
    for number, patch in enumerate(patches, 1):
        name, before = f"patch-{number:02}-{arch.name}", after
        found = {**files.read_all(pristine, patch.paths), **before}
        touched = {path: found[path] for path in patch.paths}
        after = {**before, **replay.onto_files(touched, [patch])}
        if check_build.affected(arch, patch.paths, users):
            kernels.append(_kernel_step(name, patch.subject, config, before, after, users))
        if programs := selftests.buildable(selftests.affected(arch, patch.paths), arch, pristine,
                                           after):
            check = partial(selftests.check, arch=arch, after=after, programs=programs, out=out)
            tests.append(Step(f"{name}-selftests", check, patch.subject))
    return kernels, tests


def _alone(settings: Settings, topic: Topic) -> tuple[Files, Files]:
    """The changes to the pristine source by what a topic needs, and by that and the topic."""
    part = topics.with_needs(selection.chosen(settings), [topic.name])
    pristine = source.get(settings).path
    return (fit.onto_source(pristine, topics.commits(part[:-1])).files,
            fit.onto_source(pristine, topics.commits(part)).files)


def _applies(settings: Settings, topic: Topic) -> list[str]:
    try:
        _alone(settings, topic)
    except fit.Misfit as misfit:
        return [f"with only what it needs ({', '.join(topic.needs) or 'nothing'}), {misfit.reason}"]
    return []


def builders(touched: list[str], arches: list[Arch]) -> list[Config]:
    """Where to build a topic: on each of `arches` that it touches, or else on the first.

    riscv counts only for a topic that touches none of ours, and if ARCH leaves the choice open.
    """
    def is_touched(config: Config) -> bool:
        return any(config.arch.name in name.split("/") for name in touched)

    own = [config for config in check_configs.STEPWISE if is_touched(config)]
    chosen = [config for config in check_configs.STEPWISE if config.arch in arches]
    if not own and is_touched(check_configs.RISCV) and len(arches) == len(platforms.ARCHES):
        return [check_configs.RISCV]
    return [config for config in own if config in chosen] or chosen[:1]


def _one_topic(settings: Settings, topic: Topic, config: Config) -> Iterator[Step]:
    before, after = _alone(settings, topic)
    arch, touched = config.arch, paths(topic.patches)
    name = f"topic-{topic.name}-{arch.name}"
    if check_build.affected(arch, touched, after):
        yield _kernel_step(name, topic.title, replace(config, alone=True), before, after, [*after])
    # An architecture without a port of the selftests is a missing need too.
    programs = selftests.affected(arch, touched)
    if any(path.startswith(tool.FOLDER) for path in touched):
        programs.append(tool.NAME)
    if programs:
        # In a new folder, as an object of another topic could stand in for a missing file.
        yield Step(f"{name}-selftests", partial(
            selftests.check, arch=arch, after=after, programs=programs,
            out=settings.cache.scratch()), topic.title)


def parts(settings: Settings, arches: list[Arch]) -> list[Step]:
    """A topic's kernel is built in the patches' farm, next to the patch that is most like it."""
    series = selection.chosen(settings)
    found = [Step(f"topic-{topic.name}", partial(_applies, topic=topic), topic.title)
             for topic in series]
    for config in (*check_configs.STEPWISE, check_configs.RISCV):
        kernels, tests = _each_patch(settings, config) if config.arch in arches else ([], [])
        alone: list[Step] = []
        for topic in series:
            if config in builders(paths(topic.patches), arches):
                with suppress(fit.Misfit):   # which its first step reports
                    alone += _one_topic(settings, topic, config)
        found += route.insert(kernels, [step for step in alone if step.kernel],
                              lambda step: step.kernel)
        found += [*tests, *(step for step in alone if not step.kernel)]
    return found
