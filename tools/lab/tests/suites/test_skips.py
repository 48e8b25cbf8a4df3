# SPDX-License-Identifier: GPL-2.0
"""Which skips are expected, and what the others say."""

import fnmatch
import unittest
from dataclasses import replace
from unittest import mock

from lab.core import linuxes, platforms
from lab.suites import catalog, entry, skips
from lab.suites.expected_skips import EXPECTED, Skip
from lab.suites.tap import Result, Verdict

HERE = skips.Situation("vhe", "default", "7.3", "zram", base=False, package=False)
NO_COUNT = Result("eviction_test: batch/anon/mglru", Verdict.SKIP, "KVM does not count batches")
NO_NESTING = Result("eviction_test: batch/nested/pageout", Verdict.SKIP,
                    "KVM cannot run nested guests here")


def expected(result, **situation):
    return skips.judge(result, replace(HERE, **situation)).verdict is Verdict.SKIP


class Skips(unittest.TestCase):
    def test_the_test_the_case_the_reason_and_the_mode_must_all_match(self):
        self.assertTrue(expected(NO_NESTING))
        self.assertFalse(expected(NO_NESTING, mode="nested"))
        self.assertFalse(expected(replace(NO_NESTING, reason=NO_COUNT.reason)))
        self.assertFalse(expected(replace(NO_NESTING, name=NO_COUNT.name)))
        self.assertFalse(expected(replace(NO_NESTING, name="other_test: batch/nested/pageout")))

    def test_a_statistic_may_be_missing_only_where_the_series_has_none(self):
        self.assertTrue(expected(NO_COUNT, base=True))
        self.assertTrue(expected(NO_COUNT, lacks={"evict": "it is left out"}.get))
        for mode in entry.ALL_MODES:
            for flavor in platforms.FLAVORS:
                self.assertFalse(expected(NO_COUNT, mode=mode, flavor=flavor.name, package=True))

    def test_only_a_package_may_lack_an_option(self):
        result = Result("damon_aging_test: a", Verdict.SKIP, "needs CONFIG_DAMON_VADDR")
        self.assertTrue(expected(result, package=True))
        self.assertFalse(expected(result))

    def test_other_verdicts_stay(self):
        for verdict in (Verdict.PASS, Verdict.FAIL):
            result = replace(NO_COUNT, verdict=verdict)
            self.assertEqual(skips.judge(result, HERE), result)

    def test_the_failure_gives_an_entry_that_expects_it_there_and_only_there(self):
        for name in ("t", "t: 3", "t: a/b"):
            result = Result(name, Verdict.SKIP, "the host's cpus[1] is off")
            declaration = skips.judge(result, HERE).reason.partition("expected_skips.py ")[2]
            with mock.patch.object(skips, "EXPECTED", [eval(declaration, {"Skip": Skip})]):
                self.assertTrue(expected(result))
                for other in ({"mode": "tdp"}, {"flavor": "64k"}, {"linux": "6.12"},
                              {"swap": "disk"}):
                    self.assertFalse(expected(result, **other), other)

    def test_entries_name_only_what_exists_and_say_why(self):
        for skip in EXPECTED:
            for globs, names in ((skip.tests, [test.name for test in catalog.TESTS]),
                                 (skip.modes, entry.ALL_MODES), (skip.linuxes, linuxes.LINUXES),
                                 (skip.flavors, [flavor.name for flavor in platforms.FLAVORS]),
                                 (skip.swaps, ("zram", "disk", "zswap"))):
                for glob in globs:
                    self.assertTrue(fnmatch.filter(names, glob), skip)
            self.assertTrue(skip.why.strip("."), skip)
            self.assertTrue(skip.reason.strip("*"), skip)
