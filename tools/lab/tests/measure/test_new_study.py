# SPDX-License-Identifier: GPL-2.0
"""The example study, swapins.py, is one file, and has all that a study has."""

import re
import sys
import threading
from unittest import mock
from xml.etree import ElementTree

from lab.core.proc import LabError
from lab.core.settings import LAB
from lab.host.boot import CutShort
from lab.measure import figures, plot, studies

from .rig import Rig, cells, patch_of

PLOTS = """
    def plots(self, run):
        from ..plot import lines
        return {"rooms": lines("t", "room", "page-ins", {"series": [
            (params["room"], run.find("series", **params)["ins"])
            for params in run.cases("series")]})}
"""
PAGE = """Before.

<!-- figures: swapins goals x86 -->
<!-- end -->

<!-- figures: swapins rooms -->
<!-- end -->
"""


class NewStudy(Rig):
    def setUp(self):
        super().setUp()
        example = (LAB / "tests/measure/swapins.py").read_text()
        (self.folder / "swapins.py").write_text(example + PLOTS)
        self.enterContext(mock.patch.object(studies, "__path__",
                                            [*studies.__path__, str(self.folder)]))
        self.addCleanup(sys.modules.pop, "lab.measure.studies.swapins", None)
        self.series, self.hook = 90, lambda boot, command: None
        self.readme = self.repo / "README.md"
        self.readme.write_text(PAGE)

    def answer(self, boot, command):
        self.hook(boot, command)
        if command.startswith("swapins"):
            return f"swapins: ins={self.series if boot.kernel.patched else 100}"

    def measure(self, target="swapins", **variables):
        return self.make(target, **{"ARCH": "x86", **variables})


class Targets(NewStudy):
    def test_it_is_a_target_and_make_bench_and_make_report_take_it(self):
        self.assertRegex(self.make("help"), r"make swapins +count page-ins by room\n")
        text = self.measure()
        self.assertEqual(cells(text, "page-ins, room 75"),
                         ["100", "90", "0.900", "1.05 x base", "met"])
        self.assertCountEqual(
            [(boot.kernel.patched, "echo n >" in boot.script, boot.options["memory"])
             for boot in self.boots],
            [(*side, memory) for side in ((False, True), (False, False), (True, False))
             for memory in ("2048M", "512M")])
        self.assertEqual(self.measure("bench", W="swapins"), text)
        self.assertEqual(self.make("report", IN=str(self.out)), text)
        self.assertEqual(len(self.boots), 6)
        self.assertEqual(len(ElementTree.parse(*self.out.glob("*.svg")).findall("{*}circle")), 3)

    def test_its_target_measures_afresh_and_t_keeps_the_other_cases(self):
        self.measure()
        self.series = 106
        self.assertIn("2 met, 1 missed", self.measure(T="room=50"))
        self.assertEqual((self.status, len(self.saved()[0].samples)), (1, 9))

    def test_boots_that_count_instructions_run_side_by_side(self):
        both = threading.Barrier(2, timeout=20)
        self.hook = lambda boot, command: command.endswith("va_space") and both.wait()
        self.measure()
        self.assertEqual([sample["side"] for sample in self.saved()[0].samples],
                         ["classic"] * 3 + ["base"] * 3 + ["series"] * 3)

    def test_a_boot_that_warns_leaves_no_sample(self):
        def hook(boot, command):
            if boot.kernel.patched and command == "swapins -r 50":
                raise LabError("the kernel reported 'WARNING'")

        self.hook = hook
        with self.assertRaisesRegex(LabError, "WARNING"):
            self.measure()
        self.join()
        self.assertNotIn({"room": 25}, self.saved()[0].cases("series"))

    def test_an_unfinished_run_does_not_stop_the_report(self):
        def hook(boot, command):
            if not boot.kernel.patched and command == "swapins -r 25":
                raise CutShort("the OOM killer ran")

        self.hook = hook
        with self.assertRaisesRegex(LabError, "gave no sample"):
            self.measure()
        self.assertEqual(len(self.saved()[0].samples), 7)
        self.assertIn("It is unfinished", self.make("report", IN=str(self.out)))

    def test_cases_that_would_overwrite_each_other_are_refused(self):
        source = self.folder / "swapins.py"
        source.write_text(source.read_text().replace('"room": 75', '"room": 50'))
        with self.assertRaisesRegex(LabError, "two cases of swapins have the same"):
            self.measure()

    def test_a_line_plot_of_one_point_has_axes(self):
        page = ElementTree.fromstring(plot.lines("<t>", "x", "y", {"a": [(5, 0)]}))
        self.assertEqual(page.find("{*}text").text, "<t>")


