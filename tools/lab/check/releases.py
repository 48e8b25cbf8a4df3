# SPDX-License-Identifier: GPL-2.0
"""make releases: try the series on every release that the mirror has."""

from dataclasses import replace

from ..core import linuxes, variables
from ..core.proc import LabError
from ..core.settings import Settings
from ..series import fit, mirror, source, stored, topics
from . import check_build, check_configs


def _chosen(settings: Settings) -> list[str]:
    if release := settings[variables.RELEASE]:
        return [release]
    names = [settings.linux.name] if settings.is_given(variables.LINUX) else list(linuxes.LINUXES)
    found = []
    for name in names:
        releases = mirror.releases(settings.changed(LINUX=name))
        if not releases:
            print(f"{name}: the mirror has no release")
        found += list(releases)
    if not found:
        raise LabError(f"the mirror has no release of Linux {' or '.join(names)}")
    return found


def _compile(settings: Settings, fitted: fit.Fitted) -> list[str]:
    """Compile the changed files with KVM on, link nothing, and return the problems."""
    problems = []
    for config in check_configs.STEPWISE:
        if config.arch in settings.arches:
            try:
                found = check_build.check(settings, replace(config, link=False), {},
                                          fitted.files, fitted.files)
            except LabError as error:
                found = [str(error)]
            problems += [f"{config.name}: {problem}" for problem in found]
    return problems


def _try(settings: Settings) -> tuple[bool, str]:
    """Whether all is well with this release, and its line."""
    patches = stored.load(settings.repo, settings.linux)
    pristine = source.get(settings).path
    try:
        fitted = fit.onto_source(pristine, patches)
    except fit.Misfit as misfit:
        left_out = ", ".join(fit.misfits(pristine, topics.of(patches)))
        return False, f"stops: {misfit.reason}; these topics do not fit: {left_out}"
    line = "fits"
    if fitted.adapted:
        line += " with these adapted: " + ", ".join(f"'{subject}' ({how})"
                                                    for subject, how in fitted.adapted)
    if problems := _compile(settings, fitted):
        return False, f"{line}; does not compile on {'; '.join(problems)}"
    return True, f"{line}; compiles on {', '.join(arch.name for arch in settings.arches)}"


def main(settings: Settings) -> int:
    failed = []
    for release in _chosen(settings):
        one = settings.changed(RELEASE=release, KERNEL_SRC="", FROM="")
        is_well, line = _try(one)
        pinned = " (pinned)" if release == stored.pin(settings.repo, one.linux) else ""
        print(f"{release}{pinned}: {line}")
        if not is_well:
            failed.append(release)
    if failed:
        raise LabError(f"the series fails on Linux {', '.join(failed)}")
    return 0
