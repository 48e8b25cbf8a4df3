# SPDX-License-Identifier: GPL-2.0
"""Order the states that one farm is built in, so that little is compiled again."""

from collections.abc import Callable, Iterable, Sequence

from ..core.files import Files
from ..core.proc import Item


def _weight(name: str) -> int:
    """Roughly, how many files a change to this one makes Kbuild compile."""
    if not name.endswith(".h"):
        return 1
    if "include/" in name and "kvm" not in name:
        return 1000
    return 50


def _cost(old: Files, new: Files) -> int:
    return sum(_weight(name) for name in {*old, *new} if old.get(name) != new.get(name))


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
