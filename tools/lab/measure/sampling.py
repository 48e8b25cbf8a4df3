# SPDX-License-Identifier: GPL-2.0
"""Run programs/measure/cost.c in a host that counts instructions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..build.kernel import Kernel
from ..core.platforms import Arch, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot

PROGRAM = "lab/measure/cost"
BATCHING = 0x0008

Figures = dict[str, float]
Params = dict[str, str | int | bool]
Sample = dict[str, Any]   # as make bench saves it

_MIB = 1 << 20
_BOOT_SECONDS = 120
_RUN_SECONDS = 120

STEADY_HOST = (
    # Where mappings land decides how many page tables a pass visits.
    "echo 0 > /proc/sys/kernel/randomize_va_space",
    # The per-CPU free lists would size themselves by the runs before, which
    # changes the cost of freeing an evicted page.
    "echo 8 > /proc/sys/vm/percpu_pagelist_high_fraction",
)
# x86 is still probing for a PS/2 mouse when the script starts.
AFTER_PROBES = ("sleep 5",)


@dataclass(frozen=True)
class Run:
    """One run of the program."""

    test: str              # aging or reclaim
    enabled: int           # lru_gen/enabled
    owner: str = "guest"   # or process, hpt, nested
    thp: bool = False
    locked: bool = False   # kvm.lockless_aging=0
    mib: int = 0           # of each owner, if not the test's own size
    owners: int = 1
    hot: str = ""          # "N/M" of the folios, if not the test's own share

    def pages(self, arch: Arch) -> int:
        if self.mib:
            return self.mib * _MIB // arch.page_size
        if self.thp:
            # Reclaim takes a 32nd at a time, which must be a whole THP.
            size = 256 * _MIB if self.test == "aging" else 64 * _MIB
            return size // arch.page_size
        if self.test == "aging":
            return 16384
        return min(8192, 256 * _MIB // arch.page_size)

    def command(self, arch: Arch) -> str:
        return (f"cost -o {self.owner} -n {self.pages(arch)} "
                f"-e {self.enabled:#x}{' -t' * self.thp}"
                f"{' -l 0' * self.locked}"
                + f" -c {self.owners}" * (self.owners > 1)
                + f" -H {self.hot}" * bool(self.hot) + f" {self.test}")

    def __str__(self) -> str:
        return (f"{self.test}, {self.owner}, "
                f"{'THP' if self.thp else 'base pages'}, "
                f"enabled={self.enabled:#x}"
                + ", lockless_aging=0" * self.locked
                + f", {self.owners} x {self.mib} MiB" * bool(self.mib)
                + f", {self.hot} hot" * bool(self.hot))


def has_lock_switch(arch: Arch) -> bool:
    """Is there a kvm.lockless_aging? x86 never takes mmu_lock to age."""
    return arch.name != "x86"


def parse(lines: Iterable[str], program: str) -> list[Figures]:
    """Return the numbers of each "PROGRAM: key=value ..." line."""
    results = []
    for line in lines:
        name, _, fields = line.partition(": ")
        if name == program:
            pairs = (field.partition("=") for field in fields.split())
            results.append({
                key: int(value, 16) if key == "enabled" else float(value)
                for key, _, value in pairs if key != "owner"})
            if not all(map(math.isfinite, results[-1].values())):
                raise LabError(f"a figure is not a number in '{line}'")
    return results


def study_mode(settings: Settings, arch: Arch) -> Mode:
    """The mode for make bench's stages, scaling and profile."""
    if settings.flavor != "default":
        raise LabError("stages, scaling and profile use the default kernels: "
                       f"leave out FLAVOR={settings.flavor}")
    return (settings.modes(arch) or arch.modes)[0]


def sample(workload: str, side: str, params: Params, values: Figures) -> Sample:
    return {"workload": workload, "side": side, "params": params, "round": 0,
            "values": values}


def find(samples: Iterable[Sample], side: str, **params: object) -> Figures:
    """Return the values of the sample that has exactly these parameters."""
    for candidate in samples:
        if (candidate["side"], candidate["params"]) == (side, params):
            return dict(candidate["values"])
    raise LookupError(f"{side} has no sample with {params}")


def mismatch(run: Run, mode: Mode, patched: bool,
             figures: Figures) -> str | None:
    """Say how the kernel's own account differs from what was asked for."""
    if figures["enabled"] != run.enabled:
        return f"lru_gen/enabled read {int(figures['enabled']):#x}"
    if run.owner == "process" or not patched:
        return None
    locked = figures.get("aging_locked")
    if mode.lockless and run.owner == "guest" and not run.locked:
        if locked or not figures.get("aging_lockless"):
            return "the statistics do not show lockless aging"
    elif not locked:
        return "the statistics do not show aging under mmu_lock"
    return None


def run_all(settings: Settings, kernel: Kernel, mode: Mode,
            program: Sequence[Path], runs: Sequence[Run],
            name: str, first: Sequence[str] = (),
            options: Sequence[str] = ()) -> dict[Run, Figures]:
    """Make all the runs in one boot, and tell the user of each.

    The host starts with the commands `first`, and QEMU gets `options`.
    """
    where = (f"{kernel.arch.name}/{mode.name} "
             + ("series" if kernel.patched else "base"))
    script = [*STEADY_HOST, *first]
    for number, run in enumerate(runs, 1):
        script += [f"echo 'progress: [{number}/{len(runs)}] {run}'",
                   run.command(kernel.arch)]

    def progress(line: str) -> None:
        if line.startswith("progress: "):
            say(f"{where} {line.removeprefix('progress: ')}")

    say(f"{where}: booting")
    console = boot.run(settings, kernel, mode, "\n".join(script), program,
                       name=name, icount=True, on_line=progress,
                       options=options,
                       timeout=_BOOT_SECONDS + _RUN_SECONDS * len(runs))
    results = parse(console.lines, "cost")
    if len(results) != len(runs):
        raise LabError(f"a result is missing: see {console.log}")
    for run, figures in zip(runs, results):
        if problem := mismatch(run, mode, kernel.patched, figures):
            raise LabError(f"{where} {run}: {problem}: see {console.log}")
    return dict(zip(runs, results))
