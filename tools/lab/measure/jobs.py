# SPDX-License-Identifier: GPL-2.0
"""programs/measure/cost.c, on which most studies that count instructions are built."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ..core.platforms import Arch, Mode
from ..core.proc import LabError
from .cases import BATCHING, STEADY, Boot, Case, Side
from .store import Figures, Params, Run
from .study import Study

# The keys of its costs, and what they are called.
WORKS = {"idle": "aging, idle", "hot": "aging, all hot", "reclaim": "reclaim"}
PAGES = {False: "base pages", True: "THP"}
# x86 is still probing for a PS/2 mouse when the script starts.
AFTER_PROBES = Boot((*STEADY, "sleep 5"))

_MIB = 1 << 20


@dataclass(frozen=True)
class Job:
    """One run of the program."""

    test: str              # aging or reclaim
    enabled: int           # lru_gen/enabled
    owner: str = "guest"   # or process, hpt, nested
    thp: bool = False
    locked: bool = False   # kvm.lockless_aging=0
    mib: int = 0           # of each owner, if not the test's own size
    owners: int = 1
    hot: str = ""          # "N/M" of the folios, if not the test's own share

    def unbatched(self, locked: bool = False) -> "Job":
        """Without `locked`, this is the job on the base, which has neither switch."""
        return replace(self, enabled=self.enabled & ~BATCHING, locked=locked)

    def as_process(self) -> "Job":
        return replace(self, owner="process", locked=False)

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
        words = [f"cost -o {self.owner} -n {self.pages(arch)} -e {self.enabled:#x}"]
        if self.thp:
            words.append("-t")
        if self.locked:
            words.append("-l 0")
        if self.owners > 1:
            words.append(f"-c {self.owners}")
        if self.hot:
            words.append(f"-H {self.hot}")
        return " ".join([*words, self.test])

    def case(self, arch: Arch, side: Side, params: Params | None = None,
             boot: Boot = Boot()) -> "JobCase":
        job = self if side.patched else self.unbatched()
        return JobCase(side, params or asdict(job), job.command(arch), boot, label=str(job),
                       job=job)

    def __str__(self) -> str:
        words = [self.test, self.owner, PAGES[self.thp], f"enabled={self.enabled:#x}"]
        if self.locked:
            words.append("lockless_aging=0")
        if self.mib:
            words.append(f"{self.owners} x {self.mib} MiB")
        if self.hot:
            words.append(f"{self.hot} hot")
        return ", ".join(words)


@dataclass(frozen=True)
class JobCase(Case):
    job: Job = Job("", 0)


def test_of(key: str) -> str:
    """The test that yields a figure."""
    return "aging" if key in ("idle", "hot", "first_pass", "first_round") else "reclaim"


def job_for(key: str, mode: Mode, **changes: Any) -> Job:
    """A guest's, with the kernel's defaults."""
    return Job(test_of(key), mode.enabled, **changes)


def works(mode: Mode) -> dict[str, str]:
    """Those of WORKS that a mode has."""
    return {key: name for key, name in WORKS.items() if mode.walks or key == "reclaim"}


def has_lock_switch(arch: Arch) -> bool:
    """Is there a kvm.lockless_aging? x86 never takes mmu_lock to age."""
    return arch.name != "x86"


class Counting(Study):
    """A study whose cases are jobs."""

    program = "cost"
    topics = ("aging",)

    def modes(self, arch: Arch) -> list[Mode]:
        if self.in_full and self.settings.flavor != "default":
            raise LabError(f"{self.name} uses the default kernels: "
                           f"leave out FLAVOR={self.settings.flavor}")
        return super().modes(arch)

    def accept(self, run: Run, case: Case, figures: Figures) -> Figures:
        """The kernel's own account must be what was asked for."""
        if not isinstance(case, JobCase):
            return figures
        job, locked = case.job, figures.get("aging_locked")
        if figures["enabled"] != job.enabled:
            raise ValueError(f"lru_gen/enabled read {int(figures['enabled']):#x}")
        if job.owner == "process" or not case.side.patched:
            return figures
        if run.mode.lockless and job.owner == "guest" and not job.locked:
            if locked or not figures.get("aging_lockless"):
                raise ValueError("the statistics do not show lockless aging")
        elif not locked:
            raise ValueError("the statistics do not show aging under mmu_lock")
        return figures
