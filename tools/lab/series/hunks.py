# SPDX-License-Identifier: GPL-2.0
"""Find the one place in a file where each hunk of a diff belongs.

git apply takes the nearest of several places, which may be a look-alike. So the
lab chooses the place, and hands git a diff whose line numbers are exact.
"""

import re
from dataclasses import dataclass, replace

from ..core.files import File
from ..core.proc import LabError, decode

_HEAD = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_NO_NEWLINE = "\n\\ No newline at end of file\n"


class Conflict(LabError):
    pass


@dataclass(frozen=True)
class Hunk:
    line: int           # where it was when it was written, for messages
    lines: list[str]    # each starts with " ", "-" or "+"

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]

    def with_less_context(self) -> "Hunk":
        """With one line on each side, the least that git apply -C1 goes down to."""
        changed = [index for index, line in enumerate(self.lines) if line[0] != " "]
        if not changed:
            return self
        return replace(self, lines=self.lines[max(changed[0] - 1, 0):changed[-1] + 2])

    def places(self, lines: list[str]) -> list[int]:
        """Where it could start. A side without context is that end of the file."""
        old = self.old
        if not old:
            return [] if lines else [0]
        found = [index for index, line in enumerate(lines)
                 if line == old[0] and lines[index:index + len(old)] == old]
        if self.lines[0][0] != " ":
            found = [index for index in found if index == 0]
        if self.lines[-1][0] != " ":
            found = [index for index in found if index + len(old) == len(lines)]
        return found

    def text(self, old_index: int, new_index: int) -> str:
        body = "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in self.lines)
        return f"@@ -{_range(old_index, self.old)} +{_range(new_index, self.new)} @@\n{body}"


def _range(index: int, lines: list[str]) -> str:
    return f"{index + 1},{len(lines)}" if lines else f"{index},0"


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _hunk(text: str) -> Hunk:
    """Any text after as many lines as its head counts is a comment."""
    head, *rest = _lines(re.sub(r"\n\\ .*\n?", "\0\n", text))
    match = _HEAD.match(head)
    if not match:
        raise Conflict(f"'{head.strip()}' is not the head of a hunk")
    start, old, new = map(int, match.groups("1"))
    lines = []
    for line in rest:
        if old <= 0 and new <= 0:
            break
        # An editor may have stripped an empty line of context.
        lines.append(" \n" if line == "\n" else line.removesuffix("\0\n"))
        if line[0] != "+":
            old -= 1
        if line[0] != "-":
            new -= 1
    if old or new or not lines:
        raise Conflict(f"the hunk '{match[0]}' has the wrong number of lines")
    return Hunk(start, lines)


def parse(diff: str) -> tuple[str, list[Hunk]]:
    """The header and the hunks of one file's diff."""
    header, *texts = re.split(r"^(?=@@ )", diff, flags=re.M)
    return header, [_hunk(text) for text in texts]


def are_distinct(diff: str, file: File) -> bool:
    """Does no hunk have a look-alike in the file?"""
    lines = _lines(decode(file.data))
    return all(len(hunk.places(lines)) == 1 for hunk in parse(diff)[1])


def place(name: str, diff: str, file: File | None) -> tuple[str, bool]:
    """Return one file's diff as it fits that file, and whether it took less context."""
    placed, hunks = parse(diff)
    if file is None:
        if "\n--- /dev/null\n" in placed:
            return diff, False
        raise Conflict(f"{name} does not exist")
    lines = _lines(decode(file.data))
    less_context, end, growth = False, 0, 0
    for hunk in hunks:
        where = f"{name}:{hunk.line}"
        places = hunk.places(lines)
        if not places:
            hunk, less_context = hunk.with_less_context(), True
            places = hunk.places(lines)
        if not places:
            raise Conflict(f"the hunk at {where} does not fit")
        if len(places) > 1:
            raise Conflict(f"the hunk at {where} fits in {len(places)} places")
        if places[0] < end:
            raise Conflict(f"the hunk at {where} fits only above the one before it")
        placed += hunk.text(places[0], places[0] + growth)
        end = places[0] + len(hunk.old)
        growth += len(hunk.new) - len(hunk.old)
    return placed, less_context
