# SPDX-License-Identifier: GPL-2.0
"""Lint: compiler warnings on the lines of selftests and lab programs we add."""

from pathlib import Path

from ..build import userspace
from ..core.platforms import Arch
from ..core.settings import Settings
from ..series import source
from . import diagnostics

_ARCH_FOLDERS = {"arm64", "loongarch", "powerpc", "riscv", "s390", "x86"}


def check(settings: Settings, arch: Arch) -> list[str]:
    changes = userspace.changes(settings)
    added = diagnostics.added_lines(source.get(settings).path, changes)
    folders: dict[str, list[str]] = {}
    for name in added:
        if name.startswith(userspace.SELFTESTS) and name.endswith(".c"):
            folder, *rest = Path(name).relative_to(userspace.SELFTESTS).parts
            if not _ARCH_FOLDERS.intersection(rest) - {arch.name}:
                folders.setdefault(folder, []).append("/".join(rest)[:-2])

    found = set()
    with userspace.prepared(settings, arch) as tree:
        for folder, stems in folders.items():
            out = settings.cache.scratch()
            log = settings.cache.log(f"lint-{arch.name}-{folder}")
            userspace.make(tree, arch, folder, "lint.mk", out,
                           [f"{stem}.lint" for stem in stems], log)
            found |= diagnostics.parse(log.read_text(errors="replace"),
                                       tree.path,
                                       tree.path / userspace.SELFTESTS / folder)
    return [str(finding).replace(userspace.LAB_FOLDER, userspace.PROGRAMS)
            for finding in sorted(diagnostics.on_lines(found, added))]
