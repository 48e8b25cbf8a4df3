# SPDX-License-Identifier: GPL-2.0
"""Boot an Intel host in Bochs, which emulates VMX and EPT."""

import os
import shutil
from pathlib import Path

from ..core import deps, proc

# The console is the caller's output, and its input too if that is a terminal.
_START = """cd "$1" && if [ -t 1 ]; then mode=term; else mode=file; fi && \
TERM=dumb exec bochs-bin -q -f bochsrc -rc continue "com1: enabled=1, mode=$mode, dev=/dev/fd/3" \
3>&1 >/dev/null </dev/null"""
_CONFIG = """\
megs: {mib}
cpu: model={cpu}, count={cpus}, ips={ips}, reset_on_triple_fault=0
clock: sync=none
romimage: file={bios}
vgaromimage: file={vga}
ata0-master: type=cdrom, path=host.iso, status=inserted
boot: cdrom
display_library: term
sound: driver=dummy
speaker: enabled=0
log: /dev/null
panic: action=fatal
"""
# About Bochs' real speed, so that the host's seconds are the user's.
_IPS = 50_000_000


def command(image: Path, initramfs: Path, arguments: str, cpu: str, mib: int,
            icount: bool, cpus: int) -> list[str]:
    """Bochs loads no kernel by itself, so this makes a CD, beside `initramfs`."""
    folder = initramfs.parent
    disc = folder / "disc"
    disc.mkdir()
    for source, name in ((image, "kernel"), (initramfs, "root"),
                         (Path(deps.ISOLINUX), "isolinux.bin"),
                         (Path(deps.LDLINUX), "ldlinux.c32")):
        shutil.copy(source, disc / name)
    # Its serial port really takes its time.
    arguments = arguments.replace("ttyS0", "ttyS0,115200")
    # A triple fault ends Bochs, where a reset would run the script again.
    (disc / "isolinux.cfg").write_text(f"default kernel initrd=root {arguments} reboot=t\n")
    proc.output(["xorriso", "-as", "mkisofs", "-o", "host.iso", "-b", "isolinux.bin",
                 "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table", "disc"], folder)
    (folder / "bochsrc").write_text(_CONFIG.format(
        mib=mib, cpu=cpu, cpus=cpus, ips=10**9 if icount else _IPS,
        bios=deps.BOCHS_BIOS, vga=deps.VGA_BIOS))
    # Debian's Bochs starts in its debugger.
    (folder / "continue").write_text("c\n")
    return ["sh", "-c", _START, "sh", os.fspath(folder)]


def version() -> str:
    return next(line.strip() for line in proc.attempt(["bochs-bin", "--help"])[1].splitlines()
                if "Emulator" in line).replace(" x86 Emulator", "")
