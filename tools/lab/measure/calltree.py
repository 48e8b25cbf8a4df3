# SPDX-License-Identifier: GPL-2.0
"""Count a host kernel's instructions by call path, with a QEMU plugin."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..build import userspace
from ..core.proc import LabError
from ..core.settings import Settings

OUTSIDE = "(not kernel text)"


@dataclass(frozen=True)
class Node:
    """What the last function of a call path ran itself."""

    path: tuple[str, ...]
    calls: int
    instructions: int


def functions(system_map: str) -> dict[int, str]:
    """The function that starts at each address, in ascending order."""
    found = {0: OUTSIDE}
    for address, kind, name in map(str.split, system_map.splitlines()):
        if name == "_etext":
            found[int(address, 16)] = OUTSIDE
            break
        # The linker's marks share an address with the first function after them.
        if kind in "tTW" and not name.endswith("text_start"):
            # Without gcc's suffixes, such as .isra.0, which differ by build.
            found[int(address, 16)] = name.partition(".")[0] or name
    return found


def count(settings: Settings, system_map: Path, start: str, stop: str,
          run: Callable[[list[str]], None]) -> list[list[Node]]:
    """Return a tree for each time from a call of `start` to the next of `stop`.

    `run` runs QEMU with the options that it is given.
    """
    table = functions(system_map.read_text())
    names = list(table.values())
    for name in (start, stop):
        if names.count(name) != 1:
            raise LabError(f"{system_map} must have one function {name}, "
                           f"and has {names.count(name)}")
    folder = settings.cache.scratch()
    (folder / "functions").write_text("".join(f"{address:x}\n" for address in table))
    run(["-plugin", f"{userspace.qemu_plugin(settings, 'calltree')},functions={folder}/functions,"
         f"start={names.index(start)},stop={names.index(stop)},out={folder}/trees"])
    trees: list[list[Node]] = []
    path: tuple[str, ...] = ()
    for line in (folder / "trees").read_text().splitlines():
        depth, function, calls, instructions = map(int, line.split())
        if not depth:
            trees.append([])
        path = (*path[:depth], names[function])
        trees[-1].append(Node(path, calls, instructions))
    return trees
