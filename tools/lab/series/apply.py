# SPDX-License-Identifier: GPL-2.0
"""make apply: apply the series to the user's own kernel, all or nothing."""

from contextlib import ExitStack
from pathlib import Path

from ..core import files, git, linuxes, proc, variables
from ..core.proc import LabError
from ..core.settings import Settings
from . import replay, source, stored
from .patch import without_covers


def _move_head(kernel: Path, old: str, new: str) -> None:
    """Bring HEAD and the index to the commit whose files are in place, or neither."""
    with ExitStack() as undo:
        git.run(kernel, "update-ref", "-m", "make apply", "HEAD", new, old)
        undo.callback(git.run, kernel, "update-ref", "-m", "make apply: undone", "HEAD", old, new)
        git.run(kernel, "read-tree", "-m", "-i", old, new)
        undo.pop_all()
    # The tree is complete without these.
    git.attempt(kernel, "update-ref", "ORIG_HEAD", old)
    git.attempt(kernel, "update-index", "-q", "--refresh")


def main(settings: Settings) -> int:
    kernel = settings[variables.KERNEL]
    if not kernel:
        raise LabError("name your kernel source: make apply KERNEL=dir")
    if kernel.is_relative_to(settings.cache_dir / "downloads"):
        raise LabError(f"{kernel} is the lab's pristine source: use a copy")
    version, in_git = source.version(kernel), git.is_repository(kernel)
    patches = without_covers(stored.load(settings.repo, linuxes.of(version) or linuxes.MAIN))
    if in_git:
        if not git.has_commit(kernel, "HEAD"):
            raise LabError(f"{kernel} is a git tree without a commit")
        git.require_clean(kernel, untracked=False)
    # Finds any conflict before a byte is written.
    changed = replay.onto_source(kernel, patches)
    if in_git:
        old = git.run(kernel, "rev-parse", "HEAD").strip()
        new = replay.as_commits(kernel, old, patches)[-1]
    # Not by git merge, which stops half way, and obeys the user's options.
    with proc.uninterrupted():
        with files.transaction(kernel, changed):
            if in_git:
                _move_head(kernel, old, new)
        print(f"Applied {len(patches)} patches to Linux {version} in {kernel}, "
              f"as {'commits' if in_git else 'plain edits'}.")
    return 0
