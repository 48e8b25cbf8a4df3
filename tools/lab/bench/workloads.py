# SPDX-License-Identifier: GPL-2.0
"""The workloads: their sizes, and how programs/bench/bench.c is asked to run them.

A guest has one vCPU. For memcached, sort and chase, the limit comes in four steps while the guests
work, and the clock starts after they have worked twice as long again. With LIMIT=host there is no
limit: the rest of the host's memory is locked, so kswapd reclaims. That runs in wall time, and so
does a host with a swap disk, as a wait for a disk has no instructions to count.

The side series-classic is the series under the classic LRU, and locked has kvm.lockless_aging=0.
SIDES=groups runs the base, the series and, with THP off, the kernels of TOPICS=aging and
TOPICS=aging,evict.

A wrong result, an OOM kill, a hang or a run that never swaps gives no sample, and fails make bench.
So do the goals of measure/guests.py: QEMU's own pages may be at most a tenth of what is swapped,
and memcached and the chase may page in at most 1.15 times as often with THP on as with it off.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from ..core import variables as v
from ..core.platforms import Arch, Mode
from ..core.proc import LabError
from ..core.settings import Settings
from ..measure import compare
from ..measure.cases import (BASE, BATCHING, CLASSIC, LRU_GEN, SERIES, UNSWAPPABLE_ROOT, Boot,
                             Case, Side)
from ..measure.guests import GROUP_TOPICS, Guests
from ..measure.jobs import has_lock_switch
from ..measure.store import Figures, Params, Run
from . import kit
from .kit import LOADER

THP = Path("/sys/kernel/mm/transparent_hugepage/enabled")
ZRAM_CONTROL = Path("/sys/class/zram-control")
CGROUPS = Path("/sys/fs/cgroup")
LOCKLESS = Path("/sys/module/kvm/parameters/lockless_aging")
SWAP_MIB = {"x86": 512, "arm64": 512, "powerpc": 1024}   # times SCALE
DISK_MIB = 16

_SERIES_CLASSIC = Side("series-classic", setup=(f"echo {BATCHING} >{LRU_GEN}",))
_AGING = Side("aging", topics=("aging",))
_LOCKED = Side("locked", setup=(f"echo N >{LOCKLESS}",))
_MACHINES = {
    "x86": "microvm,acpi=off,rtc=off,pit=off",
    "arm64": "virt,gic-version=host,its=off",
    # With KVM's XIVE in an emulated host, the guest's console gets no input.
    "powerpc": "pseries,x-vof=on,ic-mode=xics,kernel-irqchip=off,"
               "cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,"
               "cap-ccf-assist=off,cap-htm=off"}
_PSERIES_MIB = 256   # its memory is a multiple of this
_REPORTED = 2 << 20  # the free blocks that a guest with THP would report
_MOST_GUESTS = 64
_RECLAIM_BATCH = 64  # pages

# A Linux guest's room holds over 50 huge pages in every round, up to SPREAD=25. Its data are so
# much larger that QEMU's own pages are under a tenth of what is swapped. A sample costs about as
# much as it pages in, so neither is any larger than that takes. Except on x86, QEMU's own pages
# include a copy of the guest's kernel and initramfs.
_ROOM_MIB = 116
_DATA_MIB = {"x86": 216, "arm64": 360, "powerpc": 390}
_WORK_MIB = 32   # a guest serves one request, or runs one lap, for each page of this
# The requests for smaller items would take longer to emulate than the paging that they cause.
_ITEM_PAGES = 4


@dataclass(frozen=True)
class Workload:
    """Everything that decides what one does."""

    name: str
    seconds: int     # roughly, in an emulated host
    limit_mib: int   # memory.max of all its guests together, with their QEMUs
    guest_mib: int
    work: str = ""
    prepare: str = ""
    warm: str = ""   # the work of each of bench.c's rounds of warming up
    guests: int = 1
    reporting: bool = False
    thp: bool = False
    host_is_short: bool | None = None   # there is no limit, and the host has only that much room
    spread_mib: int | None = None   # of the rounds' limits, around limit_mib

    @property
    def params(self) -> Params:
        return {name: value for name, value in vars(self).items()
                if name not in ("name", "seconds") and value not in ("", None)}

    def limit(self, seed: int) -> str:
        """The golden ratio spreads any number of rounds evenly."""
        if not self.spread_mib:
            return f"{self.limit_mib}M"
        place = seed * 0.618 % 1 - 0.5
        return f"{round((self.limit_mib + place * self.spread_mib) * 1024)}K"

    @property
    def thp_setting(self) -> str:
        """QEMU asks for THP with madvise()."""
        return "madvise" if self.thp else "never"


def _guest_mib(arch: Arch, mib: int) -> int:
    step = _PSERIES_MIB if arch.name == "powerpc" else 1
    return -(-mib // step) * step


def _records(mib: int, size: int) -> str:
    return f"{(mib << 20) // size} {size}"


def _memcached(arch: Arch, mib: int, item_pages: int, requests: int, limit_mib: int) -> Workload:
    """Its slabs of 1 MiB waste up to a quarter, and a half with the large items of 64K pages."""
    items = _records(mib, arch.page_size * item_pages - arch.page_size // 8)
    slabs_mib = mib * 5 // 4 if arch.page_size == 4096 else mib * 3 // 2
    return Workload("memcached", 60, limit_mib, _guest_mib(arch, 55 + slabs_mib),
                    f"client {items} {requests}", f"memcached {items}",
                    f"client {items} {requests // 3}")


def small_memcached(arch: Arch) -> Workload:
    """For make agents, which sets no limit and has its own number of requests."""
    return _memcached(arch, 20 if arch.page_size == 4096 else 60, 1, 1, 0)


def _steady(arch: Arch, scale: int) -> list[Workload]:
    """Linux guests that are warm when the clock starts.

    With 64K pages a record is 16 times as large, and there are 16 times fewer requests.
    """
    page, data, room = arch.page_size, _DATA_MIB[arch.name] * scale, _ROOM_MIB * scale
    work = (_WORK_MIB * scale << 20) // page
    rings = data * 2 // 3   # for each of two guests, whose two QEMUs take more data to outweigh
    return [
        _memcached(arch, data, _ITEM_PAGES, work, room),
        Workload("sort", 60, room, _guest_mib(arch, 48 + data * 9 // 8),
                 f"sort {_records(data, page)}", f"spike {data}",
                 f"sort {_records(data // 64, page)}"),
        Workload("chase", 60, room, _guest_mib(arch, 32 + rings * 9 // 8), f"chase {work}",
                 f"rings {rings}", f"chase {work // 3}", guests=2)]


def _passing(arch: Arch, scale: int) -> list[Workload]:
    """Those that are measured from their start. With 64K pages they have 3 times the memory."""
    unit = scale if arch.page_size == 4096 else 3 * scale
    # A guest reports nothing unless it has 32 blocks free.
    density = Workload("density", 20, 128 + 48 * unit, _guest_mib(arch, 96 + 32 * unit),
                       f"spike {32 * unit}", guests=_MOST_GUESTS)
    return [Workload("mmu_stress", 10, 6 * unit, 8 * unit),
            density, replace(density, reporting=True),
            Workload("teardown", 5, 16 + 48 * unit, _guest_mib(arch, 32 + 64 * unit),
                     f"fill {48 * unit}")]


def sized(arch: Arch, scale: int, thp: bool, spread_percent: int = 0,
          host_is_short: bool = False) -> list[Workload]:
    """Every workload.

    With 64K pages one batch of reclaim is several percent of a limit, and where the batches
    happen to end outweighs the kernel. So the limits vary by at least that much.
    """
    if host_is_short:
        loads = [replace(load, host_is_short=True) for load in _steady(arch, scale)]
    else:
        loads = _steady(arch, scale) + _passing(arch, scale)
    batch = arch.page_size * _RECLAIM_BATCH >> 20
    return [replace(load, thp=thp,
                    spread_mib=max(batch, load.limit_mib * spread_percent // 100) or None)
            for load in loads]


def qemu(load: Workload, arch: Arch, folder: Path) -> list[str]:
    root = load.name if load.name in ("memcached", "sort") else "plain"
    order = (_REPORTED // arch.page_size).bit_length() - 1
    arguments = (f"console={arch.console} quiet panic=-1 "
                 f"page_reporting.page_reporting_order={order}")
    # In an emulated powerpc host, a tickless guest spins when idle. An emulated
    # x86 host can deliver an injected interrupt twice, until the next exit: so
    # the EOI must exit, and the guest must not update its clock before that.
    if arch.name != "arm64":
        arguments += " nohz=off"
    cpu = "host,kvm-pv-eoi=off" if arch.name == "x86" else "host"
    devices = []
    if load.name == "density":
        balloon = "virtio-balloon-pci" if arch.name == "powerpc" else "virtio-balloon-device"
        devices = ["-device", f"{balloon},free-page-reporting={'on' if load.reporting else 'off'}"]
    return [str(folder / LOADER), "--library-path", str(folder), str(folder / arch.qemu),
            "-L", str(folder), "-accel", "kvm", "-cpu", cpu,
            "-M", _MACHINES[arch.name], "-m", str(load.guest_mib),
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-serial", "stdio", "-kernel", str(folder / "guest-kernel"),
            "-initrd", str(folder / f"guest-{root}"), "-append", arguments, *devices]


def command(load: Workload, arch: Arch, folder: Path, memcg: Path, disk: Path,
            seed: int) -> list[str]:
    """Run `load` once in `memcg`. It may overwrite the block device `disk`."""
    driver = [str(folder / "bench"), "-c", str(memcg), "-d", str(disk),
              "-l", load.limit(seed), "-s", str(seed), "-n", str(load.guests)]
    if load.name == "mmu_stress":
        size = str(load.guest_mib)
        return [*driver, "program", str(folder / "mmu_stress"),
                "-m", size, "-s", size]
    shape = load.name if load.name in ("density", "teardown") else "work"
    if load.prepare:
        driver += ["-p", load.prepare]
    if load.warm:
        driver += ["-u", load.warm]
    if load.host_is_short:
        driver.append("-k")
    return [*driver, "-w", load.work, shape, *qemu(load, arch, folder)]


class Workloads(Guests):
    program = "bench"
    eager = in_full = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.limit = settings[v.LIMIT]
        if settings.swap.on_disk or self.limit == "host":
            self.clock = "wall"
        self.clock = settings[v.CLOCK] or self.clock
        self.scale = settings[v.SCALE]

    def files(self, arch: Arch) -> list[Path]:
        return sorted(kit.get(self.settings, arch).iterdir())

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        memcg = CGROUPS / "bench"
        setup = []
        if not self.settings.swap.on_disk:
            swap_mib = SWAP_MIB[arch.name] * self.scale
            setup += ["swapoff /dev/zram0", "echo 1 >/sys/block/zram0/reset",
                      f"echo {swap_mib}M >/sys/block/zram0/disksize",
                      "mkswap /dev/zram0 >/dev/null", "swapon /dev/zram0"]
        setup += [f"cat {ZRAM_CONTROL}/hot_add >/dev/null",
                  f"echo {DISK_MIB}M >/sys/block/zram1/disksize", f"echo y >{LRU_GEN}"]
        boot = Boot(tuple(setup), 1024 * (2 + self.scale // 2))
        if self.limit == "host":
            # What the guests do not use has to be locked, which takes time.
            boot = replace(boot, memory_mib=256 + 384 * self.scale, append=UNSWAPPABLE_ROOT)
        if _LOCKED.name in self.settings[v.SIDES] and not has_lock_switch(arch):
            raise LabError(f"SIDES=locked: {arch.name} has no kvm.lockless_aging")
        sides = [CLASSIC, BASE, SERIES, _SERIES_CLASSIC, _LOCKED]
        if "groups" in self.settings[v.SIDES]:
            sides += [Side(name, topics=topics) for name, topics in GROUP_TOPICS.items()]
        if _AGING.name in self.settings[v.SIDES]:
            sides.append(_AGING)
        for number, side, thp in product(range(1, self.settings[v.RUNS] + 1), sides, (False, True)):
            for load in sized(arch, self.scale, thp, self.settings[v.SPREAD], self.limit == "host"):
                driver = command(load, arch, Path("/bin"), memcg, Path("/dev/zram1"), number)
                label = compare.label(load.name, load.params)
                yield Case(side, load.params,
                           f"echo {load.thp_setting} >{THP}\nmkdir {memcg}\n"
                           f"{shlex.join(driver)}\nrmdir {memcg}",
                           boot, number, load.seconds * self.scale, load.name,
                           f"{label}, THP" if thp else label)

    def wanted(self, case: Case) -> bool:
        given, thp = self.settings, case.params["thp"]
        if given[v.FULL]:
            sides = list(given[v.SIDES] or ["base", "series", "classic"])
            thp_states = given[v.THP] or ["off", "on"]
        else:
            sides = list(given[v.SIDES] or ["base", "series"])
            thp_states = given[v.THP] or ["on"]
        if "groups" in sides:
            sides += ["base", "series"]
            if not thp:
                sides += GROUP_TOPICS
        return (case.workload in (given[v.W] or compare.HEADLINES) and case.side.name in sides
                and ("on" if thp else "off") in thp_states)

    def accept(self, run: Run, case: Case, figures: Figures) -> Figures:
        if not figures["swap_out"] or not figures["reclaim_ms"]:
            raise ValueError("it never made the host swap")
        # mmu_stress runs with interrupts off.
        if (self.settings.swap.name == "disk" and run.arch.name == "x86" and figures["swap_in"]
                and case.workload != "mmu_stress" and not figures.get("async_faults")):
            raise ValueError("no page fault was asynchronous")
        if case.workload != "chase":
            return figures
        laps = int(case.params["guests"]) * int(str(case.params["work"]).split()[1])
        return {"samples_per_s": round(laps * 1000 / figures["time_ms"], 1), **figures}
