# SPDX-License-Identifier: GPL-2.0
"""What the lab can build and boot: architectures, KVM modes and flavors."""

import platform
from dataclasses import dataclass

from .proc import Item, LabError


@dataclass(frozen=True)
class Mode:
    """One way for KVM to manage guest memory, and the host that gives it."""

    name: str
    cpu: str        # the emulator's name for it
    append: str     # kernel arguments
    enabled: int    # what lru_gen/enabled reads with the series
    unmap_only: bool = False  # it ages as another mode does, but unmaps otherwise
    bochs: bool = False       # QEMU emulates no VMX
    needs: tuple[str, ...] = ()   # the topics without which it has nothing to show
    lockless: bool = True     # aging runs without mmu_lock: see Linux.mode()

    @property
    def walks(self) -> bool:
        """Does MGLRU walk page tables here?"""
        return bool(self.enabled & 0x0002)

    @property
    def slowdown(self) -> int:
        """Multiplies timeouts."""
        return 8 if self.bochs else 1


@dataclass(frozen=True)
class Swap:
    """What a host swaps to. With a disk it has a second one, at /mnt, for files."""

    name: str = "zram"   # or disk, or zswap in front of a disk
    delay_ms: int = 0    # that a disk takes for a request

    @property
    def on_disk(self) -> bool:
        return self.name != "zram"

    def __str__(self) -> str:
        if self.delay_ms:
            return f"{self.name}, {self.delay_ms} ms a request"
        return self.name


@dataclass(frozen=True)
class Arch:
    name: str
    machine: str      # uname -m
    debian: str
    kbuild: str       # Kbuild's ARCH
    image: str
    page_size: int    # of the default flavor
    qemu: str
    qemu_package: str
    board: str
    console: str
    modes: tuple[Mode, ...]
    patches: tuple[str, ...] = ()   # of tools/lab/patches/, which its emulator calls for

    @property
    def cross(self) -> str:
        """Kbuild's CROSS_COMPILE."""
        if platform.machine() == self.machine:
            return ""
        return self.machine.replace("ppc", "powerpc") + "-linux-gnu-"


@dataclass(frozen=True)
class Flavor:
    """A kernel configuration: the default one plus fragments."""

    name: str
    arch: str
    fragments: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()    # those that it boots in; empty for all
    modules: tuple[str, ...] = ()  # to load at boot, in order
    slowdown: int = 1              # multiplies timeouts
    batching: bool = True
    like_default: bool = False     # start from the default flavor's objects
    patches: tuple[str, ...] = ()  # of tools/lab/patches/, on top of the series
    patch_base: bool = False       # and on top of the base too
    append: str = ""               # kernel arguments
    on_request: bool = False       # make test-full leaves it out


ARCHES = {arch.name: arch for arch in (
    Arch("x86", "x86_64", "amd64", "x86_64", "arch/x86/boot/bzImage", 4096,
         "qemu-system-x86_64", "qemu-system-x86", "q35", "ttyS0", (
             Mode("tdp", "max", "", 0x000f),
             Mode("shadow", "max", "kvm_amd.npt=0", 0x000f),
             Mode("ept", "corei7_haswell_4770", "", 0x000f, bochs=True),
             Mode("ept-noad", "corei7_sandy_bridge_2600k", "", 0x000f, bochs=True))),
    Arch("arm64", "aarch64", "arm64", "arm64", "arch/arm64/boot/Image", 4096,
         "qemu-system-aarch64", "qemu-system-arm",
         "virt,virtualization=on,gic-version=3", "ttyAMA0", (
             Mode("vhe", "neoverse-n1", "", 0x000b),
             Mode("nvhe", "cortex-a57", "", 0x0009),
             Mode("pkvm", "neoverse-n1", "kvm-arm.mode=protected", 0x000b),
             Mode("nested", "max,pauth-impdef=on", "kvm-arm.mode=nested", 0x000b,
                  needs=("arm64-nested",)),
             Mode("fwb", "neoverse-v1", "", 0x000b, unmap_only=True, needs=("arm64-unmap",)))),
    Arch("powerpc", "ppc64le", "ppc64el", "powerpc", "vmlinux", 65536,
         "qemu-system-ppc64", "qemu-system-ppc", "powernv9", "hvc0", (
             Mode("radix", "power9", "", 0x0009),), ("powerpc-dirty",)),
)}

_WINDOWS = ("windows",)

FLAVORS = (
    *(Flavor("default", name) for name in ARCHES),
    Flavor("debug", "x86", ("debug", "debug-x86"), ("tdp",), slowdown=4,
           patches=_WINDOWS),
    Flavor("debug", "arm64", ("debug", "debug-arm64"), ("vhe",),
           slowdown=4, patches=_WINDOWS, append="irqchip.gicv3_pseudo_nmi=1"),
    Flavor("debug", "powerpc", ("debug", "debug-powerpc"),
           modules=("kvm", "kvm-hv"), slowdown=4,
           patches=(*_WINDOWS, "powerpc-lockdep")),
    Flavor("64k", "arm64", ("64k",), ("vhe",)),
    Flavor("nobatch", "x86", ("nobatch",), ("tdp",), batching=False,
           like_default=True),
    # KVM refuses PREEMPT_RT without a constant TSC, which QEMU does not declare.
    Flavor("rt", "x86", ("rt",), ("tdp",), slowdown=2,
           append="setcpuid=constant_tsc", on_request=True),
    Flavor("kcsan", "x86", ("kcsan",), ("tdp",), slowdown=4, patches=_WINDOWS,
           on_request=True),
    *(Flavor("mutants", name, patches=(*_WINDOWS, "mutants"),
             like_default=True, on_request=True) for name in ARCHES),
)


def host() -> Arch:
    """The machine's own architecture, or x86 if the lab has no such one."""
    return {arch.machine: arch for arch in ARCHES.values()}.get(platform.machine(), ARCHES["x86"])


def _pick(variable: str, name: str, arch: Arch, known: dict[str, Item]) -> Item:
    if name not in known:
        raise LabError(f"unknown {variable} '{name}' for {arch.name}: use {', '.join(known)}")
    return known[name]


def mode(arch: Arch, name: str) -> Mode:
    return _pick("MODE", name, arch, {each.name: each for each in arch.modes})


def flavor(arch: Arch, name: str) -> Flavor:
    return _pick("FLAVOR", name, arch,
                 {each.name: each for each in FLAVORS if each.arch == arch.name})
