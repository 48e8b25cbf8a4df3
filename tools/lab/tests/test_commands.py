# SPDX-License-Identifier: GPL-2.0
"""The table of targets, and the variables that they read."""

import re
import threading
import unittest
from unittest import mock

from lab import commands
from lab.core import proc, variables
from lab.core.proc import LabError
from lab.core.settings import Settings
from lab.tests.fake import LabTest, put

# Release 1.0's targets, each with the variables that were meant for it.
_SOURCE = "FROM TREE KERNEL_SRC CACHE"
_HOST = f"ARCH MODE BUSYBOX {_SOURCE}"
RELEASED = {
    "demo": _HOST, "cost": _HOST, "stall": f"{_HOST} ROUNDS", "unmap": f"T BUSYBOX {_SOURCE}",
    "bench": f"{_HOST} OUT W RUNS FULL HOST SIDES THP SCALE CLOCK KIT",
    "report": "OUT IN AGAINST CACHE", "apply": "KERNEL", "series": f"OUT SIGNOFF {_SOURCE}",
    "dist": f"OUT {_SOURCE}", "deb": f"ARCH OUT CONFIG DEBFULLNAME DEBEMAIL {_SOURCE}",
    "test": f"{_HOST} FLAVOR BASE T", "test-full": f"{_HOST} FLAVOR BASE T", "test-lab": "CACHE",
    "test-mm": f"{_HOST} T", "test-deb": f"DEB T BUSYBOX {_SOURCE}",
    "check-series": f"ARCH T {_SOURCE}", "stress": f"{_HOST} FLAVOR MINUTES SEED",
    "mutants": f"ARCH T BUSYBOX {_SOURCE}", "lint": f"ARCH T {_SOURCE}",
    "kernel": f"ARCH FLAVOR BASE {_SOURCE}", "shell": f"{_HOST} FLAVOR BASE T",
    "tree": "TREE KERNEL_SRC CACHE", "export": "TREE FORCE CACHE", "deps": "ARCH",
    "clean": "CACHE TREE", "distclean": "CACHE TREE", "help": ""}


class Targets(LabTest):
    def test_what_was_released_is_still_there(self):
        listed = self.make()
        self.assertEqual(listed, self.make("help"))
        for target, names in RELEASED.items():
            self.assertRegex(listed, f"\n  make {target} ")
            reads = [variable.name for variable in commands.find(target).reads]
            for name in names.split():
                self.assertIn(name, reads, target)
                self.assertIn(f"\n  {name}=", listed)

    def test_each_target_that_boots_gets_as_far_as_its_kernel(self):
        """So its function exists, and reads only what its entry names."""
        self.env["KERNEL_SRC"] = f"{self.home}/absent"
        for target in ("test", "test-full", "test-mm", "stress", "mutants", "shell"):
            self.refused("KERNEL_SRC: .* does not exist", target, "T=e")

    def test_a_new_target_is_one_entry_and_its_function(self):
        table = self.repo / "tools/lab/commands.py"
        table.write_text(table.read_text().replace(
            'Command("deps"',
            'Command("twice", "say it", _at("core.twice"), (v.RUNS,)), Command("deps"'))
        put(self.repo, {"tools/lab/core/twice.py": "from .variables import RUNS\n"
                        "def main(settings): print(2 * settings[RUNS]); return 0"})
        self.assertEqual(self.make("twice", "RUNS=21"), "42\n")
        self.assertRegex(self.make("help"), "make twice +say it")
        self.refused("RUNS must be a number", "twice", "RUNS=many")

    def test_unknown_target(self):
        self.refused("no target 'tset'", "tset")

    def test_shell_takes_files_into_the_host(self):
        put(self.home, {"mine.sh": "echo mine\n", "busybox": "", "other/mine.sh": ""})
        self.program("qemu-system-x86_64", 'echo version 10; '
                     'while [ $# != 0 ]; do [ "$1" != -initrd ] || cp "$2" ~/initrd; shift; done')
        shell = ("shell", "T=enabled", f"BUSYBOX={self.home}/busybox")
        self.make(*shell, "FILES=~/mine.sh")
        self.assertTrue(re.search(b"bin/mine.sh\0+echo mine", (self.home / "initrd").read_bytes()))
        self.refused("FILES: .*absent is not a file", *shell, "FILES=absent")
        self.refused("only one mine.sh", *shell, "FILES=~/mine.sh, ~/other/mine.sh")


class Values(unittest.TestCase):
    def value(self, variable, text):
        return Settings({variable.name: text}, [variable])[variable]

    def test_forms(self):
        for variable, text, value in ((variables.RUNS, " 07 ", 7), (variables.RUNS, "", 6),
                                      (variables.BASE, "1 ", True),
                                      (variables.T, "a, b c,", ["a", "b", "c"]),
                                      (variables.SIDES, "series,base", ["base", "series"])):
            self.assertEqual(self.value(variable, text), value)

    def test_bad_values_are_named(self):
        for variable, text in ((variables.RUNS, "101"), (variables.RUNS, "9" * 5000),
                               (variables.RUNS, "²"), (variables.HOST, "native,emulated"),
                               (variables.THP, "yes"), (variables.IN, "a,~nosuchuser/b")):
            with self.assertRaisesRegex(LabError, variable.name):
                self.value(variable, text)

    def test_a_target_cannot_read_what_its_entry_omits(self):
        with self.assertRaisesRegex(AssertionError, "omits ARCH"):
            Settings({}, [variables.T]).arches


class Parallel(unittest.TestCase):
    def test_results_keep_their_order(self):
        self.assertEqual(proc.parallel(str, range(5)), list("01234"))

    def test_an_error_cancels_what_has_not_begun(self):
        begun = []

        def work(number):
            begun.append(number)
            if not number:
                raise LabError("first")
            threading.Event().wait(0.2)

        with mock.patch.object(proc, "cores", return_value=2), self.assertRaises(LabError):
            proc.parallel(work, range(50))
        self.assertLess(len(begun), 50)