class Docs(NewStudy):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch("lab.series.stored.load", lambda *_: self.patches))
        self.out = self.repo / "docs/results"
        self.measure()
        self.make("figures")

    def problems(self):
        return "\n".join(figures.check(self.settings()))

    def newer(self, **variables):
        """Measure another kernel, later."""
        (self.folder / "image").write_text("changed")
        self.series = 80
        with mock.patch("time.gmtime", lambda: (2999, 1, 1, 0, 0, 0, 0, 1, 0)):
            self.measure(**variables)

    def test_a_table_says_where_it_is_from_and_lint_sees_an_edit(self):
        page = self.readme.read_text()
        self.assertEqual(cells(page, "page-ins, room 25")[:2], ["100", "90"])
        self.assertRegex(page, r"x86 \(tdp\): emulated by QEMU 10.0.2, on 2 cores of .*; "
                               "Linux 7.3.8, commit unknown")
        self.assertTrue((self.repo / re.search(r"!\[plot\]\((.*)\)", page)[1]).is_file())
        self.assertEqual(self.problems(), "")
        self.readme.write_text(page.replace(" 90 ", " 80 "))
        self.assertIn("README.md differs", self.problems())
        self.make("figures")
        self.assertEqual(self.readme.read_text(), page)

    def test_only_the_readme_must_be_as_new_as_the_kernel_code(self):
        self.patches = [patch_of("+faster();\n")]
        self.assertRegex(self.problems(), "README.md shows x86-swapins.* older than the kernel "
                                          "code: 'mm: Be fast' differs")
        (self.repo / "docs/page.md").write_text(PAGE)
        self.readme.write_text("")
        self.make("figures")
        self.assertEqual(self.problems(), "")

    def test_figures_outside_the_markers_fail(self):
        page = self.readme.read_text()
        for extra, stray in (("| a | b |\n|---|---:|\n", True), ("| a | **1,020** |\n", True),
                             ("| 30.9% | b |\n", True), ("<!-- figures: cost goals -->\n", True),
                             ("| a | b |\n|---|---|\n| 6 | Linux 7.3 |\n", False)):
            self.readme.write_text(extra + page)
            self.assertEqual("outside" in self.problems(), stray, extra)

    def test_a_newer_run_supersedes_the_old_one_and_its_plot(self):
        old = set(self.out.iterdir())
        self.newer()
        self.assertIn("differs", self.problems())
        self.make("figures")
        self.assertEqual(cells(self.readme.read_text(), "page-ins, room 25")[1], "80")
        self.assertEqual((len(set(self.out.iterdir()) - old), old & set(self.out.iterdir())),
                         (2, set()))

    def test_a_part_does_not_supersede_the_whole(self):
        self.newer(T="room=25")
        with self.assertRaisesRegex(LabError, "lacks cases of the older"):
            self.make("figures")
        self.assertEqual(len(self.saved()), 2)

    def test_hosts_are_joined(self):
        self.series = 70
        self.measure(ARCH="powerpc")
        self.readme.write_text(PAGE.replace("x86", "beside") + PAGE.replace(" x86", ""))
        self.make("figures")
        page = self.readme.read_text()
        self.assertEqual(cells(page, "page-ins, room 25")[1::5], ["90", "70"])
        self.assertEqual(cells(page, "powerpc (radix)", "page-ins, room 25")[1], "70")

    def test_a_wrong_marker_is_named(self):
        for right, wrong in (("swapins goals", "swap goals"), ("goals", "gaols"), ("x86", "x68")):
            self.readme.write_text(PAGE.replace(right, wrong))
            with self.assertRaisesRegex(LabError, f"README.md: no such .*{wrong}"):
                self.make("figures")
