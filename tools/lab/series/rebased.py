# SPDX-License-Identifier: GPL-2.0
"""When the pin moves, keep the texts that the old release needs as alternatives."""

from dataclasses import replace
from pathlib import Path

from ..core.proc import say
from . import alternatives, replay, worktree
from .hunks import Conflict
from .patch import Alternative, Patch, essence


def _old_diffs(tree: Path, commit: str, old: Patch, new: Patch) -> dict[str, str]:
    """The old patch's diffs that differ, if the new release cannot take that patch."""
    try:
        replay.place(old, worktree.files_at(tree, commit + "^", old.paths))
    except Conflict:
        return {name: old.diffs.get(name, "") for name in old.diffs | new.diffs
                if essence(old.diffs.get(name, "")) != essence(new.diffs.get(name, ""))}
    return {}


def alternatives_after(tree: Path, new: list[Patch], old: list[Patch], others: list[Alternative],
                       old_pin: str, new_pin: str) -> list[Alternative]:
    """`new` is the commits of `tree`, and `old` what was stored against `old_pin`."""
    known, result = {patch.subject: patch for patch in old}, []
    for subject in sorted(known.keys() - {patch.subject for patch in new}):
        say(f"'{subject}' is gone, also for releases before {new_pin}.")
    for commit, patch in zip(worktree.commits(tree), new):
        before = known.get(patch.subject, patch)
        diffs = _old_diffs(tree, commit, before, patch)
        if any(diffs.values()):
            say(f"Kept the text of {old_pin} as an alternative: {patch.subject}")
            result.append(alternatives.make(patch, old_pin, diffs))
        for other in others:
            if other.subject != patch.subject or other.release in (old_pin, new_pin):
                continue
            if diffs and not other.is_stale(before):
                # It was written against the old text, also of the files that it does not name.
                own = other.applied_to(before).diffs
                whole = diffs | {name: own.get(name, "") for name in other.replaces}
                other = replace(alternatives.make(patch, other.release, whole),
                                only_for=other.only_for)
            result.append(other)
    return result
