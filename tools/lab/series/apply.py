# SPDX-License-Identifier: GPL-2.0
"""make apply: apply the series to the user's own kernel, all or nothing."""

from pathlib import Path

from ..core import files, git
from ..core.proc import LabError
from ..core.settings import Settings
from . import replay, source, stored
from .stored import Patch


def to(kernel: Path, patches: list[Patch]) -> bool:
    """Return whether the patches became commits."""
    in_git = git.is_repository(kernel)
    if in_git:
        if not git.has_commit(kernel, "HEAD"):
            raise LabError(f"{kernel} is a git tree without a commit")
        git.require_clean(kernel, untracked=False)
    # Finds any conflict before a byte is written.
    changed = replay.onto_source(kernel, patches)
    if in_git:
        head = replay.as_commits(kernel, "HEAD", patches)[-1]
        git.run(kernel, "merge", "--quiet", "--ff-only",
                "--no-verify-signatures", head)
    else:
        files.write_all(kernel, changed)
    return in_git


def main(settings: Settings) -> int:
    kernel = settings.path("KERNEL")
    if not kernel:
        raise LabError("name your kernel source: make apply KERNEL=dir")
    version = source.version(kernel)
    if kernel.is_relative_to(settings.cache_dir / "downloads"):
        raise LabError(f"{kernel} is the lab's pristine source: use a copy")
    patches = [patch for patch in stored.load(settings.repo)
               if not patch.is_cover]
    in_git = to(kernel, patches)
    print(f"Applied {len(patches)} patches to Linux {version} in {kernel}, "
          f"as {'commits' if in_git else 'plain edits'}.")
    return 0
