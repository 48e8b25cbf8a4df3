# SPDX-License-Identifier: GPL-2.0
"""The variables of make bench, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.proc import LabError
from ..core.settings import Settings
from . import workloads

SIDES = ("classic", "base", "series")
# Modules of the lab that count instructions without a Linux guest.
STUDIES = ("stages", "scaling", "profile")

_MOST_RUNS = 100


@dataclass(frozen=True)
class Options:
    host: str
    clock: str
    workloads: list[str]
    studies: list[str]
    sides: list[str]
    thp: list[bool]
    runs: int
    scale: int
    out: Path


def results(settings: Settings) -> Path:
    """Where runs are saved by default. make clean leaves them alone."""
    return settings.cache.root / "results"


def out_folder(settings: Settings) -> Path:
    out = settings.path("OUT") or results(settings)
    if out.exists() and not out.is_dir():
        raise LabError(f"OUT: {out} is not a folder")
    return out


def _choose(settings: Settings, name: str, known: Sequence[str],
            default: Sequence[str]) -> list[str]:
    words = settings.words(name) or default
    for word in words:
        if word not in known:
            raise LabError(f"unknown {name} '{word}': use {', '.join(known)}")
    return [word for word in known if word in words]


def _one(settings: Settings, name: str, known: Sequence[str]) -> str:
    chosen = _choose(settings, name, known, known[:1])
    if len(chosen) > 1:
        raise LabError(f"{name} takes one of {', '.join(known)}")
    return chosen[0]


def _number(settings: Settings, name: str, default: int, most: int) -> int:
    text = settings.get(name, str(default))
    if not text.isdecimal() or not 1 <= int(text) <= most:
        raise LabError(f"{name} must be a number from 1 to {most}, not '{text}'")
    return int(text)


def read(settings: Settings) -> Options:
    full = settings.flag("FULL")
    host = _one(settings, "HOST", ("emulated", "native", "rehearsal"))
    emulated = host == "emulated"
    names = _choose(settings, "W", workloads.NAMES + STUDIES,
                    workloads.NAMES + STUDIES * (full and emulated))
    studies = [name for name in names if name in STUDIES]
    if studies and not emulated:
        raise LabError(f"W={studies[0]} counts instructions, "
                       "which takes HOST=emulated")
    thp = _choose(settings, "THP", ("off", "on"), ("off", "on")[:1 + full])
    return Options(
        host, _one(settings, "CLOCK", ("icount", "wall")[not emulated:]),
        [name for name in names if name not in STUDIES], studies,
        _choose(settings, "SIDES", SIDES, SIDES[not full:]),
        [state == "on" for state in thp],
        _number(settings, "RUNS", 6, _MOST_RUNS),
        _number(settings, "SCALE", 1, 1024), out_folder(settings))
