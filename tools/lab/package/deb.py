# SPDX-License-Identifier: GPL-2.0
"""make deb: Debian packages of the patched kernel, by Kbuild's bindeb-pkg.

linux-image is always written, and kvm-mem unless TOPICS leaves out kvm_mem. linux-headers takes
CONFIG_MODULES and a build for this machine's architecture, and the -dbg package CONFIG_DEBUG_INFO.
CONFIG may be compressed as .gz or .xz, and goes through olddefconfig. A part of the series has its
topics in the version, as in 7.3.11+aging2.0+aging-1. OUT defaults to out/ in the cache, and a file
of the same name is replaced.
"""

import gzip
import lzma
import re
import shutil
import zlib
from pathlib import Path

from ..build import farm, kconfig, tool
from ..core import deps, files, platforms, proc, variables
from ..core.deps import Tool
from ..core.files import File
from ..core.platforms import Arch
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..series import overlay, selection, source
from . import dist

_TOOLS = [Tool("dpkg-buildpackage", "dpkg-dev"), Tool("dh_prep", "debhelper"),
          Tool("kmod", "kmod")]
# What further tools an option calls for.
_FOR_OPTION = {
    "DEBUG_INFO_BTF": Tool("pahole", "pahole"),
    "GENDWARFKSYMS": deps.LIBDW,
    "MODULE_SIG": Tool("openssl", "openssl"),
    **{f"{what}_{name.upper()}": Tool(name, name) for name in ("zstd", "lz4")
       for what in ("KERNEL", "MODULE_COMPRESS")}}
_ARCH_OPTION = {"x86": "X86_64", "arm64": "ARM64", "powerpc": "PPC64"}
_KEY_OPTIONS = ("SYSTEM_TRUSTED_KEYS", "SYSTEM_REVOCATION_KEYS")
_IDLE = "CONFIG_IDLE_PAGE_TRACKING=y\n"
_CONTROL = """\
Package: kvm-mem
Version: {version}
Architecture: {arch}
Maintainer: {maintainer}
Section: admin
Priority: optional
Description: see what memory each KVM guest uses, and take back the rest
 kvm_mem measures the working sets of VMs, and pages out what they leave idle.
 Its systemd unit is installed, but not enabled.
"""
# For each of dpkg's scripts, the action at which it calls systemctl, and with what.
_SYSTEMCTL = {"postinst": ("configure", ["daemon-reload", f"try-restart {tool.NAME}.service"]),
              "prerm": ("remove", [f"disable --now {tool.NAME}.service"]),
              "postrm": ("remove", ["daemon-reload"])}
_SCRIPT = """\
#!/bin/sh
[ "$1" = {action} ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ] || exit 0
"""


def arch_of(config: str, label: Path) -> Arch:
    options = kconfig.options(config)
    for name, option in _ARCH_OPTION.items():
        if options.get(f"CONFIG_{option}") == "y":
            return platforms.ARCHES[name]
    raise LabError(f"{label} is not the whole configuration of a kernel: it "
                   f"sets none of CONFIG_{', CONFIG_'.join(_ARCH_OPTION.values())}")


def read_config(path: Path) -> str:
    """Read a .config, which /proc and Debian keep compressed."""
    data = path.read_bytes()
    try:
        if path.suffix in (".gz", ".xz"):
            data = (gzip if path.suffix == ".gz" else lzma).decompress(data)
        lines = data.decode("utf-8-sig").splitlines()
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
        raise LabError(f"CONFIG: cannot read {path} ({error})") from None
    # Kconfig would pass over such lines, and build another kernel.
    lines = [" ".join(line.split()) if line.startswith("#") else line
             for line in map(str.strip, lines)]
    for number, line in enumerate(lines, 1):
        if not re.fullmatch(r"(#.*|CONFIG_\w+=(\S.*)?)?", line):
            raise LabError(f"{path}:{number}: expected CONFIG_NAME=value, "
                           f"not {line[:60]!r}")
    return "".join(f"{line}\n" for line in lines)


def _check_keys(config: str, pristine: Path) -> None:
    """A distro's configuration may name certificates that only it has."""
    for option in _KEY_OPTIONS:
        name = kconfig.options(config).get(f"CONFIG_{option}", "").strip('"')
        if name and not (pristine / name).exists():
            raise LabError(f'CONFIG_{option} names {name}, which does not '
                           'exist: set it to ""')


