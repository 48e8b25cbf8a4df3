# SPDX-License-Identifier: GPL-2.0
"""Apply patches, to copies of files or as commits, touching no work tree."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core import files, git
from ..core.files import File, Files
from ..core.proc import LabError, first_line, say
from . import hunks
from .hunks import Conflict
from .patch import Patch, paths, split


def place(patch: Patch, before: Files) -> tuple[Patch, bool]:
    """Return the patch with each hunk at its one place, and whether that took less context."""
    try:
        placed = [hunks.place(name, diff, before[name]) for name, diff in split(patch.edits)]
    except Conflict as conflict:
        raise Conflict(f"'{patch.subject}' conflicts ({conflict})") from None
    return (replace(patch, edits="".join(diff for diff, _ in placed)),
            any(less_context for _, less_context in placed))


def onto_files(before: Files, patches: list[Patch],
               reverse: bool = False) -> Files:
    """Return the files as the patches leave them. Their line numbers are trusted."""
    patches = [patch for patch in patches if patch.diff]
    options = ["-R"] if reverse else []
    if not patches:
        return before
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files.write_all(folder, before)
        for patch in reversed(patches) if reverse else patches:
            status, _, err = git.attempt(folder, "apply", *options, stdin=patch.diff)
            if status:
                reason = first_line(err).removeprefix("error: ")
                raise Conflict(f"'{patch.subject}' conflicts ({reason})")
        return files.read_all(folder, before)


def what_fits(name: str, diff: str, file: File | None) -> tuple[File | None, str]:
    """Return a file with those hunks of a diff that have their place, and the other hunks."""
    header, *texts = re.split(r"^(?=@@ )", diff, flags=re.M)
    result, taken, rejected = file, header, ""
    for text in texts or [""]:
        try:
            placed, _ = place(Patch("", name, "", taken + text), {name: file})
            result = onto_files({name: file}, [placed])[name]
            taken += text
        except Conflict:
            rejected += text or header
    return result, rejected


def added_files(patches: list[Patch]) -> Files:
    """The files that the series adds, as it leaves them."""
    state: dict[str, File | None] = {}
    for patch in patches:
        state |= {**onto_files(state, [patch.edits_to(state)]), **patch.adds}
    return state


def on_top(pristine: Path, changes: Files, diffs: Sequence[Path], arch: str = "") -> Files:
    """Return `changes` to the tree `pristine`, with the lab's own patches on top.

    With `arch`, the other architectures stay as they are: their topics may be left out.
    """
    state = dict(changes)
    for path in diffs:
        for name, edits in split(path.read_text()):
            if name.startswith("arch/") and not name.startswith(f"arch/{arch}"):
                continue
            before = {name: state[name] if name in state else files.read(pristine / name)}
            try:
                placed, less_context = place(Patch("", str(path), "", edits), before)
                state |= onto_files(before, [placed])
            except Conflict as conflict:
                raise LabError("a patch no longer applies on top of the series: "
                               f"{conflict}") from None
            if less_context:
                say(f"Adapted by less context: the lab's {path.name}, in {name}")
    return state


def as_commits(repo: Path, parent: str, patches: list[Patch]) -> list[str]:
    """Make a commit of each fitted patch on top of `parent`. No branch moves."""
    commits = []
    committer = git.user(repo)
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run(repo, "read-tree", parent, env=index)
        for patch in patches:
            if patch.diff:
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


def small_repository(repo: Path, source: Path, version: str, patches: list[Patch]) -> list[str]:
    """Make a repository with a tag `base`, and return a commit on it for each fitted patch.

    It has only the files that the patches touch, which is enough for git to
    get every line number and diffstat right.
    """
    files.write_all(repo, files.read_all(source, [".gitattributes", *paths(patches)]))
    commit_base(repo, version)
    git.run(repo, "config", "core.attributesFile", "/dev/null")
    return as_commits(repo, "base", patches)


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
