# SPDX-License-Identifier: GPL-2.0
"""make alternative: resolve a conflict in a small work tree, and store the result.

Each run stores what has been resolved, and sets up the next conflict.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core import cache, files, git, variables
from ..core.files import File, Files
from ..core.proc import LabError, encode
from ..core.settings import Settings
from . import alternatives, fit, replay, source, stored, worktree
from .hunks import Conflict
from .patch import Patch, split
from .source import Source

_RECORD = "kvm-aging-conflict"


def _first_misfit(settings: Settings, pristine: Source) -> fit.Misfit | None:
    try:
        fit.onto_source(pristine.path, stored.load(settings.repo, settings.linux))
    except fit.Misfit as misfit:
        return misfit
    return None


def _stamp(misfit: fit.Misfit) -> File:
    return File(encode(misfit.patch.essence))


def _neighbours(pristine: Source, misfit: fit.Misfit) -> Files:
    """The files in the folders that the patch edits, as it finds them: code may have moved."""
    folders = {(pristine.path / name).parent for name in misfit.patch.diffs}
    names = [str(path.relative_to(pristine.path)) for folder in folders for path in folder.glob("*")
             if path.name != ".gitignore"]
    return {**files.read_all(pristine.path, [".gitattributes", *names]), **misfit.before}


def _set_up(tree: Path, pristine: Source, misfit: fit.Misfit) -> None:
    """Apply the hunks that have their place, and leave the others in .rej files."""
    with cache.staged(tree) as new:
        new.mkdir()
        files.write_all(new, _neighbours(pristine, misfit))
        replay.commit_base(new, pristine.version)
        for name, diff in misfit.patch.diffs.items():
            file, rejected = replay.what_fits(name, diff, misfit.before[name])
            files.write(new / name, file)
            if rejected:
                files.write(new / f"{name}.rej", File(encode(rejected)))
        files.write(git.private_path(new, _RECORD), _stamp(misfit))


def _gives(patch: Patch, before: Files, after: Files) -> bool:
    with suppress(Conflict):
        return replay.onto_files(before, [replay.place(patch, before)[0]]) == after
    return False


def _store(settings: Settings, tree: Path, pristine: Source, misfit: fit.Misfit) -> None:
    patch = misfit.patch
    if not git.is_repository(tree) or files.read(git.private_path(tree, _RECORD)) != _stamp(misfit):
        raise LabError(f"{tree} is not for '{patch.subject}' as it is now: delete that folder")
    for rejected in sorted(tree.rglob("*.rej")):
        raise LabError(f"{rejected} is still there: make its change by hand, and delete it")
    git.run(tree, "add", "--update")
    resolved = git.run(tree, "write-tree").strip()
    diffs = dict(split(worktree.edits(tree, "base", resolved)))
    needed = {name: diffs.get(name, "") for name in diffs | patch.diffs
              if not _gives(patch.edits_to([name]), worktree.files_at(tree, "base", [name]),
                            worktree.files_at(tree, resolved, [name]))}
    if not needed:
        raise LabError(f"{misfit}, and an alternative replaces only diffs: delete {tree}")
    other = alternatives.make(patch, pristine.version, needed)
    if not other.edits:
        found = files.read_all(pristine.path, needed)
        other = replace(other, only_for=fit.fingerprint(found, list(needed)))
    path = alternatives.path_of(patch, pristine.version)
    files.write(settings.repo / path, alternatives.as_file(other))
    cache.remove(tree)
    print(f"Wrote {path}")


def main(settings: Settings) -> int:
    if not settings[variables.RELEASE] and not settings[variables.KERNEL_SRC]:
        raise LabError("name the release: make alternative RELEASE=x.y.z")
    pristine = source.get(settings)
    tree = settings.cache.root / f"conflict-{pristine.version}"
    with cache.locked(tree):
        misfit = _first_misfit(settings, pristine)
        if misfit and tree.exists():
            _store(settings, tree, pristine, misfit)
            misfit = _first_misfit(settings, pristine)
        if not misfit:
            print(f"The series fits Linux {pristine.version}.")
            return 0
        _set_up(tree, pristine, misfit)
    print(f"'{misfit.patch.subject}' is partly applied in {tree}. These hunks are left:",
          *sorted(tree.rglob("*.rej")), sep="\n  ")
    for other in misfit.patch.alternatives:
        print("As a guide:", alternatives.path_of(misfit.patch, other.release))
    raise LabError("there is a conflict: make those changes by hand, delete the .rej files, "
                   "and run this again")
