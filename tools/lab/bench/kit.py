# SPDX-License-Identifier: GPL-2.0
"""The kit: one flat folder with all that a host needs to run the workloads."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from ..build import kernel, userspace
from ..core import cache, proc, variables
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..host import initramfs
from . import debian

LOADER = "ld.so"


def _compile(settings: Settings, arch: Arch, name: str,
             *more: str | Path) -> Path:
    program = settings.cache.scratch() / name
    proc.output([f"{arch.cross}gcc", "-O2", "-s", "-D_GNU_SOURCE", "-o", program,
                 settings.repo / userspace.PROGRAMS / f"bench/guest/{name}.c", *more])
    return program


def _guest_root(agent: Path, paths: Iterable[Path], loader: str) -> bytes:
    contents = {"init": agent.read_bytes()}
    for path in paths:
        name = (loader.lstrip("/") if path.name == Path(loader).name
                else f"{'lib' if '.so' in path.name else 'bin'}/{path.name}")
        contents[name] = path.read_bytes()
    return initramfs.cpio(contents)


def _assemble(settings: Settings, arch: Arch, folder: Path) -> None:
    packaged = debian.programs(settings, arch)
    shutil.copytree(packaged / "qemu", folder)
    loader = debian.loader(folder / arch.qemu)
    (folder / Path(loader).name).rename(folder / LOADER)
    shutil.move(kernel.for_guests(settings, arch), folder / "guest-kernel")
    for program in userspace.build(settings, arch,
                                   ["lab/bench/bench", "lab/bench/mmu_stress"]):
        shutil.move(program, folder)

    agent = _compile(settings, arch, "agent", "-static")
    client = _compile(settings, arch, "client",
                      packaged / "memcached" / debian.CLIENT_LIBRARY,
                      f"-Wl,-rpath-link,{packaged / 'memcached'}")
    roots: dict[str, list[Path]] = {
        "plain": [], "sort": sorted((packaged / "sort").iterdir()),
        "memcached": [client, *sorted((packaged / "memcached").iterdir())]}
    for name, paths in roots.items():
        (folder / f"guest-{name}").write_bytes(_guest_root(agent, paths, loader))


def get(settings: Settings, arch: Arch) -> Path:
    """Assemble a kit, unless KIT names a folder that has one already."""
    folder = (settings[variables.KIT] or settings.cache.scratch()) / arch.name
    if not folder.exists():
        with cache.staged(folder) as new:
            _assemble(settings, arch, new)
    for name in ("bench", LOADER, arch.qemu, "guest-kernel"):
        if not (folder / name).is_file():
            raise LabError(f"KIT: {folder} is no kit, as it has no {name}")
    return folder
