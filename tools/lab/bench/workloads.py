# SPDX-License-Identifier: GPL-2.0
"""The workloads: their sizes, and how programs/bench/bench.c is asked to run them."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..core.platforms import Arch
from .kit import LOADER

NAMES = ("memcached", "sort", "chase", "mmu_stress", "density", "teardown")

Params = dict[str, str | int | bool]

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


@dataclass(frozen=True)
class Case:
    """A workload, with everything that decides what it does."""

    workload: str
    seconds: int     # roughly, in an emulated host
    limit_mib: int   # memory.max of all its guests together, with their QEMUs
    guest_mib: int
    work: str = ""
    prepare: str = ""
    guests: int = 1
    reporting: bool = False
    thp: bool = False
    spread_mib: int | None = None   # of the rounds' limits, around limit_mib

    @property
    def params(self) -> Params:
        return {name: value for name, value in vars(self).items()
                if name not in ("workload", "seconds") and value not in ("", None)}

    def limit(self, seed: int) -> str:
        """The golden ratio spreads any number of rounds evenly."""
        if not self.spread_mib:
            return f"{self.limit_mib}M"
        place = seed * 0.618 % 1 - 0.5
        return f"{round((self.limit_mib + place * self.spread_mib) * 1024)}K"

    def rates(self, time_ms: float) -> dict[str, float]:
        """The figures that follow from the time of the work."""
        if self.workload != "chase":
            return {}
        samples = self.guests * int(self.work.split()[1])
        return {"samples_per_s": round(samples * 1000 / time_ms, 1)}

    def __str__(self) -> str:
        return label(self.workload, self.params)


def label(workload: str, params: Params) -> str:
    return (workload + ", reporting" * bool(params.get("reporting"))
            + ", THP" * bool(params.get("thp")))


def cases(arch: Arch, scale: int, thp: bool) -> list[Case]:
    """The cases of every workload.

    With 64K pages, records are 16 times as large and memory 3 times, so that
    a page holds as many records, and a guest still has many pages. One batch
    of reclaim is then several percent of a limit, and where the batches happen
    to end outweighs the kernel. So the limits vary by that much.
    """
    page = arch.page_size
    unit = scale * (1 if page == 4096 else 3)

    def records(mib: int, size: int) -> str:
        return f"{(mib * unit << 20) // size} {size}"

    def guest(mib: int, spare: int = 32) -> int:
        step = _PSERIES_MIB if arch.name == "powerpc" else 1
        return -(-(spare + mib * unit) // step) * step

    items = records(20, page * 7 // 8)
    # A guest reports nothing unless it has 32 blocks free.
    density = Case("density", 20, 128 + 48 * unit, guest(32, spare=96),
                   f"spike {32 * unit}", guests=_MOST_GUESTS)
    spread = page * _RECLAIM_BATCH >> 20 or None
    return [replace(case, thp=thp, spread_mib=spread) for case in (
        Case("memcached", 20, 12 + 12 * unit, guest(48),
             f"client {items} {5000 * scale}", f"memcached {items}"),
        Case("sort", 10, 8 + 20 * unit, guest(48),
             f"sort {records(24, page)}"),
        Case("chase", 20, 16 + 24 * unit, guest(16), f"chase {1000 * scale}",
             f"rings {8 * unit}", guests=4),
        Case("mmu_stress", 10, 6 * unit, 8 * unit),
        density, replace(density, reporting=True),
        Case("teardown", 5, 16 + 48 * unit, guest(64), f"fill {48 * unit}"))]


def _qemu(case: Case, arch: Arch, kit: Path) -> list[str]:
    root = case.workload if case.workload in ("memcached", "sort") else "plain"
    order = (_REPORTED // arch.page_size).bit_length() - 1
    arguments = (f"console={arch.console} quiet panic=-1 "
                 f"page_reporting.page_reporting_order={order}")
    # In an emulated powerpc host, a tickless guest spins when idle. An emulated
    # x86 host can deliver an injected interrupt twice, until the next exit: so
    # the EOI must exit, and the guest must not update its clock before that.
    arguments += " nohz=off" * (arch.name != "arm64")
    cpu = "host" + ",kvm-pv-eoi=off" * (arch.name == "x86")
    balloon = ("virtio-balloon-" + ("pci" if arch.name == "powerpc" else "device")
               + f",free-page-reporting={'on' if case.reporting else 'off'}")
    return [str(kit / LOADER), "--library-path", str(kit), str(kit / arch.qemu),
            "-L", str(kit), "-accel", "kvm", "-cpu", cpu,
            "-M", _MACHINES[arch.name], "-m", str(case.guest_mib),
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-serial", "stdio", "-kernel", str(kit / "guest-kernel"),
            "-initrd", str(kit / f"guest-{root}"), "-append", arguments,
            *["-device", balloon] * (case.workload == "density")]


def command(case: Case, arch: Arch, kit: Path, memcg: Path, disk: Path,
            seed: int) -> list[str]:
    """Run `case` once in `memcg`. It may overwrite the block device `disk`."""
    driver = [str(kit / "bench"), "-c", str(memcg), "-d", str(disk),
              "-l", case.limit(seed), "-s", str(seed), "-n", str(case.guests)]
    if case.workload == "mmu_stress":
        size = str(case.guest_mib)
        return [*driver, "program", str(kit / "mmu_stress"),
                "-m", size, "-s", size]
    shape = case.workload if case.workload in ("density", "teardown") else "work"
    return [*driver, *["-p", case.prepare] * bool(case.prepare),
            "-w", case.work, shape, *_qemu(case, arch, kit)]


def definition(arch: Arch, scale: int) -> list[list[str]]:
    """Changes when any workload does."""
    return [command(case, arch, Path(), Path(), Path(), 0)
            for case in cases(arch, scale, False)]
