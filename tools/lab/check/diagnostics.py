# SPDX-License-Identifier: GPL-2.0
"""Read compilers' warnings, and tell the series' own from the kernel's."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core import proc
from ..core.files import Files
from ..core.proc import Item

# The format of gcc and sparse, and that of kernel-doc.
_FORMATS = (r"(\S+?):(\d+):(?:\d+:)? ((?:warning|(?:fatal )?error): .*)",
            r"(?:Warning|Error): (\S+?):(\d+):? (.*)")
# Sparse says this of each function that inlines a conditional lock, whatever its name, and
# at its last unlock. The series also moves such functions to a file beside theirs. So only the
# number of these in a folder tells whether it adds one.
IMBALANCE = "context imbalance"


@dataclass(frozen=True, order=True)
class Finding:
    path: str   # from the top of the kernel
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def parse(output: str, root: Path, cwd: str = "build") -> set[Finding]:
    """The findings of a compiler that ran in the folder `cwd` of the tree `root`."""
    return {Finding(os.path.relpath(root / cwd / path, root), int(line), message)
            for pattern in _FORMATS
            for path, line, message in re.findall(f"^{pattern}$", output, re.M)}


def added_lines(source: Path, changes: Files) -> dict[str, set[int]]:
    added = {}
    for name, file in changes.items():
        if file and name.endswith((".c", ".h")):
            out = proc.attempt(
                ["diff", "--new-file", "--text", "--unchanged-line-format=",
                 "--old-line-format=", "--new-line-format=%dn ",
                 source / name, "-"], stdin=proc.decode(file.data))[1]
            added[name] = set(map(int, out.split()))
    return added


def on_lines(findings: Iterable[Finding],
             lines: Mapping[str, set[int]]) -> set[Finding]:
    return {finding for finding in findings
            if finding.line in lines.get(finding.path, ())}


def beyond(found: Iterable[Item], base: Iterable[Item]) -> list[Item]:
    """The findings, or lines, of which the base has fewer. Line numbers may differ."""
    def plain(item: Item) -> str:
        text = re.sub(r":\d+", "", str(item))
        return re.sub(rf"[^/]*{IMBALANCE} in '\w+'", IMBALANCE, text)

    found = list(found)
    excess = Counter(map(plain, found)) - Counter(map(plain, base))
    return [item for item in found if excess[plain(item)]]
