# SPDX-License-Identifier: GPL-2.0
"""Lint: checkpatch, MAINTAINERS, and the checkers of shell and Python."""

import re
from fnmatch import fnmatch
from pathlib import Path

from ..build import userspace
from ..core import deps, files, linuxes, proc
from ..core.proc import Command
from ..core.settings import LAB, Settings
from ..series import mails, overlay, source, stored

_CHECKPATCH = (
    "--terse", "--show-types", "--no-summary", "--color=never",
    # Only the person who sends a patch can certify it: make series SIGNOFF=1.
    "--no-signoff",
    # A reminder given for every new file. maintainers() checks it instead.
    "--ignore=FILE_PATH_CHANGES")


def _complaints(command: Command, cwd: Path) -> list[str]:
    status, out, err = proc.attempt(command, cwd)
    if not status:
        return []
    return (out + err).splitlines() or [f"{command[0]}: status {status}"]


def checkpatch(settings: Settings) -> list[str]:
    deps.require(settings, deps.named("perl"))
    pristine = source.get(settings)
    _, letters = mails.write(settings)
    # An older version's script does not know today's form of Assisted-by.
    script: Command = ["perl", source.get(settings.main).path / "scripts/checkpatch.pl",
                       f"--root={pristine.path}", *_CHECKPATCH]
    jobs = [([*script, mail.name], mail.parent) for mail in letters]
    # Not from the top: a .git there would be taken for the kernel's.
    programs = settings.repo / userspace.PROGRAMS
    jobs += [([*script, "--file", path.relative_to(programs)], programs)
             for path in sorted(programs.rglob("*.[ch]")) if settings.linux == linuxes.MAIN]
    return sum(proc.parallel(lambda job: _complaints(*job), jobs), [])


def covered(name: str, maintainers: str) -> bool:
    """Does an entry other than "THE REST" claim this file?"""
    parts = name.split("/")
    for pattern in re.findall(r"^F:\s*(?!\*/?$)(\S+)", maintainers, re.M):
        wanted = pattern.rstrip("/").split("/")
        if (len(wanted) <= len(parts) and all(map(fnmatch, parts, wanted))
                and (len(wanted) == len(parts) or not pattern.endswith("*"))):
            return True
    return False


def maintainers(settings: Settings) -> list[str]:
    pristine, changes = source.get(settings).path, overlay.get(settings)
    file = changes.get("MAINTAINERS") or files.read(pristine / "MAINTAINERS")
    text = proc.decode(file.data) if file else ""
    return [f"{name}: no entry of MAINTAINERS covers it" for name in changes
            if not (pristine / name).exists() and not covered(name, text)]


def scripts(settings: Settings) -> list[str]:
    added = [name for patch in stored.load(settings.repo) for name in patch.adds
             if (settings.repo / name).exists()]
    shell: Command = [".ci/run", "tools/lab/run", "tools/lab/host/init", *LAB.rglob("*.sh"),
                      *(name for name in added if name.endswith(".sh"))]
    commands: list[Command] = [
        ["shellcheck", "--format=gcc", *shell],
        ["flake8", "tools/lab", *(n for n in added if n.endswith(".py"))],
        ["mypy", f"--cache-dir={settings.cache.builds}/mypy"]]
    return [line for command in commands
            for line in _complaints(command, settings.repo)]
