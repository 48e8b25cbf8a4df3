# SPDX-License-Identifier: GPL-2.0
"""Run make's targets with hosts that only pretend to boot."""

import contextlib
import io
import tempfile
import threading
import unittest
from pathlib import Path
from unittest import mock

from lab import commands
from lab.core import platforms
from lab.core.settings import Settings
from lab.measure import hosts, store
from lab.series.fallback import Remainder
from lab.series.patch import Patch

X86, ARM64, POWERPC = platforms.ARCHES.values()
HEADER = {"arch": "x86", "host": "emulated", "mode": "tdp", "clock": "icount",
          "scale": 1, "kit": "k", "machine": {"cpu": "some CPU", "cores": 2},
          "kernels": {"base": {"version": "7.3.8", "image": "1", "config": "KVM=y"}},
          "commit": "abc", "started": "2026-01-01T00:00:00Z"}


def patch_of(lines, subject="mm: Be fast", name="mm/vmscan.c"):
    return Patch("A <a@b>", subject, "", f"diff --git a/{name} b/{name}\n--- a/{name}\n"
                 f"+++ b/{name}\n@@ -1 +1 @@\n{lines}")


def cells(text, *labels):
    """The rest of the table row that starts with these cells."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in str(text).splitlines()]
    return next(row[len(labels):] for row in rows if tuple(row[:len(labels)]) == labels)


def invent(study, arch, mode, values):
    """A run in which each of the study's cases has the figures values(case)."""
    return store.Run(Path("a.json"), {**HEADER, "arch": arch.name, "mode": mode.name}, [
        {"workload": study.name, "side": case.side.name, "params": case.params,
         "round": case.round, "values": values(case)} for case in study.cases(arch, mode)])


class Rig(unittest.TestCase):
    """A test sets answer(boot, command), which returns what a line of a script prints."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"
        self.repo = self.folder / "repo"
        self.repo.mkdir()
        self.errors = self.enterContext(contextlib.redirect_stderr(io.StringIO()))
        self.boots = []
        self.patches = [patch_of("+fast();\n")]
        for name in ("image", ".config"):
            (self.folder / name).write_text("CONFIG_KVM=y\n")
        for name, fake in (("measure.hosts.kernel.build", self._kernel),
                           ("measure.hosts.boot.run", self._boot),
                           ("measure.hosts.deps.require", lambda *_: None),
                           ("measure.provenance.overlay.patches", lambda _: self.patches),
                           ("measure.study.userspace.build", lambda *_: []),
                           ("build.userspace.is_missing", lambda *_: False),
                           ("series.fallback.what_fits", lambda settings, _: Remainder(settings)),
                           ("core.proc.output", lambda _: "QEMU emulator version 10.0.2"),
                           ("core.proc.cores", lambda: 2)):
            self.enterContext(mock.patch(f"lab.{name}", fake))
        self.enterContext(mock.patch.object(hosts, "memory_mib", lambda: 8192))
        self.addCleanup(self.join)

    def join(self):
        """After an error, the runner does not wait for the other boots."""
        for thread in threading.enumerate():
            if thread.name.startswith("ThreadPoolExecutor"):
                thread.join()

    def enterContext(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def _kernel(self, settings, arch, patched=True, flavor=None):
        return mock.Mock(arch=arch, patched=patched, version="7.3.8", build_dir=self.folder,
                         image=self.folder / "image", topics=settings.topics,
                         flavor=flavor or platforms.flavor(arch, settings.flavor))

    def _boot(self, settings, kernel, mode, script, files, on_line, **options):
        boot = mock.Mock(kernel=kernel, mode=mode, script=script, files=files, options=options)
        self.boots.append(boot)
        for command in script.splitlines():
            on_line(self.answer(boot, command) or "")
        return boot

    def settings(self, reads=None, **variables):
        settings = Settings({"CACHE": str(self.folder / "cache"), "OUT": str(self.out),
                             **variables}, reads)
        settings.repo = self.repo
        self.addCleanup(settings.close)
        return settings

    def make(self, target, **variables):
        """Return what it printed. Its exit status is in self.status."""
        command = commands.find(target)
        with contextlib.redirect_stdout(io.StringIO()) as out:
            self.status = command.run(self.settings(command.reads, **variables))
        return out.getvalue()

    def saved(self):
        return [store.load(path) for path in sorted(self.out.glob("*.json"))]
