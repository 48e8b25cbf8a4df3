# SPDX-License-Identifier: GPL-2.0
"""Compile the kernel files that a change affects, and link the kernel."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..build import farm, kconfig, kernel
from ..core import apt, cache, deps, files, platforms, proc
from ..core.deps import Tool
from ..core.files import Files
from ..core.platforms import Arch
from ..core.settings import Settings
from ..series import source
from .check_configs import AT_THE_TIP, Config
from .lint_kernel import compile_afresh, concerns, objects

_CLANG = 19
_LLVM = [Tool(f"{program}-{_CLANG}", f"{package}-{_CLANG}")
         for program, package in (("clang", "clang"), ("ld.lld", "lld"), ("llvm-nm", "llvm"))]

# Callers and handlers of aging that the series itself may leave alone.
_WITNESSES = ("mm/rmap.c", "virt/kvm/kvm_main.c", "arch/s390/kvm/s390/s390.c")

# Kbuild compiles any file that it is asked for, even one that the
# configuration leaves out. So: the option that a file needs, by its name.
_NEEDS = {"kvm/": "KVM_COMMON", "mm/damon/": "DAMON_VADDR",
          "mm/(khugepaged|huge_memory)": "TRANSPARENT_HUGEPAGE",
          "/(thp_|kpagewatch)": "THP_WATCH", "mm/young_window": "LRU_GEN_SECONDARY_MMU",
          "mm/(mmu_notifier|unmap_batch)": "MMU_NOTIFIER", "/tdp_": "X86_64",
          "book3s.*_(hv|radix)": "KVM_BOOK3S_HV_POSSIBLE", "book3s64/radix": "PPC_RADIX_MMU",
          "book3s_pr": "KVM_BOOK3S_PR_POSSIBLE", "book3s_xive": "KVM_XIVE"}


def affected(arch: Arch, touched: Iterable[str],
             in_series: Iterable[str]) -> list[str]:
    """The C files to compile after a change to the files `touched`.

    A header or Kconfig file brings in its side's files of the whole series,
    KVM's or mm's. So a caller that is converted too late shows.
    """
    touched = [name for name in touched if concerns(arch, name)]
    sides = {"kvm" in name for name in touched if not name.endswith(".c")}
    users = [name for name in (*in_series, *_WITNESSES)
             if ("kvm" in name) in sides or (sides and name.startswith("virt/"))]
    return sorted({name for name in (*touched, *users) if objects(arch, name)})


def _lines(options: str) -> str:
    return "".join(f"CONFIG_{option}\n" for option in options.split())


def _debian(settings: Settings, arch: Arch) -> str:
    """The configuration of Debian's own kernel, from the parts that Debian makes it of."""
    linux = settings.linux

    def fetch(new: Path) -> None:
        deps.require(settings, deps.DOWNLOAD)
        debian = apt.packaging(settings.cache, linux.suite, f"linux-source-{linux.name}")
        (debian / "config").rename(new)

    folder = cache.once(settings.cache.downloads / f"configs{linux.suffix}", fetch)
    # In Debian's order. An architecture has only some, and the last two are ppc64el's.
    family = f"kernelarch-{arch.name}/config"
    parts = [folder / name for name in ("config", family, f"{arch.debian}/config",
                                        f"{family}-arch-64", f"{family}-arch-64-le")]
    return "".join(part.read_text() for part in parts if part.exists())


def _configuration(settings: Settings, config: Config) -> str:
    if config.debian:
        deps.require(settings, [deps.LIBDW])
        return _debian(settings, config.arch)
    own = [config.arch.name] if config.arch.name in platforms.ARCHES else []
    return kconfig.fragments(settings, "common", *own, *config.fragments) + _lines(config.options)


def check(settings: Settings, config: Config, before: Files, after: Files,
          in_series: Iterable[str]) -> list[str]:
    """Check the step between two sets of changes to the pristine source."""
    arch, pristine = config.arch, source.get(settings)
    after = {name: file for name, file in after.items() if concerns(arch, name)}
    new = {name: file for name, file in after.items()
           if name not in before or before[name] != file}
    names = [name for name in affected(arch, new, in_series)
             if after.get(name, (pristine.path / name).exists())]
    inputs = {name: file for name, file in after.items()
              if name in names or config.alone or not name.endswith(".c")}

    deps.require(settings, deps.to_compile(arch))
    cc, args = f"{arch.cross}gcc", []
    if config.clang:
        deps.require(settings, _LLVM)
        cc, args = f"clang-{_CLANG}", [f"LLVM=-{_CLANG}"]
    compiler, text = proc.output([cc, "--version"]), _configuration(settings, config)
    required = _lines(f"{config.options} {config.follow}")

    def build(tree: farm.Farm) -> list[str]:
        """Return the warnings. An error, be it the linker's, raises LabError."""
        final = kconfig.configure(tree, text, after, *args,
                                  tiny=not config.debian, required=required)
        configured = [name for name in names
                      if all(f"\nCONFIG_{option}=" in final for pattern, option
                             in _NEEDS.items() if re.search(pattern, name))]
        if found := compile_afresh(tree, configured, *args, "prepare"):
            return ["; ".join(map(str, sorted(found)[:3])) + f": see {tree.log}"]
        if config.link:
            goals = ["vmlinux", "modules"] if "\nCONFIG_MODULES=y" in final else ["vmlinux"]
            tree.kbuild(*args, *goals)
        return []

    digest = files.digest(inputs, text, required, compiler, str(config.link), *names)
    # A kernel that make has built spares the link most of its compiling.
    like = kernel.farm_name(arch, "default", config in AT_THE_TIP) if config.link else None
    return farm.unless_passed(settings, arch, f"check-{config.name}", digest, build, like)
