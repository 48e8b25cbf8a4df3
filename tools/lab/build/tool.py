# SPDX-License-Identifier: GPL-2.0
"""make kvm_mem: build the series' tool, statically."""

import shutil
from pathlib import Path

from ..core import cache, deps, files, variables
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..series import overlay
from . import farm

NAME = "kvm_mem"
FOLDER = f"tools/kvm/{NAME}"


def _json_c(settings: Settings, arch: Arch) -> Path:
    """A folder with json-c's headers and its static library."""
    def fetch(new: Path) -> None:
        root = deps.download(settings, ["libjson-c-dev"], arch=arch, advice="set JSON_C")
        shutil.copytree(root / "usr/include/json-c", new)
        shutil.copy(next(root.glob("usr/lib/*/libjson-c.a")), new)

    folder = (settings[variables.JSON_C]
              or cache.once(settings.cache.downloads / f"json-c-{arch.name}", fetch))
    for name in ("json.h", "libjson-c.a"):
        if not (folder / name).is_file():
            raise LabError(f"JSON_C: {folder} has no {name}")
    return folder


def make(tree: farm.Farm, out: Path, *args: str) -> str:
    """Run the tool's Makefile in a farm that has its source, and return the output."""
    # A link keeps the user's path out of make and the shell.
    json_c = tree.path / "json-c"
    json_c.unlink(missing_ok=True)
    json_c.symlink_to(_json_c(tree.settings, tree.arch))
    out.mkdir(exist_ok=True)
    return tree.make("--output-sync=line", "-C", FOLDER, f"O={out}", f"ARCH={tree.arch.name}",
                     f"CROSS_COMPILE={tree.arch.cross}", f"JSON_CFLAGS=-isystem {json_c}",
                     f"JSON_LIBS={json_c}/libjson-c.a", "LDFLAGS=-static -s", *args)


def install(settings: Settings, arch: Arch) -> Path:
    """Return a scratch folder that has what "make install" puts into the root."""
    settings = settings.main
    deps.require(settings, deps.to_build(arch))
    root = settings.cache.scratch()
    source = {name: file for name, file in overlay.for_programs(settings).items()
              if name.startswith(FOLDER)}
    with farm.use(settings, arch, f"{arch.name}-{NAME}") as tree:
        tree.sync(source)
        if not (tree.path / FOLDER / "Makefile").exists():
            raise LabError(f"the topic {NAME} does not fit this release: see 'make releases'")
        tree.update("built", files.digest(source, farm.compiler(arch)), lambda: make(
            tree, tree.build, f"DESTDIR={tree.path / 'root'}", "install"))
        shutil.copytree(tree.path / "root", root, dirs_exist_ok=True)
    return root


def build(settings: Settings, arch: Arch) -> Path:
    return install(settings, arch) / "usr/bin" / NAME


def main(settings: Settings) -> int:
    out = settings.out("out")
    for arch in settings.arches:
        # One name cannot serve for several architectures.
        path = out / (arch.name if len(settings.arches) > 1 else "") / NAME
        files.write(path, files.read(build(settings, arch)))
        print(path)
    return 0
