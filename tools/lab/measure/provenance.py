# SPDX-License-Identifier: GPL-2.0
"""Which patches a run measured, and whether those are today's.

A patch counts by the code that it adds to the kernel's image and removes from it. So its place in
the series, its message, its comments, its documentation and its tests can change, and a run stays
current. A new release under the same patches does not outdate one either: the run names its own.
"""

import hashlib
import re
from collections.abc import Iterable

from ..core import git
from ..core.proc import encode
from ..core.settings import Settings
from ..series import overlay, patch, stored, topics
from .store import Run

# The subject of each patch that changes the image, by the digest of its code.
Patches = dict[str, str]

_NOT_IN_IMAGE = ("Documentation/", "tools/", "MAINTAINERS")
_HEAD_BLANK_OR_COMMENT = re.compile(
    r"(\+\+\+|---) .*|.\s*(/\*((?!\*/).)*(\*/)?|\*/|\*( .*)?|//.*|)")


def _code(change: patch.Patch) -> list[str]:
    lines = []
    for name, diff in sorted(patch.split(change.diff)):
        if not name.startswith(_NOT_IN_IMAGE):
            lines += [f"{name} {line}" for line in re.findall(r"^[-+].*", diff, re.M)
                      if not _HEAD_BLANK_OR_COMMENT.fullmatch(line)]
    return lines


def of(series: Iterable[patch.Patch]) -> Patches:
    return {hashlib.sha256(encode("\n".join(code))).hexdigest()[:12]: each.subject
            for each in series if (code := _code(each))}


def measured(settings: Settings) -> Patches:
    """Those of the kernel that a run with these settings calls the series."""
    patches = of(overlay.patches(settings))
    if settings.from_tree and git.names(settings.tree, "status", "--porcelain", "--", ".",
                                        *(f":!{name}" for name in _NOT_IN_IMAGE)):
        patches["uncommitted"] = "changes that were not committed"
    return patches


def outdated(settings: Settings, run: Run) -> str:
    """How the run's patches differ from the stored series, or nothing."""
    then: Patches = run.header["patches"]
    if not then:
        return "it does not record its patches"
    series = stored.load(settings.repo, run.linux)
    if run.header.get("selection"):
        series = topics.commits(topics.with_needs(topics.of(series), run.header["topics"]))
    now = of(series)
    subjects = list(dict.fromkeys(subject for digest, subject in (now | then).items()
                                  if (digest in now) != (digest in then)))
    if not subjects:
        return ""
    if len(subjects) == 1:
        return f"{subjects[0]!r} differs"
    return f"{len(subjects)} patches differ, such as {subjects[0]!r}"