def _package_tool(settings: Settings, arch: Arch, version: str, out: Path) -> Path:
    root, package = tool.install(settings, arch), out / f"kvm-mem_{version}_{arch.debian}.deb"
    maintainer = (f"{settings[variables.DEBFULLNAME] or 'Anonymous'} "
                  f"<{settings[variables.DEBEMAIL] or 'root@localhost'}>")
    files.write(root / "DEBIAN/control", File(proc.encode(_CONTROL.format(
        version=version, arch=arch.debian, maintainer=" ".join(maintainer.split())))))
    for name, (action, calls) in _SYSTEMCTL.items():
        script = _SCRIPT.format(action=action) + "".join(
            f"systemctl {call} || true\n" for call in calls)
        files.write(root / "DEBIAN" / name, File(proc.encode(script), executable=True))
    proc.output(["gzip", "-9n", root / f"usr/share/man/man8/{tool.NAME}.8"])
    proc.output(["chmod", "-R", "go=u-w", root])
    proc.output(["dpkg-deb", "--root-owner-group", "--build", root, package])
    return package


def _version(settings: Settings) -> str:
    """A part of the series has its topics in it."""
    version = f"{source.get(settings).version}+aging{dist.version(settings)}"
    if label := selection.label(settings):
        version += "+" + re.sub(r"[-_]", ".", label)
    return f"{version}-1"


def _build(settings: Settings, arch: Arch, given: str, out: Path) -> list[Path]:
    changes, pristine = overlay.for_image(settings), source.get(settings)
    _check_keys(given, pristine.path)
    deps.require(settings, [
        *deps.to_compile(arch), *_TOOLS,
        *(each for option, each in _FOR_OPTION.items()
          if f"CONFIG_{option}=y\n" in given)])
    version = _version(settings)
    with farm.use(settings, arch, f"{arch.name}-deb", like=f"{arch.name}-default-patched") as tree:
        say(f"Building the packages of Linux {version} for {arch.debian}")
        if given:
            if _IDLE not in given:
                say(f"Note: adding {_IDLE.strip()}, which kvm_mem needs")
            final = kconfig.configure(tree, given + _IDLE, changes, tiny=False, required="")
            if lacks := kconfig.dropped(kconfig.fragments(settings, "dist"), final):
                say(f"Note: this kernel will lack {', '.join(lacks)}")
        else:
            kconfig.configure(tree, kconfig.fragments(settings, "common", arch.name), changes)
        for old in tree.path.glob("*.deb"):
            old.unlink()
        flags = "--no-check-builddeps"
        if arch.cross:
            # The headers' package needs the other architecture's libraries.
            flags += " -Ppkg.linux-upstream.nokernelheaders"
        tree.kbuild(
            f"LOCALVERSION=-{dist.NAME}",
            f"KDEB_PKGVERSION={version}", "KDEB_CHANGELOG_DIST=unstable",
            *(f"{each.name}={settings[each].replace('$', '$$')}"
              for each in (variables.DEBFULLNAME, variables.DEBEMAIL) if settings[each]),
            f"DPKG_FLAGS={flags}", "bindeb-pkg")
        # linux-libc-dev would replace the distro's, and is no different.
        packages = [Path(shutil.copy(package, out))
                    for package in sorted(tree.path.glob("linux-*.deb"))
                    if not package.name.startswith("linux-libc-dev")]
    if not settings.topics or not selection.lacks(settings, tool.NAME, arch):
        packages.append(_package_tool(settings, arch, version, out))
    return packages


def main(settings: Settings) -> int:
    path, arches, given = settings[variables.CONFIG], settings.arches, ""
    if path:
        given = read_config(path)
        arches = [arch_of(given, path)]
        if settings[variables.ARCH] not in ([], arches):
            raise LabError(f"{path} is for {arches[0].name}, and ARCH is "
                           + ", ".join(arch.name for arch in settings.arches))
    if settings.base or settings.flavor != "default":
        raise LabError("make deb takes neither BASE nor FLAVOR: use CONFIG")
    out = settings.out("out")
    for arch in arches:
        print(*_build(settings, arch, given, out), sep="\n")
    return 0
