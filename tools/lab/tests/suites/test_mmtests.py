# SPDX-License-Identifier: GPL-2.0
"""How make test-mm compares the two kernels."""

import contextlib
import io
import unittest

from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import Settings
from lab.suites import catalog, mmtests, tap


def results(*lines, status=0, planned=None):
    plan = f"1..{len(lines) if planned is None else planned}"
    return {"t": tap.judge("t", [plan, *lines], status, True)}


class Compare(unittest.TestCase):
    def compare(self, base, series):
        out = io.StringIO()
        with contextlib.redirect_stdout(out):
            return mmtests.compare("here", base, series), out.getvalue()

    def differences(self, base, series):
        same, out = self.compare(base, series)
        self.assertFalse(same)
        return [line.removeprefix("  DIFFERS ") for line in out.splitlines() if "DIFFERS" in line]

    def test_shared_failures_and_skips_are_listed_and_are_no_passes(self):
        both = results("ok 1 a", "not ok 2 b", "ok 3 # SKIP pin ... with THP",
                       "ok 4 # SKIP pin ... with swap", status=1)
        self.assertEqual(self.compare(both, both), (True, (
            "here t: 1 of 4 passed on both\n"
            "  2 skipped on both: pin\n"
            "  failed on both: t #2: b\n"
            "here: 0 differ; on both kernels 1 passed, 1 failed, 2 skipped\n")))

    def test_every_change_of_verdict_is_named(self):
        lines = {"passed": "ok 2 b", "failed": "not ok 2 b", "skipped (why)": "ok 2 b # SKIP why",
                 "skipped (other)": "ok 2 b # SKIP other",
                 "failed (skipped without a reason)": "ok 2 b # SKIP"}
        for old in lines:
            for new in lines.keys() - {old}:
                self.assertEqual(
                    self.differences(results("ok 1 a", lines[old]), results("ok 1 a", lines[new])),
                    [f"t #2: b: base {old}, series {new}"])

    def test_subtests_with_one_title_are_told_apart(self):
        self.assertEqual(self.differences(results("ok 1 a", "ok 2 a", "not ok 3 a"),
                                          results("ok 1 a", "not ok 2 a", "ok 3 a")),
                         ["t #2: a: base passed, series failed",
                          "t #3: a: base failed, series passed"])

    def test_a_title_may_change(self):
        self.assertTrue(self.compare(results("ok 1 with 1MB"), results("ok 1 with 2MB"))[0])

    def test_a_crash_is_not_taken_for_the_next_subtests_failure(self):
        whole = results("ok 1 a", "not ok 2 b", status=1)
        crashed = results("ok 1 a", status=139, planned=2)
        self.assertEqual(self.differences(whole, crashed),
                         ["t #2: b: base failed, series no such result",
                          "t: base no such result, series failed (exit status 139)"])
        self.assertEqual(len(self.differences(crashed, whole)), 2)

    def test_a_test_that_only_one_kernel_ran(self):
        one = results("ok 1 a")
        two = {**one, "u": tap.judge("u", [], 0, False)}
        self.assertEqual(self.differences(one, two), ["u: base no such result, series passed"])
        self.assertEqual(self.differences(two, one), ["u: base passed, series no such result"])

    def test_something_must_pass(self):
        for both in ({}, results("not ok 1 a", "ok 2 # SKIP why"), results(status=127)):
            same, out = self.compare(both, both)
            self.assertFalse(same)
            self.assertIn("nothing passed", out)


class Input(unittest.TestCase):
    def test_bad_variables_stop_before_any_build(self):
        for variables, message in (({"T": "nonesuch"}, "T matches no test"),
                                   ({"BASE": "1"}, "leave out BASE"),
                                   ({"FLAVOR": "debug"}, "and FLAVOR"),
                                   ({"MODE": "nonesuch"}, "unknown MODE")):
            with self.assertRaisesRegex(LabError, message):
                mmtests.main(Settings(variables))

    def test_only_64k_pages_lose_a_test_and_it_is_named(self):
        memcg = ["test_memcontrol/mglru", "test_memcontrol/classic"]
        for name, lost in (("x86", []), ("arm64", []), ("powerpc", memcg)):
            with contextlib.redirect_stdout(io.StringIO()) as out:
                kept = mmtests.steady(platforms.ARCHES[name], list(catalog.MM_TESTS))
            self.assertEqual([test.name for test in catalog.MM_TESTS if test not in kept], lost)
            self.assertEqual("SKIP" in out.getvalue(), bool(lost))
