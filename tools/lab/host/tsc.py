# SPDX-License-Identifier: GPL-2.0
"""The rate of the TSC in QEMU's x86, which Linux can miscalibrate on a busy machine."""

import re
from pathlib import Path

CPUINFO = Path("/proc/cpuinfo")
# With icount, the TSC counts the virtual clock's nanoseconds.
_ICOUNT_KHZ = 1_000_000


def _machine_khz() -> int | None:
    """Linux gives no file for it, but an x86's BogoMIPS are twice its TSC's MHz."""
    try:
        text = CPUINFO.read_text()
    except OSError:
        return None
    bogomips = re.search(r"^bogomips\s*: ([\d.]+)$", text, re.M)
    clock = re.search(r"^cpu MHz\s*: ([\d.]+)$", text, re.M)
    if not bogomips or not clock or "constant_tsc" not in text.split():
        return None
    mhz = float(bogomips[1]) / 2
    # A sandbox may make its BogoMIPS up, and a wrong rate is worse than none.
    if abs(mhz - float(clock[1])) >= mhz / 100:
        return None
    return round(mhz * 1000)


def khz(icount: bool) -> int | None:
    """None if it is not known. Without icount, QEMU passes the machine's own TSC on."""
    return _ICOUNT_KHZ if icount else _machine_khz()
