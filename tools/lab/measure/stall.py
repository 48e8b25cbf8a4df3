# SPDX-License-Identifier: GPL-2.0
"""make stall: time a vCPU's faults while a second CPU ages its memory."""

from statistics import median

from ..build import kernel, userspace
from ..core import markdown, platforms, proc
from ..core.platforms import Arch, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from . import sampling
from .sampling import Figures

_SIDES = ("base", "series")
_COLUMNS = (
    ("wait_us", "total wait for mmu_lock, us"),
    ("waits", "waits"),
    ("p999_us", "99.9th percentile of a fault, us"),
    ("median_us", "median fault, us"),
    ("passes", "aging passes"),
)

Samples = dict[str, list[Figures]]


def rounds(settings: Settings) -> int:
    text = settings.get("ROUNDS", "5")
    if not text.isdecimal() or not int(text):
        raise LabError(f"ROUNDS must be a positive number, not '{text}'")
    return int(text)


def arches(settings: Settings) -> list[Arch]:
    """Those of ARCH that age under mmu_lock on the base; by default, all."""
    asked = (settings.arches if settings.get("ARCH")
             else platforms.ARCHES.values())
    chosen = [arch for arch in asked if sampling.has_lock_switch(arch)]
    if not chosen:
        raise LabError("x86 ages without mmu_lock on the base too: "
                       "use ARCH=arm64 or ARCH=powerpc")
    return chosen


def sample(settings: Settings, arch: Arch, mode: Mode, count: int) -> Samples:
    """Boot the two kernels in turn. This is wall time: one at a time."""
    program = userspace.build(settings, arch, ["lab/measure/stall"])
    kernels = {side: kernel.build(settings, arch, patched=side == "series")
               for side in _SIDES}
    samples: Samples = {side: [] for side in _SIDES}
    for number in range(1, count + 1):
        for side in _SIDES if number % 2 else reversed(_SIDES):
            say(f"{arch.name}/{mode.name} [{number}/{count}] {side}")
            console = boot.run(settings, kernels[side], mode, "stall", program,
                               name=f"stall{number}", smp=2, timeout=600)
            results = sampling.parse(console.lines, "stall")
            if len(results) != 1:
                raise LabError(f"the result is missing: see {console.log}")
            samples[side] += results
    return samples


def table(samples: Samples) -> str:
    def cell(side: str, key: str) -> str:
        values = [figures[key] for figures in samples[side]]
        return (f"{median(values):,.0f} "
                f"({min(values):,.0f} to {max(values):,.0f})")

    return markdown.table(("emulated, wall time", *_SIDES),
                          [[name, *(cell(side, key) for side in _SIDES)]
                           for key, name in _COLUMNS])


def waits_less(samples: Samples) -> bool:
    """Every round of the series must beat every round of the base."""
    return (max(figures["wait_us"] for figures in samples["series"])
            < min(figures["wait_us"] for figures in samples["base"]))


def main(settings: Settings) -> int:
    count = rounds(settings)
    hosts = [(arch, mode) for arch in arches(settings)
             for mode in settings.modes(arch)[:1]]
    if proc.cores() < 2:
        raise LabError("two CPUs cannot contend on a machine with one core")
    missed = False
    for arch, mode in hosts:
        samples = sample(settings, arch, mode, count)
        met = waits_less(samples)
        missed |= not met
        print(f"\n### {arch.name} ({mode.name})\n\n"
              f"{samples['base'][0]['faults']:,.0f} faults a round, aged by "
              + ("MGLRU's walk" if mode.walks else "idle page tracking")
              + f". Median and range of {count} rounds.\n\n"
              f"{table(samples)}\n\n"
              "The vCPU waits less for mmu_lock than on the base: "
              + ("met" if met else "MISSED"), flush=True)
    return int(missed)
