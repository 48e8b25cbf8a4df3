# SPDX-License-Identifier: GPL-2.0
"""make kernel: build a kernel, or find it built."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..core import deps, files, platforms
from ..core.platforms import Arch, Flavor
from ..core.proc import say
from ..core.settings import Settings
from ..series import overlay, source
from . import farm, kconfig, labpatch
from .farm import Farm


@dataclass(frozen=True)
class Kernel:
    arch: Arch
    flavor: Flavor
    patched: bool
    version: str
    # This run's own copies: another run may rebuild the originals.
    image: Path
    modules: tuple[Path, ...]
    build_dir: Path


def _name(arch: Arch, flavor: str, patched: bool) -> str:
    return f"{arch.name}-{flavor}-{'patched' if patched else 'base'}"


def _modules(build_dir: Path, flavor: Flavor) -> list[Path]:
    if not flavor.modules:
        return []
    built = {Path(name).stem: (build_dir / name).with_suffix(".ko") for name
             in (build_dir / "modules.order").read_text().split()}
    return [built[name] for name in flavor.modules]


def move_objtool(tree: Farm, arch: Arch, log: Path) -> None:
    """Build objtool in a copied tree without making every object stale.

    It is built again only because its path has changed.
    """
    objtool = tree.build / "tools/objtool/objtool"
    if objtool.exists() and not tree.recall("objtool"):
        built = objtool.stat().st_mtime_ns
        tree.kbuild(arch, log, "prepare")
        for path in objtool.parent.rglob("*"):
            os.utime(path, ns=(built, built), follow_symlinks=False)
    tree.remember("objtool", "moved")


def build(settings: Settings, arch: Arch, patched: bool = True,
          flavor: Flavor | None = None) -> Kernel:
    flavor = flavor or platforms.flavor(arch, settings.flavor)
    inputs = labpatch.apply(settings,
                            overlay.for_image(settings) if patched else {},
                            flavor.patches if patched or flavor.patch_base else ())
    pristine = source.get(settings)
    deps.require(settings, deps.to_build(arch))
    options = kconfig.wanted(settings, flavor)
    state = files.digest(inputs, options, farm.compiler(arch))
    name = _name(arch, flavor.name, patched)
    like = _name(arch, "default", patched) if flavor.like_default else None
    with farm.use(settings, pristine, name, like) as tree:
        image = tree.build / arch.image
        if tree.recall("built") != state or not image.exists():
            log = settings.cache.log(f"build-{name}")
            say(f"Building Linux {pristine.version}, {name}"
                + " (some 2,000 files the first time)" * (not image.exists()))
            tree.remember("built", "")
            tree.sync(inputs)
            kconfig.configure(tree, arch, options, inputs, log)
            if like:
                move_objtool(tree, arch, log)
            tree.kbuild(arch, log, image.name,
                        *["modules"] * bool(flavor.modules))
            tree.remember("built", state)
        folder = settings.cache.scratch()
        copies = [Path(shutil.copy(path, folder))
                  for path in (image, *_modules(tree.build, flavor))]
    return Kernel(arch, flavor, patched, pristine.version, copies[0],
                  tuple(copies[1:]), tree.build)


def main(settings: Settings) -> int:
    chosen = [(arch, platforms.flavor(arch, settings.flavor))
              for arch in settings.arches]
    for arch, flavor in chosen:
        kernel = build(settings, arch, not settings.base, flavor)
        print(kernel.build_dir / arch.image)
    return 0
