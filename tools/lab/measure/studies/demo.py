# SPDX-License-Identifier: GPL-2.0
"""age a real KVM guest with the series off, then on"""

from collections.abc import Iterator

from ...build import kernel, tool, userspace
from ...core.platforms import Arch, Mode
from ...host import boot
from .. import hosts
from ..cases import BATCHING, STEADY, Case, Side
from ..huge import HugeReplay
from ..jobs import PAGES, Counting, Job, has_lock_switch, test_of, works
from ..store import Figures, Run
from ..tables import Table, number

_SIDES = ("off", "on", "plain process")
_HUGE_REPLAY = HugeReplay("demo", "mixed")
_HUGE_SIDES = ("THP, off", "THP, on", "no THP")


def _huge_script(arch: Arch, mode: Mode) -> str:
    """One replay for each of _HUGE_SIDES, if the kernel watches huge pages."""
    replays = [_HUGE_REPLAY.command(arch, thp=True, enabled=mode.enabled & ~BATCHING),
               _HUGE_REPLAY.command(arch, thp=True), _HUGE_REPLAY.command(arch, thp=False)]
    return "\n".join([*STEADY, "grep -q ^thp_watch_start /proc/vmstat || exit 0", *replays])


def _huge_table(replays: list[Figures]) -> Table:
    rows = []
    for side, figures in zip(_HUGE_SIDES, replays, strict=True):
        rows.append([side, number(figures["page_ins"]),
                     f"{figures['page_ins'] / figures['exact']:.2f}x",
                     f"{figures['served_percent']:.0f}%",
                     f"{figures['dense_mapped']:.0f} of {figures['dense']:.0f}"])
    return Table(
        "A guest of which half fits. It uses a quarter of its huge pages in full, and a tenth of "
        "half of them.\nWith bit 0x0008 on, reclaim looks inside them, and splits the partly used "
        "ones.", ("memory", "page-ins", "against an exact LRU", "accesses served huge",
                  "fully used and mapped huge"), rows)


class Demo(Counting):
    """One patched kernel."""

    survives_conflicts = True

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        for thp in PAGES:
            for test in dict.fromkeys(map(test_of, works(mode))):
                on = Job(test, mode.enabled, thp=thp)
                jobs = (on.unbatched(locked=has_lock_switch(arch)), on, on.as_process())
                for side, job in zip(_SIDES, jobs):
                    yield job.case(arch, Side(side), {"test": test, "thp": thp})

    def _show_huge_pages(self, built: kernel.Kernel, mode: Mode) -> None:
        replays: list[Figures] = []

        def on_line(line: str) -> None:
            if figures := hosts.parse(line, "victims"):
                replays.append(figures)

        boot.run(self.settings, built, mode, _huge_script(built.arch, mode),
                 userspace.build(self.settings, built.arch, ["lab/measure/victims"]),
                 icount=True, on_line=on_line)
        if replays:
            print(f"\n{_huge_table(replays)}", flush=True)

    def finish(self, arch: Arch, mode: Mode) -> None:
        built = kernel.build(self.settings, arch)
        self._show_huge_pages(built, mode)
        programs = userspace.build(self.settings, arch, ["lab/measure/wss", tool.NAME])
        print(f"\nkvm_mem wss, then kvm_mem, in the emulated {arch.name} host. "
              "The guest has 64 MiB, and uses a quarter:\n", flush=True)
        boot.run(self.settings, built, mode,
                 f"wss -v -n {(64 << 20) // arch.page_size} | grep -v '^Random seed'", programs,
                 icount=True, on_line=print)

    def tables(self, run: Run) -> dict[str, Table]:
        rows = []
        for thp, memory in PAGES.items():
            for key, work in works(run.mode).items():
                off, on, process = (run.find(side, test=test_of(key), thp=thp)[key]
                                    for side in _SIDES)
                rows.append([memory, work, *map(number, (off, on, process)), f"{off / on:.2f}x"])
                # A THP's surcharge is too small a difference to take a ratio of.
                if key == "reclaim" and not thp and on > process:
                    rows.append([memory, "reclaim, above a process", number(off - process),
                                 number(on - process), "",
                                 f"{(off - process) / (on - process):.2f}x"])
        off_means = "bit 0x0008 of lru_gen/enabled is clear"
        if has_lock_switch(run.arch):
            off_means += ", and kvm.lockless_aging=0"
        caption = ["A KVM guest on the patched kernel. Emulated instructions a page; for reclaim, "
                   "an evicted page.", f"Off: {off_means}. Gain: off divided by on.",
                   "A THP is aged in one call either way: batching does not help it."]
        if not run.mode.walks:
            caption.append("MGLRU walks no page tables on this host: all of its aging is part of "
                           "reclaim.")
        return {"gain": Table("\n".join(caption), ("memory", "work", *_SIDES, "gain"), rows, 2)}
