# SPDX-License-Identifier: GPL-2.0
"""Compile selftests and the lab's programs, and find warnings on the lines that we add."""

from collections.abc import Iterable
from pathlib import Path

from ..build import farm, tool, userspace
from ..build.userspace import SELFTESTS
from ..core import deps, files, platforms
from ..core.files import Files
from ..core.platforms import Arch
from ..core.settings import Settings
from ..series import overlay
from . import diagnostics

# Stands for the users of the library, and exists on every architecture.
_WITNESS = "kvm/dirty_log_test"


def _for_arch(arch: Arch, names: Iterable[str]) -> list[Path]:
    """The selftests' sources among these files, less those of other architectures."""
    others = {*platforms.ARCHES, "loongarch", "riscv", "s390"} - {arch.name}
    return [Path(name).relative_to(SELFTESTS) for name in names
            if name.startswith(SELFTESTS) and name.endswith((".c", ".h", ".S"))
            and not others.intersection(name.split("/"))]


def affected(arch: Arch, touched: list[str]) -> list[str]:
    """The programs, as FOLDER/NAME, to build after a change to these files."""
    programs = set()
    for path in _for_arch(arch, touched):
        if path.suffix == ".c" and "lib" not in path.parts:
            programs.add(str(path.with_suffix("")))
        elif path.parts[0] == "kvm":
            programs.add(_WITNESS)
    return sorted(programs)


def buildable(programs: list[str], arch: Arch, pristine: Path,
              after: Files) -> list[str]:
    """Leave KVM's out until `arch` has a port of them: the series adds powerpc's."""
    port = Path(SELFTESTS) / "kvm/include" / arch.name
    ported = (pristine / port).is_dir() or any(
        Path(name).parent == port for name in after)
    return [name for name in programs if ported or not name.startswith("kvm/")]


def _warnings(tree: farm.Farm, changes: Files, rules: str, goals: list[str],
              out: Path) -> list[str]:
    """Make goals, each FOLDER/NAME."""
    found = set()
    userspace.prepare(tree, changes)
    for folder in sorted({goal.partition("/")[0] for goal in goals}):
        output = userspace.make(tree, folder, rules, out, goals)
        found |= diagnostics.parse(output, tree.path, f"{SELFTESTS}/{folder}")
    added = diagnostics.added_lines(tree.pristine, changes)
    return [str(finding).replace(userspace.LAB_FOLDER, userspace.PROGRAMS)
            for finding in sorted(diagnostics.on_lines(found, added))]


def _tool_warnings(tree: farm.Farm, changes: Files, out: Path) -> list[str]:
    if f"{tool.FOLDER}/Makefile" not in changes:
        return []
    found = diagnostics.parse(tool.make(tree, out), tree.path, tool.FOLDER)
    return [str(finding) for finding in sorted(found) if finding.path.startswith(tool.FOLDER)]


def lint(settings: Settings, arch: Arch) -> list[str]:
    changes = userspace.changes(settings)
    goals = [str(path.with_suffix(".lint")) for path in _for_arch(arch, changes)
             if path.suffix == ".c" and changes[f"{SELFTESTS}/{path}"]]
    with farm.use(settings, arch, f"{arch.name}-programs") as tree:
        found = _warnings(tree, changes, "lint.mk", goals, settings.cache.scratch())
        return found + _tool_warnings(tree, changes, settings.cache.scratch())


def check(settings: Settings, arch: Arch, after: Files, programs: list[str],
          out: Path) -> list[str]:
    """`out` holds the objects, and is shared by one run's patches in order."""
    ours = overlay.programs_of(after)

    def build(tree: farm.Farm) -> list[str]:
        goals = [name for name in programs if name != tool.NAME]
        found = _warnings(tree, ours, "programs.mk", goals, out)
        if tool.NAME in programs:
            found += _tool_warnings(tree, ours, out)
        return found

    deps.require(settings, deps.to_build(arch))
    return farm.unless_passed(settings, arch, f"check-{arch.name}-selftests",
                              files.digest(ours, farm.compiler(arch), *programs), build)
