# SPDX-License-Identifier: GPL-2.0
"""The series as this repository stores it.

Each topic is a folder, patches/VERSION/TOPIC/, of 00-cover.txt and NN-NAME.patch.
patches/VERSION/series has their order, and any that it omits come last. A patch is

    From: Name <email>
    Subject: one line

    The message.
    ---
    Adds: path/of/a/new/file

    diff --git ...

and the files that it adds are kept whole at those paths in the repository, as
the whole series leaves them: undoing the later patches gives what it adds.
Those of another version than the main one are under patches/VERSION/.
Nothing in it depends on a commit's hash, date or position. NAME is made of the
subject when a patch is new, and then stays, as does one that was given by hand.

patches/VERSION/base names the pinned release, which the patches fit exactly.

An edit by hand at a kernel path becomes part of the patch that adds the file. If it touches a
later patch's diff, every target stops and names that patch: undo the edit, and make it in the
work tree.
"""

import re
from dataclasses import replace
from pathlib import Path

from ..core import files, linuxes
from ..core.files import File, Files
from ..core.linuxes import MAIN, Linux
from ..core.proc import LabError, decode, encode
from . import alternatives, replay, topics
from .hunks import Conflict
from .patch import COVER, Patch

_FORMAT = re.compile(r"From: (.+ <.*>)\nSubject: (.+)\n(?:\n((?s:.*)))?")
_COVER_FILE = "00-cover.txt"
_PATCH_FILE = re.compile(r"(\d+)-(.+)\.patch")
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


def _parse(repo: Path, where: str) -> Patch:
    """The files that it adds are left empty."""
    stored = _read(repo, where)
    if stored is None:
        raise LabError(f"{where} is not a file")
    match = _FORMAT.fullmatch(decode(stored.data))
    if not match:
        raise LabError(f"{where} does not start with From: and Subject:")
    author, subject, rest = match.groups("")
    if subject.startswith(COVER):
        return Patch(author, subject, rest, stored_at=where)
    match = re.fullmatch(r"((?s:.*?))^---\n((?:Adds: .+\n)*)\n?((?s:.*))",
                         rest, re.M)
    if not match:
        raise LabError(f"{where} has no '---' line")
    adds = dict.fromkeys(re.findall(r"Adds: (.+)", match[2]), File(b""))
    for path in adds:
        if not can_hold(path):
            raise LabError(f"{where} adds {path}, which has no place here")
    return Patch(author, subject, match[1], match[3], adds, stored_at=where)


def folders(repo: Path, linux: Linux = MAIN) -> list[str]:
    """The topics' folders, in order."""
    root = repo / linux.folder
    index = files.read(root / "series")
    lines = map(str.strip, decode(index.data).splitlines()) if index else ()
    listed = [line for line in lines if line and not line.startswith("#")]
    present = [str(cover.parent.relative_to(root)) for cover in root.rglob(_COVER_FILE)]
    return list(dict.fromkeys([*listed, *sorted(present)]))


def _in_folder(repo: Path, folder: str) -> list[Patch]:
    """The cover letter and the patches of a topic."""
    numbered = []
    for path in (repo / folder).glob("[!.]*.patch"):
        match = _PATCH_FILE.fullmatch(path.name)
        if not match:
            raise LabError(f"{folder}/{path.name} has no number: name it such as 01-{path.name}")
        numbered.append((int(match[1]), path.name))
    names = [name for _, name in sorted(numbered)]
    if (repo / folder / _COVER_FILE).exists():
        names.insert(0, _COVER_FILE)
    return [_parse(repo, f"{folder}/{name}") for name in names]


def _texts(repo: Path, linux: Linux) -> list[Patch]:
    """The series, with the files that it adds left empty."""
    patches = []
    for name in folders(repo, linux):
        folder = f"{linux.folder}/{name}"
        found = _in_folder(repo, folder)
        if not found:
            raise LabError(f"{folder} is in the series, but is not a folder of patches")
        patches += found
        if topics.of(patches)[-1].name != name:
            raise LabError(f"{folder} must have a {_COVER_FILE} with the line 'Topic: {name}'")
    return patches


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
    patches = _texts(repo, linux)
    if not patches:
        raise LabError(f"{linux.folder}/series lists no topic")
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


def _with_paths(topic: topics.Topic, linux: Linux, old: list[Patch]) -> list[Patch]:
    """A topic's commits, each with the path at which to store it."""
    known = {patch.subject: match[2] for patch in old
             if (match := _PATCH_FILE.fullmatch(Path(patch.stored_at).name))}
    names = [f"{number:02}-{known.get(patch.subject, patch.short_name)}.patch"
             for number, patch in enumerate(topic.patches, 1)]
    if topic.commits[0].is_cover:
        names.insert(0, _COVER_FILE)
    return [replace(patch, stored_at=f"{linux.folder}/{topic.name}/{name}")
            for patch, name in zip(topic.commits, names)]


def store(repo: Path, patches: list[Patch], linux: Linux, release: str) -> list[str]:
    """Replace the stored series, its alternatives and its pin. Return the paths that changed."""
    old = [patch for name in folders(repo, linux)
           for patch in _in_folder(repo, f"{linux.folder}/{name}")]
    series = topics.of(patches)
    patches = [patch for topic in series for patch in _with_paths(topic, linux, old)]
    new = {linux.new_files + name: file for name, file in replay.added_files(patches).items()}
    new |= {patch.stored_at: File(encode(patch.text)) for patch in patches}
    new[f"{linux.folder}/series"] = File(encode("".join(f"{topic.name}\n" for topic in series)))
    new[f"{linux.folder}/base"] = File(encode(f"{release}\n"))
    new |= alternatives.as_files(repo, linux, patches)
    for patch in old:
        for path in (patch.stored_at, *(linux.new_files + name for name in patch.adds)):
            new.setdefault(path, None)
    changed = [name for name, file in new.items()
               if files.read(repo / name) != file]
    files.write_all(repo, new)
    return changed


def digest(patches: list[Patch]) -> str:
    adds = {name: file for patch in patches
            for name, file in patch.adds.items()}
    return files.digest(adds, *(patch.essence for patch in patches))
