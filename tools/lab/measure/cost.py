# SPDX-License-Identifier: GPL-2.0
"""make cost: count instructions on the base and on the series, and compare."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from ..build import kernel, userspace
from ..core import markdown, proc
from ..core.platforms import Arch, Mode
from ..core.settings import Settings
from . import goals, sampling
from .goals import Goal, Results, Share
from .sampling import BATCHING, Run


@dataclass(frozen=True)
class Host:
    """One mode's results on both kernels."""

    arch: Arch
    mode: Mode
    base: Results
    series: Results


def stages(arch: Arch, mode: Mode, key: str) -> dict[str, Run]:
    """The guest's run in each position of the two switches."""
    both = goals.run_for(key, mode)
    lockless = replace(both, enabled=both.enabled & ~BATCHING)
    if not sampling.has_lock_switch(arch):
        return {"unbatched": lockless, "batched": both}
    return {"locked, unbatched": replace(lockless, locked=True),
            "lockless only": lockless,
            "batched only": replace(both, locked=True),
            "both": both}


def plan(arch: Arch, mode: Mode) -> list[Run]:
    """Every run that the series has to make in a mode, once."""
    runs = [run for goal in goals.of(arch, mode) for run in goal.runs()]
    if mode == arch.modes[0]:
        runs += [run for key in goals.works(mode)
                 for run in stages(arch, mode, key).values()]
    return list(dict.fromkeys(runs))


def _goal_row(host: Host, goal: Goal) -> list[str]:
    figures = goal.figures(host.base, host.series)
    if isinstance(goal, Share):
        cells = [*(f"{figure:.2f}%" for figure in figures), ""]
    else:
        cells = [*map(markdown.number, figures),
                 f"{goal.score(host.base, host.series):.3f}"]
    return [host.mode.name, goal.name, *cells, goal.target(),
            "met" if goal.met(host.base, host.series) else "MISSED"]


def goal_table(hosts: list[Host]) -> str:
    return markdown.table(
        ("mode", "figure", "base", "series", "ratio", "at most", "result"),
        [_goal_row(host, goal) for host in hosts
         for goal in goals.of(host.arch, host.mode)], 2)


def stage_table(host: Host) -> str:
    rows = []
    for key, work in goals.works(host.mode).items():
        guest = goals.run_for(key, host.mode)
        columns = [host.base[goals.on_base(guest)],
                   *(host.series[run] for run
                     in stages(host.arch, host.mode, key).values()),
                   host.series[goals.as_process(guest)]]
        fields = {key: work, f"{key}_walk": f"{work}: walk alone"}
        for field, name in fields.items():
            if field in columns[0]:
                rows.append([name, *(markdown.number(column[field])
                                     for column in columns)])
    return markdown.table(("guest, base pages", "base",
                           *stages(host.arch, host.mode, "reclaim"),
                           "plain process"), rows)


def scan_table(host: Host) -> str:
    """What the look-around fix costs in scanning."""
    rows = []
    for run in host.series:
        if (run.test, run.owner, run.thp, run.locked) == (
                "reclaim", "guest", False, False):
            sides = host.base[goals.on_base(run)], host.series[run]
            rows.append([f"{run.enabled:#x}",
                         *(markdown.number(side[key])
                           for key in ("reclaim", "pgscan", "pgrefill")
                           for side in sides)])
    return markdown.table(
        ("enabled", *(f"{key}, {side}"
                      for key in ("reclaim", "pgscan", "pgrefill")
                      for side in ("base", "series"))), rows)


def report(hosts: list[Host], version: str) -> str:
    arch = hosts[0].arch
    parts = [f"### {arch.name}",
             f"Linux {version}. Emulated instructions a page, on base pages "
             f"of {arch.page_size // 1024} KiB unless it says THP.",
             goal_table(hosts)]
    for host in hosts:
        if host.mode == arch.modes[0]:
            parts += [f"Stages ({host.mode.name}, emulated):",
                      stage_table(host),
                      "Instructions and pages scanned for each page evicted "
                      f"from a guest ({host.mode.name}, emulated):",
                      scan_table(host)]
    return "\n\n".join(parts)


def main(settings: Settings) -> int:
    chosen = [(arch, modes) for arch in settings.arches
              if (modes := [mode for mode in settings.modes(arch)
                            if settings.get("MODE") or not mode.unmap_only])]
    jobs: dict[tuple[Arch, Mode, bool], Future[Results]] = {}
    pool = ThreadPoolExecutor(proc.cores())
    try:
        for arch, modes in chosen:
            program = userspace.build(settings, arch, [sampling.PROGRAM])
            for patched in (True, False):
                built = kernel.build(settings, arch, patched=patched)
                for mode in modes:
                    runs = plan(arch, mode)
                    if not patched:
                        runs = list(dict.fromkeys(map(goals.on_base, runs)))
                    jobs[arch, mode, patched] = pool.submit(
                        sampling.run_all, settings, built, mode, program, runs,
                        "cost")
        results = [[Host(arch, mode, jobs[arch, mode, False].result(),
                         jobs[arch, mode, True].result()) for mode in modes]
                   for arch, modes in chosen]
    finally:
        # After an error, don't sit through the boots that are left.
        pool.shutdown(wait=False, cancel_futures=True)

    verdicts = []
    for hosts in results:
        print(f"\n{report(hosts, built.version)}")
        verdicts += [goal.met(host.base, host.series) for host in hosts
                     for goal in goals.of(host.arch, host.mode)]
    print(f"\n{verdicts.count(True)} met, {verdicts.count(False)} missed")
    return 0 if all(verdicts) else 1
