# SPDX-License-Identifier: GPL-2.0
"""HOST=native: run workloads on the running kernel, and leave it as it was.

The side base is the running kernel with both switches off. For the true base, boot that, run
SIDES=base with the same KIT, and compare the two runs by make report AGAINST=. Off Debian, bring a
KIT that was made on Debian. A KIT keeps the programs that it was made with: delete it to renew it.
"""

import gzip
import os
import platform
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..core import proc
from ..core.platforms import Arch, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..measure import hosts
from ..measure.cases import BATCHING, LRU_GEN, Case
from ..measure.store import Figures
from . import kit, workloads
from .workloads import (CGROUPS, DISK_MIB, LOCKLESS, SWAP_MIB, THP, ZRAM_CONTROL, Workload,
                        Workloads)

MEMCG = CGROUPS / "kvm-aging-bench"
TRACE_INSTANCES = Path("/sys/kernel/tracing/instances")

_SECONDS_TO_OBJECT = 5
_SECONDS_TO_DIE = 120
_TOP_PRIORITY = "32767"


def _write(path: Path, value: object) -> None:
    try:
        path.write_text(f"{value}\n")
    except OSError as error:
        raise LabError(f"cannot write '{value}' to {path}: "
                       f"{error.strerror}") from None


def _setting(path: Path) -> str:
    """What to write to a file to get its present state back."""
    text = path.read_text().strip()
    chosen = re.search(r"\[(.*)\]", text)
    return chosen[1] if chosen else text


def _system(*command: str | Path) -> None:
    """Unlike proc's, this command runs after an interrupt, and to its end."""
    done = subprocess.run(command, capture_output=True, text=True,
                          start_new_session=True)
    if done.returncode:
        raise LabError(f"{command[0]} failed: {proc.first_line(done.stderr)}")


class Undo(list[Callable[[], object]]):
    """Steps to take in reverse order, whatever fails or interrupts."""

    def __enter__(self) -> "Undo":
        return self

    def __exit__(self, *exception: object) -> None:
        failures = []
        with proc.uninterrupted():
            while self:
                try:
                    self.pop()()
                except (LabError, OSError) as error:
                    failures.append(str(error))
        if failures:
            raise LabError("not all is restored: " + "; ".join(failures))


