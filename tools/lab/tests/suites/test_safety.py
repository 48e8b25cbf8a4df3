# SPDX-License-Identifier: GPL-2.0
"""How make stress and make mutants take their input and judge their runs."""

import re
import tempfile
import unittest
from pathlib import Path

from lab.core import variables
from lab.core.files import File
from lab.core.proc import LabError
from lab.core.settings import LAB, Settings
from lab.host.console import Console
from lab.series import replay
from lab.suites import catalog, mutants

PATCH = """\
--- a/f.c
+++ b/f.c
@@ -1,2 +1,3 @@
 one
+lab
 two
"""
FREED = "[    1.000000] lab: freed under a lockless reader"
WARNING = "[    1.000000] WARNING: mm/lab.c:1 at lab_freeing+0x1/0x2"


class Safety(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def judge(self, *lines):
        console = Console(self.folder / "log")
        console.log.write_text("\n".join(("lab: begin", *lines, "")))
        for line in ("lab: begin", *lines):
            console.feed(line)
        return mutants.judge(catalog.MUTANTS[0], console)

    def test_a_mutant_is_caught_by_its_symptom(self):
        self.assertTrue(self.judge("lab: mutated", FREED, WARNING)[0])

    def test_nothing_else_counts_as_caught(self):
        for reason, lines in (
                ("survived", ["lab: mutated", "lab: end 0"]),
                ("fails without it", [FREED, WARNING]),
                ("another way", ["lab: mutated", "lab: end 1"]),
                ("skipped", ["ok 1 # SKIP", "lab: mutated", FREED, WARNING])):
            caught, why = self.judge(*lines)
            self.assertFalse(caught)
            self.assertIn(reason, why)

    def test_every_mutant_of_the_patch_is_tried(self):
        patch = (LAB / "patches/mutants.patch").read_text()
        self.assertEqual(set(re.findall(r'\] = "(\w+)",', patch)),
                         {"none", *(mutant.name for mutant in catalog.MUTANTS)})

    def test_every_mutant_has_its_program(self):
        for mutant in catalog.MUTANTS:
            self.assertIn(mutant.test.split()[0],
                          [name.rpartition("/")[2] for name in catalog.program_of(mutant)])

    def test_bad_minutes_and_seeds_are_refused(self):
        for value in ("0", "-1", "1.5", "x", str(2**31)):
            with self.assertRaisesRegex(LabError, "MINUTES"):
                Settings({"MINUTES": value}, [variables.MINUTES])
            with self.assertRaisesRegex(LabError, "SEED"):
                Settings({"SEED": value}, [variables.SEED])

    def test_a_lab_patch_goes_on_top_of_the_series(self):
        patch = self.folder / "lab.patch"
        patch.write_text(PATCH)
        (self.folder / "f.c").write_text("pristine\n")
        series = {"f.c": File(b"one\ntwo\n"), "g.c": File(b"")}
        self.assertEqual(replay.on_top(self.folder, series, [patch]),
                         {**series, "f.c": File(b"one\nlab\ntwo\n")})
        with self.assertRaisesRegex(LabError, "no longer applies"):
            replay.on_top(self.folder, {}, [patch])
