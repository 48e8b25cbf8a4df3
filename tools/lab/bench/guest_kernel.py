# SPDX-License-Identifier: GPL-2.0
"""The guests' kernel: small, unpatched, and the same on every side."""

import shutil
from pathlib import Path

from ..build import farm, kconfig
from ..core import deps, files
from ..core.platforms import Arch
from ..core.proc import say
from ..core.settings import LAB, Settings
from ..series import source


def build(settings: Settings, arch: Arch) -> Path:
    """Return this run's own copy of the image."""
    pristine = source.get(settings)
    deps.require(settings, deps.to_build(arch))
    options = "".join((LAB / f"configs/{name}.config").read_text()
                      for name in ("guest", f"guest-{arch.name}"))
    state = files.digest({}, options, farm.compiler(arch))
    name = f"{arch.name}-guest"
    with farm.use(settings, pristine, name) as tree:
        image = tree.build / ("vmlinux" if arch.name == "x86" else arch.image)
        if tree.recall("built") != state or not image.exists():
            log = settings.cache.log(f"build-{name}")
            say(f"Building Linux {pristine.version}, {name}")
            tree.remember("built", "")
            kconfig.configure(tree, arch, options, {}, log)
            tree.kbuild(arch, log, image.name)
            tree.remember("built", state)
        return Path(shutil.copy(image, settings.cache.scratch() / "kernel"))
