# SPDX-License-Identifier: GPL-2.0
"""The variables that make takes: what each means, and how it is parsed.

A value is taken as it was typed, so a $ is part of a name.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from . import linuxes, platforms
from .platforms import Arch
from .proc import LabError

Value = TypeVar("Value", covariant=True)


@dataclass(frozen=True, eq=False)
class Variable(Generic[Value]):
    usage: str   # as in make help: "NAME=what"
    help: str
    parse: Callable[[str, str], Value]   # from the name and the text
    default: Value                       # if it is unset or empty

    @property
    def name(self) -> str:
        return self.usage.partition("=")[0]


def text(name: str, given: str) -> str:
    return given.strip()


def words(name: str, given: str) -> list[str]:
    return given.replace(",", " ").split()


def topics(name: str, given: str) -> list[str]:
    """A topic may be given as its folder, as a shell completes it."""
    found = [re.sub(r"^(\./)?patches/[\d.]+/|/+$", "", word.lower()) for word in words(name, given)]
    if not found:
        raise LabError(f"{name} names no topic: see 'make topics'")
    return found


def flag(name: str, given: str) -> bool:
    if given.strip() not in ("0", "1"):
        raise LabError(f"{name} must be 0 or 1, not '{given}'")
    return given.strip() == "1"


def number(most: int) -> Callable[[str, str], int]:
    def parse(name: str, given: str) -> int:
        digits = given.strip()
        if not digits.isdecimal() or len(digits) > 20 or not 1 <= int(digits) <= most:
            raise LabError(f"{name} must be a number from 1 to {most}, not '{given}'")
        return int(digits)
    return parse


def some_of(*known: str) -> Callable[[str, str], list[str]]:
    """The result is in the order of `known`."""
    def parse(name: str, given: str) -> list[str]:
        for word in words(name, given):
            if word not in known:
                raise LabError(f"unknown {name} '{word}': use {', '.join(known)}")
        return [word for word in known if word in words(name, given)]
    return parse


def one_of(*known: str) -> Callable[[str, str], str]:
    def parse(name: str, given: str) -> str:
        chosen = some_of(*known)(name, given)
        if len(chosen) != 1:
            raise LabError(f"{name} takes one of {', '.join(known)}")
        return chosen[0]
    return parse


def path(name: str, given: str) -> Path:
    try:
        return Path(given).expanduser().resolve()
    except RuntimeError:
        raise LabError(f"{name}: '{given}' names an unknown user, "
                       "or a loop of links") from None


def file(name: str, given: str) -> Path:
    found = path(name, given)
    if not found.is_file():
        raise LabError(f"{name}: {found} is not a file")
    return found


def several(parse: Callable[[str, str], Path]) -> Callable[[str, str], list[Path]]:
    return lambda name, given: [parse(name, part.strip())
                                for part in given.split(",") if part.strip()]


def _arches(name: str, given: str) -> list[Arch]:
    found = [arch for arch in platforms.ARCHES.values()
             if given.strip() in (arch.name, arch.machine, "all")]
    if not found:
        raise LabError(f"unknown {name} '{given}': "
                       f"use {', '.join(platforms.ARCHES)} or all")
    return found


_Words = Variable[list[str]]
_Path = Variable[Path | None]

ARCH = Variable[list[Arch]](
    "ARCH=name", "x86, arm64, powerpc or all (default: this machine's)", _arches, [])
MODE = _Words("MODE=name,...", "; ".join(
    f"{arch.name}: {', '.join(mode.name for mode in arch.modes)}"
    for arch in platforms.ARCHES.values()), words, [])
LINUX = Variable("LINUX=version", f"{' or '.join(linuxes.LINUXES)} (default: {linuxes.MAIN.name})",
                 linuxes.parse, linuxes.MAIN)
RELEASE = Variable("RELEASE=x.y.z", "a release on the mirror, in place of the pinned one",
                   linuxes.parse_release, "")
FLAVOR = Variable("FLAVOR=name", "default, debug; x86: nobatch, rt, kcsan; arm64: 64k", text, "")
T = _Words("T=name,...", "only the tests with one of these in their name", words, [])
TOPICS = _Words("TOPICS=name,...", "only these of 'make topics', and what they need", topics, [])
BASE = Variable("BASE=1", "the unpatched kernel", flag, False)
FROM = Variable("FROM=tree", "the work tree as it is, without exporting it",
                one_of("patches", "tree"), "patches")
TREE = _Path("TREE=dir", "the work tree (default: tree in the cache)", path, None)
KERNEL_SRC = _Path("KERNEL_SRC=path", "a tarball or tree of LINUX, in place of the download",
                   path, None)
CACHE = _Path("CACHE=dir", "the cache (default: ~/.cache/kvm-aging)", path, None)
XDG_CACHE_HOME = _Path("XDG_CACHE_HOME=dir", "in place of ~/.cache", path, None)
BUSYBOX = _Path("BUSYBOX=file", "a static busybox for ARCH, in place of the download", file, None)
JSON_C = _Path("JSON_C=dir", "json-c's headers and libjson-c.a for ARCH, in place of the download",
               path, None)
OUT = _Path("OUT=dir", "where to write", path, None)
SWAP = Variable("SWAP=name", "zram (the default), disk, or zswap in front of a disk",
                one_of("zram", "disk", "zswap"), "zram")
SWAP_MS = Variable("SWAP_MS=n", "slow that disk down to n milliseconds a request", number(1000), 0)

KERNEL = _Path("KERNEL=dir", "your own kernel source", path, None)
SIGNOFF = Variable("SIGNOFF=1", "add your Signed-off-by", flag, False)
FORCE = Variable("FORCE=1", "overwrite a series that has changed", flag, False)
CONFIG = _Path("CONFIG=file", "a .config in place of the lab's", file, None)
DEB = _Path("DEB=file", "a linux-image package", file, None)
DEBFULLNAME = Variable("DEBFULLNAME=name", "the packages' maintainer", text, "")
DEBEMAIL = Variable("DEBEMAIL=address", "the maintainer's address", text, "")

MINUTES = Variable("MINUTES=n", "how long (default: 5)", number(10_000), 5)
MOST_SEED = 2**31 - 2
SEED = Variable("SEED=n", "repeat a run's choices", number(MOST_SEED), 0)
FILES = Variable[list[Path]]("FILES=file,...", "files to put in the host's /bin", several(file), [])

ROUNDS = Variable("ROUNDS=n", "how often to alternate the kernels (default: 5)", number(10_000), 5)
W = _Words("W=name,...", "the workloads and studies: see docs/lab.md", words, [])
RUNS = Variable("RUNS=n", "rounds (default: 6)", number(100), 6)
FULL = Variable("FULL=1", "also the studies, more sides and THP off", flag, False)
HOST = Variable("HOST=native", "emulated (the default), native or rehearsal",
                one_of("emulated", "native", "rehearsal"), "emulated")
_SIDES = ("classic", "base", "aging", "series", "series-classic", "locked", "groups")
SIDES = _Words("SIDES=name,...", ", ".join(_SIDES), some_of(*_SIDES), [])
LIMIT = Variable("LIMIT=host", "memcg (the default), or a host that is short as a whole",
                 one_of("memcg", "host"), "memcg")
THP = _Words("THP=off,on", "the host's THP (default: on)", some_of("off", "on"), [])
CLOCK = Variable("CLOCK=name", "icount or wall", one_of("icount", "wall"), "")
SCALE = Variable("SCALE=n", "multiplies data, requests and limits", number(1024), 1)
SPREAD = Variable("SPREAD=n", "the rounds' limits span n percent of the usual one", number(50), 0)
KIT = _Path("KIT=dir", "where to keep the guests, QEMU and programs", path, None)
IN = Variable[list[Path]]("IN=path,...", "saved runs, or folders of them", several(path), [])
AGAINST = _Path("AGAINST=file", "an older run to compare with", file, None)
