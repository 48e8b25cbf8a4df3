# SPDX-License-Identifier: GPL-2.0
"""Build the selftests that a patch affects."""

from pathlib import Path

from ..build import farm, memo, userspace
from ..build.userspace import SELFTESTS
from ..core import deps, files, platforms
from ..core.files import Files
from ..core.platforms import Arch
from ..core.settings import Settings
from ..series import source
from . import diagnostics

# Stands for the users of the library, and exists on every architecture.
_WITNESS = "kvm/dirty_log_test"


def affected(arch: Arch, touched: list[str]) -> list[str]:
    """The programs, as FOLDER/NAME, to build after a change to these files."""
    programs = set()
    for name in touched:
        if name.startswith(SELFTESTS) and name.endswith((".c", ".h", ".S")):
            path = Path(name).relative_to(SELFTESTS)
            if set(platforms.ARCHES).intersection(path.parts) - {arch.name}:
                continue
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


def check(settings: Settings, arch: Arch, after: Files, programs: list[str],
          out: Path) -> list[str]:
    """`out` holds the objects, and is shared by one run's patches in order."""
    pristine = source.get(settings)
    ours = {name: file for name, file in after.items()
            if name.startswith("tools/") or "/uapi/" in name}
    deps.require(settings, deps.to_build(arch))

    def run() -> list[str]:
        found = set()
        with farm.use(settings, pristine, f"check-{arch.name}-selftests") as tree:
            tree.sync(ours)
            userspace.install_headers(settings, tree, arch, ours)
            for program in programs:
                folder, _, name = program.partition("/")
                log = settings.cache.log(tree.path.name)
                userspace.make(tree, arch, folder, "programs.mk", out / folder,
                               [name], log)
                found |= diagnostics.parse(log.read_text(errors="replace"),
                                           tree.path, tree.path / SELFTESTS / folder)
        return [str(finding) for finding in sorted(diagnostics.on_lines(
            found, diagnostics.added_lines(pristine.path, ours)))]

    return memo.unless_passed(
        settings, files.digest(ours, farm.compiler(arch), *programs), run)
