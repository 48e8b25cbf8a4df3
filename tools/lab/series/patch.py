# SPDX-License-Identifier: GPL-2.0
"""A patch of the series, as a value."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..core.files import File
from ..core.proc import decode

COVER = "cover: "


@dataclass(frozen=True)
class Patch:
    """A patch, or the cover letter that starts a group of them."""

    author: str
    subject: str
    body: str
    edits: str = ""    # the diff of files that exist before it
    adds: dict[str, File] = field(default_factory=dict)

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

    def edits_to(self, names: Iterable[str]) -> "Patch":
        """Only its edits of these files."""
        heads = tuple(f"diff --git a/{name} b/{name}\n" for name in names)
        diffs = re.split(r"^(?=diff --git )", self.edits, flags=re.M)
        return replace(self, adds={},
                       edits="".join(diff for diff in diffs if diff.startswith(heads)))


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
