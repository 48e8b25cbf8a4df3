# SPDX-License-Identifier: GPL-2.0
"""The series that FROM and TOPICS name: its patches, and the files that it changes."""

from dataclasses import replace
from functools import cache

from ..core import git
from ..core.files import Files
from ..core.proc import LabError
from ..core.settings import Settings
from . import fit, selection, source, topics, worktree
from .patch import Patch


def _is_for_programs(name: str) -> bool:
    return name.startswith("tools/") or "/uapi/" in name


@cache
def _fitted(settings: Settings) -> fit.Fitted:
    part, pristine = selection.chosen(settings), source.get(settings)
    with pristine.advising():
        fitted = fit.with_hint(pristine.path, selection.whole(settings), part)
    fitted.announce(pristine.version)
    return fitted


@cache
def _work_tree(settings: Settings) -> Files:
    changed = worktree.changed_files(settings.tree)
    ours, theirs = source.version(settings.tree, settings.linux), source.get(settings).version
    if ours != theirs:
        raise LabError(f"{settings.tree} is Linux {ours}, and the lab's "
                       f"source is {theirs}: set KERNEL_SRC or RELEASE to match")
    return changed


def patches(settings: Settings) -> list[Patch]:
    """The chosen topics as they fit the source or, with FROM=tree, the work tree's commits."""
    if settings.from_tree and not settings.topics:
        return topics.commits(selection.whole(settings))
    return _fitted(settings).patches


@cache
def get(settings: Settings) -> Files:
    """Read once, so that all of a run sees one state of the series."""
    if settings.from_tree:
        changed = _work_tree(settings)
        if not settings.topics:
            return changed
        # An edit that is not committed is in no topic.
        git.require_clean(settings.tree, untracked=True)
    return _fitted(settings).files


def for_image(settings: Settings) -> Files:
    """Leave out what cannot change the kernel's image."""
    return {name: file for name, file in get(settings).items()
            if not name.startswith(("Documentation/", "tools/"))}


def programs_of(changes: Files) -> Files:
    """Leave out what cannot change a selftest or a tool."""
    return {name: file for name, file in changes.items() if _is_for_programs(name)}


@cache
def for_programs(settings: Settings) -> Files:
    """Those of every topic, whatever TOPICS is, and even if its part of the kernel conflicts."""
    if settings.from_tree:
        return programs_of(_work_tree(settings))
    series = [replace(topic, commits=[patch.within(_is_for_programs) for patch in topic.commits])
              for topic in selection.whole(settings)]
    pristine = source.get(settings).path
    left_out = fit.misfits(pristine, series)
    rest = topics.commits(topic for topic in series if topic.name not in left_out)
    return fit.onto_source(pristine, rest).files
