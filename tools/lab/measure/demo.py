# SPDX-License-Identifier: GPL-2.0
"""make demo: one patched kernel and one boot, with the series off, then on."""

from ..build import kernel, userspace
from ..core import markdown
from ..core.platforms import Arch, Mode
from ..core.settings import Settings
from . import sampling
from .sampling import BATCHING, Figures, Run

_FIGURES = {
    "aging": (("idle", "aging, idle"), ("hot", "aging, all hot")),
    "reclaim": (("reclaim", "reclaim"),),
}

Trio = tuple[Run, Run, Run]


def plan(arch: Arch, mode: Mode) -> list[Trio]:
    """For each workload: the guest with both switches off, on, a process."""
    tests = ("aging", "reclaim") if mode.walks else ("reclaim",)
    return [(Run(test, mode.enabled & ~BATCHING, thp=thp,
                 locked=sampling.has_lock_switch(arch)),
             Run(test, mode.enabled, thp=thp),
             Run(test, mode.enabled, "process", thp))
            for thp in (False, True) for test in tests]


def table(trios: list[Trio], results: dict[Run, Figures]) -> str:
    rows = []
    for trio in trios:
        memory = "THP" if trio[0].thp else "base pages"
        for key, name in _FIGURES[trio[0].test]:
            off, on, process = (results[run][key] for run in trio)
            rows.append([memory, name,
                         *map(markdown.number, (off, on, process)),
                         f"{off / on:.2f}x"])
            # A THP's surcharge is too small a difference to take a ratio of.
            if key == "reclaim" and not trio[0].thp and on > process:
                rows.append([memory, "reclaim, above a process",
                             markdown.number(off - process),
                             markdown.number(on - process), "",
                             f"{(off - process) / (on - process):.2f}x"])
    return markdown.table(
        ("memory", "work", "off", "on", "plain process", "gain"), rows, 2)


def legend(arch: Arch, mode: Mode) -> str:
    lines = ["Off: bit 0x0008 of lru_gen/enabled is clear"
             + ", and kvm.lockless_aging=0" * sampling.has_lock_switch(arch)
             + ". Gain: off divided by on.",
             "A THP is aged in one call either way: batching does not help it."]
    if not mode.walks:
        lines.append("MGLRU walks no page tables on this host: "
                     "all of its aging is part of reclaim.")
    return "\n".join(lines)


def main(settings: Settings) -> int:
    hosts = [(arch, mode) for arch in settings.arches
             for mode in settings.modes(arch)[:1]]
    for arch, mode in hosts:
        built = kernel.build(settings, arch, patched=True)
        program = userspace.build(settings, arch, [sampling.PROGRAM])
        trios = plan(arch, mode)
        results = sampling.run_all(settings, built, mode, program,
                                   [run for trio in trios for run in trio],
                                   "demo")
        print(f"\nA KVM guest on {arch.name} ({mode.name}), Linux "
              f"{built.version} with the series.\n"
              "Emulated instructions a page; for reclaim, an evicted page.\n\n"
              f"{table(trios, results)}\n\n{legend(arch, mode)}", flush=True)
    return 0
