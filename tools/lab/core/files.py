# SPDX-License-Identifier: GPL-2.0
"""Files as values, and the one safe way to write them."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False


# Contents by relative path. None stands for a file that does not exist.
Files = Mapping[str, File | None]


def read(path: Path) -> File | None:
    if not path.is_file():
        return None
    return File(path.read_bytes(), bool(path.stat().st_mode & 0o100))


def read_all(root: Path, names: Iterable[str]) -> dict[str, File | None]:
    return {name: read(root / name) for name in names}


def write(path: Path, file: File | None) -> None:
    """Give `path` this content.

    A file that has it already keeps its time stamp, so that make leaves it
    alone. Any other is replaced and not overwritten: it may be a hard link
    to the pristine source, and an interrupt must not leave half of it.
    """
    if read(path) == file:
        return
    if file is None:
        path.unlink()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        fd = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL,
                     0o777 if file.executable else 0o666)
        with open(fd, "wb") as out:
            out.write(file.data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_all(root: Path, files: Files) -> None:
    """Write all of the files or, after an error or an interrupt, none."""
    before = read_all(root, files)
    try:
        for name, file in files.items():
            write(root / name, file)
    except BaseException:
        for name, file in before.items():
            write(root / name, file)
        _prune(root, before)
        raise
    _prune(root, files)


def _prune(root: Path, files: Files) -> None:
    """Remove the folders that absent files leave empty."""
    for name in (name for name, file in files.items() if file is None):
        for parent in Path(name).parents[:-1]:
            if (root / parent).is_dir() and not any((root / parent).iterdir()):
                (root / parent).rmdir()


def digest(files: Files, *more: str) -> str:
    state = repr((sorted(files.items()), more))
    return hashlib.sha256(state.encode()).hexdigest()
