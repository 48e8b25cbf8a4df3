# SPDX-License-Identifier: GPL-2.0
"""Find the link errors that a change causes, without linking a kernel."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..core import proc
from ..core.files import File, Files


@dataclass(frozen=True)
class Object:
    name: str
    defines: frozenset[str]
    needs: frozenset[str]
    in_module: bool


def read(build: Path, name: str, nm: str) -> Object:
    path = (build / name).resolve()
    rows = [line.split()[:2] for line
            in proc.output([nm, "-P", "-g", path]).splitlines()]
    command = path.with_name(f".{path.name}.cmd").read_text(errors="replace")
    return Object(str(path.relative_to(build)),
                  frozenset(symbol for symbol, kind in rows if kind != "U"),
                  frozenset(symbol for symbol, kind in rows if kind == "U"),
                  " -DMODULE " in command)


def _text(file: File | None) -> str:
    return proc.decode(file.data) if file else ""


def _functions(text: str) -> set[str]:
    """Those that C source declares or defines."""
    return set(re.findall(r"^(?:\w[\w \t*]*[ \t*])?(\w+)\(", text, re.M))


def undefined(objects: list[Object], before: Files, after: Files) -> list[str]:
    """Check the functions that come or go with the change."""
    moved = {function for name in after for function in
             _functions(_text(before[name])) ^ _functions(_text(after[name]))}
    moved.difference_update(*(each.defines for each in objects))
    return [f"{each.name}: undefined reference to {symbol}"
            for each in objects for symbol in sorted(each.needs & moved)]


def _grep(pattern: str, tree: Path, folders: Iterable[str]) -> str:
    return proc.attempt(["grep", "-rhE", "--include=*.[cS]", pattern,
                         *folders], tree)[1]


def unexported(objects: list[Object], before: Files, after: Files,
               tree: Path, arch: str) -> list[str]:
    """Check that KVM, as a module, may use what the change's lines name."""
    modular = [each for each in objects if each.in_module]
    if not modular:
        return []
    named = {word for name in after
             for line in (set(_text(after[name]).splitlines())
                          - set(_text(before[name]).splitlines()))
             for word in re.findall(r"\w+", line)}
    named -= set(re.findall(r"\((\w+)", _grep(
        r"^\s*EXPORT_\w*SYMBOL", tree,
        ["kernel", "lib", "mm", "fs", "virt", f"arch/{arch}"])))
    # What KVM defines for itself needs no export.
    named -= set(re.findall(r"(\w+)(?:\(|\[| =|;)", _grep(
        r"^[a-z]", tree, ["virt/kvm", f"arch/{arch}/kvm"])))
    return [f"{each.name}: {symbol} is not exported to modules"
            for each in modular for symbol in sorted(each.needs & named)]
