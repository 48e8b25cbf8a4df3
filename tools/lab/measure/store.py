# SPDX-License-Identifier: GPL-2.0
"""Saved runs. docs/bench.md defines the format, which must stay readable."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core import files
from ..core.files import File
from ..core.proc import LabError

FORMAT = "kvm-aging-bench"
VERSION = 1

Sample = dict[str, Any]

_HEADER = {"arch": str, "host": str, "mode": str, "clock": str, "scale": int,
           "kit": str, "machine": dict, "kernels": dict, "commit": str,
           "started": str}
_SAMPLE = {"workload": str, "side": str, "params": dict, "round": int,
           "values": dict}
_KERNEL = {"version": str, "image": str, "config": str}


@dataclass
class Run:
    path: Path
    header: dict[str, Any]
    samples: list[Sample] = field(default_factory=list)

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
    for key, kind in fields.items():
        if key not in item:
            raise ValueError(f"{name} has no '{key}'")
        if type(item[key]) is not kind:
            raise ValueError(f"'{key}' of {name} is not of type {kind.__name__}")


def _check(data: dict[str, Any]) -> None:
    _check_fields(data, {**_HEADER, "samples": list}, "the run")
    for name, kernel in data["kernels"].items():
        _check_fields(kernel, _KERNEL, f"the kernel '{name}'")
    for number, sample in enumerate(data["samples"], 1):
        _check_fields(sample, _SAMPLE, f"sample {number}")
        for key, value in sample["values"].items():
            if type(value) not in (int, float) or not math.isfinite(value):
                raise ValueError(f"'{key}' of sample {number} is not a number")
        for key, value in sample["params"].items():
            if type(value) not in (str, int, bool):
                raise ValueError(f"'{key}' of sample {number} is no parameter")


def load(path: Path) -> Run:
    try:
        data = json.loads(path.read_bytes())
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise LabError(f"{path} is not a run of make bench")
        _check_fields(data, {"version": int}, "the run")
        if data["version"] != VERSION:
            raise LabError(f"{path} has format version {data['version']}, and "
                           f"this lab reads only version {VERSION}")
        _check(data)
    except (ValueError, OverflowError, RecursionError) as error:
        raise LabError(f"{path} is damaged: {error}") from None
    return Run(path, {key: data[key] for key in _HEADER}, data["samples"])


def resume(path: Path, header: dict[str, Any]) -> Run:
    return load(path) if path.exists() else Run(path, header)
