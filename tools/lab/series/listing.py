# SPDX-License-Identifier: GPL-2.0
"""make topics: list the topics of the series."""

import textwrap

from ..core.settings import Settings
from . import hunks, selection
from .patch import split
from .topics import Topic


def _size(topic: Topic) -> str:
    signs = [line[0] for patch in topic.patches for _, diff in split(patch.diff)
             for hunk in hunks.parse(diff)[1] for line in hunk.lines]
    count = len(topic.patches)
    noun = "patch" if count == 1 else "patches"
    return f"{count} {noun}, +{signs.count('+')} -{signs.count('-')}"


def main(settings: Settings) -> int:
    series = selection.chosen(settings)
    width = max((len(topic.name) for topic in series), default=0) + 2
    for topic in series:
        facts = [_size(topic), f"needs {', '.join(topic.needs) or 'nothing'}"]
        if topic.tree:
            facts.append(f"through {topic.tree}")
        print(topic.name.ljust(width) + topic.title)
        print(textwrap.fill("; ".join(facts), 100, initial_indent=" " * width,
                            subsequent_indent=" " * width, break_on_hyphens=False))
    print(f"\n{len(series)} topics, {sum(len(topic.patches) for topic in series)} patches. "
          "In TOPICS=, a name also stands for those below it.")
    return 0
