# SPDX-License-Identifier: GPL-2.0
"""The topics of a series. Each starts at a cover letter, which has the lines

    Topic: aging/x86
    Needs: aging/core, fixes/damon
    Tree: kvm-x86

A name also stands for all the topics below it: aging, for aging/core and aging/x86.
A topic with no such lines is named after its title, and needs all that come before it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from ..core.proc import LabError
from .patch import Patch, without_covers

_FIELD = re.compile(r"^(Topic|Needs|Tree):(.*)\n?", re.M)
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*(/[a-z0-9][a-z0-9_-]*)*")
# These are files or folders of another kind in patches/VERSION/.
_RESERVED = ("alternatives", "base", "series")


@dataclass(frozen=True)
class Topic:
    name: str
    needs: tuple[str, ...]    # whole names, of earlier topics
    tree: str                 # the maintainer's, that it goes through
    commits: list[Patch]      # its cover letter, and then its patches

    @property
    def title(self) -> str:
        return self.commits[0].title

    @property
    def patches(self) -> list[Patch]:
        return without_covers(self.commits)


def below(name: str, names: Iterable[str]) -> list[str]:
    """Those of the names that `name` stands for."""
    return [each for each in names if f"{each}/".startswith(f"{name}/")]


def _field(cover: Patch, key: str) -> str:
    if not cover.is_cover:
        return ""
    return ", ".join(value.strip() for name, value in _FIELD.findall(cover.body) if name == key)


def _topic(commits: list[Patch], earlier: list[str]) -> Topic:
    cover = commits[0]
    name = _field(cover, "Topic") or cover.slug.lstrip("_-")
    if not _NAME.fullmatch(name) or set(name.split("/")).intersection(_RESERVED):
        raise LabError(f"'{cover.subject}' cannot have the topic '{name}': "
                       "give it one line such as 'Topic: aging/x86'")
    if name in earlier:
        raise LabError(f"'{cover.subject}' starts the topic {name} a second time")
    needs = set() if _field(cover, "Topic") else set(earlier)
    for need in _field(cover, "Needs").replace(",", " ").split():
        if not below(need, earlier):
            raise LabError(f"the topic {name} needs {need}, which is not a topic before it")
        needs.update(below(need, earlier))
    return Topic(name, tuple(each for each in earlier if each in needs), _field(cover, "Tree"),
                 commits)


def of(series: list[Patch]) -> list[Topic]:
    starts = [index for index, patch in enumerate(series) if patch.is_cover or index == 0]
    found: list[Topic] = []
    for start, end in pairwise([*starts, len(series)]):
        found.append(_topic(series[start:end], [topic.name for topic in found]))
    return found
