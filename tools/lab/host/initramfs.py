# SPDX-License-Identifier: GPL-2.0
"""The root file system of an emulated host: busybox, a script and files."""

import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core import cache, deps, variables
from ..core.platforms import Arch
from ..core.settings import LAB, Settings


def _busybox(settings: Settings, arch: Arch) -> Path:
    def fetch(new: Path) -> None:
        root = deps.download(settings, ["busybox-static"], arch=arch,
                             advice=f"set BUSYBOX to a static one for {arch.name}")
        next(root.glob("**/bin/busybox")).rename(new)

    return (settings[variables.BUSYBOX]
            or cache.once(settings.cache.downloads / f"busybox-{arch.name}", fetch))


def _entry(number: int, name: str, mode: int, data: bytes) -> bytes:
    """A member of a cpio archive in the "newc" format."""
    path = os.fsencode(name) + b"\0"
    fields = (number, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + path
    return b"".join(part + bytes(-len(part) % 4) for part in (head, data))


def cpio(contents: Mapping[str, bytes]) -> bytes:
    """An archive of executable files, and of the folders that they are in."""
    folders = sorted({str(folder) for name in contents
                      for folder in Path(name).parents[:-1]})
    members = [(name, stat.S_IFDIR | 0o755, b"") for name in folders]
    members += [(name, stat.S_IFREG | 0o755, data)
                for name, data in contents.items()]
    members.append(("TRAILER!!!", 0, b""))
    return b"".join(_entry(number, *member)
                    for number, member in enumerate(members, 1))


def build(settings: Settings, arch: Arch, script: str,
          programs: Sequence[Path], modules: Sequence[Path]) -> Path:
    contents = {
        "init": (LAB / "host/init").read_text().encode(),
        "script": script.encode() + b"\n",
        "bin/busybox": _busybox(settings, arch).read_bytes(),
        "modules/order": "".join(f"{m.name}\n" for m in modules).encode(),
        **{f"bin/{path.name}": path.read_bytes() for path in programs},
        **{f"modules/{path.name}": path.read_bytes() for path in modules}}
    archive = settings.cache.scratch() / "initramfs"
    archive.write_bytes(cpio(contents))
    return archive
