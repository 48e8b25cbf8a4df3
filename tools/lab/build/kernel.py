# SPDX-License-Identifier: GPL-2.0
"""make kernel: build a kernel, or find it built."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ..core import deps, files, platforms
from ..core.files import Files
from ..core.platforms import Arch, Flavor
from ..core.proc import say
from ..core.settings import LAB, Settings
from ..series import overlay, replay, selection, source
from . import farm, kconfig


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


def farm_name(arch: Arch, flavor: str, patched: bool) -> str:
    return f"{arch.name}-{flavor}-{'patched' if patched else 'base'}"


def _modules(build_dir: Path, names: tuple[str, ...]) -> list[Path]:
    if not names:
        return []
    built = {Path(name).stem: (build_dir / name).with_suffix(".ko") for name
             in (build_dir / "modules.order").read_text().split()}
    return [built[name] for name in names]


def _build(settings: Settings, arch: Arch, name: str, inputs: Files, options: str, image: str,
           modules: tuple[str, ...] = (), like: str | None = None) -> tuple[list[Path], Path]:
    """Return this run's own copies of the image and the modules, and the build's folder."""
    deps.require(settings, deps.to_build(arch))
    with farm.use(settings, arch, name, like) as tree:
        first = not (tree.build / image).exists()

        def make() -> None:
            note = " (some 2,000 files the first time)" if first else ""
            say(f"Building Linux {source.get(settings).version}, {name}{note}")
            kconfig.configure(tree, options, inputs)
            goals = [Path(image).name]
            if modules:
                goals.append("modules")
            tree.kbuild(*goals)

        tree.update("built", files.digest(inputs, options, farm.compiler(arch)), make, first)
        folder = settings.cache.scratch()
        return [Path(shutil.copy(path, folder))
                for path in (tree.build / image, *_modules(tree.build, modules))], tree.build


def build(settings: Settings, arch: Arch, patched: bool = True,
          flavor: Flavor | None = None) -> Kernel:
    flavor = flavor or platforms.flavor(arch, settings.flavor)
    patches = arch.patches
    if patched or flavor.patch_base:
        patches += flavor.patches
    inputs = replay.on_top(source.get(settings).path,
                           overlay.for_image(settings) if patched else {},
                           [LAB / f"patches/{name}.patch" for name in patches], arch.name)
    name = farm_name(arch, flavor.name, patched)
    like = farm_name(arch, "default", patched) if flavor.like_default else None
    if patched and (label := selection.label(settings)):
        name, like = f"{name}-{label}", like or name
    (image, *modules), folder = _build(
        settings, arch, name, inputs,
        kconfig.fragments(settings, "common", arch.name, *flavor.fragments), arch.image,
        flavor.modules, like)
    return Kernel(arch, flavor, patched, source.get(settings).version, image, tuple(modules),
                  folder)


def for_guests(settings: Settings, arch: Arch) -> Path:
    """The image for Linux guests: small, unpatched, and the same on every side."""
    settings = settings.main
    (image,), _ = _build(settings, arch, f"{arch.name}-guest", {},
                         kconfig.fragments(settings, "guest", f"guest-{arch.name}"),
                         "vmlinux" if arch.name == "x86" else arch.image)
    return image


def main(settings: Settings) -> int:
    for arch, flavor in settings.kernels():
        print(build(settings, arch, not settings.base, flavor).build_dir / arch.image)
    return 0
