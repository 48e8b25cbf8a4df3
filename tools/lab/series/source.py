# SPDX-License-Identifier: GPL-2.0
"""The pristine kernel source: Debian's, or the one that KERNEL_SRC names."""

import functools
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..core import cache, deps, proc, variables
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import stored

PACKAGE = f"linux-source-{stored.VERSION}"
SUITE = "trixie-backports"


@dataclass(frozen=True)
class Source:
    path: Path      # never written to: builds are hard links to its files
    version: str

    @property
    def name(self) -> str:
        """Tells the builds of this source from those of any other."""
        return f"{self.path.name}-{self.version}"


def version(folder: Path, label: Path | None = None) -> str:
    """The version of the kernel in `folder`, which must be one of ours."""
    makefile = folder / "Makefile"
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    match = re.search(r"^VERSION = (\d+)\nPATCHLEVEL = (\d+)\n"
                      r"SUBLEVEL = (\d+)$", text, re.M)
    if not match or not (folder / "Kconfig").is_file():
        raise LabError(f"{label or folder} is not a Linux source tree")
    found = ".".join(match.groups())
    if not found.startswith(stored.VERSION + "."):
        raise LabError(f"{label or folder} is Linux {found}, and the series "
                       f"is for {stored.VERSION}.y")
    return found


def _fetch(settings: Settings, given: Path | None) -> Path:
    """Return the source in a scratch folder."""
    if not given:
        package = deps.download(settings, [PACKAGE], SUITE, advice=(
            f"set KERNEL_SRC to a Linux {stored.VERSION}.y tarball or tree"))
        given = package / f"usr/src/{PACKAGE}.tar.xz"
    folder = settings.cache.scratch()
    if given.is_dir():
        # Copy, since a hard link would follow the user's later edits.
        say(f"Copying {given}")
        proc.output(["cp", "-a", "--reflink=auto", "-t", folder,
                     *(path for path in given.iterdir() if path.name != ".git")])
        return folder
    say(f"Unpacking {given.name}")
    proc.output(["tar", "--no-same-owner", "-C", folder, "-xf", given],
                failure=f"cannot unpack {given}")
    inside = list(folder.iterdir())
    root = inside[0] if len(inside) == 1 else folder
    version(root, given)
    return root


def _fingerprint(given: Path) -> str:
    """Changes when the tarball, or any file of the tree, does."""
    paths = [str(given)] if given.is_file() else []
    for folder, folders, names in os.walk(given):
        folders[:] = sorted(set(folders) - {".git"})
        paths += [f"{folder}/{name}" for name in sorted(names)]
    state = [(path, status.st_size, status.st_mtime_ns)
             for path, status in zip(paths, map(os.lstat, paths))]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


@functools.cache
def get(settings: Settings) -> Source:
    given = settings[variables.KERNEL_SRC]
    if given and not given.exists():
        raise LabError(f"KERNEL_SRC: {given} does not exist")
    if given and given.is_dir():
        version(given)
        if (given / ".config").exists() or (given / "include/config").exists():
            raise LabError(f"KERNEL_SRC: {given} has been built in: "
                           "run 'make mrproper' there, or name a tarball")
    name = f"local-{_fingerprint(given)}" if given else "debian"
    path = cache.once(settings.cache.downloads / f"linux-{name}",
                      lambda new: _fetch(settings, given).rename(new))
    return Source(path, version(path))