def _patiently(step: Callable[[], object]) -> object:
    """Retry while dying guests, or udev, keep a thing busy."""
    deadline = time.monotonic() + _SECONDS_TO_DIE
    while True:
        try:
            return step()
        except (LabError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def _remove_memcg() -> None:
    if MEMCG.exists():
        _write(MEMCG / "cgroup.kill", 1)
        _patiently(MEMCG.rmdir)


def _add_zram(undo: Undo, mib: int) -> Path:
    number = int((ZRAM_CONTROL / "hot_add").read_text())
    undo.append(partial(_patiently, partial(_write, ZRAM_CONTROL / "hot_remove", number)))
    _write(Path(f"/sys/block/zram{number}/disksize"), f"{mib}M")
    return Path(f"/dev/zram{number}")


def _config() -> str:
    packed = Path("/proc/config.gz")
    if packed.exists():
        return gzip.decompress(packed.read_bytes()).decode()
    plain = Path(f"/boot/config-{platform.release()}")
    return plain.read_text() if plain.exists() else ""


def check(arch: Arch) -> None:
    """Name the first thing that this machine lacks. Change nothing."""
    if platform.machine() != arch.machine:
        raise LabError(f"HOST=native cannot run ARCH={arch.name} on "
                       f"{platform.machine()}")
    if os.geteuid():
        raise LabError("HOST=native must run as root")
    for path, advice in (
            (Path("/dev/kvm"), "load KVM"),
            (LRU_GEN, "build the kernel with CONFIG_LRU_GEN"),
            (THP, "build the kernel with CONFIG_TRANSPARENT_HUGEPAGE"),
            (ZRAM_CONTROL, "run 'modprobe zram'"),
            (TRACE_INSTANCES, "mount tracefs"),
            (CGROUPS / "cgroup.subtree_control", "mount cgroup2")):
        if not path.exists():
            raise LabError(f"this machine has no {path}: {advice}")
    controllers = CGROUPS / "cgroup.subtree_control"
    if "memory" not in controllers.read_text().split():
        raise LabError(f"write '+memory' to {controllers} first")
    for tool in ("mkswap", "swapon", "swapoff"):
        if not shutil.which(tool):
            raise LabError(f"please install {tool}, or add it to PATH")
    if MEMCG.exists():
        raise LabError(f"{MEMCG} exists: another run is active, or one was "
                       "killed and docs/lab.md says how to clean up")


class Native(Workloads):
    """The workloads with the running kernel as their host."""

    clock = "wall"

    def __init__(self, settings: Settings, undo: Undo) -> None:
        super().__init__(settings)
        self._undo = undo
        self._disk: Path | None = None

    def modes(self, arch: Arch) -> list[Mode]:
        check(arch)
        return super().modes(arch)

    def host(self, arch: Arch, mode: Mode, cases: Sequence[Case]) -> hosts.Host:
        """Called once, as check() lets only this machine's architecture through."""
        self._arch, self._kit = arch, kit.get(self.settings, arch)
        notes = Path("/sys/kernel/notes")   # they hold the build ID
        image = platform.version().encode() + (notes.read_bytes() if notes.exists() else b"")
        self.header = {
            "host": "native", "mode": "native", **hosts.describe(self._kit.iterdir()),
            "kernels": {"running": hosts.describe_kernel(platform.release(), image, _config())}}
        return self

    def _take_over(self) -> Path:
        """Say what will change, arrange to change it back, and add the swap."""
        saved = {path: _setting(path) for path
                 in (LRU_GEN, LOCKLESS, THP) if path.exists()}
        size = SWAP_MIB[self._arch.name] * self.scale
        say("\n  ".join([
            "This changes the running kernel, for all its processes and VMs:",
            *(f"{path}, now {value}" for path, value in saved.items()),
            f"two new zram devices, one of them {size} MiB of swap at the top "
            "priority", f"the cgroup {MEMCG}, and an instance in "
            f"{TRACE_INSTANCES}"]))
        say("All is put back at the end, after Ctrl-C too. "
            f"Starting in {_SECONDS_TO_OBJECT} seconds.")
        time.sleep(_SECONDS_TO_OBJECT)
        with proc.uninterrupted():
            self._undo += [partial(_write, path, value) for path, value in saved.items()]
            swap = _add_zram(self._undo, size)
            _system("mkswap", swap)
            _system("swapon", "-p", _TOP_PRIORITY, swap)
            self._undo.append(lambda: _system("swapoff", swap))
            return _add_zram(self._undo, DISK_MIB)

    def _switch(self, side: str) -> None:
        _write(LRU_GEN, "y")
        everything = int(_setting(LRU_GEN), 16)
        if side not in ("classic", "base") and not everything & BATCHING:
            raise LabError("the running kernel cannot batch: boot the series, "
                           "or use SIDES=classic,base")
        features = {"classic": 0, "base": everything & ~BATCHING, "series-classic": BATCHING}
        if side in features:
            _write(LRU_GEN, features[side])
        if LOCKLESS.exists():
            _write(LOCKLESS, "Y" if side.startswith("series") else "N")

    def _run_once(self, case: Case, disk: Path) -> Figures:
        params: dict[str, Any] = case.params
        load = Workload(case.workload, case.seconds, **params)
        with Undo() as undo:
            with proc.uninterrupted():
                MEMCG.mkdir()
                undo.append(_remove_memcg)
            if (MEMCG / "memory.zswap.max").exists():
                _write(MEMCG / "memory.zswap.max", 0)
            _write(THP, load.thp_setting)
            with proc.uninterrupted():
                driver = proc.start(
                    workloads.command(load, self._arch, self._kit, MEMCG, disk, case.round),
                    start_new_session=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                undo.append(lambda: _stop(driver))
            out, err = map(proc.decode, driver.communicate())
        results = [figures for line in out.splitlines() if (figures := hosts.parse(line, "bench"))]
        if driver.returncode or len(results) != 1:
            say(out + err)
            raise LabError(f"{case} failed, as it says above")
        return results[0]

    def run(self, cases: Sequence[Case], on_result: hosts.OnResult) -> None:
        self._disk = self._disk or self._take_over()
        self._switch(cases[0].side.name)
        for case in cases:
            on_result(case, self._run_once(case, self._disk))


def _stop(driver: "subprocess.Popen[bytes]") -> None:
    """A driver that is killed leaves its trace instance behind."""
    driver.kill()
    driver.wait()
    instance = TRACE_INSTANCES / f"lab{driver.pid}"
    if instance.exists():
        instance.rmdir()
