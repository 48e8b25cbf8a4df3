# SPDX-License-Identifier: GPL-2.0
"""The disks of a QEMU host: one for swap, and one for files."""

from pathlib import Path

from ..core.platforms import Arch, Swap


def options(arch: Arch, swap: Swap, mib: int, folder: Path) -> list[str]:
    """Create the disks, empty and sparse, and return QEMU's options for them."""
    if not swap.on_disk:
        return []
    words = []
    for number in range(2):
        path = folder / f"disk{number}"
        with path.open("wb") as disk:
            disk.truncate(mib << 20)
        # A slow disk serves one request at a time.
        limit = f",throttling.iops-total={1000 // swap.delay_ms}" if swap.delay_ms else ""
        # powernv has no root bus: each of its bridges has one port.
        bus = f",bus=pcie.{number}" if arch.name == "powerpc" else ""
        words += ["-drive", f"if=none,id=disk{number},format=raw,cache=unsafe{limit},"
                  f"file.filename={str(path).replace(',', ',,')}",
                  "-device", f"virtio-blk-pci,drive=disk{number},disable-legacy=on{bus}"]
    return words
