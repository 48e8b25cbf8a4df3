# SPDX-License-Identifier: GPL-2.0
"""age a real KVM guest with the series off, then on"""

from collections.abc import Iterator

from ...build import kernel, tool, userspace
from ...core.platforms import Arch, Mode
from ...host import boot
from ..cases import Case, Side
from ..jobs import PAGES, Counting, Job, has_lock_switch, test_of, works
from ..store import Run
from ..tables import Table, number

_SIDES = ("off", "on", "plain process")


class Demo(Counting):
    """One patched kernel."""

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        for thp in PAGES:
            for test in dict.fromkeys(map(test_of, works(mode))):
                on = Job(test, mode.enabled, thp=thp)
                jobs = (on.unbatched(locked=has_lock_switch(arch)), on, on.as_process())
                for side, job in zip(_SIDES, jobs):
                    yield job.case(arch, Side(side), {"test": test, "thp": thp})

    def finish(self, arch: Arch, mode: Mode) -> None:
        built = kernel.build(self.settings, arch)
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
        return {"gain": Table(
            "A KVM guest on the patched kernel. Emulated instructions a page; for reclaim, an "
            "evicted page.\nOff: bit 0x0008 of lru_gen/enabled is clear"
            + ", and kvm.lockless_aging=0" * has_lock_switch(run.arch)
            + ". Gain: off divided by on.\n"
            "A THP is aged in one call either way: batching does not help it."
            + "\nMGLRU walks no page tables on this host: all of its aging is part of reclaim."
            * (not run.mode.walks), ("memory", "work", *_SIDES, "gain"), rows, 2)}
