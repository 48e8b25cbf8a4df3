# SPDX-License-Identifier: GPL-2.0
"""Check that kernel-doc and Sphinx say nothing that the base does not cause."""

import re
from collections.abc import Callable
from pathlib import Path

from ..build import farm
from ..core import deps, files, platforms, proc
from ..core.deps import Tool
from ..core.files import Files
from ..core.proc import Command, LabError
from ..core.settings import Settings
from ..series import overlay, source
from . import diagnostics

_SPHINX = [Tool("sphinx-build", "python3-sphinx")]
_YAML = [Tool("/usr/lib/python3/dist-packages/yaml", "python3-yaml")]


def _compare(settings: Settings, names: list[str], read: Files,
             command: Callable[[list[str]], Command]) -> list[str]:
    """Run a command on those of the files that each side has."""
    def run(tree: farm.Farm) -> list[str]:
        said = []
        sides: list[Files] = [overlay.get(settings), {}]
        for side in sides:
            tree.sync(side)
            words = command([name for name in names if (tree.path / name).exists()])
            status, _, err = proc.attempt(words, tree.path, env=proc.clean_env(
                srctree=str(tree.path), PYTHONDONTWRITEBYTECODE="1"))
            if status:
                raise LabError(f"{Path(words[0]).name} failed: "
                               + " ".join(err.strip().splitlines()[-2:]))
            said.append(filter(str.strip, err.replace(f"{tree.path}/", "").splitlines()))
        return diagnostics.beyond(*said)

    if not names:
        return []
    return farm.unless_passed(settings, platforms.host(), "check-text",
                              files.digest(read, *names), run)


def _ending(changes: Files, *suffixes: str) -> Files:
    return {name: file for name, file in changes.items() if file and name.endswith(suffixes)}


def kernel_doc(settings: Settings) -> list[str]:
    code = _ending(overlay.for_image(settings), ".c", ".h")
    return _compare(settings, [*code], code, lambda names: [
        "scripts/kernel-doc", "-none", "-Wall", *names])


def _defining(pristine: Path, pages: Files) -> list[str]:
    """The pages that hold the labels to which these pages refer."""
    labels = {label for file in pages.values() if file for label in re.findall(
        r":ref:`(?:[^`]*<)?([^`>]+)>?`", proc.decode(file.data))}
    return proc.attempt(["grep", "-rlFx", "--include=*.rst", "-f", "-",
                         "Documentation"], pristine,
                        "".join(f".. _{label}:\n" for label in labels))[1].split()


def sphinx(settings: Settings) -> list[str]:
    """Build the changed pages alone. All of Documentation/ takes an hour."""
    deps.require(settings, _SPHINX + _YAML if deps.debian_release() else _SPHINX)
    pages = _ending(overlay.get(settings), ".rst")

    def command(names: list[str]) -> Command:
        patterns = ",".join(name.removeprefix("Documentation/")
                            for name in ("index.rst", *names))
        return ["sphinx-build", "-q", "-N", "-b", "html", "-D",
                "kerneldoc_srctree=.", "-D", f"include_patterns={patterns}",
                "-D", "exclude_patterns=netlink", "Documentation",
                settings.cache.scratch()]

    # Pages quote the comments in headers.
    return _compare(settings, [*pages, *_defining(source.get(settings).path, pages)],
                    {**pages, **_ending(overlay.for_image(settings), ".h")}, command)
