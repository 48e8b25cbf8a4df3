# SPDX-License-Identifier: GPL-2.0
"""Configure a kernel: tinyconfig plus the lab's fragments."""

import re
from pathlib import Path

from . import farm, files
from .farm import Farm
from .files import Files
from .proc import LabError
from .settings import Settings
from .targets import Arch, Flavor


def _options(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.M))


def dropped(wanted: str, config: str) -> list[str]:
    """The wanted options that Kconfig overruled, which it does silently."""
    final = _options(config)
    return [f"{name}={value}" for name, value in _options(wanted).items()
            if final.get(name, "n") != value
            # KVM has no prompt on powerpc, and follows the code that uses it.
            and not (name == "CONFIG_KVM" and name in final)]


def wanted(settings: Settings, flavor: Flavor, *more: str) -> str:
    folder = settings.repo / "tools/lab/configs"
    return "".join((folder / f"{name}.config").read_text()
                   for name in ("common", flavor.arch, *flavor.fragments, *more))


def configure(tree: Farm, arch: Arch, options: str, overlay: Files,
              log: Path) -> None:
    state = files.digest({name: file for name, file in overlay.items()
                          if "Kconfig" in name}, options, farm.compiler(arch))
    config = tree.build / ".config"
    if tree.recall("config") == state and config.exists():
        return
    tree.remember("config", "")
    tree.kbuild(arch, log, "tinyconfig")
    config.write_text(config.read_text() + options)
    tree.kbuild(arch, log, "olddefconfig")
    lost = dropped(options, config.read_text())
    if lost:
        raise LabError(f"Kconfig dropped {', '.join(lost)}: see {config}")
    tree.remember("config", state)
