# SPDX-License-Identifier: GPL-2.0
"""Where samples are taken, and how a saved run describes that place."""

import hashlib
import math
import os
import platform
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from ..build import kernel
from ..core import deps, proc
from ..core.platforms import Arch, Mode
from ..core.proc import LabError
from ..core.settings import Settings
from ..host import boot
from . import provenance
from ..series import selection
from .cases import Case
from .store import Figures

OnResult = Callable[[Case, Figures], None]

# A case may take this many times its usual seconds before it counts as hung.
_PATIENCE = 20


class Host(Protocol):
    header: dict[str, Any]   # its part of a saved run's

    def run(self, cases: Sequence[Case], on_result: OnResult) -> None:
        """Run cases that share a boot, and report each as it ends."""


def parse(line: str, program: str) -> Figures | None:
    """Return the numbers of a line "PROGRAM: key=value ...", and no words."""
    if not re.fullmatch(rf"{program}:( +\w+=\S+)+ *", line):
        return None
    figures: Figures = {}
    for name, text in re.findall(r"(\w+)=(\S+)", line):
        try:
            figures[name] = int(text, 16) if text.startswith("0x") else float(text)
        except ValueError:
            continue
    if not all(map(math.isfinite, figures.values())):
        raise LabError(f"a figure is not a number in '{line}'")
    return figures


def memory_mib() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def describe_kernel(version: str, image: bytes, config: str) -> dict[str, str]:
    return {"version": version, "image": hashlib.sha256(image).hexdigest(),
            "config": " ".join(re.findall(r"^CONFIG_(\w+=.*)$", config, re.M))}


def describe(paths: Iterable[Path], emulator: str = "") -> dict[str, Any]:
    """This machine, and the files that the host is given."""
    kit = hashlib.sha256()
    for path in sorted(paths, key=lambda path: path.name):
        kit.update(os.fsencode(path.name) + path.read_bytes())
    model = re.search(r"^(?:model name|cpu|CPU part)\s*: (.*)$",
                      Path("/proc/cpuinfo").read_text(), re.M)
    return {"kit": kit.hexdigest(), "machine": {
        "cpu": model[1] if model else platform.machine(), "cores": proc.cores(),
        "memory_gib": round(memory_mib() / 1024), "emulator": emulator}}


class Emulated:
    """Boots a side's kernel afresh for each call of run()."""

    def __init__(self, settings: Settings, arch: Arch, mode: Mode, clock: str,
                 cases: Sequence[Case], program: str, files: Sequence[Path]) -> None:
        if clock == "wall" and proc.cores() < 2:
            raise LabError("in wall time the host has two CPUs, which need two cores")
        self.settings, self._mode, self._clock = settings, mode, clock
        self._program, self._files = program, files
        sides = {case.side.kernel: case.side for case in cases}
        self.kernels = {}
        for name, side in sides.items():
            own = settings.changed(TOPICS=",".join(side.topics)) if side.topics else settings
            self.kernels[name] = kernel.build(own, arch, side.patched, side.flavor)
        deps.require(settings, deps.to_boot(arch, mode))
        self.header: dict[str, Any] = {
            "host": "emulated", "mode": mode.name,
            "flavor": self.kernels[cases[0].side.kernel].flavor.name,
            **describe({*files, *(path for case in cases for path in case.boot.files)},
                       boot.emulator(arch, mode)),
            "kernels": {name: describe_kernel(built.version, built.image.read_bytes(),
                                              (built.build_dir / ".config").read_text())
                        for name, built in self.kernels.items()},
            "patches": provenance.measured(settings)}
        swap = cases[0].boot.swap or settings.swap
        if swap.on_disk:
            self.header["swap"] = str(swap)
        if names := selection.present(settings):
            self.header |= {"topics": names, "selection": selection.label(settings)}

    def run(self, cases: Sequence[Case], on_result: OnResult,
            options: Sequence[str] = ()) -> None:
        """QEMU gets `options`."""
        pending, side, needs = list(cases), cases[0].side, cases[0].boot
        script = [*needs.setup, *side.setup]
        for case in cases:
            script += [shlex.join(["echo", f"case {case.side.name}: {case}"]), case.command]

        def on_line(line: str) -> None:
            if (figures := parse(line, self._program)) is not None:
                if not pending:
                    raise LabError(f"no case is left for the result '{line}'")
                on_result(pending.pop(0), figures)

        console = boot.run(
            self.settings, self.kernels[side.kernel], self._mode, "\n".join(script),
            [*self._files, *needs.files], name=f"{self._program}{cases[0].round}",
            icount=self._clock == "icount", memory=f"{needs.memory_mib}M",
            append=needs.append, options=options, on_line=on_line,
            timeout=200 + _PATIENCE * max(20, *(case.seconds for case in cases)),
            renew=f"{self._program}:", swap=needs.swap or self.settings.swap)
        if pending:
            raise LabError(f"{pending[0]} gave no result: see {console.log}")
