# SPDX-License-Identifier: GPL-2.0
"""Debian's programs for an architecture, each with just its libraries."""

import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from ..core import cache, deps, proc
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings

CLIENT_LIBRARY = "libmemcached.so.11"

_FIRMWARE = {"x86": ("qboot.rom", "pvh.bin"), "arm64": (),
             "powerpc": ("vof.bin",)}


def _find(root: Path, name: str) -> Path:
    for folder in ("bin", "sbin", "lib/*-linux-gnu", "share/qemu"):
        for path in (*root.glob(f"usr/{folder}/{name}"),
                     *root.glob(f"{folder}/{name}")):
            # An absolute link would lead to this machine's file.
            if path.resolve().is_relative_to(root) and path.exists():
                return path
    raise LabError(f"Debian's packages have no {name}")


def loader(program: Path) -> str:
    """The path at which a program expects its dynamic loader."""
    headers = proc.output(["readelf", "-lW", program])
    return str(re.findall(r"program interpreter: (.*)\]", headers)[0])


def _copy(root: Path, paths: Iterable[Path], folder: Path) -> None:
    """Copy files into one folder, with every library that they load."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if not (folder / path.name).exists():
            shutil.copy(path, folder)
            needs = re.findall(r"\(NEEDED\).*\[(.*)\]",
                               proc.attempt(["readelf", "-dW", path])[1])
            _copy(root, (_find(root, name) for name in needs), folder)


def _fetch(settings: Settings, arch: Arch, name: str, packages: list[str],
           pick: Callable[[Path, Path], None]) -> Path:
    deps.require(settings, [deps.Tool("readelf", "binutils")])
    return cache.once(settings.cache.downloads / f"{name}-{arch.name}", lambda new: pick(
        deps.download(settings, packages, arch=arch, with_needs=True), new))


def programs(settings: Settings, arch: Arch) -> Path:
    """A folder that holds the folders qemu, memcached and sort."""
    groups = {"qemu": (arch.qemu, *_FIRMWARE[arch.name]),
              "memcached": ("memcached", CLIENT_LIBRARY), "sort": ("sort",)}

    def pick(root: Path, new: Path) -> None:
        for group, names in groups.items():
            _copy(root, (_find(root, name) for name in names), new / group)

    return _fetch(settings, arch, "bench", [arch.qemu_package, "memcached",
                                            "libmemcached11", "coreutils"], pick)


def python(settings: Settings, arch: Arch) -> Path:
    """A folder with python3 and a swapon that takes a priority, in bin."""
    def pick(root: Path, new: Path) -> None:
        _copy(root, [_find(root, "python3"), _find(root, "swapon")], new / "bin")
        for library in root.glob("usr/lib/python3.*"):
            shutil.copytree(library, new / "lib" / library.name,
                            ignore_dangling_symlinks=True, symlinks=True)

    return _fetch(settings, arch, "python", ["python3", "mount"], pick)
