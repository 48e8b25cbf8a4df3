# SPDX-License-Identifier: GPL-2.0
"""The pristine kernel source: Debian's, or the one that KERNEL_SRC names."""

import functools
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..core import cache, deps, linuxes, proc, variables
from ..core.linuxes import Linux
from ..core.proc import LabError, say
from ..core.settings import Settings


@dataclass(frozen=True)
class Source:
    path: Path      # never written to: builds are hard links to its files
    version: str

    @property
    def name(self) -> str:
        """Tells the builds of this source from those of any other."""
        return f"{self.path.name}-{self.version}"


def version(folder: Path, linux: Linux | None = None, label: Path | None = None) -> str:
    """The version of the kernel in `folder`. It must be of `linux`, or else have a series."""
    makefile = folder / "Makefile"
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    match = re.search(r"^VERSION = (\d+)\nPATCHLEVEL = (\d+)\n"
                      r"SUBLEVEL = (\d+)$", text, re.M)
    if not match or not (folder / "Kconfig").is_file():
        raise LabError(f"{label or folder} is not a Linux source tree")
    found = ".".join(match.groups())
    ours = linuxes.of(found)
    if not ours:
        raise LabError(f"{label or folder} is Linux {found}, and the series is for "
                       + " and ".join(f"{name}.y" for name in linuxes.LINUXES))
    if linux and ours != linux:
        raise LabError(f"{label or folder} is Linux {found}, and LINUX is {linux.name}: "
                       f"give LINUX={ours.name}")
    return found


def _fetch(settings: Settings, given: Path | None) -> Path:
    """Return the source in a scratch folder."""
    linux = settings.linux
    if not given:
        name = f"linux-source-{linux.name}"
        package = deps.download(settings, [name], linux.suite, advice=(
            f"set KERNEL_SRC to a Linux {linux.name}.y tarball or tree"))
        given = package / f"usr/src/{name}.tar.xz"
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
    version(root, linux, given)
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
        version(given, settings.linux)
        if (given / ".config").exists() or (given / "include/config").exists():
            raise LabError(f"KERNEL_SRC: {given} has been built in: "
                           "run 'make mrproper' there, or name a tarball")
    name = f"local-{_fingerprint(given)}" if given else f"debian{settings.linux.suffix}"
    path = cache.once(settings.cache.downloads / f"linux-{name}",
                      lambda new: _fetch(settings, given).rename(new))
    return Source(path, version(path, settings.linux, given))
