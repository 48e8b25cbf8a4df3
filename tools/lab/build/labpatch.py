# SPDX-License-Identifier: GPL-2.0
"""The patches of tools/lab/patches/, which some flavors put on the series."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..core import files, git
from ..core.files import Files
from ..core.proc import LabError, first_line
from ..core.settings import Settings
from ..series import source

FOLDER = "tools/lab/patches"


def onto(pristine: Path, changes: Files, patches: Sequence[Path]) -> Files:
    """Return `changes` to the tree `pristine`, with `patches` on top."""
    names = {name for patch in patches for name in re.findall(
        r"^\+\+\+ b/(\S+)$", patch.read_text(), re.M)}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        files.write_all(folder, {
            name: changes[name] if name in changes
            else files.read(pristine / name) for name in names})
        for patch in patches:
            status, _, err = git.attempt(folder, "apply", patch)
            if status:
                reason = first_line(err).removeprefix("error: ")
                raise LabError(f"{patch} no longer applies on top of the "
                               f"series ({reason})")
        return {**changes, **files.read_all(folder, names)}


def apply(settings: Settings, changes: Files, names: Sequence[str]) -> Files:
    if not names:
        return changes
    return onto(source.get(settings).path, changes,
                [settings.repo / FOLDER / f"{name}.patch" for name in names])
