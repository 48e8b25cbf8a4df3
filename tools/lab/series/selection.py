# SPDX-License-Identifier: GPL-2.0
"""Which topics a run takes: those that TOPICS names, and what they need.

Each choice gets a build of its own. With FROM=tree, TOPICS sees only what is committed.
"""

import hashlib
from collections.abc import Sequence
from functools import cache

from ..core import linuxes
from ..core.linuxes import Linux
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from . import stored, topics, worktree
from .topics import Topic

_LONGEST_LABEL = 40


@cache
def whole(settings: Settings) -> list[Topic]:
    """The stored series or, with FROM=tree, the work tree's commits."""
    if settings.from_tree:
        return topics.of(worktree.read(settings.tree))
    return topics.of(stored.load(settings.repo, settings.linux))


def pick(series: list[Topic], wanted: Sequence[str], linux: Linux) -> list[Topic]:
    """With no name, all of it."""
    known = topics.names(series)
    for name in wanted:
        if not topics.below(name, known):
            raise LabError(f"the series for Linux {linux.name} has no topic '{name}': "
                           f"TOPICS takes {', '.join(known)}")
    return topics.with_needs(series, wanted) if wanted else series


def chosen(settings: Settings) -> list[Topic]:
    return pick(whole(settings), settings.topics, settings.linux)


def label(settings: Settings) -> str:
    """Names the choice, in the name of a file. That of the whole series is empty."""
    if not settings.topics or chosen(settings) == whole(settings):
        return ""
    text = "+".join(topics.shortest(whole(settings), chosen(settings))).replace("/", "-")
    if len(text) > _LONGEST_LABEL:
        return "topics-" + hashlib.sha256(text.encode()).hexdigest()[:8]
    return text


def present(settings: Settings) -> list[str] | None:
    """The names of the chosen topics. None stands for the main series, which has everything."""
    if settings.topics:
        return topics.names(chosen(settings))
    if settings.linux == linuxes.MAIN:
        return None
    if settings.from_tree:
        return topics.names(whole(settings))
    return stored.folders(settings.repo, settings.linux)


def lacks(settings: Settings, need: str, arch: Arch) -> str:
    """Why the kernel does not have a topic for this architecture, or nothing if it does."""
    names = present(settings)
    if names is None or topics.provide(names, need, arch.name):
        return ""
    if settings.topics and topics.provide(topics.names(whole(settings)), need, arch.name):
        return f"the topic {need} is left out"
    return f"the series for {settings.linux.name} has no topic {need}"
