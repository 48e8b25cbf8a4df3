# SPDX-License-Identifier: GPL-2.0
"""The series that FROM names: its patches, and the files that it changes."""

from functools import cache

from ..core.files import Files
from ..core.proc import LabError
from ..core.settings import Settings
from . import fit, source, stored, worktree
from .patch import Patch


@cache
def _fitted(settings: Settings) -> fit.Fitted:
    series, pristine = stored.load(settings.repo, settings.linux), source.get(settings)
    fitted = fit.onto_source(pristine.path, series)
    fitted.announce(pristine.version)
    return fitted


@cache
def patches(settings: Settings) -> list[Patch]:
    """The stored series as it fits the source or, with FROM=tree, the work tree's commits."""
    return worktree.read(settings.tree) if settings.from_tree else _fitted(settings).patches


@cache
def get(settings: Settings) -> Files:
    """Read once, so that all of a run sees one state of the series."""
    if not settings.from_tree:
        return _fitted(settings).files
    changed = worktree.changed_files(settings.tree)
    ours, theirs = source.version(settings.tree, settings.linux), source.get(settings).version
    if ours != theirs:
        raise LabError(f"{settings.tree} is Linux {ours}, and the lab's "
                       f"source is {theirs}: set KERNEL_SRC or RELEASE to match")
    return changed


def _up_to(settings: Settings, title: str) -> Files:
    """The series as far as the end of the group with this cover letter."""
    series = patches(settings)
    starts = [index for index, patch in enumerate(series) if patch.is_cover]
    for start, end in zip(starts, [*starts[1:], None]):
        if series[start].title == title:
            return fit.onto_source(source.get(settings).path, series[:end]).files
    raise LabError(f"the series for Linux {settings.linux.name} has no group '{title}'")


def for_image(settings: Settings, last_group: str = "") -> Files:
    """Leave out what cannot change the kernel's image."""
    changed = _up_to(settings, last_group) if last_group else get(settings)
    return {name: file for name, file in changed.items()
            if not name.startswith(("Documentation/", "tools/"))}
