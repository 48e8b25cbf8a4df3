# SPDX-License-Identifier: GPL-2.0
"""A kernel tree to build in: hard links to the source, plus changed files.

Only files whose content differs are replaced, so after a change to the series
make rebuilds just what the change affects.
"""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ..core import cache, files, proc
from ..core.files import File, Files
from ..core.platforms import Arch
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..series import source

# Equal sources give equal images, and an unchanged one is not linked again.
_REPRODUCIBLE = {"KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 2026",
                 "KBUILD_BUILD_USER": "lab", "KBUILD_BUILD_HOST": "lab",
                 "KBUILD_BUILD_VERSION": "1"}
_PROGRESS_SECONDS = 30
_ERROR = re.compile(r"^.*(?:error:|undefined ref|ERROR: |\*\*\* ).*", re.M)


class Farm:
    def __init__(self, settings: Settings, arch: Arch, path: Path, lock: int, copy: bool) -> None:
        self.settings, self.arch, self.path, self._lock = settings, arch, path, lock
        self.build = path / "build"
        self.pristine = source.get(settings).path
        self.copy = copy   # it starts from another farm, if that exists

    @cached_property
    def log(self) -> Path:
        return self.settings.cache.log(f"build-{self.path.name}")

    def recall(self, name: str) -> str:
        """What remember() stored, or an empty string."""
        file = files.read(self.path / f".lab-{name}")
        return proc.decode(file.data) if file else ""

    def remember(self, name: str, value: str) -> None:
        files.write(self.path / f".lab-{name}", File(proc.encode(value)))

    def update(self, name: str, state: str, step: Callable[[], object],
               force: bool = False) -> None:
        """Take a step, unless it has been completed for this state of its inputs."""
        if force or self.recall(name) != state:
            self.remember(name, "")
            step()
            self.remember(name, state)

    @property
    def interrupted(self) -> bool:
        """May the last make have left a file half written?"""
        return bool(self.recall("making"))

    def sync(self, overlay: Files) -> None:
        """Make the tree the pristine source plus `overlay`."""
        names = sorted({*self.recall("overlay").splitlines(), *overlay})
        self.remember("overlay", "\n".join(names))
        for name in names:
            files.write(self.path / name, overlay[name] if name in overlay
                        else files.read(self.pristine / name))
        self.remember("overlay", "\n".join(overlay))

    def _discard_unfinished(self) -> None:
        """Delete what a killed make may have left half written.

        Kbuild writes .NAME.cmd once NAME is complete.
        """
        for record in self.build.rglob(".*.cmd"):
            target = record.with_name(record.name[1:-len(".cmd")])
            if not record.read_bytes().endswith(b"\n"):
                record.unlink()
            elif (target.is_file()
                  and target.stat().st_mtime > record.stat().st_mtime):
                target.unlink()

    def make(self, *args: str | Path) -> str:
        """Run make, with a sign of life on screen. Log its output, and return it."""
        if self.interrupted:
            self._discard_unfinished()
        self.remember("making", "yes")
        started, earlier = time.monotonic(), self.log.stat().st_size
        with self.log.open("ab") as out:
            child = proc.start(["make", f"-j{proc.cores()}", *args],
                               cwd=self.path, stdout=out, stderr=out,
                               env=proc.clean_env(**_REPRODUCIBLE),
                               pass_fds=[self._lock])
        while child.returncode is None:
            try:
                child.wait(_PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                minutes, seconds = divmod(int(time.monotonic() - started), 60)
                count = self.log.read_bytes().count(b"\n  CC ")
                progress = f", {count} files compiled" if count else ""
                say(f"  {self.path.name}: {minutes}:{seconds:02}{progress}")
        output = self.log.read_bytes()[earlier:].decode(errors="replace")
        # A mistake in the source stops make in good order.
        if not child.returncode or " error: " in output:
            self.remember("making", "")
        if child.returncode:
            cause = "".join(f" ({line.strip()})" for line in _ERROR.findall(output)[:1])
            raise LabError(f"building {self.path.name} failed{cause}: see {self.log}")
        return output

    def kbuild(self, *args: str) -> str:
        return self.make("O=build", f"ARCH={self.arch.kbuild}",
                         f"CROSS_COMPILE={self.arch.cross}", *args)

    def move_objtool(self) -> None:
        """Build objtool in a copied tree without making every object stale.

        It is built again only because its path has changed.
        """
        objtool = self.build / "tools/objtool/objtool"
        if objtool.exists() and not self.recall("objtool"):
            built = objtool.stat().st_mtime_ns
            self.kbuild("prepare")
            for path in objtool.parent.rglob("*"):
                os.utime(path, ns=(built, built), follow_symlinks=False)
        self.remember("objtool", "moved")


def compiler(arch: Arch) -> str:
    return proc.output([f"{arch.cross}gcc", "--version"])


@contextmanager
def use(settings: Settings, arch: Arch, name: str, like: str | None = None) -> Iterator[Farm]:
    """Lock the farm `name`. A new one is a copy of `like`, if that exists."""
    pristine = source.get(settings)
    path = settings.cache.builds / pristine.name / name
    with cache.locked(path) as lock:
        if not path.exists():
            with cache.staged(path) as new:
                if like and path.with_name(like).exists():
                    _clone(path.with_name(like), new)
                else:
                    proc.output(["cp", "-al", pristine.path, new])
        yield Farm(settings, arch, path, lock, bool(like))


def unless_passed(settings: Settings, arch: Arch, name: str, digest: str,
                  check: Callable[[Farm], list[str]], like: str | None = None) -> list[str]:
    """Return the problems that `check` finds in the farm `name`.

    A pass is remembered by `digest`, which covers all that the check reads.
    """
    mark = settings.cache.builds / source.get(settings).name / "passed" / digest
    if mark.exists():
        return []
    with use(settings, arch, name, like) as tree:
        problems = check(tree)
    if not problems:
        files.write(mark, File(b""))
    return problems


def _clone(original: Path, new: Path) -> None:
    with cache.locked(original):
        proc.output(["cp", "-al", original, new])
        # Compilers overwrite their output, so that cannot be linked.
        cache.remove(new / "build")
        if (original / "build").exists():
            proc.output(["cp", "-a", original / "build", new])
