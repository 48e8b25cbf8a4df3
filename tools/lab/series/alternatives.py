# SPDX-License-Identifier: GPL-2.0
"""The alternative texts of patches, as this repository stores them.

The one for TOPIC/NN-NAME.patch is TOPIC/alternatives/RELEASE/NN-NAME.diff:

    For: the patch's subject
    Replaces: path/of/a/file DIGEST

    diff --git ...

RELEASE only says where it was made. DIGEST is of the lines that the patch itself
adds to that file and removes from it, so that a later edit of those is noticed.
One with no diff also has "Only-for: DIGEST", of those files in the kernel.
"""

import re
from dataclasses import replace
from pathlib import Path

from ..core import linuxes
from ..core.files import File, Files
from ..core.linuxes import Linux
from ..core.proc import LabError, decode, encode, say
from .patch import Alternative, Patch

_FORMAT = re.compile(r"For: (.+)\n((?:Replaces: .+ \w+\n)+)(?:Only-for: (\w+)\n)?\n?((?s:.*))")


def _paths(repo: Path, linux: Linux) -> list[Path]:
    return sorted((repo / linux.folder).rglob("alternatives/*/*.diff"))


def load(repo: Path, linux: Linux) -> list[Alternative]:
    """The newest comes first."""
    found = []
    for path in _paths(repo, linux):
        text = decode(path.read_bytes())
        if text.partition("\n")[0].endswith("\r"):
            text = text.replace("\r\n", "\n")
        match = _FORMAT.fullmatch(text)
        if not match:
            raise LabError(f"{path.relative_to(repo)} does not start with For: and Replaces:")
        if not linuxes.is_release(path.parent.name):
            raise LabError(f"{path.parent.relative_to(repo)} is not named after a release")
        replaces = dict(re.findall(r"Replaces: (.+) (\w+)", match[2]))
        found.append(Alternative(match[1], path.parent.name, replaces, match[4], match[3] or ""))
    return sorted(found, key=lambda other: -linuxes.sublevel(other.release))


def path_of(patch: Patch, release: str) -> str:
    stored = Path(patch.stored_at)
    return f"{stored.parent}/alternatives/{release}/{stored.stem}.diff"


def as_file(other: Alternative) -> File:
    text = f"For: {other.subject}\n"
    text += "".join(f"Replaces: {name} {digest}\n" for name, digest in other.replaces.items())
    if other.edits:
        return File(encode(f"{text}\n{other.edits}"))
    return File(encode(f"{text}Only-for: {other.only_for}\n"))


def as_files(repo: Path, linux: Linux, patches: list[Patch]) -> Files:
    """What to write, so that the alternatives of these patches are the only ones."""
    gone: Files = dict.fromkeys(str(path.relative_to(repo)) for path in _paths(repo, linux))
    return {**gone, **{path_of(patch, other.release): as_file(other)
                       for patch in patches for other in patch.alternatives}}


def make(patch: Patch, release: str, diffs: dict[str, str]) -> Alternative:
    """One that gives these files these diffs. An empty diff leaves its file alone."""
    names = sorted(diffs)
    return Alternative(patch.subject, release, {name: patch.change_to(name) for name in names},
                       "".join(diffs[name] for name in names))


def attach(patches: list[Patch], others: list[Alternative]) -> list[Patch]:
    return [replace(patch, alternatives=tuple(other for other in others
                                              if other.subject == patch.subject))
            for patch in patches]


def follow(patches: list[Patch], others: list[Alternative]) -> list[Alternative]:
    """The alternatives whose patch is still there, be it under a new subject."""
    subjects, kept = {patch.subject for patch in patches}, []
    for other in others:
        heirs = [patch for patch in patches
                 if other.replaces.keys() & patch.diffs.keys() and not other.is_stale(patch)]
        if other.subject in subjects:
            kept.append(other)
        elif len(heirs) == 1:
            kept.append(replace(other, subject=heirs[0].subject))
        else:
            say(f"Removed the alternative of {other.release} for '{other.subject}': "
                "that patch is gone.")
    return kept
