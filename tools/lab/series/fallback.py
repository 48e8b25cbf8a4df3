# SPDX-License-Identifier: GPL-2.0
"""A conflict stays in its topic: make demo and make test go on with the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..core.platforms import Arch
from ..core.proc import say
from ..core.settings import Settings
from . import fit, overlay, selection, source, topics


@dataclass(frozen=True)
class Remainder:
    settings: Settings                                        # with the TOPICS that fit
    left_out: dict[str, str] = field(default_factory=dict)    # why each of the others does not

    def announce(self) -> None:
        if self.left_out:
            version = source.get(self.settings).version
            say(f"Skipped, as they do not fit Linux {version}: {', '.join(self.left_out)} "
                f"({len(self.left_out)} of the topics)")


def what_fits(settings: Settings, arches: Iterable[Arch]) -> Remainder:
    """It is an error if that leaves one of `arches` without its aging."""
    if settings.from_tree:
        return Remainder(settings)
    series, pristine = selection.chosen(settings), source.get(settings)
    left_out = fit.misfits(pristine.path, series)
    rest = [name for name in topics.names(series) if name not in left_out]
    if not left_out or not all(topics.provide(rest, "aging", arch.name) for arch in arches):
        overlay.get(settings)   # which names any conflict
        return Remainder(settings)
    remainder = Remainder(settings.changed(TOPICS=",".join(rest), RELEASE=pristine.version),
                          left_out)
    remainder.announce()
    for name, why in left_out.items():
        say(f"  {name}: {why}")
    if pristine.advice:
        say(f"Note: {pristine.advice}")
    return remainder
