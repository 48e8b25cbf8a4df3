# SPDX-License-Identifier: GPL-2.0
"""The tools that the lab needs: installed on Debian, named elsewhere.

Off Debian, it takes Python 3.10, git, gcc and the cross compilers with static C libraries, the
kernel's build tools, QEMU 10, promtool and, for powerpc, fdtput. The EPT modes need Bochs and
isolinux at Debian's paths. On Debian 12, QEMU and the kernel's source come from backports or
trixie.
"""

import os
import platform
import re
import shutil
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import apt, cache, proc
from .platforms import Arch, Mode
from .proc import LabError, say
from .settings import Settings

# Older ones lack arm64 nesting, and fail on powerpc under -icount.
QEMU_VERSION = 10

_installing = threading.Lock()


@dataclass(frozen=True)
class Tool:
    probe: str      # a program, or the absolute path of a file
    package: str

    @property
    def is_qemu(self) -> bool:
        return self.probe.startswith("qemu-")

    def present(self) -> bool:
        if self.probe.startswith("/"):
            return Path(self.probe).exists()
        if not shutil.which(self.probe):
            return False
        if not self.is_qemu:
            return True
        found = re.search(r"version (\d+)",
                          proc.attempt([self.probe, "--version"])[1])
        return found is not None and int(found[1]) >= QEMU_VERSION

    def __str__(self) -> str:
        return f"{self.probe} {QEMU_VERSION} or later" if self.is_qemu else self.probe


def named(*names: str) -> list[Tool]:
    return [Tool(name, name) for name in names]


DOWNLOAD = [Tool("xz", "xz-utils"), Tool("apt-get", "apt"),
            Tool(apt.KEYRING, "debian-archive-keyring")]
LIBDW = Tool("/usr/include/elfutils/libdw.h", "libdw-dev")
LINT = named("sparse", "shellcheck", "flake8", "mypy")

ISOLINUX = "/usr/lib/ISOLINUX/isolinux.bin"
LDLINUX = "/usr/lib/syslinux/modules/bios/ldlinux.c32"
BOCHS_BIOS = "/usr/share/bochs/BIOS-bochs-latest"
VGA_BIOS = "/usr/share/vgabios/vgabios.bin"
_BOCHS = [Tool("bochs-bin", "bochs"), Tool("/usr/share/doc/bochs-term", "bochs-term"),
          Tool(BOCHS_BIOS, "bochsbios"), Tool(VGA_BIOS, "vgabios"), Tool(ISOLINUX, "isolinux"),
          Tool(LDLINUX, "syslinux-common"), *named("xorriso")]


def to_compile(arch: Arch) -> list[Tool]:
    """Enough for the kernel, which needs no C library of `arch`."""
    tools = [*named("gcc", "flex", "bison", "bc", "perl", "rsync"),
             Tool("xz", "xz-utils"),
             Tool("/usr/include/stdio.h", "libc6-dev"),
             Tool("/usr/include/gelf.h", "libelf-dev"),
             Tool("/usr/include/openssl/ssl.h", "libssl-dev")]
    if arch.cross:
        tools.append(Tool(f"{arch.cross}gcc",
                          "gcc-" + arch.cross.rstrip("-").replace("_", "-")))
    return tools


def to_build(arch: Arch) -> list[Tool]:
    tools = to_compile(arch)
    if arch.cross and debian_release():
        tools.append(Tool(f"/usr/{arch.cross.rstrip('-')}/lib/libc.a",
                          f"libc6-dev-{arch.debian}-cross"))
    return tools


def to_boot(arch: Arch, mode: Mode | None = None) -> list[Tool]:
    if mode and mode.bochs:
        return _BOCHS
    tools = [Tool(arch.qemu, arch.qemu_package)]
    if arch.name == "powerpc":
        tools.append(Tool("fdtput", "device-tree-compiler"))
    return tools


def debian_release() -> str | None:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return None
    if release["ID"] != "debian":
        return None
    return release.get("VERSION_CODENAME", "sid")


def _as_root(command: list[str], log: Path) -> None:
    env = apt.environment()
    if os.geteuid():
        kept = [f"{name}={value}" for name, value in env.items() if name not in ("PATH", "HOME")]
        command = ["sudo", "env", *kept, *command]
    env["PATH"] = env.get("PATH", "") + ":/usr/sbin:/sbin"
    with log.open("ab") as out:
        if proc.start(command, env=env, stdout=out, stderr=out).wait():
            raise LabError(f"cannot install the packages: see {log}")


def _install(settings: Settings, missing: list[Tool], release: str) -> None:
    packages = sorted({tool.package for tool in missing})
    backports = sorted({tool.package for tool in missing
                        if tool.is_qemu and release == "bookworm"})
    if os.geteuid() and not shutil.which("sudo"):
        # Only make deps knows how to reach the backports.
        raise LabError("there is no sudo: as root, run "
                       + ("'make deps' to" if backports else "apt-get")
                       + f" install {' '.join(packages)}")
    how = " with sudo" if os.geteuid() else ""
    note = " (QEMU from bookworm-backports)" if backports else ""
    say(f"Installing{how}: {' '.join(packages)}{note}")
    log = settings.cache.log("install")
    install = ["install", "-y", "--no-install-recommends", "--no-remove",
               "-o", "DPkg::Lock::Timeout=600"]
    _as_root(["apt-get", "update"], log)
    if ordinary := [name for name in packages if name not in backports]:
        _as_root(["apt-get", *install, *ordinary], log)
    if backports:
        archive = apt.Archive(settings.cache, [release, f"{release}-updates",
                                               f"{release}-backports"])
        # Root's files go to apt's own cache: the user could not delete them.
        _as_root([*archive.command, *install, "-t", f"{release}-backports",
                  "-o", "Dir::Cache=/var/cache/apt",
                  "-o", "Dir::Cache::pkgcache=",
                  "-o", "Dir::Cache::srcpkgcache=", *backports], log)


def require(settings: Settings, tools: Iterable[Tool]) -> None:
    missing = [tool for tool in dict.fromkeys(tools) if not tool.present()]
    if missing and (release := debian_release()):
        with _installing, cache.locked(settings.cache.root / "install"):
            if missing := [tool for tool in missing if not tool.present()]:
                _install(settings, missing, release)
    if missing := [tool for tool in missing if not tool.present()]:
        raise LabError("please install: " + ", ".join(map(str, missing)))


def download(settings: Settings, packages: list[str], suite: str = "", arch: Arch | None = None,
             advice: str = "", with_needs: bool = False) -> Path:
    """Return a scratch folder with the files of Debian packages, by default this release's."""
    names, suite = ", ".join(packages), suite or debian_release() or "stable"
    try:
        require(settings, DOWNLOAD)
        say(f"Downloading {names} from Debian's {suite}" + (f" for {arch.name}" if arch else ""))
        archive = apt.Archive(settings.cache, [suite], arch.debian if arch else None)
        return archive.unpack(packages, with_needs)
    except LabError as error:
        message = f"cannot get {names} ({error})"
        raise LabError(f"{message}: {advice}" if advice else message) from None


def for_arches(arches: Iterable[Arch]) -> list[Tool]:
    return [tool for arch in arches for tool in to_build(arch) + to_boot(arch)]


def main(settings: Settings) -> int:
    """make deps"""
    require(settings, [*for_arches(settings.arches), *LINT, *(
        tool for arch in settings.arches for mode in arch.modes for tool in to_boot(arch, mode))])
    print("Every tool is installed.")
    return 0
