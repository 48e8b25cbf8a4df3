# SPDX-License-Identifier: GPL-2.0
"""make unmap: what unmapping an arm64 guest costs, on the base and the series."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..build import kernel, userspace
from ..build.kernel import Kernel
from ..core import markdown, platforms, proc
from ..core.platforms import Flavor, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from . import sampling
from .sampling import Figures

_ARCH = platforms.ARCHES["arm64"]
_FLAVOR = Flavor("tlbis", "arm64", like_default=True, patches=("tlbis",),
                 patch_base=True)
_GIB = 1 << 20  # sizes are in KiB
_V1, _N1 = "neoverse-v1", "neoverse-n1"
HOSTS = {_V1: platforms.mode(_ARCH, "fwb"),
         _N1: platforms.mode(_ARCH, "vhe"),
         "cortex-a57": platforms.mode(_ARCH, "nvhe"),
         "max": platforms.mode(_ARCH, "nested")}
_FIGURES = {"map": "instructions to map a page",
            "unmap": "instructions to unmap a page",
            "tlbis": "TLB invalidations",
            "hold": "longest hold, instructions"}


@dataclass(frozen=True)
class Run:
    path: str
    kib: int = _GIB // 16
    thp: bool = False
    waiter: bool = False

    def command(self) -> str:
        # The nested host's other VMs are to be ordinary ones.
        return (f"NV={int(self.path.startswith('nested'))} unmap"
                f"{' -t' * self.thp}{' -w' * self.waiter} {self.path} {self.kib}")

    def __str__(self) -> str:
        size = f"{self.kib >> 10} MiB" if self.kib >> 10 else f"{self.kib} KiB"
        return f"{self.path}, {size}" + ", THP" * self.thp


LARGE = Run("delete", _GIB, waiter=True)


def plan(cpu: str) -> list[Run]:
    runs = [Run(path) for path in ("delete", "dontneed", "munmap", "exit",
                                   "munmap_exit")]
    runs += [Run("delete", _GIB // 4, thp=True), Run("pages", 8192),
             Run("untouched_pages", 8192)]
    return (runs + [LARGE] * (cpu in (_V1, _N1))
            + [Run("nested_pages", 4)] * (cpu == "max"))


def limits(cpu: str, run: Run) -> dict[str, float]:
    """The figures to show, and the most that each may be of the base's."""
    if run == LARGE:
        return {"unmap": 2 / 3 if cpu == _V1 else 1.02, "tlbis": 0.01,
                "hold": 0.25}
    return {**({"map": 1.02} if run.path in ("delete", "pages") else {}),
            "unmap": 1.02,
            # An nVHE host's invalidations are at EL2, and are not counted.
            **({} if HOSTS[cpu].name == "nvhe" else {"tlbis": 1.0})}


def rows(cpu: str, run: Run, base: Figures, series: Figures) -> list[list[str]]:
    def number(key: str, value: float) -> str:
        return f"{value:,.0f}" if key == "tlbis" else markdown.number(value)

    return [[cpu, str(run), _FIGURES[key], number(key, base[key]),
             number(key, series[key]),
             f"{series[key] / base[key]:.4f}" if base[key] else "",
             f"{limit:.2f}",
             "met" if series[key] <= limit * base[key] else "MISSED"]
            for key, limit in limits(cpu, run).items()]


def _measure(settings: Settings, built: Kernel, mode: Mode, program: list[Path],
             runs: list[Run]) -> list[Figures]:
    say(f"{mode.cpu}, {'series' if built.patched else 'base'}: "
        f"{len(runs)} runs")
    script = [*sampling.STEADY_HOST, *(run.command() for run in runs)]
    console = boot.run(settings, built, mode, "\n".join(script), program,
                       name="unmap", icount=True, timeout=1800)
    results = sampling.parse(console.lines, "unmap")
    if len(results) != len(runs):
        raise LabError(f"a result is missing: see {console.log}")
    return results


def main(settings: Settings) -> int:
    words = settings.words("T") or [""]
    cpus = [cpu for cpu in HOSTS if any(word in cpu for word in words)]
    if not cpus:
        raise LabError(f"no CPU matches T: use {', '.join(HOSTS)}")
    program = userspace.build(settings, _ARCH, ["lab/measure/unmap"])
    kernels = [kernel.build(settings, _ARCH, patched, _FLAVOR)
               for patched in (False, True)]
    pool = ThreadPoolExecutor(proc.cores())
    try:
        jobs = {cpu: [pool.submit(_measure, settings, built, HOSTS[cpu],
                                  program, plan(cpu)) for built in kernels]
                for cpu in cpus}
        table = [row for cpu, (base, series) in jobs.items()
                 for run, *sides in zip(plan(cpu), base.result(), series.result())
                 for row in rows(cpu, run, *sides)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    print(f"\nLinux {kernels[0].version}, arm64 with 4 KiB pages, emulated.\n")
    print(markdown.table(("CPU", "unmap", "figure", "base", "series", "ratio",
                          "at most", "result"), table, 3))
    missed = [row[-1] for row in table].count("MISSED")
    print(f"\n{len(table) - missed} met, {missed} missed")
    return int(bool(missed))
