# SPDX-License-Identifier: GPL-2.0
"""make export: store the work tree's commits in this repository."""

from dataclasses import replace
from pathlib import Path

from ..core import git, variables
from ..core.proc import LabError
from ..core.settings import Settings
from . import replay, source, stored, worktree
from .patch import Patch, without_covers


def _keep_unmoved(tree: Path, new: list[Patch],
                  old: list[Patch]) -> list[Patch]:
    """Keep the stored text of each patch whose hunks have only moved.

    Old line numbers could lead a hunk to a look-alike of its place, so the
    stored text stays only if it gives the same results as the new, also when
    it is undone.
    """
    known = {patch.essence: patch for patch in old}
    result = []
    for commit, patch in zip(worktree.commits(tree), new):
        kept = replace(patch, edits=known.get(patch.essence, patch).edits)
        if kept != patch:
            before = worktree.files_at(tree, commit + "^", patch.paths)
            after = worktree.files_at(tree, commit, patch.paths)
            if (replay.onto_files(before, [kept]) != after
                    or replay.onto_files(after, [kept], reverse=True) != before):
                kept = patch
        result.append(kept)
    return result


def main(settings: Settings) -> int:
    tree = settings.tree
    worktree.require(tree)
    source.version(tree)
    git.require_clean(tree, untracked=True)
    new = worktree.read(tree)
    if not new:
        raise LabError(f"{tree} has no commit on top of 'base'")
    force = settings[variables.FORCE]
    try:
        old = stored.load(settings.repo) if stored.listed(settings.repo) else []
    except LabError:
        if not force:
            raise
        old = []
    if (old and worktree.last_synced(tree) not in (None, stored.digest(old))
            and stored.digest(old) != stored.digest(new) and not force):
        raise LabError(f"the stored series has changed since {tree} was made "
                       "or exported: FORCE=1 overwrites it")
    changed = stored.store(settings.repo, _keep_unmoved(tree, new, old))
    worktree.mark_synced(tree, new)
    print(f"Exported {len(without_covers(new))} patches; {len(changed)} files changed.")
    return 0
