# SPDX-License-Identifier: GPL-2.0
"""make bench W=scaling: the cost a page by memory, VMs and hot share."""

from fractions import Fraction

from ..build import kernel, userspace
from ..core import markdown, platforms
from ..core.platforms import Arch, Mode
from ..core.settings import Settings
from . import goals
from .sampling import AFTER_PROBES, PROGRAM, Params, Run, Sample, find, run_all, sample, study_mode

ARCHES = tuple(platforms.ARCHES)
MINUTES = 5.0

FLAT = 1.10   # the most that a cost may be, against the usual size's

_GROWTH = ((1, 1), (10, 1), (1, 4), (1, 16))   # times the usual memory, VMs
_HOT = ("0/1", "1/3", "2/3", "1/1")
_PAGES = {False: "base pages", True: "THP"}
_WHY = {"pgscan": "pages isolated an eviction", "hot_percent": "hot evictions, %"}


def usual_mib(arch: Arch, thp: bool) -> int:
    """Reclaim takes a 32nd at a time: at least a THP, or 32 base pages."""
    return 64 if thp or arch.page_size > 4096 else 16


def plan(arch: Arch, mode: Mode, side: str) -> dict[Run, Params]:
    """A kernel's runs, each with the parameters of its sample."""
    runs: dict[Run, Params] = {}
    for thp in _PAGES:
        points = [(1, 1, hot) for hot in _HOT]
        owners = ["guest"]
        if side == "series":
            points += [(times, vms, "") for times, vms in _GROWTH]
            # A THP's surcharge is lost in the cost of compressing it.
            owners += ["process"] * (not thp)
        for test in ["aging"] * mode.walks + ["reclaim"]:
            for times, vms, hot in points:
                for owner in owners:
                    run = Run(test, mode.enabled, owner, thp, owners=vms, hot=hot,
                              mib=times * usual_mib(arch, thp))
                    runs[run if side == "series" else goals.on_base(run)] = {
                        "test": test, "owner": owner, "thp": thp,
                        "times": times, "vms": vms, "hot": hot or "usual"}
    return runs


def measure(settings: Settings, arch: Arch) -> list[Sample]:
    mode = study_mode(settings, arch)
    program = userspace.build(settings, arch, [PROGRAM])
    samples = []
    for side in ("series", "base"):
        runs = plan(arch, mode, side)
        built = kernel.build(settings, arch, side == "series")
        results = run_all(settings, built, mode, program, list(runs), "scaling",
                          AFTER_PROBES)
        samples += [sample("scaling", side, params, results[run])
                    for run, params in runs.items()]
    return samples


def _cost(samples: list[Sample], key: str, thp: bool, side: str = "series",
          owner: str = "guest", times: int = 1, vms: int = 1,
          hot: str = "usual") -> float:
    if key == "surcharge":
        guest, process = (_cost(samples, "reclaim", thp, side, who, times, vms, hot)
                          for who in ("guest", "process"))
        return guest - process
    return find(samples, side, test="aging" if key in ("idle", "hot") else "reclaim",
                owner=owner, thp=thp, times=times, vms=vms, hot=hot)[key]


def _growth_table(samples: list[Sample], walks: bool) -> str:
    names = {"idle": "aging, idle", "hot": "aging, all hot"} if walks else {}
    names["reclaim"] = "reclaim"
    rows = []
    for thp, pages in _PAGES.items():
        extra = {} if thp else {"surcharge": "reclaim surcharge"}
        for key, name in {**names, **extra}.items():
            costs = [_cost(samples, key, thp, times=times, vms=vms)
                     for times, vms in _GROWTH]
            worst = max(costs[1:]) / costs[0]
            rows.append([pages, name, *map(markdown.number, costs), f"{worst:.3f}",
                         "flat" if worst <= FLAT else "GROWS"])
        if not thp:
            rows.append([pages, _WHY["pgscan"], *(
                markdown.number(_cost(samples, "pgscan", thp, times=times, vms=vms))
                for times, vms in _GROWTH), "", ""])
    return markdown.table(
        ("memory", "series", "usual",
         *(f"{vms} VMs" if vms > 1 else f"{times} x memory"
           for times, vms in _GROWTH[1:]), "worst / usual", "result"), rows, 2)


def _hot_table(samples: list[Sample], walks: bool) -> str:
    names = {"hot": "aging"} if walks else {}
    names["reclaim"] = "reclaim"
    lines = {"base": ("base", "guest"), "series": ("series", "guest"),
             "plain process": ("series", "process")}
    rows = []
    for thp, pages in _PAGES.items():
        why = {} if thp else _WHY
        rows += [[pages, name, line,
                  *(markdown.number(_cost(samples, key, thp, side, owner, hot=hot))
                    for hot in _HOT)]
                 for key, name in {**names, **why}.items()
                 for line, (side, owner) in lines.items()
                 if not thp or owner == "guest"]
    return markdown.table(
        ("memory", "figure", "of",
         *(f"{float(Fraction(hot)):.0%} hot" for hot in _HOT)), rows, 3)


def render(samples: list[Sample]) -> str:
    walks = any(each["params"]["test"] == "aging" for each in samples)
    usual = [find(samples, "series", test="reclaim", owner="guest", thp=thp,
                  times=1, vms=1, hot="usual") for thp in _PAGES]
    base, huge = (round(run["pages"] * run["page_size"]) >> 20 for run in usual)
    return "\n\n".join((
        f"Emulated instructions a page. The usual is one VM with {base} MiB in "
        f"base pages, or {huge} MiB in THP, and each further VM has as much. "
        f"A cost is flat if it is at most {FLAT:.2f} times the usual.",
        _growth_table(samples, walks),
        "The usual VM, by the share of its memory that is hot:",
        _hot_table(samples, walks)))
