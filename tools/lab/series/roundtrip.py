# SPDX-License-Identifier: GPL-2.0
"""make tree and make export: keep the work tree and the stored series in step."""

import re
from dataclasses import replace
from pathlib import Path

from ..core import cache, files, git, proc, variables
from ..core.files import File
from ..core.linuxes import Linux
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import replay, source, stored, worktree
from .patch import Patch, without_covers


def _last_synced(tree: Path) -> str | None:
    """The digest of the series when the tree was last made or exported."""
    record = git.private_path(tree, "kvm-aging-series")
    return record.read_text() if record.exists() else None


def _mark_synced(tree: Path, patches: list[Patch]) -> None:
    files.write(git.private_path(tree, "kvm-aging-series"),
                File(proc.encode(stored.digest(patches))))


def _unhide(tree: Path) -> None:
    """Debian's .gitignore hides every new file, and so work, from git."""
    ignore = files.read(tree / ".gitignore")
    if ignore:
        data = re.sub(rb"\n(#.*\n)*/\*\n!/debian/\n", b"", ignore.data)
        files.write(tree / ".gitignore", File(data))


def _check_out(tree: Path, patches: list[Patch]) -> None:
    git.run(tree, "reset", "--quiet", "--keep",
            replay.as_commits(tree, "base", patches)[-1])
    _mark_synced(tree, patches)


def _create(settings: Settings, tree: Path, patches: list[Patch]) -> None:
    pristine = source.get(settings)
    replay.onto_source(pristine.path, patches)
    say(f"Importing Linux {pristine.version} into git (a minute or two)")
    with cache.staged(tree) as new:
        # A copy: editors and git may write into a file in place.
        proc.output(["cp", "-a", "--reflink=auto", pristine.path, new])
        _unhide(new)
        replay.commit_base(new, pristine.version)
        _check_out(new, patches)


def _refresh(tree: Path, linux: Linux, patches: list[Patch]) -> None:
    worktree.require(tree)
    source.version(tree, linux)
    git.require_clean(tree, untracked=True)
    try:
        present = stored.digest(worktree.read(tree))
    except LabError as error:
        raise LabError(f"{tree} has unexported work: {error}") from None
    if present == stored.digest(patches):
        _mark_synced(tree, patches)
    elif present == _last_synced(tree):
        _check_out(tree, patches)
    else:
        raise LabError(f"{tree} has unexported commits: run 'make export', "
                       "or name another TREE")


def make_tree(settings: Settings) -> int:
    patches = stored.load(settings.repo, settings.linux)
    tree = settings.tree
    with cache.locked(settings.cache.root / "tree"):
        if tree.exists() and (not tree.is_dir() or any(tree.iterdir())):
            _refresh(tree, settings.linux, patches)
        else:
            _create(settings, tree, patches)
    say("The series is the commits base..HEAD in:")
    print(tree)
    return 0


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


def export(settings: Settings) -> int:
    tree, linux = settings.tree, settings.linux
    worktree.require(tree)
    source.version(tree, linux)
    git.require_clean(tree, untracked=True)
    new = worktree.read(tree)
    if not new:
        raise LabError(f"{tree} has no commit on top of 'base'")
    force = settings[variables.FORCE]
    try:
        old = stored.load(settings.repo, linux) if stored.listed(settings.repo, linux) else []
    except LabError:
        if not force:
            raise
        old = []
    if (old and _last_synced(tree) not in (None, stored.digest(old))
            and stored.digest(old) != stored.digest(new) and not force):
        raise LabError(f"the stored series has changed since {tree} was made "
                       "or exported: FORCE=1 overwrites it")
    changed = stored.store(settings.repo, _keep_unmoved(tree, new, old), linux)
    _mark_synced(tree, new)
    print(f"Exported {len(without_covers(new))} patches; {len(changed)} files changed.")
    return 0
