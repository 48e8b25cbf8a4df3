# SPDX-License-Identifier: GPL-2.0
"""The cache folder, shared between clones and between concurrent runs.

Whatever is made in one go appears by rename, and whatever is updated in
place is updated under a lock. The locks are flock()s, which end with the
processes that hold them, so a killed run leaves nothing to clear by hand.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .proc import LabError, say

_TAG = ("Signature: 8a477f597d28d172789f06886806bc55\n"
        "# The cache of the kvm-aging lab.\n")
_LOGS_KEPT = 50


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Hold the lock of `path`, and yield its descriptor.

    A child that is given the descriptor keeps the lock if we are killed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.with_name(f".{path.name}.lock"), "w") as file:
        if not _try_lock(file.fileno()):
            say(f"Waiting for another run to finish with {path}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a name to create, which becomes `path` if all goes well.

    No other run may be making `path`: in the cache, hold its lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    remove(partial)
    try:
        yield partial
        partial.rename(path)
    finally:
        remove(partial)


def once(path: Path, make: Callable[[Path], object]) -> Path:
    """Return `path`. If it is missing, `make` creates it, under another name."""
    with locked(path):
        if not path.exists():
            with staged(path) as new:
                make(new)
    return path


class Cache:
    def __init__(self, root: Path) -> None:
        if any(char.isspace() or char in ":,#$%" for char in str(root)):
            raise LabError(f"Kbuild cannot work in '{root}': "
                           "set CACHE to a plainer path")
        self.root = root
        self.downloads = root / "downloads"
        self.builds = root / "builds"
        root.mkdir(parents=True, exist_ok=True)
        self._claim()
        # Every run shares this lock, and clean() needs it alone.
        self._in_use = os.open(root, os.O_RDONLY)
        fcntl.flock(self._in_use, fcntl.LOCK_SH)
        self._run = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        with locked(root / "tmp"):
            self._sweep()
            self._scratch = Path(tempfile.mkdtemp(dir=root / "tmp"))
            self._scratch_lock = os.open(self._scratch, os.O_RDONLY)
            fcntl.flock(self._scratch_lock, fcntl.LOCK_EX)

    def _claim(self) -> None:
        """Refuse a folder of other things, which clean() would delete."""
        tag = self.root / "CACHEDIR.TAG"
        if not any(self.root.iterdir()):
            tag.write_text(_TAG)
        # A run that started with us may be writing the tag.
        elif not tag.exists() or tag.read_text() not in (_TAG, ""):
            raise LabError(f"{self.root} is neither empty nor a cache of "
                           "this lab: set CACHE to another folder")

    def _sweep(self) -> None:
        """Delete what killed runs left, and old logs."""
        (self.root / "tmp").mkdir(exist_ok=True)
        for scratch in (self.root / "tmp").iterdir():
            fd = os.open(scratch, os.O_RDONLY)
            if _try_lock(fd):
                shutil.rmtree(scratch, ignore_errors=True)
            os.close(fd)
        for logs in sorted(self.root.glob("logs/*"))[:-_LOGS_KEPT]:
            if time.time() - logs.stat().st_mtime > 24 * 3600:
                remove(logs)

    def scratch(self) -> Path:
        """A new folder that lasts as long as this run."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def log(self, name: str) -> Path:
        """A new, empty log file."""
        folder = self.root / "logs" / self._run
        folder.mkdir(parents=True, exist_ok=True)
        path, count = folder / f"{name}.log", 1
        while True:
            try:
                path.touch(exist_ok=False)
                return path
            except FileExistsError:
                count += 1
                path = folder / f"{name}-{count}.log"

    def clean(self, downloads: bool) -> None:
        if not _try_lock(self._in_use):
            raise LabError(f"another run is using {self.root}")
        doomed = [self.builds, self.root / "logs"]
        if downloads:
            doomed.append(self.downloads)
        for path in doomed:
            # If interrupted, leave no half of a folder under its own name.
            if path.exists():
                remove(path.rename(self.scratch() / path.name))

    def close(self) -> None:
        with locked(self.root / "tmp"):
            shutil.rmtree(self._scratch, ignore_errors=True)
        os.close(self._scratch_lock)
        os.close(self._in_use)
