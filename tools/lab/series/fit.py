# SPDX-License-Identifier: GPL-2.0
"""Fit patches to a release: exactly, with less context, or by an alternative text."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..core import files
from ..core.files import File, Files
from ..core.proc import LabError, say
from . import replay, topics
from .hunks import Conflict
from .patch import Alternative, Patch, paths
from .topics import Topic

LESS_CONTEXT = "less context"


class Misfit(Conflict):
    """The series stops at `patch`, which finds the files `before`."""

    def __init__(self, reason: str, patch: Patch, before: Files, prefix: str = "") -> None:
        super().__init__(prefix + reason)
        self.reason, self.patch, self.before = reason, patch, before


@dataclass(frozen=True)
class Fitted:
    patches: list[Patch]              # as plain git apply takes them
    files: Files                      # those that they change, as changed
    adapted: list[tuple[str, str]]    # the subject of each that did not fit exactly, and how it did

    def announce(self, version: str) -> None:
        for subject, how in self.adapted:
            say(f"Adapted to Linux {version} by {how}: {subject}")


def inputs(patches: list[Patch]) -> list[str]:
    """Every file that fitting may read."""
    return sorted({*paths(patches), *(name for patch in patches for other in patch.alternatives
                                      for name in other.replaces)})


def _by_alternative(patch: Patch, pristine: Files, before: Files) -> Iterator[tuple[Patch, str]]:
    """Those that fit exactly come first."""
    loose = []
    for other in patch.alternatives:
        if other.is_stale(patch) or not _is_meant_for(other, pristine):
            continue
        with suppress(Conflict):
            placed, less_context = replay.place(other.applied_to(patch), before)
            if less_context:
                loose.append((placed, f"the alternative of {other.release} with {LESS_CONTEXT}"))
            else:
                yield placed, f"the alternative of {other.release}"
    yield from loose


def _is_meant_for(other: Alternative, pristine: Files) -> bool:
    """One that only leaves out diffs would fit anything, so it names the files that it is for."""
    return bool(other.edits) or other.only_for == fingerprint(pristine, list(other.replaces))


def fingerprint(pristine: Files, names: list[str]) -> str:
    return files.digest({name: pristine[name] for name in names})[:12]


def _one(patch: Patch, pristine: Files, before: Files) -> tuple[Patch, str]:
    try:
        placed, less_context = replay.place(patch, before)
    except Conflict as conflict:
        for found in _by_alternative(patch, pristine, before):
            return found
        stale = [other.release for other in patch.alternatives if other.is_stale(patch)]
        if stale:
            raise Conflict(f"{conflict}, and has changed since its alternative of "
                           f"{' and '.join(stale)} was made") from None
        raise
    return placed, LESS_CONTEXT if less_context else ""


@cache
def _applied(subject: str, diff: str, before: tuple[tuple[str, File | None], ...]) -> Files:
    """Remembered, as each topic is fitted again under every one that needs it."""
    return replay.onto_files(dict(before), [Patch("", subject, "", diff)])


def onto_files(pristine: Files, patches: list[Patch], changes: Files | None = None) -> Fitted:
    """`pristine` has the inputs() of the patches. They go on top of any earlier `changes`."""
    state, fitted, adapted = {**pristine, **(changes or {})}, [], []
    for patch in patches:
        try:
            placed, how = _one(patch, pristine, state)
            state |= _applied(placed.subject, placed.diff,
                              tuple((name, state[name]) for name in placed.paths))
        except Conflict as conflict:
            raise Misfit(str(conflict), patch, state) from None
        if how:
            adapted.append((patch.subject, how))
        if placed.is_cover or placed.diff:
            fitted.append(replace(placed, alternatives=()))
    return Fitted(fitted, {name: state[name] for name in paths(fitted)}, adapted)


def _is_applied(found: Files, patches: list[Patch]) -> bool:
    added = replay.added_files(patches)
    if any(added.values()) and all(found[name] == file for name, file in added.items()):
        return True
    try:
        replay.onto_files(found, patches, reverse=True)
    except Conflict:
        return False
    return True


def onto_source(source: Path, patches: list[Patch], found: Files | None = None) -> Fitted:
    """Fit the series to a kernel, whose files are read unless they have been `found`."""
    if found is None:
        found = files.read_all(source, inputs(patches))
    try:
        return onto_files(found, patches)
    except Misfit as misfit:
        if _is_applied(found, patches):
            raise LabError(f"the series is already applied to {source}") from None
        raise Misfit(misfit.reason, misfit.patch, misfit.before,
                     f"the series does not apply to {source}: ") from None


def misfits(source: Path, series: list[Topic], found: Files | None = None) -> dict[str, str]:
    """The topics without which the others fit a kernel, each with the reason."""
    if found is None:
        found = files.read_all(source, inputs(topics.commits(series)))
    changes: dict[str, File | None] = {}
    reasons: dict[str, str] = {}
    for topic in series:
        if missing := [need for need in topic.needs if need in reasons]:
            reasons[topic.name] = f"it needs {', '.join(missing)}"
            continue
        try:
            changes |= onto_files(found, topic.commits, changes).files
        except Misfit as misfit:
            reasons[topic.name] = misfit.reason
    return reasons


def with_hint(source: Path, series: list[Topic], part: list[Topic],
              found: Files | None = None) -> Fitted:
    """Fit some topics of a series, all or nothing. An error names the TOPICS that would fit."""
    try:
        return onto_source(source, topics.commits(part), found)
    except Misfit as misfit:
        left_out = misfits(source, part, found)
        rest = [topic for topic in part if topic.name not in left_out and not topic.is_held]
        message = str(misfit)
        if _is_applied(misfit.before, [misfit.patch]):
            message += ", and seems to be applied already"
        if rest:
            message += f"; TOPICS={','.join(topics.shortest(series, rest))} would fit"
        raise Conflict(message) from None
