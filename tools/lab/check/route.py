# SPDX-License-Identifier: GPL-2.0
"""Order the states that one farm is built in, so that little is compiled again."""

from collections.abc import Callable, Iterable, Sequence

from ..core.files import Files
from ..core.proc import Item

# Roughly, the files of a kernel, and those that include a header which is not included everywhere.
_ALL, _SOME = 600, 60
_SELDOM_INCLUDED = ("kvm", "/rmap.h", "/swap.h", "/page_idle.h")


def _weight(name: str) -> int:
    """How many files a change to this one makes Kbuild compile."""
    if not name.endswith(".h"):
        return 1
    if "include/" not in name or any(part in name for part in _SELDOM_INCLUDED):
        return _SOME
    return _ALL


def _cost(old: Files, new: Files) -> float:
    """No file is compiled twice, so each further change adds less."""
    spared = 1.0
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            spared *= 1 - _weight(name) / _ALL
    return 1 - spared


def insert(route: Sequence[Item], stops: Iterable[Item],
           state: Callable[[Item], Files]) -> list[Item]:
    """Put each stop where it adds least to a route that starts at the pristine source."""
    result = list(route)
    for stop in stops:
        states: list[Files] = [{}, *map(state, result)]
        here = state(stop)
        detours = [_cost(old, here) + _cost(here, new) - _cost(old, new)
                   for old, new in zip(states, states[1:])]
        detours.append(_cost(states[-1], here))
        result.insert(detours.index(min(detours)), stop)
    return result
