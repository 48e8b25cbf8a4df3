# SPDX-License-Identifier: GPL-2.0
"""The pristine kernel source: a release from Debian, or the one that KERNEL_SRC names.

A release comes from the cache, or else from any suite of the mirror and of the security archive
that apt is set up with. If the series fits no release there, make demo and make test take the one
that fits the most topics.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..core import cache, linuxes, platforms, proc, variables
from ..core.linuxes import Linux
from ..core.proc import LabError, say
from ..core.settings import Settings
from . import fit, mirror, selection, stored, topics, worktree
from .hunks import Conflict


@dataclass(frozen=True)
class Source:
    path: Path      # never written to: builds are hard links to its files
    version: str
    advice: str = ""    # if the series does not fit it: why it was taken, and how to get the pin

    @property
    def name(self) -> str:
        """Tells the builds of this source from those of any other."""
        return self.path.name.removesuffix(f"-{self.version}") + f"-{self.version}"

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Add the advice to any conflict."""
        try:
            yield
        except Conflict as conflict:
            if self.advice:
                raise Conflict(f"{conflict}; {self.advice}") from None
            raise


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


def _unpack(settings: Settings, given: Path) -> Path:
    """Return the source in a scratch folder."""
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
    version(root, settings.linux, given)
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


def _local(settings: Settings, given: Path) -> Source:
    if not given.exists():
        raise LabError(f"KERNEL_SRC: {given} does not exist")
    if given.is_dir():
        version(given, settings.linux)
        if (given / ".config").exists() or (given / "include/config").exists():
            raise LabError(f"KERNEL_SRC: {given} has been built in: "
                           "run 'make mrproper' there, or name a tarball")
    path = cache.once(settings.cache.downloads / f"linux-local-{_fingerprint(given)}",
                      lambda new: _unpack(settings, given).rename(new))
    found = version(path, settings.linux, given)
    if settings[variables.RELEASE] not in ("", found):
        raise LabError(f"KERNEL_SRC is Linux {found}, and RELEASE is {settings[variables.RELEASE]}")
    return Source(path, found)


def _cached(settings: Settings) -> dict[str, Source]:
    """Debian's releases in the cache. An older lab's folder has no release in its name."""
    downloads, linux = settings.cache.downloads, settings.linux
    paths = [*downloads.glob(f"linux-release-{linux.name}.*"),
             *downloads.glob(f"linux-debian{linux.suffix}")]
    sources = [Source(path, version(path)) for path in paths]
    return {each.version: each for each in sources if linuxes.of(each.version) == linux}


def _download(settings: Settings, release: str) -> Source:
    def fetch(new: Path) -> None:
        tarball = mirror.download(settings, release)
        root = _unpack(settings, tarball)
        tarball.unlink()
        if version(root) != release:
            raise LabError(f"Debian's package of Linux {release} holds {version(root)}")
        root.rename(new)

    return Source(cache.once(settings.cache.downloads / f"linux-release-{release}", fetch), release)


def _by_hand(release: str) -> str:
    tarball = f"linux-{release.removesuffix('.0')}.tar.xz"
    url = f"https://cdn.kernel.org/pub/linux/kernel/v{release.partition('.')[0]}.x/{tarball}"
    return (f"to go on, run 'curl -fLO {url}' and set KERNEL_SRC by "
            f"'export KERNEL_SRC=$PWD/{tarball}'")


def _nearest(settings: Settings, pin: str, offered: list[str], why: str) -> Source:
    """The release nearest to the pin that the topics fit. Of two, the newer.

    Failing that, the one that takes the aging of ARCH, and the most topics.
    """
    def distance(release: str) -> tuple[int, int]:
        steps = linuxes.sublevel(release) - linuxes.sublevel(pin)
        return abs(steps), -steps

    cached, series = _cached(settings), selection.chosen(settings)
    arches = settings.arches if settings.is_given(variables.ARCH) else [platforms.host()]
    merits = {}
    for release in sorted({*cached, *offered}, key=distance):
        pristine = cached.get(release) or _download(settings, release)
        left_out = fit.misfits(pristine.path, series)
        if not left_out:
            say(f"Using Linux {release}, the nearest release that the series fits: {why}.")
            return pristine
        rest = set(topics.names(series)).difference(left_out)
        has_aging = all(topics.provide(rest, "aging", arch.name) for arch in arches)
        merits[pristine] = (has_aging, len(rest))
    if not merits:
        raise LabError(f"{why}: {_by_hand(pin)}")
    why += f", and the series does not fit {' or '.join(each.version for each in merits)}"
    return replace(max(merits, key=merits.__getitem__), advice=f"{why}: {_by_hand(pin)}")


def _asked_for(settings: Settings) -> str:
    """The release that must be used, if any: RELEASE, or that of the work tree to build."""
    if not settings[variables.RELEASE] and settings.from_tree:
        worktree.require(settings.tree)
        return version(settings.tree, settings.linux)
    return settings[variables.RELEASE]


@functools.cache
def get(settings: Settings) -> Source:
    if given := settings[variables.KERNEL_SRC]:
        return _local(settings, given)
    asked, linux = _asked_for(settings), settings.linux
    wanted = asked or stored.pin(settings.repo, linux)
    if not wanted or linuxes.of(wanted) != linux:
        raise LabError(f"{linux.folder}/base must hold a release such as {linux.name}.1")
    if found := _cached(settings).get(wanted):
        return found
    label = f"Linux {wanted}" if asked else f"the pinned Linux {wanted}"
    try:
        offered = list(mirror.releases(settings))
        if wanted in offered:
            return _download(settings, wanted)
        why = f"the mirror does not have {label}"
    except LabError as error:
        offered, why = [], f"cannot get {mirror.package(linux)} for {label} ({error})"
    if not asked:
        return _nearest(settings, wanted, offered, why)
    if offered:
        why += f", only {', '.join(offered)}"
    raise LabError(f"{why}: {_by_hand(wanted)}")
