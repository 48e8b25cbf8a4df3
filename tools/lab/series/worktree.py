# SPDX-License-Identifier: GPL-2.0
"""Read the series from a git tree, where it is the commits base..HEAD."""

import re
from pathlib import Path

from ..core import files, git
from ..core.files import File, Files
from ..core.proc import LabError, encode
from . import hunks, replay, stored
from .patch import COVER, Patch, split


def require(tree: Path) -> None:
    if not tree.exists():
        raise LabError(f"{tree} does not exist: run 'make tree' first")
    if not git.is_repository(tree) or not git.has_commit(tree, "base"):
        raise LabError(f"{tree} is not a git tree with a ref named 'base'")


def files_at(tree: Path, commit: str, names: list[str]) -> Files:
    found: dict[str, File | None] = dict.fromkeys(names)
    for entry in git.names(tree, "ls-tree", commit, "--", *names):
        mode, _, blob, name = entry.split(maxsplit=3)
        if name in found:
            data = encode(git.run(tree, "cat-file", "blob", blob))
            found[name] = File(data, mode == "100755")
    return found


def changed_files(tree: Path) -> Files:
    """Every file that differs from the base, committed or not."""
    require(tree)
    if git.attempt(tree, "config", "--bool", "core.sparseCheckout")[1] == "true\n":
        raise LabError(f"{tree} is a sparse checkout: export it to build it")
    return files.read_all(tree, [
        *git.names(tree, "diff", "--name-only", "--no-renames", "base", "--"),
        *git.names(tree, "ls-files", "--others", "--exclude-standard")])


def move_head(tree: Path, commit: str) -> None:
    git.run(tree, "reset", "--quiet", "--keep", commit)


def edits(tree: Path, old: str, new: str) -> str:
    """The diff of the files that `old` has, with enough context to tell look-alikes apart."""
    diffs = dict(split(replay.diff(tree, old, new, "--diff-filter=a")))
    for name, file in files_at(tree, old, list(diffs)).items():
        context = 3
        while file and not hunks.are_distinct(diffs[name], file):
            context += context // 3
            wider = replay.diff(tree, old, new, "--diff-filter=a", f"-U{context}")
            diffs[name] = dict(split(wider))[name]
    return "".join(diffs.values())


def _patch(tree: Path, commit: str) -> Patch:
    parents, author, subject, body = git.run(
        tree, "rev-list", "-1", "--no-commit-header",
        "--format=%P%x00%an <%ae>%x00%s%x00%b", commit).split("\0")
    body = body.rstrip("\n") + "\n" if body.strip() else ""

    def refuse(reason: str) -> LabError:
        return LabError(f"{commit[:12]} '{subject}' {reason}")

    if len(parents.split()) != 1:
        raise refuse("is a merge: the series must be linear")
    if not subject:
        raise refuse("has no subject")
    raw = git.names(tree, "diff-tree", "-r", "--no-renames", parents, commit)
    if subject.startswith(COVER):
        if raw:
            raise refuse("is a cover letter and must change no file")
        return Patch(author, subject, body)
    if not raw:
        raise refuse(f"is empty, and only '{COVER}...' may be")
    if re.search(r"^(---(\s|$)|diff -|Index: )", body, re.M):
        raise refuse("has a line at which git am would cut its message")

    new = []
    for change, name in zip(raw[::2], raw[1::2]):
        _, mode, _, _, status = change.split()
        if mode not in ("000000", "100644", "100755"):
            raise refuse(f"makes {name} a link, which cannot be stored")
        if status == "A":
            if not stored.can_hold(name):
                raise refuse(f"adds {name}, which has no place here")
            new.append(name)
        elif re.search(r'["\\\x00-\x1f\x7f]', name):
            raise refuse(f"edits {name!r}, whose name cannot be stored")
    diff = edits(tree, parents, commit)
    if re.search(r"^Binary files ", diff, re.M):
        raise refuse("changes a binary file, which cannot be stored")
    adds = files_at(tree, commit, new) if new else {}
    return Patch(author, subject, body, diff, {name: file for name, file in adds.items() if file})


def commits(tree: Path) -> list[str]:
    require(tree)
    if git.attempt(tree, "merge-base", "--is-ancestor", "base", "HEAD")[0]:
        raise LabError(f"HEAD of {tree} is not on top of 'base'")
    return git.run(tree, "rev-list", "--reverse", "base..HEAD", "--").split()


def read(tree: Path) -> list[Patch]:
    return [_patch(tree, commit) for commit in commits(tree)]
