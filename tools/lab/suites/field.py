# SPDX-License-Identifier: GPL-2.0
"""The short stress run and the field scenarios, as tests of make test."""

from dataclasses import dataclass

from ..core.platforms import Flavor, Mode
from . import stress

PROGRAM = "lab/stress/field"


@dataclass(frozen=True)
class Scenario:
    name: str
    command: str
    programs: tuple[str, ...]
    tap: bool = False
    icount: bool = False
    seconds: int = 240


def _stress(name: str, options: str) -> Scenario:
    return Scenario(name, f"stress -s 1 {options}", (stress.PROGRAM,))


def _field(name: str, glob: str, icount: bool = False) -> Scenario:
    return Scenario(name, f"field '{glob}'", (PROGRAM,), True, icount)


def tests(flavor: Flavor, mode: Mode) -> list[Scenario]:
    chosen = [_stress("stress", "-t 10")]
    # The rest is about mm and generic KVM, or is slow: once an architecture.
    if mode.name not in ("tdp", "vhe", "radix") or not flavor.batching:
        return chosen
    debug = flavor.name == "debug"
    chosen += [
        _stress("field_close_ksm_discard",
                "-t 3 -p vm_close,ksm,dontneed,punch_hole"),
        _field("field_reported_free", "reported_free/*"),
        _field("field_stall", "stall/ksm" + "_numa_balancing" * debug)]
    # The bound on instructions is for a kernel that is not instrumented.
    if not debug:
        chosen.append(_field("field_kill", "count/kill", icount=True))
    if "windows" in flavor.patches and mode.walks:
        chosen.append(_field("field_idle_subscriber", "count/idle_subscriber",
                             icount=True))
    return chosen
