# SPDX-License-Identifier: GPL-2.0
"""The series as this repository stores it.

patches/7.3/series lists patches and cover letters in order. A patch is

    From: Name <email>
    Subject: one line

    The message.
    ---
    Adds: path/of/a/new/file

    diff --git ...

and the files that it adds are kept whole at those paths in the repository.
Nothing in it depends on a commit's hash, date or position.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ..core import files
from ..core.files import File
from ..core.proc import LabError, decode, encode

VERSION = "7.3"
FOLDER = f"patches/{VERSION}"
COVER = "cover: "

_FORMAT = re.compile(r"From: (.+ <.*>)\nSubject: (.+)\n(?:\n((?s:.*)))?")
_NOT_KERNEL = (".ci/", ".git/", "docs/", "patches/", "tools/lab/")


@dataclass(frozen=True)
class Patch:
    """A patch, or the cover letter that starts a group of them."""

    author: str
    subject: str
    body: str
    edits: str = ""    # the diff of files that the kernel already has
    adds: dict[str, File] = field(default_factory=dict)

    @property
    def is_cover(self) -> bool:
        return self.subject.startswith(COVER)

    @property
    def slug(self) -> str:
        words = re.findall(r"\w+", self.subject.removeprefix(COVER), re.ASCII)
        return "-".join(words).lower()[:64].rstrip("-") or "patch"

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}".rstrip("\n") + "\n"

    @property
    def paths(self) -> list[str]:
        edited = re.findall(r"^diff --git a/(.+) b/\1$", self.edits, re.M)
        return [*edited, *self.adds]

    @property
    def diff(self) -> str:
        """The whole change, for git apply."""
        return self.edits + "".join(_creation(name, file)
                                    for name, file in self.adds.items())

    @property
    def text(self) -> str:
        """The stored form."""
        text = f"From: {self.author}\nSubject: {self.subject}\n\n{self.body}"
        if self.is_cover:
            return text
        adds = "".join(f"Adds: {name}\n" for name in self.adds)
        return f"{text}---\n" + "\n".join(filter(None, (adds, self.edits)))

    @property
    def essence(self) -> str:
        """The stored form, less what moves when other patches change."""
        return re.sub(r"^@@ .*$", "@@", self.text, flags=re.M)


def _creation(name: str, file: File) -> str:
    diff = (f"diff --git a/{name} b/{name}\n"
            f"new file mode {100755 if file.executable else 100644}\n")
    lines = re.findall(r"[^\n]*\n|[^\n]+", decode(file.data))
    if lines:
        diff += f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{len(lines)} @@\n"
        diff += "".join("+" + line for line in lines)
        if not diff.endswith("\n"):
            diff += "\n\\ No newline at end of file\n"
    return diff


def can_hold(name: str) -> bool:
    """Can a new kernel file of this name be kept in the repository?"""
    return (bool(re.fullmatch(r"[\w.+,-]+(/[\w.+,-]+)+", name, re.ASCII))
            and ".." not in name.split("/")
            and not name.startswith(_NOT_KERNEL))


def _parse(repo: Path, name: str) -> Patch:
    where = f"{FOLDER}/{name}"
    stored = files.read(repo / where)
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
    adds = {}
    for path in re.findall(r"Adds: (.+)", match[2]):
        file = files.read(repo / path) if can_hold(path) else None
        if file is None:
            raise LabError(f"{where} adds {path}, which is not here")
        adds[path] = file
    return Patch(author, subject, match[1], match[3], adds)


def _listed(repo: Path) -> list[str]:
    index = repo / FOLDER / "series"
    lines = index.read_text().splitlines() if index.exists() else []
    return [line for line in map(str.strip, lines)
            if line and not line.startswith("#")]


def load(repo: Path) -> list[Patch]:
    patches = [_parse(repo, name) for name in _listed(repo)]
    if not patches:
        raise LabError(f"{FOLDER}/series lists no patch")
    return patches


def load_or_none(repo: Path) -> list[Patch]:
    return load(repo) if _listed(repo) else []


def store(repo: Path, patches: list[Patch]) -> list[str]:
    """Replace the stored series, and return the paths that changed."""
    new: dict[str, File | None] = {}
    index = ""
    for patch in patches:
        suffix = ".cover" if patch.is_cover else ".patch"
        name, count = patch.slug + suffix, 1
        while f"{FOLDER}/{name}" in new:
            count += 1
            name = f"{patch.slug}-{count}{suffix}"
        new[f"{FOLDER}/{name}"] = File(encode(patch.text))
        new.update(patch.adds)
        index += f"\n{name}\n" if patch.is_cover and index else f"{name}\n"
    new[f"{FOLDER}/series"] = File(encode(index))
    for name in _listed(repo):
        for path in (f"{FOLDER}/{name}", *_parse(repo, name).adds):
            new.setdefault(path, None)
    changed = [name for name, file in new.items()
               if files.read(repo / name) != file]
    files.write_all(repo, new)
    return changed


def paths(patches: list[Patch]) -> list[str]:
    return sorted({path for patch in patches for path in patch.paths})


def digest(patches: list[Patch]) -> str:
    adds = {name: file for patch in patches
            for name, file in patch.adds.items()}
    return files.digest(adds, *(patch.essence for patch in patches))
