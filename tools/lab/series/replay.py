# SPDX-License-Identifier: GPL-2.0
"""Apply patches, to copies of files or as commits, touching no work tree."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..core import files, git
from ..core.files import Files
from ..core.proc import LabError, first_line
from .patch import Patch, paths


class Conflict(LabError):
    pass


def onto_files(before: Files, patches: list[Patch],
               reverse: bool = False) -> Files:
    """Return the files as the patches leave them."""
    patches = [patch for patch in patches if patch.diff]
    if not patches:
        return before
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files.write_all(folder, before)
        for patch in reversed(patches) if reverse else patches:
            status, _, err = git.attempt(folder, "apply", *["-R"] * reverse,
                                         stdin=patch.diff)
            if status:
                reason = first_line(err).removeprefix("error: ")
                raise Conflict(f"'{patch.subject}' conflicts ({reason})")
        return files.read_all(folder, before)


def on_top(pristine: Path, changes: Files, diffs: Sequence[Path]) -> Files:
    """Return `changes` to the tree `pristine`, with the lab's own patches on top."""
    patches = [Patch("", str(diff), "", diff.read_text()) for diff in diffs]
    names = {name for patch in patches
             for name in re.findall(r"^\+\+\+ b/(\S+)$", patch.edits, re.M)}
    try:
        return onto_files({**files.read_all(pristine, names), **changes}, patches)
    except Conflict as conflict:
        raise LabError(f"a patch no longer applies on top of the series: {conflict}") from None


def onto_source(source: Path, patches: list[Patch]) -> Files:
    """Return the files of a kernel that the series changes, as changed."""
    before = files.read_all(source, paths(patches))
    try:
        return onto_files(before, patches)
    except Conflict as conflict:
        try:
            onto_files(before, patches, reverse=True)
        except Conflict:
            raise LabError(f"the series does not apply to {source}: "
                           f"{conflict}") from None
        raise LabError(f"the series is already applied to {source}") from None


def as_commits(repo: Path, parent: str, patches: list[Patch]) -> list[str]:
    """Make a commit of each patch on top of `parent`. No branch moves."""
    commits = []
    committer = git.user(repo)
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run(repo, "read-tree", parent, env=index)
        for patch in patches:
            if not patch.is_cover:
                git.run(repo, "apply", "--cached", stdin=patch.diff, env=index)
            tree = git.run(repo, "write-tree", env=index).strip()
            people = (git.identity("AUTHOR", patch.author)
                      | git.identity("COMMITTER", committer or patch.author))
            parent = git.run(repo, "commit-tree", "-p", parent, tree,
                             stdin=patch.message, env=people).strip()
            commits.append(parent)
    return commits


def diff(repo: Path, old: str, new: str, *options: str,
         env: dict[str, str] | None = None) -> str:
    """A diff without hashes."""
    text = git.run(repo, "diff-tree", "-p", *git.DIFF_OPTIONS, *options, old, new, env=env)
    return re.sub(r"^index .*\n", "", text, flags=re.M)


def commit_base(folder: Path, version: str) -> None:
    """Make a repository whose tag `base` holds every file in `folder`."""
    nobody = "kvm-aging lab <lab@localhost>"
    git.run(folder, "init", "-q", "-b", "series")
    # Streaming into one pack is much faster than 90,000 loose objects.
    git.run(folder, "-c", "core.bigFileThreshold=1", "-c",
            "pack.compression=1", "add", "--force", "--all")
    tree = git.run(folder, "write-tree").strip()
    commit = git.run(folder, "commit-tree", tree, stdin=f"Linux {version}\n",
                     env=(git.identity("AUTHOR", nobody)
                          | git.identity("COMMITTER", nobody))).strip()
    for ref in ("HEAD", "refs/tags/base"):
        git.run(folder, "update-ref", ref, commit)
