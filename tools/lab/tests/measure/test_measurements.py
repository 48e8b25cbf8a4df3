# SPDX-License-Identifier: GPL-2.0
"""How make cost, make demo and make stall plan their runs and judge them."""

import unittest

from lab.core import markdown, platforms
from lab.core.proc import LabError
from lab.core.settings import Settings
from lab.measure import cost, demo, goals, sampling, stall
from lab.measure.sampling import Run

X86, ARM64, POWERPC = platforms.ARCHES.values()


def host(arch, mode, guest, process):
    """On the base, everything costs a guest 1000 and a process 100."""
    def figures(value):
        return {**dict.fromkeys(("idle", "hot", "reclaim"), value),
                "fault": 500, "hot_percent": 0, "pgscan": 1, "pgrefill": 0}

    runs = cost.plan(arch, mode)
    return cost.Host(
        arch, mode,
        {goals.on_base(run): figures(100 if run.owner == "process" else 1000)
         for run in runs},
        {run: figures(process if run.owner == "process" else guest)
         for run in runs})


def missed(results):
    return [goal.name for goal in goals.of(results.arch, results.mode)
            if not goal.met(results.base, results.series)]


class Goals(unittest.TestCase):
    def test_every_mode_plans_the_runs_that_its_report_reads(self):
        for arch in platforms.ARCHES.values():
            hosts = [host(arch, mode, 125, 100) for mode in arch.modes]
            self.assertNotIn("MISSED", cost.report(hosts, "7.3"))

    def test_aging_is_held_against_the_same_kernels_process(self):
        self.assertEqual(missed(host(X86, X86.modes[0], 120, 90)),
                         ["guest: aging, idle", "guest: aging, all hot"])

    def test_the_surcharge_must_halve(self):
        for guest, names in ((550, []), (551, ["guest: reclaim surcharge"])):
            self.assertEqual(
                missed(host(POWERPC, POWERPC.modes[0], guest, 100)), names)

    def test_a_slower_process_is_a_miss(self):
        self.assertEqual(missed(host(POWERPC, POWERPC.modes[0], 125, 103)),
                         ["process: reclaim"])

    def test_a_fallback_may_cost_five_percent_more(self):
        for arch, name in ((X86, "shadow"), (ARM64, "pkvm")):
            mode = platforms.mode(arch, name)
            self.assertEqual(missed(host(arch, mode, 1050, 100)), [])
            self.assertEqual(len(missed(host(arch, mode, 1051, 100))), 3)

    def test_hot_evictions_are_a_miss(self):
        results = host(X86, X86.modes[0], 125, 100)
        results.series[Run("reclaim", 1, "process")]["hot_percent"] = 1.01
        self.assertEqual(missed(results),
                         ["process: hot evictions, enabled=0x1"])
        self.assertIn("MISSED", cost.goal_table([results]))


class Runs(unittest.TestCase):
    def test_only_result_lines_are_parsed(self):
        lines = ["Random seed: 0x1", "cost: idle=1.5 owner=guest enabled=0xb"]
        self.assertEqual(sampling.parse(lines, "cost"),
                         [{"idle": 1.5, "enabled": 11}])

    def test_an_infinite_base_is_an_error_and_not_a_gain(self):
        with self.assertRaises(LabError):
            sampling.parse(["cost: fault=inf"], "cost")

    def test_the_statistics_must_show_the_path_that_was_asked_for(self):
        lockless = {"enabled": 11, "aging_lockless": 5, "aging_locked": 0}
        locked = {"enabled": 11, "aging_lockless": 0, "aging_locked": 5}
        for run, right, wrong in (
                (Run("aging", 11), lockless, locked),
                (Run("aging", 11), lockless, {**lockless, "enabled": 3}),
                (Run("aging", 11, locked=True), locked, lockless)):
            mode = ARM64.modes[0]
            self.assertFalse(sampling.mismatch(run, mode, True, right))
            self.assertTrue(sampling.mismatch(run, mode, True, wrong))

    def test_the_demos_off_is_both_switches(self):
        self.assertEqual(demo.plan(POWERPC, POWERPC.modes[0])[0],
                         (Run("reclaim", 1, locked=True), Run("reclaim", 9),
                          Run("reclaim", 9, "process")))

    def test_tables_are_markdown(self):
        self.assertEqual(
            markdown.table(("a", "b"), [("name", markdown.number(1234.5))]),
            "| a    |     b |\n| ---- | ----: |\n| name | 1,234 |")


class Stall(unittest.TestCase):
    def test_overlapping_rounds_are_no_gain(self):
        def samples(base, series):
            return {"base": [{"wait_us": wait} for wait in base],
                    "series": [{"wait_us": wait} for wait in series]}

        self.assertTrue(stall.waits_less(samples([9, 8], [0, 7])))
        self.assertFalse(stall.waits_less(samples([9, 5], [0, 7])))
        self.assertFalse(stall.waits_less(samples([0], [0])))

    def test_bad_input(self):
        for variables in ({"ARCH": "x86"}, {"ROUNDS": "0"}, {"ROUNDS": "few"}):
            with self.assertRaises(LabError):
                stall.main(Settings(variables))
