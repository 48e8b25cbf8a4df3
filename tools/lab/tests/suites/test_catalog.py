# SPDX-License-Identifier: GPL-2.0
"""Which tests a host runs."""

import unittest

from lab.core import platforms
from lab.core.settings import LAB, Settings
from lab.series import stored, topics
from lab.suites import catalog


def commands(arch, flavor, mode, **variables):
    arch = platforms.ARCHES[arch]
    return {test.name: test.command for test in catalog.select(
        Settings(variables), platforms.flavor(arch, flavor), platforms.mode(arch, mode))}


class Catalog(unittest.TestCase):
    def test_every_test_runs_somewhere_under_a_name_of_its_own(self):
        found = {name for flavor in platforms.FLAVORS
                 for mode in flavor.modes or [each.name for each
                                              in platforms.ARCHES[flavor.arch].modes]
                 for name in commands(flavor.arch, flavor.name, mode)}
        self.assertEqual(sorted(found), sorted(test.name for test in catalog.TESTS))

    def test_entries_name_only_what_exists(self):
        modes = {mode.name for arch in platforms.ARCHES.values() for mode in arch.modes}
        flavors = {"base", *(flavor.name for flavor in platforms.FLAVORS)}
        for test in catalog.TESTS:
            self.assertLessEqual({*test.where.modes}, modes, test.name)
            self.assertLessEqual({*test.where.only_on, *test.where.not_on}, flavors, test.name)
            for program in test.programs:
                if program.startswith("lab/"):
                    self.assertTrue((LAB / f"programs/{program[4:]}.c").exists(), test.name)

    def test_each_need_is_a_topic(self):
        known = stored.folders(LAB.parents[1])
        for arch in platforms.ARCHES.values():
            for mode in arch.modes:
                needs = [need for test in catalog.TESTS if mode.name in test.where.modes
                         for need in test.where.needs]
                for need in (*needs, *mode.needs):
                    self.assertTrue(topics.provide(known, need, arch.name), f"{need}, {mode.name}")

    def test_the_kernel_and_the_mode_decide(self):
        default, debug = (commands("x86", flavor, "tdp") for flavor in ("default", "debug"))
        base = commands("x86", "default", "tdp", BASE="1")
        self.assertEqual(debug["lru_gen_aging_test"], "lru_gen_aging_test '*/batched'")
        for name, where in (("admin_page", [default]), ("mmu_lock_trace", [debug]),
                            ("field_kill", [default, base])):
            self.assertEqual([each for each in (default, debug, base) if name in each], where)
        self.assertIn("0x000f", default["lru_gen_enabled"])
        self.assertIn("0x0007", base["lru_gen_enabled"])
        self.assertEqual([*commands("arm64", "default", "fwb", T="unmap,aging")],
                         ["stage2_unmap_test"])

    def test_a_wrong_count_of_idle_pages_is_fatal(self):
        self.assertIn("-w 0", commands("x86", "default", "tdp")["access_tracking_perf_test"])
