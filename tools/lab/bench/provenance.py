# SPDX-License-Identifier: GPL-2.0
"""What a saved run says of its kernels, its commit and its machine."""

import hashlib
import os
import platform
import re
import shutil
from pathlib import Path

from ..core import proc
from ..core.settings import Settings


def kernel(version: str, image: bytes, config: str) -> dict[str, str]:
    return {"version": version, "image": hashlib.sha256(image).hexdigest(),
            "config": " ".join(re.findall(r"^CONFIG_(\w+=.*)$", config, re.M))}


def commit(settings: Settings) -> str:
    if not (settings.repo / ".git").exists() or not shutil.which("git"):
        return "unknown"
    status, out, _ = proc.attempt(["git", "describe", "--always", "--dirty",
                                   "--abbrev=12", "--exclude=*"], settings.repo)
    return "unknown" if status else out.strip()


def machine(emulator: str = "") -> dict[str, str | int]:
    model = re.search(r"^(?:model name|cpu|CPU part)\s*: (.*)$",
                      Path("/proc/cpuinfo").read_text(), re.M)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {"cpu": model[1] if model else platform.machine(),
            "cores": proc.cores(), "memory_gib": round(memory / 2 ** 30),
            "emulator": emulator}
