# SPDX-License-Identifier: GPL-2.0
"""make apply: apply the series to the user's own kernel, all or nothing.

A second make apply on the same tree stops while the first is at work. If a write fails, the old
files are put back, and a signal waits once the first file is being replaced. A replaced file
keeps its owner and mode, and a new one gets the owner of its folder, as far as the user may give
files away. A clone with core.autocrlf=true keeps its line endings.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ..core import files, git, linuxes, proc, variables
from ..core.files import Files
from ..core.proc import LabError
from ..core.settings import Settings
from . import fit, replay, selection, source, stored, topics, worktree
from .patch import without_covers
from .topics import Topic


@contextmanager
def _locked(kernel: Path) -> Iterator[None]:
    """The lock is on the folder itself, so no file is left behind."""
    descriptor = os.open(kernel, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LabError(f"another 'make apply' is at work in {kernel}") from None
        yield
    finally:
        os.close(descriptor)


def _as_checked_out(kernel: Path, commit: str, changed: Files) -> Files:
    """The files of a commit, with the line endings that the user's git gives them."""
    return {name: file and replace(file, data=proc.encode(git.run(
        kernel, "cat-file", "--filters", f"{commit}:{name}", user_endings=True)))
        for name, file in changed.items()}


def _move_head(kernel: Path, old: str, new: str) -> None:
    """Bring HEAD and the index to the commit whose files are in place, or neither."""
    with ExitStack() as undo:
        git.run(kernel, "update-ref", "-m", "make apply", "HEAD", new, old)
        undo.callback(git.run, kernel, "update-ref", "-m", "make apply: undone", "HEAD", old, new)
        git.run(kernel, "read-tree", "-m", "-i", old, new)
        undo.pop_all()
    # The tree is complete without these.
    git.attempt(kernel, "update-ref", "ORIG_HEAD", old)
    git.attempt(kernel, "update-index", "-q", "--refresh", user_endings=True)


def _apply(kernel: Path, version: str, series: list[Topic], part: list[Topic]) -> None:
    in_git = git.is_repository(kernel)
    found = files.read_all(kernel, fit.inputs(topics.commits(part)))
    converted = []
    if in_git:
        if not git.has_commit(kernel, "HEAD"):
            raise LabError(f"{kernel} is a git tree without a commit")
        git.require_clean(kernel, untracked=False, user_endings=True)
        converted = [name for name, file in found.items() if file and b"\r\n" in file.data]
    if converted:
        committed = worktree.files_at(kernel, "HEAD", converted)
        found |= {name: file for name, file in committed.items() if file}
    # Finds any conflict before a byte is written.
    fitted = fit.with_hint(kernel, series, part, found)
    changed, patches = fitted.files, without_covers(fitted.patches)
    if not patches:
        raise LabError(f"there is no patch to apply to {kernel}")
    if in_git:
        old = git.run(kernel, "rev-parse", "HEAD").strip()
        new = replay.as_commits(kernel, old, patches)[-1]
    if converted:
        changed = _as_checked_out(kernel, new, changed)
    # Not by git merge, which stops half way, and obeys the user's options.
    with proc.uninterrupted():
        with files.transaction(kernel, changed, keep_owners=True):
            if in_git:
                _move_head(kernel, old, new)
        fitted.announce(version)
        print(f"Applied {len(patches)} patches to Linux {version} in {kernel}, "
              f"as {'commits' if in_git else 'plain edits'}.")


def main(settings: Settings) -> int:
    kernel = settings[variables.KERNEL]
    if not kernel:
        raise LabError("name your kernel source: make apply KERNEL=dir")
    if kernel.is_relative_to(settings.cache_dir / "downloads"):
        raise LabError(f"{kernel} is the lab's pristine source: use a copy")
    version = source.version(kernel)
    linux = linuxes.of(version) or linuxes.MAIN
    series = topics.of(stored.load(settings.repo, linux))
    part = selection.pick(series, settings.topics, linux)
    with _locked(kernel):
        _apply(kernel, version, series, part)
    return 0
