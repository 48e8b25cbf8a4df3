# SPDX-License-Identifier: GPL-2.0
"""Build static programs for the emulated hosts.

"kvm/NAME", "mm/NAME" and "cgroup/NAME" are selftests of the patched kernel.
"lab/GROUP/NAME" is tools/lab/programs/GROUP/NAME.c, built with the KVM
selftests' flags and library, and with the lab's: see programs.mk. "kvm_mem" is the tool.
All come from the whole series for the main version of Linux, whatever the host runs.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ..core import cache, deps, files, proc
from ..core.files import Files
from ..core.platforms import Arch
from ..core.proc import LabError, say
from ..core.settings import LAB, Settings
from ..series import overlay, replay, source
from . import farm, tool

SELFTESTS = "tools/testing/selftests"
PROGRAMS = "tools/lab/programs"
LAB_FOLDER = f"{SELFTESTS}/kvm/lab"   # where PROGRAMS is built


def changes(settings: Settings) -> Files:
    """The series, with selftests that run on older kernels too, and the lab's programs."""
    root = settings.repo / PROGRAMS
    series = replay.on_top(source.get(settings).path, overlay.for_programs(settings),
                           [LAB / "patches/selftests-6.12.patch"])
    return {**series,
            **{f"{LAB_FOLDER}/{path.relative_to(root)}": files.read(path)
               for path in sorted(root.rglob("*.[ch]"))}}


def is_missing(settings: Settings, program: str) -> bool:
    """Is it in a topic whose changes to tools/ do not fit this release?"""
    if program.startswith("lab/"):
        return False
    name = f"{tool.FOLDER}/Makefile" if program == tool.NAME else f"{SELFTESTS}/{program}.c"
    settings = settings.main
    return not (overlay.for_programs(settings).get(name)
                or (source.get(settings).path / name).exists())


def prepare(tree: farm.Farm, wanted: Files) -> None:
    """Give a farm the programs' sources and the kernel's headers."""
    deps.require(tree.settings, deps.to_build(tree.arch))
    # Unlike Kbuild, the selftests' makefiles notice neither a half-written
    # file nor a new compiler.
    tree.update("cc", farm.compiler(tree.arch), lambda: cache.remove(tree.path / "programs"),
                tree.interrupted)
    tree.sync(wanted)
    uapi = files.digest({path: file for path, file in wanted.items() if "/uapi/" in path})
    tree.update("headers", uapi, lambda: tree.kbuild("headers"))


def make(tree: farm.Farm, folder: str, rules: str, out: Path, goals: Sequence[str]) -> str:
    """Run a selftest folder's Makefile, with a file of the lab's rules, and return its output.

    It makes those of the goals, FOLDER/NAME, that are in this folder.
    """
    (out / folder).mkdir(parents=True, exist_ok=True)
    return tree.make("--output-sync=line", "-C", f"{SELFTESTS}/{folder}",
                     "-f", "Makefile", "-f", LAB / rules, f"ARCH={tree.arch.name}",
                     f"CROSS_COMPILE={tree.arch.cross}", f"OUTPUT={out / folder}",
                     f"KHDR_INCLUDES=-isystem {tree.build}/usr/include",
                     "EXTRA_CFLAGS=-static",
                     *(out / goal for goal in goals if goal.startswith(f"{folder}/")))


def build(settings: Settings, arch: Arch,
          programs: Sequence[str]) -> list[Path]:
    """Return this run's own copies of the programs, in the same order."""
    if tool.NAME in programs:
        rest = iter(build(settings, arch, [name for name in programs if name != tool.NAME]))
        return [tool.build(settings, arch) if name == tool.NAME else next(rest)
                for name in programs]
    if not programs:
        return []
    settings = settings.main
    goals = [f"kvm/{name}" if name.startswith("lab/") else name for name in programs]
    with farm.use(settings, arch, f"{arch.name}-programs") as tree:
        prepare(tree, changes(settings))
        for goal in goals:
            if not (tree.path / SELFTESTS / f"{goal}.c").exists():
                raise LabError(f"{SELFTESTS}/{goal}.c does not exist")
        out = tree.path / "programs"
        if not out.exists():
            say(f"Building the programs for {arch.name}")
        for folder in sorted({goal.partition("/")[0] for goal in goals}):
            make(tree, folder, "cgroup.mk" if folder == "cgroup" else "programs.mk", out, goals)
        copies = settings.cache.scratch()
        return [Path(shutil.copy(out / goal, copies)) for goal in goals]


def qemu_plugin(settings: Settings, name: str) -> Path:
    """Compile a plugin for this machine's QEMU."""
    plugin = settings.cache.scratch() / f"{name}.so"
    proc.output(["gcc", "-O2", "-shared", "-fPIC", "-o", plugin,
                 settings.repo / PROGRAMS / f"measure/qemu/{name}.c"])
    return plugin
