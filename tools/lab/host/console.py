# SPDX-License-Identifier: GPL-2.0
"""Split a serial console into a script's output and the kernel's verdict.

The two faults of QEMU that emulators_fault recognizes get one more boot. Nothing else is retried.
"""

import re
from pathlib import Path

# The kernel's time stamp, or OPAL's. Either can cut into a line of output.
_MESSAGE = re.compile(r"\[ *\d+\.\d{6}(\]|\d{3},\d\]) ?")
_TROUBLE = re.compile(
    r"WARNING:|\bBUG\b|Oops|Kernel panic|Unable to handle|Internal error"
    r"|general protection|UBSAN:|INFO: (task|rcu|trying)|detected.* stall"
    r"|Call [Tt]race:|cut here|nVHE hyp")
# In an x86 oops, the byte before the program counter.
_LAST_BYTE = re.compile(r"Code: .*(\w\w) <\w\w>")
# Bochs' CPUID counts more cores than threads.
_EXCUSED = re.compile(r"WARNING: .*kernel/cpu/topology_common.c:\d+ (at )?parse_legacy\+")
# Linux 7.3 allocates swap tables without the reserves, so kswapd can fail to, and tries again
# later. make harm counts such failures on both kernels.
_SWAP_TABLE = re.compile(r"kswapd\d+: page allocation failure: order:0, .*__GFP_NOMEMALLOC")


class Console:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.status: int | None = None    # the script's, once it has ended
        self.timeout: float | None = None  # set if it ran out
        self.stuck = False                # a CPU takes no more interrupts
        self._trouble: list[str] = []
        self._oom_killer = False
        self._excused = False
        self._stack_is_excused = False
        self._last_byte = ""
        self._begun = False
        self._in_firmware = False
        self._cut = ""

    def feed(self, line: str) -> str | None:
        """Take a line of the console, and return it if it is the script's."""
        line = line.replace("\r", "")
        if message := _MESSAGE.search(line):
            self._oom_killer |= "invoked oom-killer" in line
            self.stuck |= "still haven't responded to the NMI" in line
            self._in_firmware = message[1] != "]" and "Starting kernel" not in line
            if _EXCUSED.search(line):
                self._excused = True
                self._trouble = [each for each in self._trouble if "cut here" not in each]
            elif self._excused:
                self._excused = "end trace" not in line
            elif _SWAP_TABLE.search(line):
                self._stack_is_excused = True
            elif self._stack_is_excused and "call trace:" in line.lower():
                self._stack_is_excused = False
            elif _TROUBLE.search(line, message.end()):
                self._trouble.append(line[message.end():])
            if not self._last_byte and (code := _LAST_BYTE.search(line)):
                self._last_byte = code[1]
            self._cut += line[:message.start()]
            return None
        line, self._cut = self._cut + line, ""
        if end := re.fullmatch(r"lab: end (\d+)", line):
            self.status = int(end[1])
        elif line == "lab: begin":
            self._begun = True
        elif line and self._begun and self.status is None:
            return line
        return None

    @property
    def stale_breakpoint(self) -> bool:
        """Was the first trouble an int3 that memory no longer held?

        x86 flips a static key by way of an int3, and QEMU can keep the
        translation that its other CPU made meanwhile.
        """
        return (bool(self._trouble) and self._trouble[0].startswith("Oops: int3")
                and self._last_byte not in ("", "cc"))

    @property
    def emulators_fault(self) -> bool:
        """That, or it ended in the firmware, as QEMU's powernv rarely does."""
        return self.stale_breakpoint or (self._in_firmware and not (self._begun or self._trouble))

    @property
    def _out_of_memory(self) -> bool:
        """Did the OOM killer run, with its stack as the only trouble?"""
        return self._oom_killer and all(
            line.lower().startswith("call trace:") for line in self._trouble)

    @property
    def cut_short(self) -> bool:
        return self._out_of_memory or (self.timeout is not None
                                       and not self._trouble)

    @property
    def problem(self) -> str | None:
        """Why the run failed, whatever the script printed."""
        if self.stale_breakpoint:
            return "QEMU ran a breakpoint that the kernel had removed"
        if self._out_of_memory:
            return "the OOM killer ran"
        if self._trouble:
            telling = [line for line in self._trouble if "cut here" not in line]
            return f"the kernel reported '{(telling or self._trouble)[0]}'"
        if self.timeout is not None:
            return f"the host hung (no end after {self.timeout:g} s)"
        if self.status is None:
            return "the host stopped without a result"
        if self.status:
            what = "the script" if self._begun else "setting up the host"
            return f"{what} ended with status {self.status}"
        return None
