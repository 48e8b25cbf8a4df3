# SPDX-License-Identifier: GPL-2.0
"""Saved runs. This is version 1 of their format, which every later lab must still read.

A run is one JSON object with these keys. Unknown keys are ignored.

  format, version    "kvm-aging-bench" and 1
  arch, host, mode, clock, scale
                     the make variables of those names
  flavor, swap, limit
                     optional: those make variables, which default to default, zram and memcg
  unfinished         optional: true while some requested samples are missing
  topics, selection  optional: the topics applied, and their short name. A run with all of 7.3's
                     has neither
  patches            optional: the subject of each patch that changes the kernel's image, keyed by
                     a digest of its code
  commit             this repository's commit or "unknown", followed by "+tree" for FROM=tree
  started            when the run began, in UTC
  machine            an object with cpu, cores, memory_gib and emulator
  kernels            an object for each kernel, such as base, series or running, with:
    version          its release
    image            a SHA-256 of its image or, on a real host, of its build ID
    config           the options that are set, without CONFIG_
  kit                a SHA-256 of the guests, QEMU and the programs
  samples            a list of objects, each with:
    workload         the name of the workload or study
    side, round      the side, and the round's number
    params           an object of strings, integers and booleans
    values           an object of finite numbers
"""

import hashlib
import json
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core import files, linuxes, platforms
from ..core.files import File
from ..core.linuxes import Linux
from ..core.platforms import Arch, Mode
from ..core.proc import LabError
from ..series import topics

FORMAT = "kvm-aging-bench"
VERSION = 1
FOLDER = "results"   # in the cache, unless OUT names another

Figures = dict[str, float]
Params = dict[str, str | int | bool]
Sample = dict[str, Any]

_HEADER = {"arch": str, "host": str, "mode": str, "clock": str, "scale": int,
           "kit": str, "machine": dict, "kernels": dict, "commit": str,
           "started": str, "flavor": str, "swap": str, "limit": str, "unfinished": bool,
           "topics": list, "selection": str,
           "patches": dict}
_OPTIONAL = {"flavor": "default", "swap": "zram", "limit": "memcg", "unfinished": False,
             "topics": [], "selection": "",
             "patches": {}}
_SAMPLE = {"workload": str, "side": str, "params": dict, "round": int,
           "values": dict}
_KERNEL = {"version": str, "image": str, "config": str}


def key(sample: Sample, with_round: bool = True) -> str:
    """What a run has only one sample of."""
    return json.dumps([sample["workload"], sample["side"], sample["params"],
                       with_round and sample["round"]], sort_keys=True)


@dataclass
class Run:
    """The samples of one study on one host."""

    path: Path
    header: dict[str, Any]
    samples: list[Sample] = field(default_factory=list)

    @property
    def arch(self) -> Arch:
        return platforms.ARCHES[self.header["arch"]]

    @property
    def linux(self) -> Linux:
        """A real host's kernel may be of any version."""
        known = (linuxes.of(kernel["version"]) for kernel in self.header["kernels"].values())
        return next(filter(None, known), linuxes.MAIN)

    @property
    def mode(self) -> Mode:
        return self.linux.mode({mode.name: mode for mode in self.arch.modes}[self.header["mode"]])

    def has(self, topic: str) -> bool:
        """Did the series have it? A run names no topics if it had all, or is older than they."""
        if names := self.header.get("topics"):
            return topics.provide(names, topic, self.arch.name)
        return self.linux == linuxes.MAIN or topic in ("aging", "policy")

    def cases(self, side: str) -> list[dict[str, Any]]:
        """The parameters of each of a side's samples."""
        return [sample["params"] for sample in self.samples if sample["side"] == side]

    def rounds(self, side: str, /, **params: object) -> list[Figures]:
        """The values of each sample that has exactly these parameters."""
        found = [sample["values"] for sample in self.samples
                 if (sample["side"], sample["params"]) == (side, params)]
        if not found:
            raise LookupError(f"{side} has no sample with {params}")
        return found

    def find(self, side: str, /, **params: object) -> Figures:
        return self.rounds(side, **params)[0]

    def median(self, side: str, figure: str, /, **params: object) -> float:
        return statistics.median(values[figure] for values in self.rounds(side, **params))

    def save(self) -> None:
        """Replace the file in one step. A sample is a line."""
        head = json.dumps({"format": FORMAT, "version": VERSION, **self.header},
                          indent=1).removesuffix("\n}")
        lines = ",\n".join(f"  {json.dumps(sample)}" for sample in self.samples)
        files.write(self.path,
                    File(f'{head},\n "samples": [\n{lines}\n ]\n}}\n'.encode()))


def fingerprint(value: object) -> str:
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _check_fields(item: object, fields: Mapping[str, type], name: str) -> None:
    if not isinstance(item, dict):
        raise ValueError(f"{name} is not an object")
    for member, kind in fields.items():
        if member not in item:
            raise ValueError(f"{name} has no '{member}'")
        if type(item[member]) is not kind:
            raise ValueError(f"'{member}' of {name} is not of type {kind.__name__}")


def _check(data: dict[str, Any]) -> None:
    _check_fields(data, {**_HEADER, "samples": list}, "the run")
    for name, kernel in data["kernels"].items():
        _check_fields(kernel, _KERNEL, f"the kernel {name!r}")
    if not all(type(subject) is str for subject in data["patches"].values()):
        raise ValueError("a subject in 'patches' is no string")
    seen = set()
    for number, sample in enumerate(data["samples"], 1):
        _check_fields(sample, _SAMPLE, f"sample {number}")
        for name, value in sample["values"].items():
            if type(value) not in (int, float) or not math.isfinite(value):
                raise ValueError(f"{name!r} of sample {number} is not a number")
        for name, value in sample["params"].items():
            if type(value) not in (str, int, bool):
                raise ValueError(f"{name!r} of sample {number} is no parameter")
        seen.add(key(sample))
        if len(seen) < number:
            raise ValueError(f"sample {number} repeats an earlier one")


def load(path: Path) -> Run:
    try:
        data = json.loads(path.read_bytes())
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise LabError(f"{path} is not a run of make bench")
        _check_fields(data, {"version": int}, "the run")
        if data["version"] != VERSION:
            raise LabError(f"{path} has format version {data['version']}, and "
                           f"this lab reads only version {VERSION}")
        data = {**_OPTIONAL, **data}
        _check(data)
    except (ValueError, OverflowError, RecursionError) as error:
        raise LabError(f"{path} is damaged: {error}") from None
    return Run(path, {name: data[name] for name in _HEADER}, data["samples"])
