# SPDX-License-Identifier: GPL-2.0
"""make tree: a git tree of the kernel, with a commit for each patch."""

import re
from pathlib import Path

from ..core import cache, files, git, proc
from ..core.files import File
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import replay, source, stored, worktree
from .patch import Patch


def _unhide(tree: Path) -> None:
    """Debian's .gitignore hides every new file, and so work, from git."""
    ignore = files.read(tree / ".gitignore")
    if ignore:
        data = re.sub(rb"\n(#.*\n)*/\*\n!/debian/\n", b"", ignore.data)
        files.write(tree / ".gitignore", File(data))


def _check_out(tree: Path, patches: list[Patch]) -> None:
    git.run(tree, "reset", "--quiet", "--keep",
            replay.as_commits(tree, "base", patches)[-1])
    worktree.mark_synced(tree, patches)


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


def _refresh(tree: Path, patches: list[Patch]) -> None:
    worktree.require(tree)
    git.require_clean(tree, untracked=True)
    try:
        present = stored.digest(worktree.read(tree))
    except LabError as error:
        raise LabError(f"{tree} has unexported work: {error}") from None
    if present == stored.digest(patches):
        worktree.mark_synced(tree, patches)
    elif present == worktree.last_synced(tree):
        _check_out(tree, patches)
    else:
        raise LabError(f"{tree} has unexported commits: run 'make export', "
                       "or name another TREE")


def main(settings: Settings) -> int:
    patches = stored.load(settings.repo)
    tree = settings.tree
    with cache.locked(settings.cache.root / "tree"):
        if tree.exists() and (not tree.is_dir() or any(tree.iterdir())):
            _refresh(tree, patches)
        else:
            tree.parent.mkdir(parents=True, exist_ok=True)
            _create(settings, tree, patches)
    say("The series is the commits base..HEAD in:")
    print(tree)
    return 0
