# SPDX-License-Identifier: GPL-2.0
"""make clean and make distclean. Neither touches the work tree."""

from .proc import LabError
from .settings import Settings


def main(settings: Settings, downloads: bool = False) -> int:
    if settings.cache_dir.exists():
        for name in ("builds", "downloads", "logs"):
            if settings.tree.is_relative_to(settings.cache_dir / name):
                raise LabError(f"the work tree {settings.tree} is in the way")
        settings.cache.clean(downloads)
    what = "builds, logs and downloads" if downloads else "builds and logs"
    print(f"Deleted the {what} in {settings.cache_dir}.")
    if settings.tree.exists():
        print(f"Kept the work tree {settings.tree}.")
    return 0
