# SPDX-License-Identifier: GPL-2.0
"""Remember which checks have passed, by a digest of all that they read."""

from collections.abc import Callable

from ..core import files
from ..core.files import File
from ..core.settings import Settings
from ..series import source


def unless_passed(settings: Settings, digest: str,
                  check: Callable[[], list[str]]) -> list[str]:
    """Return the problems that `check` finds. A failure is never kept."""
    mark = settings.cache.builds / source.get(settings).name / "passed" / digest
    if mark.exists():
        return []
    problems = check()
    if not problems:
        files.write(mark, File(b""))
    return problems
