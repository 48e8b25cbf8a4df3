# SPDX-License-Identifier: GPL-2.0
"""A patch of the series, as a value."""

import difflib
import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ..core.files import File
from ..core.proc import decode, encode

COVER = "cover: "
_ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class Alternative:
    """Other diffs of some of a patch's files, for a release that its own do not fit."""

    subject: str                # of the patch
    release: str                # where it was made. It serves wherever it fits
    replaces: dict[str, str]    # for each file, the patch's change_to() it at that time
    edits: str
    only_for: str = ""          # if it has no edits: the fingerprint of the kernel's files

    def is_stale(self, patch: "Patch") -> bool:
        return any(patch.change_to(name) != digest for name, digest in self.replaces.items())

    def applied_to(self, patch: "Patch") -> "Patch":
        kept = "".join(diff for name, diff in patch.diffs.items() if name not in self.replaces)
        return replace(patch, edits=kept + self.edits)


@dataclass(frozen=True)
class Patch:
    """A patch, or the cover letter that starts a topic."""

    author: str
    subject: str
    body: str
    edits: str = ""    # the diff of files that exist before it
    adds: dict[str, File] = field(default_factory=dict)
    alternatives: tuple[Alternative, ...] = ()
    stored_at: str = field(default="", compare=False)    # its path in the repository

    @property
    def is_cover(self) -> bool:
        return self.subject.startswith(COVER)

    @property
    def title(self) -> str:
        return self.subject.removeprefix(COVER)

    @property
    def slug(self) -> str:
        words = re.findall(r"\w+", self.title, re.ASCII)
        return "-".join(words).lower()[:64].rstrip("-") or "patch"

    @property
    def short_name(self) -> str:
        """Its subject, less the subsystem and the articles."""
        phrase = self.title.rpartition(": ")[2].lower().replace("'s ", " ").replace("'", "")
        words = re.findall(r"\w+", phrase, re.ASCII)
        return "-".join(word for word in words if word not in _ARTICLES)[:128] or "patch"

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}".rstrip("\n") + "\n"

    @property
    def paths(self) -> list[str]:
        edited = re.findall(r"^diff --git a/(.+) b/\1$", self.edits, re.M)
        return [*edited, *self.adds]

    @property
    def diffs(self) -> dict[str, str]:
        """Its edits, by file."""
        return dict(split(self.edits))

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
        return essence(self.text)

    def change_to(self, name: str) -> str:
        """A digest of the lines that it adds to a file and removes from it."""
        lines = re.findall(r"^[-+].*\n", self.diffs.get(name, ""), re.M)
        return hashlib.sha256(encode("".join(lines))).hexdigest()[:12]

    def within(self, wanted: Callable[[str], bool]) -> "Patch":
        """Only what it and its alternatives do to the files that are wanted."""
        def edits(text: str) -> str:
            return "".join(diff for name, diff in split(text) if wanted(name))

        others = tuple(replace(other, edits=edits(other.edits), replaces={
            name: digest for name, digest in other.replaces.items() if wanted(name)})
            for other in self.alternatives)
        return replace(self, edits=edits(self.edits), alternatives=others,
                       adds={name: file for name, file in self.adds.items() if wanted(name)})

    def edits_to(self, names: Iterable[str]) -> "Patch":
        """Only its edits of these files."""
        heads = tuple(f"diff --git a/{name} b/{name}\n" for name in names)
        diffs = re.split(r"^(?=diff --git )", self.edits, flags=re.M)
        return replace(self, adds={},
                       edits="".join(diff for diff in diffs if diff.startswith(heads)))


def essence(text: str) -> str:
    return re.sub(r"^@@ .*$", "@@", text, flags=re.M)


def split(edits: str) -> list[tuple[str, str]]:
    """Each file's name and diff."""
    found = []
    for diff in re.split(r"^(?=diff --git )", edits, flags=re.M):
        match = (re.match(r"diff --git a/(.+) b/\1$", diff, re.M)
                 or re.search(r"^\+\+\+ b/(\S+)$", diff, re.M))
        if match:
            found.append((match[1], diff))
    return found


def _creation(name: str, file: File) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", decode(file.data))
    diff = (f"diff --git a/{name} b/{name}\n"
            f"new file mode {100755 if file.executable else 100644}\n"
            + "".join(difflib.unified_diff([], lines, "/dev/null", f"b/{name}")))
    return diff if diff.endswith("\n") else diff + "\n\\ No newline at end of file\n"


def paths(patches: list[Patch]) -> list[str]:
    return sorted({path for patch in patches for path in patch.paths})


def without_covers(patches: list[Patch]) -> list[Patch]:
    return [patch for patch in patches if not patch.is_cover]
