# SPDX-License-Identifier: GPL-2.0
"""Build static programs for the emulated hosts.

"kvm/NAME", "mm/NAME" and "cgroup/NAME" are selftests of the patched kernel.
"lab/GROUP/NAME" is tools/lab/programs/GROUP/NAME.c, built with the KVM
selftests' flags and library, and with the lab's: see programs.mk.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core import cache, deps, files
from ..core.files import Files
from ..core.platforms import Arch
from ..core.proc import LabError, say
from ..core.settings import LAB, Settings
from ..series import overlay, source
from . import farm
from .farm import Farm

SELFTESTS = "tools/testing/selftests"
PROGRAMS = "tools/lab/programs"
LAB_FOLDER = f"{SELFTESTS}/kvm/lab"   # where PROGRAMS is built


def changes(settings: Settings) -> Files:
    """The series, and the lab's programs among the KVM selftests."""
    root = settings.repo / PROGRAMS
    return {**overlay.get(settings),
            **{f"{LAB_FOLDER}/{path.relative_to(root)}": files.read(path)
               for path in sorted(root.rglob("*.[ch]"))}}


def _location(program: str) -> tuple[str, str]:
    """The selftest folder that builds a program, and its name in there."""
    folder, _, name = program.partition("/")
    return ("kvm", program) if folder == "lab" else (folder, name)


def install_headers(settings: Settings, tree: Farm, arch: Arch,
                    wanted: Files) -> None:
    state = files.digest({path: file for path, file in wanted.items()
                          if "/uapi/" in path})
    if tree.recall("headers") != state:
        tree.remember("headers", "")
        tree.kbuild(arch, settings.cache.log(f"headers-{arch.name}"), "headers")
        tree.remember("headers", state)


@contextmanager
def prepared(settings: Settings, arch: Arch) -> Iterator[Farm]:
    """Lock a tree that has the programs' sources and the kernel's headers."""
    wanted = changes(settings)
    deps.require(settings, deps.to_build(arch))
    name = f"{arch.name}-programs"
    with farm.use(settings, source.get(settings), name) as tree:
        # Unlike Kbuild, the selftests' makefiles notice neither a half-written
        # file nor a new compiler.
        if tree.interrupted or tree.recall("cc") != farm.compiler(arch):
            cache.remove(tree.path / "programs")
            tree.remember("cc", farm.compiler(arch))
        tree.sync(wanted)
        install_headers(settings, tree, arch, wanted)
        yield tree


def make(tree: Farm, arch: Arch, folder: str, rules: str, out: Path,
         goals: Sequence[str], log: Path) -> None:
    """Run a selftest folder's Makefile, with a file of the lab's rules."""
    out.mkdir(parents=True, exist_ok=True)
    tree.make(log, "--output-sync=line", "-C", f"{SELFTESTS}/{folder}",
              "-f", "Makefile", "-f", LAB / rules, f"ARCH={arch.name}",
              f"CROSS_COMPILE={arch.cross}", f"OUTPUT={out}",
              f"KHDR_INCLUDES=-isystem {tree.build}/usr/include",
              "EXTRA_CFLAGS=-static", *(out / goal for goal in goals))


def build(settings: Settings, arch: Arch,
          programs: Sequence[str]) -> list[Path]:
    """Return this run's own copies of the programs, in the same order."""
    if not programs:
        return []
    places = [_location(program) for program in programs]
    with prepared(settings, arch) as tree:
        for folder, name in places:
            if not (tree.path / SELFTESTS / folder / f"{name}.c").exists():
                raise LabError(f"{SELFTESTS}/{folder}/{name}.c does not exist")
        out = tree.path / "programs"
        if not out.exists():
            say(f"Building the programs for {arch.name}")
        log = settings.cache.log(f"build-{tree.path.name}")
        for folder in sorted({folder for folder, _ in places}):
            rules = "cgroup.mk" if folder == "cgroup" else "programs.mk"
            make(tree, arch, folder, rules, out / folder,
                 [name for where, name in places if where == folder], log)
        copies = settings.cache.scratch()
        return [Path(shutil.copy(out / folder / name, copies))
                for folder, name in places]
