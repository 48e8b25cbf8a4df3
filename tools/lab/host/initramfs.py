# SPDX-License-Identifier: GPL-2.0
"""The root file system of an emulated host: busybox, a script and files."""

import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core import apt, cache, deps
from ..core.platforms import Arch
from ..core.proc import LabError, say
from ..core.settings import LAB, Settings


def _busybox(settings: Settings, arch: Arch) -> Path:
    given = settings.path("BUSYBOX")
    if given:
        return given
    path = settings.cache.downloads / f"busybox-{arch.name}"
    with cache.locked(path):
        if not path.exists():
            say(f"Downloading busybox-static for {arch.name}")
            try:
                deps.require(settings, deps.DOWNLOAD)
                suite = deps.debian_release() or "stable"
                root = apt.Archive(settings.cache, [suite],
                                   arch.debian).unpack("busybox-static")
            except LabError as error:
                raise LabError(f"cannot get busybox ({error}): set BUSYBOX "
                               f"to a static one for {arch.name}") from None
            next(root.glob("**/bin/busybox")).rename(path)
    return path


def _entry(number: int, name: str, mode: int, data: bytes) -> bytes:
    """A member of a cpio archive in the "newc" format."""
    path = name.encode() + b"\0"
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
        "init": (LAB / "host/init").read_bytes(),
        "script": script.encode() + b"\n",
        "bin/busybox": _busybox(settings, arch).read_bytes(),
        "modules/order": "".join(f"{m.name}\n" for m in modules).encode(),
        **{f"bin/{path.name}": path.read_bytes() for path in programs},
        **{f"modules/{path.name}": path.read_bytes() for path in modules}}
    archive = settings.cache.scratch() / "initramfs"
    archive.write_bytes(cpio(contents))
    return archive
