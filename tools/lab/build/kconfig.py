# SPDX-License-Identifier: GPL-2.0
"""Configure a kernel: tinyconfig plus the lab's fragments."""

import re

from ..core import files, proc
from ..core.files import File, Files
from ..core.proc import LabError
from ..core.settings import Settings
from . import farm


def options(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.M))


def dropped(wanted: str, config: str) -> list[str]:
    """The wanted options that Kconfig overruled, which it does silently."""
    final = options(config)
    return [f"{name}={value}" for name, value in options(wanted).items()
            if final.get(name, "n") != value
            # KVM has no prompt on powerpc, and follows the code that uses it.
            and not (name == "CONFIG_KVM" and name in final)]


def fragments(settings: Settings, *names: str) -> str:
    """Those of a host, which start with "common", end with its version's."""
    folder = settings.repo / "tools/lab/configs"
    if "common" in names:
        names += settings.linux.fragments
    return "".join((folder / f"{name}.config").read_text() for name in names)


def configure(tree: farm.Farm, text: str, overlay: Files, *args: str,
              tiny: bool = True, required: str | None = None) -> str:
    """Make a farm ready to build `overlay`, and return the configuration made of `text`.

    What `text` leaves open is as in tinyconfig, or else takes its default.
    The options of `required`, by default those of `text`, must hold.
    """
    kconfigs = {name: file for name, file in overlay.items() if "Kconfig" in name}
    start = [] if tiny else ["whole"]
    state = files.digest(kconfigs, text, farm.compiler(tree.arch), *args, *start)
    config = tree.build / ".config"

    def make() -> None:
        if tiny:
            tree.kbuild(*args, "tinyconfig")
        files.write(config, File(proc.encode((config.read_text() if tiny else "") + text)))
        tree.kbuild(*args, "olddefconfig")

    tree.sync(overlay)
    tree.update("config", state, make, not config.exists())
    final = proc.decode(config.read_bytes())
    if lost := dropped(text if required is None else required, final):
        raise LabError(f"Kconfig dropped {', '.join(lost)}: see {config}")
    if tree.copy:
        tree.move_objtool()
    return final
