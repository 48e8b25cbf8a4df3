# SPDX-License-Identifier: GPL-2.0
"""The goals and tables of make victims, on invented samples."""

import unittest
from xml.etree import ElementTree

from lab.core import platforms
from lab.core.settings import Settings
from lab.measure import huge
from lab.measure.cases import CLASSIC, Cut
from lab.measure.studies.victims import Victims

from .rig import X86, cells, invent

STUDY = Victims(Settings({}))


def run_with(series, exact=1000, arch=X86):
    """The classic LRU has 1,000 page-ins in every case, and the base 2,000."""
    page_ins = {"classic": 1000, "base": 2000, "series": series, "series alone": series}
    run = invent(STUDY, arch, arch.modes[0], lambda case: {
        "page_ins": page_ins.get(case.side.name), "exact": exact, "room": 500, "neighbour": 7})
    run.samples = [sample for sample in run.samples if not huge.owns(sample["params"])]
    return run


def missed(run):
    """What each missed goal is held against, and by what limit."""
    return {goal.cells()[-1] for goal in STUDY.goals(run) if not goal.met()}


class Goals(unittest.TestCase):
    def test_each_limit_is_met_and_one_page_in_more_misses_it(self):
        tighter = set()
        for series, limit in ((1030, "1.03 x classic"), (1050, "1.05 x classic"),
                              (1100, "1.10 x exact LRU"), (2040, "1.02 x base")):
            self.assertEqual(missed(run_with(series)), tighter)
            tighter.add(limit)
            self.assertEqual(missed(run_with(series + 1)), tighter)

    def test_the_classic_lru_is_no_excuse_for_missing_the_exact_one(self):
        self.assertEqual(missed(run_with(1000, exact=900)), {"1.10 x exact LRU"})

    def test_a_plain_process_is_held_against_the_base(self):
        against = {goal.name: goal.reference[0] for goal in STUDY.goals(run_with(1000))}
        self.assertEqual((against["zipf, process"], against["zipf, shmem"]), ("base", "classic"))

    def test_a_case_that_the_base_does_not_run_has_no_figure_for_it(self):
        base = {goal.name: goal.cells()[0] for goal in STUDY.goals(run_with(1000))}
        self.assertEqual((base["zipf, seed 1"], base["zipf, seed 2"]), ("2,000", ""))

    def test_a_case_that_lacks_a_side_is_not_judged(self):
        run = run_with(1500)
        run.samples = [sample for sample in run.samples if sample["side"] != "classic"]
        self.assertEqual({goal.reference[0] for goal in STUDY.goals(run)},
                         {"base", "the busy one's", "series alone"})

    def test_page_cache_is_judged_by_the_sum_of_the_seeds_that_both_sides_have(self):
        def judged():
            return [(goal.base, goal.series) for goal in STUDY.goals(run)
                    if goal.name.startswith("zipf, read")]

        run = run_with(900)
        self.assertEqual(judged(), [(6000, 2700)])
        run.samples = [sample for sample in run.samples
                       if sample["side"] != "base" or sample["params"]["seed"] == 1]
        self.assertEqual(judged(), [(2000, 900)])

    def test_an_oom_kill_is_a_result_except_on_the_series(self):
        for case in STUDY.cases(X86, X86.modes[0]):
            self.assertEqual(STUDY.cut_short(case, Cut.OOM_KILL) is None, case.side.patched)
            self.assertIsNone(STUDY.cut_short(case, Cut.HANG))

    def test_a_side_that_was_killed_sets_no_goal(self):
        run = run_with(1101)
        for sample in run.samples:
            if sample["side"] in ("base", "classic"):
                sample["values"] = {"oom_kills": 1}
        self.assertEqual(missed(run), {"1.10 x exact LRU"})
        self.assertEqual(cells(STUDY.extracts(run)["half"], "zipf, seed 1"),
                         ["", "1.10", "", "OOM kill"])
        self.assertIn(["shift, seed 2", "classic"], STUDY.tables(run)["kills"].rows)

    def test_only_the_classic_side_has_mglru_off(self):
        for case in STUDY.cases(X86, X86.modes[0]):
            right, wrong = (0, 15) if case.side is CLASSIC else (15, 0)
            STUDY.accept(None, case, {"enabled": right})
            with self.assertRaisesRegex(ValueError, "lru_gen/enabled read"):
                STUDY.accept(None, case, {"enabled": wrong})


