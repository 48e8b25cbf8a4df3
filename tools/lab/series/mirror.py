# SPDX-License-Identifier: GPL-2.0
"""The releases of Linux on the user's Debian mirror, whichever suite has them."""

import functools
import re
from pathlib import Path

from ..core import apt, deps, linuxes
from ..core.cache import Cache
from ..core.linuxes import Linux
from ..core.proc import say
from ..core.settings import Settings

_SUITES = [*(name + part for name in ("bookworm", "trixie", "forky")
             for part in ("", "-updates", "-backports", "-security")), "sid"]


def package(linux: Linux) -> str:
    return f"linux-source-{linux.name}"


@functools.cache
def _archive(cache: Cache) -> apt.Archive:
    return apt.Archive(cache, _SUITES, all_needed=False)


def releases(settings: Settings) -> dict[str, str]:
    """The version of Debian's package for each release, oldest first. An rc is no release."""
    deps.require(settings, deps.DOWNLOAD)
    found: dict[str, str] = {}
    for version in _archive(settings.cache).versions(package(settings.linux)):
        match = re.fullmatch(r"(\d+\.\d+)(\.\d+)?-.+", version)
        if match and match[1] == settings.linux.name:
            found.setdefault(match[1] + (match[2] or ".0"), version)
    return {release: found[release] for release in sorted(found, key=linuxes.sublevel)}


def download(settings: Settings, release: str) -> Path:
    """Return the tarball of one of releases(), in a scratch folder."""
    name, version = package(settings.linux), releases(settings)[release]
    say(f"Downloading {name} {version} from Debian")
    root = _archive(settings.cache).unpack([f"{name}={version}"], with_needs=False)
    return root / f"usr/src/{name}.tar.xz"
