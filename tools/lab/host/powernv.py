# SPDX-License-Identifier: GPL-2.0
"""Give QEMU's powernv machine transparent huge pages.

Its device tree names no radix page sizes, so the kernel assumes 4K and 64K
only. The MMU that QEMU emulates has 2M and 1G pages too.
"""

import struct
from collections.abc import Sequence
from pathlib import Path

from ..core import proc
from ..core.proc import LabError

_NAME = b"ibm,processor-radix-AP-encodings\0"
# 4K, 64K, 2M and 1G: the AP field in the top three bits, then the shift.
_VALUE = struct.pack(">4I", 0x0000000c, 0xa0000010, 0x20000015, 0x4000001e)

_HEADER = struct.Struct(">10I")
_FDT_BEGIN_NODE, _FDT_PROP = 1, 3
_CPU_NODE = struct.pack(">I", _FDT_BEGIN_NODE) + b"PowerPC,"


def add_page_sizes(dtb: bytes) -> bytes:
    """Add the property to every CPU of a flattened device tree."""
    (magic, _, nodes_at, strings_at, *unchanged, strings_size,
     nodes_size) = _HEADER.unpack_from(dtb)
    nodes, *cpus = dtb[nodes_at:nodes_at + nodes_size].split(_CPU_NODE)
    if not cpus:
        raise LabError("QEMU's device tree for powernv has no CPU")
    sizes = struct.pack(">3I", _FDT_PROP, len(_VALUE), strings_size) + _VALUE
    for cpu in cpus:
        name_end = cpu.index(0) // 4 * 4 + 4
        nodes += _CPU_NODE + cpu[:name_end] + sizes + cpu[name_end:]
    strings = dtb[strings_at:strings_at + strings_size] + _NAME
    strings_at = nodes_at + len(nodes)
    header = _HEADER.pack(magic, strings_at + len(strings), nodes_at,
                          strings_at, *unchanged, len(strings), len(nodes))
    return header + dtb[_HEADER.size:nodes_at] + nodes + strings


def device_tree(qemu: Sequence[str], folder: Path) -> Path:
    """Write the tree for this command line, kernel arguments included."""
    # QEMU 10.0's "-M dumpdtb=" fails on this machine, but its monitor works.
    proc.output([*qemu, "-S", "-display", "none", "-serial", "null",
                 "-monitor", "stdio"], folder, "dumpdtb dtb\nquit\n")
    path = folder / "dtb"
    if not path.exists():
        raise LabError(f"{qemu[0]} did not dump its device tree")
    path.write_bytes(add_page_sizes(path.read_bytes()))
    return path
