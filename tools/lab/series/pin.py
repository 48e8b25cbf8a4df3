# SPDX-License-Identifier: GPL-2.0
"""make pin: store the series against another release."""

from ..core import variables
from ..core.proc import LabError
from ..core.settings import Settings
from . import fit, replay, roundtrip, source, stored, worktree


def main(settings: Settings) -> int:
    if not settings[variables.RELEASE] and not settings[variables.KERNEL_SRC]:
        raise LabError("name the release: make pin RELEASE=x.y.z")
    pristine, old = source.get(settings), stored.load(settings.repo, settings.linux)
    try:
        fitted = fit.onto_source(pristine.path, old)
    except fit.Misfit as misfit:
        raise LabError(f"{misfit}: run 'make alternative' in the same way first") from None
    fitted.announce(pristine.version)
    tree = settings.cache.scratch()
    commits = replay.small_repository(tree, pristine.path, pristine.version, fitted.patches)
    worktree.move_head(tree, commits[-1])
    changed = roundtrip.save(settings, tree, pristine.version, worktree.read(tree), old)
    print(f"The pinned release is {pristine.version}; {len(changed)} files changed.")
    return 0
