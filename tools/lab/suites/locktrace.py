# SPDX-License-Identifier: GPL-2.0
"""The test that traces mmu_lock under aging. It needs lockdep."""

from ..core.platforms import Mode

PROGRAMS = ("lab/stress/locktrace",)

# MGLRU on base pages calls test_clear_young(). MGLRU on huge pages and the
# classic LRU call clear_flush_young().
_MEMORIES = ("", "-t", "-e 0")


def command(arch: str, mode: Mode) -> str:
    """Return the test, as a command for the host's shell."""
    guests = ["lockless" if mode.lockless else "locked"]
    if mode.lockless and arch != "x86":
        guests.append("-l 0 locked")
    runs = [f"{memory} {guest}" for guest in guests for memory in _MEMORIES]
    if arch == "powerpc":
        runs += ["-o hpt locked", "-o nested locked"]
    return " && ".join(f"locktrace {run.strip()}" for run in runs)
