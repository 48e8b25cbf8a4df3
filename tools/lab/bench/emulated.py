# SPDX-License-Identifier: GPL-2.0
"""Run workloads in an emulated host, booted afresh for each side of a round."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ..build import kernel
from ..core import deps, proc
from ..core.platforms import Arch
from ..core.proc import LabError
from ..core.settings import Settings
from ..host import boot
from ..measure import sampling
from . import host, provenance, workloads
from .options import Options
from .workloads import Case

_MEMCG = host.CGROUPS / "bench"
# A run may take this many times its usual seconds before it counts as hung.
_PATIENCE = 20


class Kernels:
    """The base and the patched kernel, and how a saved run describes them."""

    def __init__(self, settings: Settings, arch: Arch) -> None:
        self.built = {name: kernel.build(settings, arch, name == "series")
                      for name in ("base", "series")}
        self.kernels = {
            name: provenance.kernel(built.version, built.image.read_bytes(),
                                    (built.build_dir / ".config").read_text())
            for name, built in self.built.items()}
        deps.require(settings, deps.to_boot(arch))
        self.machine = provenance.machine(
            proc.first_line(proc.output([arch.qemu, "--version"])))
        self.mode = (settings.modes(arch) or arch.modes)[0].name


def script(arch: Arch, side: str, cases: Sequence[Case], seed: int,
           scale: int) -> str:
    lines = ["swapoff /dev/zram0", "echo 1 >/sys/block/zram0/reset",
             f"echo {host.swap_mib(scale)}M >/sys/block/zram0/disksize",
             "mkswap /dev/zram0 >/dev/null", "swapon /dev/zram0",
             f"cat {host.ZRAM_CONTROL}/hot_add >/dev/null",
             f"echo {host.DISK_MIB}M >/sys/block/zram1/disksize",
             f"echo {'n' if side == 'classic' else 'y'} >{host.LRU_GEN}"]
    for case in cases:
        lines += [f"echo {host.thp_setting(case)} >{host.THP}",
                  f"mkdir {_MEMCG}",
                  shlex.join(workloads.command(case, arch, Path("/bin"), _MEMCG,
                                               Path("/dev/zram1"), seed)),
                  f"rmdir {_MEMCG}"]
    return "\n".join(lines)


class Emulated(Kernels):
    def __init__(self, settings: Settings, arch: Arch, options: Options,
                 kit: Path) -> None:
        if options.clock == "wall" and proc.cores() < 2:
            raise LabError("CLOCK=wall needs a machine with two cores")
        super().__init__(settings, arch)
        self._settings, self._arch = settings, arch
        self._options, self._kit = options, kit

    def run(self, side: str, cases: Sequence[Case], seed: int,
            on_result: host.OnResult) -> None:
        pending, scale = list(cases), self._options.scale

        def on_line(line: str) -> None:
            for figures in sampling.parse([line], "bench"):
                on_result(pending.pop(0), figures)

        console = boot.run(
            self._settings, self.built["series" if side == "series" else "base"],
            next(mode for mode in self._arch.modes if mode.name == self.mode),
            script(self._arch, side, cases, seed, scale),
            sorted(self._kit.iterdir()), name=f"bench{seed}-{side}", smp=2,
            icount=self._options.clock == "icount", memory=f"{2 + scale // 2}G",
            timeout=200 + _PATIENCE * scale * max(case.seconds for case in cases),
            on_line=on_line, renew="bench:")
        if pending:
            raise LabError(f"{pending[0]} gave no result: see {console.log}")
