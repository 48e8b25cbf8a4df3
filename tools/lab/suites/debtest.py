# SPDX-License-Identifier: GPL-2.0
"""make test-deb: boot the kernel of a package, and run the selftest in it."""

import os
from pathlib import Path

from ..build import kconfig, userspace
from ..build.kernel import Kernel
from ..core import deps, platforms, proc, variables
from ..core.deps import Tool
from ..core.proc import LabError
from ..core.settings import Settings
from ..package import deb
from . import catalog, testrun
from .tally import Tally

# What the lab's host needs, should they be modules. QEMU's x86 is an AMD.
_MODULES = {"KVM_AMD": "kvm-amd", "KVM_BOOK3S_64_HV": "kvm-hv", "ZRAM": "zram"}
_UNPACK = {".xz": "xz", ".gz": "gzip", ".zst": "zstd"}


def _modules(settings: Settings, root: Path, release: str,
             config: str) -> list[Path]:
    """Those to load, in order, and not compressed."""
    names = [name for option, name in _MODULES.items()
             if kconfig.options(config).get(f"CONFIG_{option}") == "m"]
    if not names:
        return []
    deps.require(settings, [Tool("kmod", "kmod")])
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    env = proc.clean_env(PATH=os.environ["PATH"] + ":/usr/sbin:/sbin")
    proc.output(["depmod", "-b", root, release], env=env)
    plan = proc.output(["modprobe", "-C", "/dev/null", "-d", root, "-S", release,
                        "--show-depends", "-a", *names], env=env)
    paths = []
    for path in dict.fromkeys(Path(line.split()[1]) for line in plan.splitlines()
                              if line.startswith("insmod ")):
        if path.suffix in _UNPACK:
            proc.output([_UNPACK[path.suffix], "-d", path])
        paths.append(path.with_suffix("") if path.suffix in _UNPACK else path)
    return paths


def unpack(settings: Settings, package: Path) -> Kernel:
    deps.require(settings, [Tool("dpkg-deb", "dpkg")])
    root = settings.cache.scratch()
    proc.output(["dpkg-deb", "-x", package, root])
    image = next(root.glob("boot/vmlinu[xz]-*"), None)
    if not image:
        raise LabError(f"{package} holds no kernel: name the linux-image package")
    release = image.name.partition("-")[2]
    config = (root / f"boot/config-{release}").read_text(errors="replace")
    arch = deb.arch_of(config, package)
    if "\nCONFIG_ZRAM=" not in config:
        raise LabError(f"{package} lacks CONFIG_ZRAM, the lab's swap device")
    return Kernel(arch, platforms.flavor(arch, "default"), True, release, image,
                  tuple(_modules(settings, root, release, config)), root)


def main(settings: Settings) -> int:
    package = settings[variables.DEB]
    if not package:
        raise LabError("name a package: make test-deb DEB=linux-image-....deb")
    built = unpack(settings, package)
    mode = built.arch.modes[0]
    named = settings[variables.T]
    # There is one boot, and a package need not have the drivers for a disk.
    repeats = [test.name for test in catalog.AGAIN_ON_DISK]
    tests = [test for test in catalog.select(settings, built.flavor, mode)
             if not test.host.icount and test.name not in repeats and (named or test.where.deb)]
    if not tests:
        raise LabError("T matches no test")
    tally = Tally()
    if tests := testrun.runnable(settings, tally, built.arch, built.flavor, mode, tests):
        programs = userspace.build(settings, built.arch, catalog.programs(tests))
        proc.say(f"Testing Linux {built.version} of {package.name}")
        testrun.in_host(settings, tally, built, mode, tests, programs, package=True)
    return tally.finish()
