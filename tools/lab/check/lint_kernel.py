# SPDX-License-Identifier: GPL-2.0
"""Lint: sparse and W=1 on the kernel's C files that the series changes."""

from pathlib import Path

from ..build import farm, kconfig
from ..build.farm import Farm
from ..core import deps, files
from ..core.files import File, Files
from ..core.platforms import Arch
from ..core.settings import LAB, Settings
from ..series import overlay
from . import diagnostics
from .diagnostics import Finding

# Sparse falls silent after an error. So each file is checked with this
# mistake on its last line, and lint fails unless sparse reports it.
_MISTAKE = (b"int *lab_planted(int __rcu **p); "
            b"int *lab_planted(int __rcu **p) { return *p; }\n")
# Common files that only these architectures can compile.
_ONLY_ON = {"virt/kvm/pfncache": ("x86",), "virt/kvm/async_pf": ("x86", "s390")}


def concerns(arch: Arch, name: str) -> bool:
    """Can this file change the kernel of `arch`?"""
    if name.startswith("arch/"):
        return name.startswith(f"arch/{arch.name}/")
    return "/" in name and not name.startswith(("Documentation/", "tools/"))


def objects(arch: Arch, name: str) -> list[str]:
    """Kbuild's targets for a C file, if this architecture compiles it."""
    stem = name.removesuffix(".c")
    hyp = "arch/arm64/kvm/hyp"
    if stem == name or not concerns(arch, name) or arch.name not in _ONLY_ON.get(stem, [arch.name]):
        return []
    if name.startswith("virt/kvm/"):
        folder = "kvm/s390/.." if arch.name == "s390" else "kvm"
        return [f"arch/{arch.name}/{folder}/../../../{stem}.o"]
    if name.startswith(f"{hyp}/nvhe/"):
        return [f"{stem}.nvhe.o"]
    if stem == f"{hyp}/pgtable":
        return [f"{stem}.o", f"{hyp}/nvhe/../pgtable.nvhe.o"]
    return [f"{stem}.o"]


def compile_afresh(tree: Farm, names: list[str], *args: str) -> set[Finding]:
    """Return the warnings of C files, which an object that is already built would not give."""
    targets = [target for name in names for target in objects(tree.arch, name)]
    for target in targets:
        (tree.build / target).resolve().unlink(missing_ok=True)
    # The output of parallel jobs must not mix within a line.
    return diagnostics.parse(tree.kbuild("--output-sync=line", *args, *targets), tree.path)


def _compile(tree: Farm, changes: Files, names: list[str]) -> set[Finding]:
    # PR KVM is built only by this fragment.
    more = ["debug-powerpc"] if tree.arch.name == "powerpc" else []
    kconfig.configure(tree, kconfig.fragments(tree.settings, "common", tree.arch.name, *more),
                      {**changes, "sparse.h": files.read(LAB / "sparse.h")})
    # Apart, since what this compiles warns only the first time.
    tree.kbuild("W=1", "prepare")
    return compile_afresh(tree, names, "W=1", "C=1", f"CHECK=sparse -include {tree.path}/sparse.h")


def _check(tree: Farm, changes: Files) -> list[str]:
    checked = {name: File(file.data + _MISTAKE) for name, file in changes.items()
               if file and objects(tree.arch, name)}
    if not checked:
        return []
    found = _compile(tree, {**changes, **checked}, [*checked])

    last_lines = {name: {file.data.count(b"\n")}
                  for name, file in checked.items()}
    bait = diagnostics.on_lines(found, last_lines)
    taken = {finding.path for finding in bait
             if "different address spaces" in finding.message}
    problems = [f"{name}: sparse missed a planted __rcu mistake"
                for name in checked if name not in taken]

    # An error may be the base's, but it is why sparse fell silent.
    problems += [str(finding) for finding in sorted(found)
                 if problems and finding.message.startswith("error")]

    found -= bait
    ours = diagnostics.on_lines(
        (finding for finding in found if diagnostics.IMBALANCE not in finding.message),
        diagnostics.added_lines(tree.pristine, changes))
    if doubtful := found - ours:
        # A header's warning may come from any of the files.
        names = {finding.path for finding in doubtful}
        again = [name for name in checked if (tree.pristine / name).exists()
                 and (name in names or not names <= checked.keys())]
        base = _compile(tree, {}, again) if again else set()
        ours.update(diagnostics.beyond(doubtful, base))
    return problems + [str(finding) for finding in sorted(ours)]


def check(settings: Settings, arch: Arch) -> list[str]:
    deps.require(settings, [*deps.named("sparse"), *deps.to_build(arch)])
    changes = overlay.for_image(settings)
    rules = [Path(__file__), LAB / "check/diagnostics.py", LAB / "sparse.h",
             *sorted((settings.repo / "tools/lab/configs").iterdir())]
    digest = files.digest(changes, arch.name, farm.compiler(arch), *map(Path.read_text, rules))
    return farm.unless_passed(settings, arch, f"{arch.name}-lint", digest,
                              lambda tree: _check(tree, changes))
