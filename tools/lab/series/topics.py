# SPDX-License-Identifier: GPL-2.0
"""The topics of a series. Each starts at a cover letter, which has the lines

    Topic: aging/x86
    Needs: aging/core, fixes/damon
    Tree: kvm-x86

A name also stands for all the topics below it: aging, for aging/core and aging/x86.
A topic with no such lines is named after its title, and needs the one before it.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from ..core.proc import LabError
from .patch import Patch, without_covers

_FIELD = re.compile(r"^(Topic|Needs|Tree):(.*)\n?", re.M)
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*(/[a-z0-9][a-z0-9_-]*)*")
# These are files or folders of another kind in patches/VERSION/.
_RESERVED = ("alternatives", "base", "series")
# The title of a topic that docs/posting.md says not to publish starts with this.
HELD = "Do not send yet"


@dataclass(frozen=True)
class Topic:
    name: str
    needs: tuple[str, ...]    # whole names, of earlier topics
    tree: str                 # the maintainer's, that it goes through
    commits: list[Patch]      # its cover letter, and then its patches
    is_held: bool             # it is not to be published, or needs one that is not

    @property
    def title(self) -> str:
        return self.commits[0].title

    @property
    def patches(self) -> list[Patch]:
        return without_covers(self.commits)

    @property
    def blurb(self) -> str:
        """The text of its cover letter, less the lines that the lab reads."""
        return _FIELD.sub("", self.commits[0].body)


def below(name: str, known: Iterable[str]) -> list[str]:
    """Those of the known names that `name` stands for."""
    return [each for each in known if f"{each}/".startswith(f"{name}/")]


def _field(cover: Patch, key: str) -> str:
    if not cover.is_cover:
        return ""
    return ", ".join(value.strip() for name, value in _FIELD.findall(cover.body) if name == key)


def _topic(own: list[Patch], before: list[Topic]) -> Topic:
    cover, earlier = own[0], names(before)
    name = _field(cover, "Topic") or cover.slug.lstrip("_-")
    if not _NAME.fullmatch(name) or set(name.split("/")).intersection(_RESERVED):
        raise LabError(f"'{cover.subject}' cannot have the topic '{name}': "
                       "give it one line such as 'Topic: aging/x86'")
    if name in earlier:
        raise LabError(f"'{cover.subject}' starts the topic {name} a second time")
    for other in earlier:
        if below(name, [other]) or below(other, [name]):
            raise LabError(f"the topics {other} and {name} cannot lie one inside the other")
    needs = set() if _field(cover, "Topic") else set(earlier[-1:])
    for need in _field(cover, "Needs").replace(",", " ").split():
        if not below(need, earlier):
            raise LabError(f"the topic {name} needs {need}, which is not a topic before it")
        needs.update(below(need, earlier))
    needed = [topic for topic in before if topic.name in needs]
    is_held = cover.title.startswith(HELD) or any(topic.is_held for topic in needed)
    return Topic(name, tuple(names(needed)), _field(cover, "Tree"), own, is_held)


def of(series: list[Patch]) -> list[Topic]:
    starts = [index for index, patch in enumerate(series) if patch.is_cover or index == 0]
    found: list[Topic] = []
    for start, end in pairwise([*starts, len(series)]):
        found.append(_topic(series[start:end], found))
    return found


def names(topics: Iterable[Topic]) -> list[str]:
    return [topic.name for topic in topics]


def commits(topics: Iterable[Topic]) -> list[Patch]:
    return [patch for topic in topics for patch in topic.commits]


def with_needs(series: list[Topic], wanted: Iterable[str]) -> list[Topic]:
    """The topics that these names stand for and all that they need, in the series' order."""
    taken = {each for name in wanted for each in below(name, names(series))}
    for topic in reversed(series):
        if topic.name in taken:
            taken.update(topic.needs)
    return [topic for topic in series if topic.name in taken]


def shortest(series: list[Topic], part: list[Topic]) -> list[str]:
    """A few names for which with_needs() gives `part`."""
    present = names(part)
    needed = {need for topic in part for need in topic.needs}
    found = []
    for name in present:
        if name not in needed:
            group = name.partition("/")[0]
            is_whole = set(below(group, names(series))) <= set(present)
            found.append(group if is_whole else name)
    return list(dict.fromkeys(found))


def provide(present: Collection[str], need: str, arch: str) -> bool:
    """Is a test's need among these names? evict is there for x86 if evict/x86 is."""
    return need in present or f"{need}/{arch}" in present
