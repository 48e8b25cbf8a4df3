# SPDX-License-Identifier: GPL-2.0
"""make shell: an interactive shell in an emulated host."""

import signal

from ..build import kernel, userspace
from ..core import deps, proc, variables
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from . import catalog, testrun


def main(settings: Settings) -> int:
    if len(settings.arches) > 1 or len(settings[variables.MODE]) > 1:
        raise LabError("make shell takes one ARCH and one MODE")
    arch, flavor = settings.kernels()[0]
    mode = testrun.modes(settings, arch, flavor)[0]
    given = settings[variables.FILES]
    names = [path.name for path in given]
    for name in names:
        if name == "busybox" or names.count(name) > 1:
            raise LabError(f"FILES: the host's /bin has room for only one {name}")
    deps.require(settings, deps.for_arches([arch]))
    built = kernel.build(settings, arch, not settings.base)
    tests = userspace.build(settings, arch,
                            catalog.programs(catalog.select(settings, flavor, mode)))
    programs = [*(path for path in tests if path.name not in names), *given]
    qemu = boot.command(settings, built, mode, "setsid -c sh -i || true", programs,
                        swap=settings.swap, smp=False)
    leave = "Leave with 'exit'." if mode.bochs else "Leave with 'exit', or with Ctrl-A X."
    say(f"In /bin: {' '.join(path.name for path in programs)}\n{leave}")
    stop = signal.SIGKILL if mode.bochs else signal.SIGTERM
    return proc.start(qemu, stdin=None, stop=stop).wait()
