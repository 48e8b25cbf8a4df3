# SPDX-License-Identifier: GPL-2.0
"""make tree and make export: keep the work tree and the stored series in step.

make export refuses uncommitted changes, merges, and a stored series that has changed since the
tree was made. From a tree of another release it moves the pin. It removes the alternatives of a
patch that is gone, and stores more context where a hunk has a look-alike.
"""

import re
from dataclasses import replace
from pathlib import Path

from ..core import cache, files, git, proc, variables
from ..core.files import File
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import alternatives, fit, rebased, replay, source, stored, worktree
from .patch import Patch, without_covers


def _last_synced(tree: Path) -> list[str]:
    """The digests of the stored series and of the commits, when the tree was made or exported.

    There is only one if they were the same.
    """
    record = git.private_path(tree, "kvm-aging-series")
    return record.read_text().split() if record.exists() else []


def _mark_synced(tree: Path, patches: list[Patch], commits: list[Patch]) -> None:
    digests = dict.fromkeys([stored.digest(patches), stored.digest(commits)])
    files.write(git.private_path(tree, "kvm-aging-series"), File(proc.encode(" ".join(digests))))


def _unhide(tree: Path) -> None:
    """Debian's .gitignore hides every new file, and so work, from git."""
    ignore = files.read(tree / ".gitignore")
    if ignore:
        data = re.sub(rb"\n(#.*\n)*/\*\n!/debian/\n", b"", ignore.data)
        files.write(tree / ".gitignore", File(data))


def _check_out(tree: Path, patches: list[Patch], fitted: fit.Fitted) -> None:
    worktree.move_head(tree, replay.as_commits(tree, "base", fitted.patches)[-1])
    _mark_synced(tree, patches, worktree.read(tree))


def _create(settings: Settings, tree: Path, patches: list[Patch]) -> None:
    pristine = source.get(settings)
    with pristine.advising():
        fitted = fit.onto_source(pristine.path, patches)
    fitted.announce(pristine.version)
    say(f"Importing Linux {pristine.version} into git (a minute or two)")
    with cache.staged(tree) as new:
        # A copy: editors and git may write into a file in place.
        proc.output(["cp", "-a", "--reflink=auto", pristine.path, new])
        _unhide(new)
        replay.commit_base(new, pristine.version)
        _check_out(new, patches, fitted)


def _refresh(tree: Path, version: str, patches: list[Patch]) -> None:
    git.require_clean(tree, untracked=True)
    try:
        commits = worktree.read(tree)
    except LabError as error:
        raise LabError(f"{tree} has unexported work: {error}") from None
    if stored.digest(commits) == stored.digest(patches):
        _mark_synced(tree, patches, commits)
    elif [stored.digest(commits)] == _last_synced(tree)[-1:]:
        base = worktree.files_at(tree, "base", fit.inputs(patches))
        fitted = fit.onto_source(tree, patches, base)
        fitted.announce(version)
        _check_out(tree, patches, fitted)
    else:
        raise LabError(f"{tree} has unexported commits: run 'make export', "
                       "or name another TREE")


def _release_of(settings: Settings, tree: Path) -> str:
    worktree.require(tree)
    version = source.version(tree, settings.linux)
    if settings[variables.RELEASE] not in ("", version):
        raise LabError(f"{tree} is Linux {version}, and RELEASE is "
                       f"{settings[variables.RELEASE]}: name another TREE")
    return version


def make_tree(settings: Settings) -> int:
    patches = stored.load(settings.repo, settings.linux)
    tree = settings.tree
    with cache.locked(settings.cache.root / "tree"):
        if tree.exists() and (not tree.is_dir() or any(tree.iterdir())):
            _refresh(tree, _release_of(settings, tree), patches)
        else:
            _create(settings, tree, patches)
    version, pin = source.version(tree), stored.pin(settings.repo, settings.linux)
    if pin not in (None, version):
        say(f"This tree is Linux {version}: 'make export' would move the pin there from {pin}.")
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


def save(settings: Settings, tree: Path, release: str, new: list[Patch],
         old: list[Patch]) -> list[str]:
    """Store `new`, the commits of a tree of `release`. Return the paths that changed."""
    repo, linux = settings.repo, settings.linux
    others, pin = alternatives.follow(new, alternatives.load(repo, linux)), stored.pin(repo, linux)
    if pin and pin != release:
        say(f"Moving the pin from Linux {pin} to {release}.")
        others = rebased.alternatives_after(tree, new, old, others, pin, release)
    patches = alternatives.attach(_keep_unmoved(tree, new, old), others)
    for patch in patches:
        for other in patch.alternatives:
            if other.is_stale(patch):
                say(f"The alternative of {other.release} for '{patch.subject}' is out of date: "
                    f"run 'make alternative RELEASE={other.release}'.")
    return stored.store(repo, patches, linux, release)


def export(settings: Settings) -> int:
    tree, linux = settings.tree, settings.linux
    release = _release_of(settings, tree)
    git.require_clean(tree, untracked=True)
    new = worktree.read(tree)
    if not new:
        raise LabError(f"{tree} has no commit on top of 'base'")
    force = settings[variables.FORCE]
    try:
        old = stored.load(settings.repo, linux) if stored.folders(settings.repo, linux) else []
    except LabError:
        if not force:
            raise
        old = []
    if (old and _last_synced(tree)[:1] not in ([], [stored.digest(old)])
            and stored.digest(old) != stored.digest(new) and not force):
        raise LabError(f"the stored series has changed since {tree} was made "
                       "or exported: FORCE=1 overwrites it")
    changed = save(settings, tree, release, new, old)
    _mark_synced(tree, new, new)
    print(f"Exported {len(without_covers(new))} patches; {len(changed)} files changed.")
    return 0
