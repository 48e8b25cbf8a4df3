# SPDX-License-Identifier: GPL-2.0
"""Files as values, and the one safe way to write them."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import cache, proc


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
    with cache.staged(path) as new:
        new.touch(0o777 if file.executable else 0o666, exist_ok=False)
        new.write_bytes(file.data)


def _take_owner(path: Path, model: os.stat_result) -> None:
    """Only root can give a file away. Others can at best keep its group."""
    with suppress(PermissionError):
        os.chown(path, -1, model.st_gid)
        os.chown(path, model.st_uid, -1)


def _inherit(path: Path, file: File, old: os.stat_result | None) -> None:
    """Give a file the owner and mode of the one that it replaces, or else its folder's owner."""
    _take_owner(path, old or path.parent.stat())
    if old:
        mode = stat.S_IMODE(old.st_mode)
        if file.executable and not mode & 0o100:
            mode |= (mode & 0o444) >> 2
        elif not file.executable and mode & 0o100:
            mode &= ~0o111
        path.chmod(mode)


@contextmanager
def transaction(root: Path, files: Files, keep_owners: bool = False) -> Iterator[None]:
    """Write all of the files. If that or the caller's block fails, write none.

    The old files are set aside, so that going back needs no room on the disk.
    """
    aside = []
    with proc.uninterrupted():
        with ExitStack() as undo:
            for name, file in files.items():
                path = root / name
                if read(path) == file:
                    continue
                for folder in reversed(path.parents):
                    if not folder.exists():
                        folder.mkdir()
                        undo.callback(folder.rmdir)
                        if keep_owners:
                            _take_owner(folder, folder.parent.stat())
                old = path.stat() if path.is_file() else None
                if path.is_file() or path.is_symlink():
                    aside.append(path.rename(path.with_name(f".{path.name}.replaced")))
                    undo.callback(aside[-1].replace, path)
                write(path, file)
                undo.callback(path.unlink, missing_ok=True)
                if keep_owners and file:
                    _inherit(path, file, old)
            yield
            undo.pop_all()
        for path in aside:
            path.unlink()
            # Remove the folders that deleted files leave empty.
            with suppress(OSError):
                for folder in path.relative_to(root).parents[:-1]:
                    (root / folder).rmdir()


def write_all(root: Path, files: Files) -> None:
    with transaction(root, files):
        pass


def digest(files: Files, *more: str) -> str:
    state = repr((sorted(files.items()), more))
    return hashlib.sha256(state.encode()).hexdigest()
