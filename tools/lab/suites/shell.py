# SPDX-License-Identifier: GPL-2.0
"""make shell: an interactive shell in an emulated host."""

from ..build import kernel, userspace
from ..core import deps, platforms, proc
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from . import catalog


def main(settings: Settings) -> int:
    if len(settings.arches) > 1 or len(settings.words("MODE")) > 1:
        raise LabError("make shell takes one ARCH and one MODE")
    arch = settings.arches[0]
    flavor = platforms.flavor(arch, settings.flavor)
    mode = catalog.modes(settings, arch, flavor)[0]
    deps.require(settings, deps.for_arches([arch]))
    built = kernel.build(settings, arch, not settings.base)
    names = catalog.programs(catalog.select(settings, flavor, mode))
    programs = userspace.build(settings, arch, names)
    qemu = boot.command(settings, built, mode,
                        "setsid -c sh -i || true", programs, smp=2)
    say(f"In /bin: {' '.join(path.name for path in programs)}\n"
        "Leave with 'exit', or with Ctrl-A X.")
    return proc.start(qemu, stdin=None).wait()
