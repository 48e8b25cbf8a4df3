# SPDX-License-Identifier: GPL-2.0
"""Give QEMU's powernv machine transparent huge pages.

Its device tree names no radix page sizes, so the kernel assumes 4K and 64K
only. The MMU that QEMU emulates has 2M and 1G pages too.
"""

from collections.abc import Sequence
from pathlib import Path

from ..core import proc
from ..core.proc import LabError

# 4K, 64K, 2M and 1G: the AP field in the top three bits, then the shift.
_SIZES = ("ibm,processor-radix-AP-encodings", "0000000c", "a0000010", "20000015", "4000001e")


def device_tree(qemu: Sequence[str], folder: Path) -> Path:
    """Write the tree for this command line, kernel arguments included."""
    # QEMU 10.0's "-M dumpdtb=" fails on this machine, but its monitor works.
    proc.output([*qemu, "-S", "-display", "none", "-serial", "null",
                 "-monitor", "stdio"], folder, "dumpdtb dtb\nquit\n")
    path = folder / "dtb"
    if not path.exists():
        raise LabError(f"{qemu[0]} did not dump its device tree")
    cpus = proc.output(["fdtget", "-l", path, "/cpus"]).split()
    if not cpus:
        raise LabError("QEMU's device tree for powernv has no CPU")
    for cpu in cpus:
        proc.output(["fdtput", "-t", "x", path, f"/cpus/{cpu}", *_SIZES])
    return path
