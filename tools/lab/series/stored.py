# SPDX-License-Identifier: GPL-2.0
"""The series as this repository stores it.

patches/VERSION/series lists patches and cover letters in order. A patch is

    From: Name <email>
    Subject: one line

    The message.
    ---
    Adds: path/of/a/new/file

    diff --git ...

and the files that it adds are kept whole at those paths in the repository, as
the whole series leaves them: undoing the later patches gives what it adds.
Those of another version than the main one are under patches/VERSION/.
Nothing in it depends on a commit's hash, date or position.

patches/VERSION/base names the pinned release, which the patches fit exactly.
"""

import re
from dataclasses import replace
from pathlib import Path

from ..core import files, linuxes
from ..core.files import File, Files
from ..core.linuxes import MAIN, Linux
from ..core.proc import LabError, decode, encode
from . import alternatives, replay
from .hunks import Conflict
from .patch import COVER, Patch

_FORMAT = re.compile(r"From: (.+ <.*>)\nSubject: (.+)\n(?:\n((?s:.*)))?")
_NOT_KERNEL = (".ci/", ".git/", "docs/", "patches/", "tools/lab/")


def can_hold(name: str) -> bool:
    """Can a new kernel file of this name be kept in the repository?"""
    return (bool(re.fullmatch(r"[\w.+,-]+(/[\w.+,-]+)+", name, re.ASCII))
            and ".." not in name.split("/")
            and not name.startswith(_NOT_KERNEL))


def _read(repo: Path, name: str) -> File | None:
    """Undo the CRLF endings of a checkout that has them throughout."""
    file, index = files.read(repo / name), files.read(repo / MAIN.folder / "series")
    if file and index and index.data.endswith(b"\r\n"):
        return replace(file, data=file.data.replace(b"\r\n", b"\n"))
    return file


def _parse(repo: Path, linux: Linux, name: str) -> Patch:
    """The files that it adds are left empty."""
    where = f"{linux.folder}/{name}"
    stored = _read(repo, where)
    if stored is None:
        raise LabError(f"{where} is in the series but does not exist")
    match = _FORMAT.fullmatch(decode(stored.data))
    if not match:
        raise LabError(f"{where} does not start with From: and Subject:")
    author, subject, rest = match.groups("")
    if subject.startswith(COVER):
        return Patch(author, subject, rest)
    match = re.fullmatch(r"((?s:.*?))^---\n((?:Adds: .+\n)*)\n?((?s:.*))",
                         rest, re.M)
    if not match:
        raise LabError(f"{where} has no '---' line")
    adds = dict.fromkeys(re.findall(r"Adds: (.+)", match[2]), File(b""))
    for path in adds:
        if not can_hold(path):
            raise LabError(f"{where} adds {path}, which has no place here")
    return Patch(author, subject, match[1], match[3], adds)


def listed(repo: Path, linux: Linux = MAIN) -> list[str]:
    index = repo / linux.folder / "series"
    lines = index.read_text().splitlines() if index.exists() else []
    return [line for line in map(str.strip, lines)
            if line and not line.startswith("#")]


def pin(repo: Path, linux: Linux = MAIN) -> str | None:
    """The release that the patches are stored against."""
    file = files.read(repo / linux.folder / "base")
    if file is None:
        return None
    release = decode(file.data).strip()
    if not linuxes.is_release(release):
        raise LabError(f"{linux.folder}/base must hold a release such as {linux.name}.1")
    return release


def _rewind(patches: list[Patch], final: Files) -> list[Patch]:
    """Give each patch its new files, as they are before later patches edit them."""
    state, result = dict(final), []
    for number, patch in reversed(list(enumerate(patches))):
        adds = {}
        for name in patch.adds:
            file, state[name] = state[name], None
            if file is None:
                raise LabError(f"'{patch.subject}' adds {name}, which is not here")
            adds[name] = file
        result.append(replace(patch, adds=adds))
        ours = patch.edits_to(name for earlier in patches[:number] for name in earlier.adds)
        state |= replay.onto_files(state, [ours], reverse=True)
    return result[::-1]


def load(repo: Path, linux: Linux = MAIN) -> list[Patch]:
    patches = [_parse(repo, linux, name) for name in listed(repo, linux)]
    if not patches:
        raise LabError(f"{linux.folder}/series lists no patch")
    final = {name: _read(repo, linux.new_files + name) for patch in patches for name in patch.adds}
    try:
        patches = _rewind(patches, final)
        # A hunk may have been undone at a look-alike of its place.
        for name, file in replay.added_files(patches).items():
            if file != final[name]:
                raise Conflict(f"a hunk fits {name} in two places")
    except Conflict as conflict:
        raise LabError(f"a file was edited here where a later patch edits it: {conflict}. "
                       "Undo that, and make the change in 'make tree'") from None
    return alternatives.attach(patches, alternatives.load(repo, linux))


def store(repo: Path, patches: list[Patch], linux: Linux, release: str) -> list[str]:
    """Replace the stored series, its alternatives and its pin. Return the paths that changed."""
    new = {linux.new_files + name: file for name, file in replay.added_files(patches).items()}
    index = ""
    for patch in patches:
        suffix = ".cover" if patch.is_cover else ".patch"
        name, count = patch.slug + suffix, 1
        while f"{linux.folder}/{name}" in new:
            count += 1
            name = f"{patch.slug}-{count}{suffix}"
        new[f"{linux.folder}/{name}"] = File(encode(patch.text))
        index += f"\n{name}\n" if patch.is_cover and index else f"{name}\n"
    new[f"{linux.folder}/series"] = File(encode(index))
    new[f"{linux.folder}/base"] = File(encode(f"{release}\n"))
    new |= alternatives.as_files(repo, linux, patches)
    for name in listed(repo, linux):
        for path in (f"{linux.folder}/{name}",
                     *(linux.new_files + each for each in _parse(repo, linux, name).adds)):
            new.setdefault(path, None)
    changed = [name for name, file in new.items()
               if files.read(repo / name) != file]
    files.write_all(repo, new)
    return changed


def digest(patches: list[Patch]) -> str:
    adds = {name: file for patch in patches
            for name, file in patch.adds.items()}
    return files.digest(adds, *(patch.essence for patch in patches))