class Tables(unittest.TestCase):
    def test_page_ins_are_divided_by_an_exact_lrus(self):
        for arch in platforms.ARCHES.values():
            tables = STUDY.extracts(run_with(900, exact=500, arch=arch))
            self.assertEqual(cells(tables["half"], "zipf, seed 1"),
                             ["4.00", "1.80", "2.00", "0.90"])
            self.assertEqual(cells(tables["cache"], "zipf, read"), ["4.00", "1.80", "0.45"])

    def test_the_idle_guest_has_to_give_way(self):
        run = run_with(900)
        run.samples[[sample["params"]["group"] for sample in run.samples].index("neighbour")
                    + 1]["values"]["neighbour"] = 251
        self.assertEqual(missed(run), {"0.50 x the busy one's"})

    def test_the_idle_guest(self):
        self.assertEqual(STUDY.tables(run_with(900))["idle"].rows,
                         [["base", "2,000", "500", "7"], ["series", "900", "500", "7"]])

    def test_the_plot_has_five_rooms_on_each_of_four_lines(self):
        page = ElementTree.fromstring(STUDY.plots(run_with(900))["plot"])
        self.assertEqual(len(page.findall("{*}circle")), 20)


def huge_run(watches=True, **changes):
    """Every THP goal is just met, unless a side's figures are changed."""
    figures = {"series": {"page_ins": 1100, "time_us": 105, "dense": 8, "dense_mapped": 6,
                          "mean_dense_mapped": 6, "mean_kvm_mapped": 6, "served_percent": 70},
               "THP off": {"page_ins": 1000}, "classic": {"page_ins": 2200},
               "base": {"page_ins": 3000, "time_us": 100}, "series alone": {}}
    if watches:
        figures["series"]["watch_start"] = 9
    run = invent(STUDY, X86, X86.modes[0], lambda case: {
        "exact": 1000, **figures[case.side.name], **changes.get(case.side.name, {})})
    run.samples = [sample for sample in run.samples if huge.owns(sample["params"])]
    return run


class HugePages(unittest.TestCase):
    def test_each_goal_is_met_at_its_limit_and_missed_past_it(self):
        self.assertEqual(missed(huge_run()), set())
        for side, change, limit in (
                ("THP off", {"page_ins": 999}, "1.10 x THP off"),
                ("classic", {"page_ins": 2199}, "0.50 x classic"),
                ("base", {"page_ins": 2199}, "0.50 x base"),
                ("series", {"time_us": 106}, "1.05 x base"),
                ("series", {"dense_mapped": 5}, "25%"),
                ("series", {"mean_kvm_mapped": 5}, "1.05 x KVM's huge mappings")):
            self.assertEqual(missed(huge_run(**{side: change})), {limit})

    def test_a_kernel_that_does_not_watch_has_a_table_and_no_goal(self):
        run = huge_run(watches=False)
        self.assertEqual(list(STUDY.goals(run)), [])
        self.assertEqual(cells(STUDY.tables(run)["thp"], "thp-50: hotset, seed 2"),
                         ["3.00", "2.20", "1.10", "1.00", "70%"])

    def test_an_lru_that_was_killed_is_not_the_better_one(self):
        run = huge_run()
        for sample in run.samples:
            if sample["side"] == "classic":
                sample["values"] = {"oom_kills": 1}
        self.assertEqual({goal.reference[0] for goal in STUDY.goals(run) if goal.limit == 0.5},
                         {"base"})

    def test_the_short_tables_leave_out_a_side_that_was_killed(self):
        run = huge_run()
        for sample in run.samples:
            sample["values"].update(page_ins=3000 if sample["side"] == "base" else 1100, exact=1000)
            if sample["side"] == "classic":
                sample["values"] = {"oom_kills": 1}
        tables = STUDY.extracts(run)
        self.assertEqual(cells(tables["headline"], "huge pages"), ["3.00", "", "1.10"])
        self.assertEqual(cells(tables["thp-half"], "hotset")[:4], ["3.00", "", "1.10", "1.10"])

    def test_the_sides_differ_only_in_thp(self):
        commands = {case.side.name: case.command for case in STUDY.cases(X86, X86.modes[0])
                    if str(case) == "thp-kswapd: zipf, seed 1"}
        self.assertEqual(commands, {"series": "victims -H -s 1 -r 50 -n 8192 -b anon -k -t zipf",
                                    "THP off": "victims -H -s 1 -r 50 -n 8192 -b anon -k zipf"})
