# SPDX-License-Identifier: GPL-2.0
"""make shell: an interactive shell in an emulated host."""

from . import boot, deps, kernel, proc, suite, targets, userspace
from .proc import LabError, say
from .settings import Settings


def main(settings: Settings) -> int:
    if len(settings.arches) > 1 or len(settings.words("MODE")) > 1:
        raise LabError("make shell takes one ARCH and one MODE")
    arch = settings.arches[0]
    flavor = targets.flavor(arch, settings.flavor)
    mode = suite.modes(settings, arch, flavor)[0]
    deps.require(settings, deps.for_arches([arch]))
    built = kernel.build(settings, arch, not settings.base)
    names = suite.programs(suite.select(settings, flavor, mode))
    programs = userspace.build(settings, arch, names)
    qemu = boot.command(settings, built, mode,
                        "setsid -c sh -i || true", programs, smp=2)
    say(f"In /bin: {' '.join(path.name for path in programs)}\n"
        "Leave with 'exit', or with Ctrl-A X.")
    return proc.start(qemu, stdin=None).wait()
