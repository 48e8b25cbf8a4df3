# SPDX-License-Identifier: GPL-2.0
"""The configurations in which make check-series compiles the series."""

from dataclasses import dataclass, replace

from ..core import platforms
from ..core.platforms import Arch


@dataclass(frozen=True)
class Config:
    name: str
    arch: Arch
    options: str = ""               # set, and must hold; without CONFIG_
    follow: str = ""                # not set, and must hold all the same
    fragments: tuple[str, ...] = ()  # as far as `options` allows them
    clang: bool = False
    debian: bool = False            # start from Debian's, and not the lab's
    link: bool = False              # costs a whole build
    alone: bool = False             # for a topic: a change to any file makes a pass void


_X86, _ARM64, _POWERPC = platforms.ARCHES.values()
# These are never booted, so only their names matter.
_RISCV = replace(_X86, name="riscv", machine="riscv64", kbuild="riscv")
_S390 = replace(_X86, name="s390", machine="s390x", kbuild="s390")
_ON, _OFF = "LRU_GEN_SECONDARY_MMU=y", "LRU_GEN_SECONDARY_MMU=n"
# PR KVM is built only by this fragment.
_HV_AND_PR = ("debug-powerpc",)

# After every patch. Nothing of the series can be required of these.
STEPWISE = (Config("x86", _X86, follow="KVM=y LRU_GEN=y", link=True),
            Config("arm64", _ARM64, follow="KVM=y LRU_GEN=y", link=True),
            Config("powerpc", _POWERPC, fragments=_HV_AND_PR, link=True,
                   follow="KVM_BOOK3S_64_HV=m KVM_BOOK3S_64_PR=m LRU_GEN=y"))

# Linux 7.3.8's own KVM does not compile without the vector extension.
RISCV = Config("riscv", _RISCV, "MMU=y KVM=y FPU=y RISCV_ISA_V=y", f"LRU_GEN=y {_OFF}", link=True)

# Those are linked in which a function can go missing: one for each part that
# can be left out or be a module, and one architecture that does not batch.
AT_THE_TIP = (
    RISCV,
    Config("s390", _S390, "KVM=y", f"LRU_GEN=y {_OFF}"),
    Config("x86-32bit", replace(_X86, kbuild="i386"),
           "64BIT=n M686=y HIGHMEM4G=y X86_PAE=y KVM_AMD=y", f"X86_32=y {_ON}"),
    Config("powerpc-big-endian", _POWERPC,
           "CPU_LITTLE_ENDIAN=n CPU_BIG_ENDIAN=y PPC_64K_PAGES=n "
           "PPC_4K_PAGES=y KVM_BOOK3S_64_HV=y", _ON),
    Config("powerpc-32bit", _POWERPC,
           "PPC64=n PPC_BOOK3S_32=y CPU_LITTLE_ENDIAN=n SMP=n KVM_BOOK3S_32=y",
           _ON),
    Config("x86-no-notifier", _X86, "VIRTUALIZATION=n",
           f"MMU_NOTIFIER=n LRU_GEN=y {_OFF}", link=True),
    Config("x86-no-lru-gen", _X86, "LRU_GEN=n", f"KVM=y {_OFF}", link=True),
    Config("x86-no-batching", _X86, _OFF, "KVM=y LRU_GEN=y", link=True),
    Config("x86-module", _X86, "MODULES=y KVM=m KVM_AMD=m", f"KVM_X86=m {_ON}", link=True),
    Config("powerpc-module", _POWERPC, fragments=_HV_AND_PR,
           follow=f"KVM_BOOK3S_64_HV=m KVM_BOOK3S_64_PR=m {_ON}"),
    Config("x86-rt", _X86, fragments=("rt",), follow=f"PREEMPT_RT=y {_ON}"),
    *(replace(config, name=f"{config.name}-clang", clang=True, link=False,
              follow=f"{config.follow} CC_IS_CLANG=y {_ON}")
      for config in STEPWISE),
    *(Config(f"{arch.name}-debian", arch, follow=f"64BIT=y {_ON}", debian=True)
      for arch in platforms.ARCHES.values()),
)
