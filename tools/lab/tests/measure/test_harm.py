# SPDX-License-Identifier: GPL-2.0
"""How make harm judges, on invented samples."""

import re
import unittest
from unittest import mock

from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import LAB, Settings
from lab.host.boot import CutShort
from lab.measure import margins
from lab.measure.scenarios import SCENARIOS
from lab.measure.studies.harm import FLOOR, Harm

from .rig import X86, Rig, cells, invent

STUDY = Harm(Settings({}))
USUAL = dict.fromkeys(
    ("time_us", "page_ins", "in_swap", "writes", "write_requests", "read_requests"), 1000)


def run_with(name, **sides):
    """One scenario. A side has the usual figures, but for its changes: a list is by seed."""
    def values(case):
        changes = sides.get(case.side.name.replace(" ", "_"), {})
        if isinstance(changes, list):
            seed = case.params["seed"]
            return changes[seed - 1] if seed <= len(changes) else USUAL
        return USUAL | changes

    run = invent(STUDY, X86, X86.modes[0], values)
    run.samples = [sample for sample in run.samples if sample["params"]["case"] == name]
    return run


def missed(name, **sides):
    return [goal.name.partition(": ")[2] for goal in STUDY.goals(run_with(name, **sides))
            if not goal.met()]


def by_seed(key, *values):
    return [USUAL | {key: value} for value in values]


class Margins(unittest.TestCase):
    def test_the_interval_is_students(self):
        found = margins.compare([(100, new) for new in (100, 105, 110, 115, 120)])
        self.assertEqual(found.ratio(), "1.10 ±0.10")

    def test_seeds_that_differ_alike_on_both_sides_are_no_noise(self):
        self.assertAlmostEqual(margins.compare([(100, 110), (1000, 1100), (10, 11)]).noise, 0)

    def test_one_seed_has_no_noise(self):
        self.assertEqual(margins.compare([(100, 120)]).allowed(1.5, 0), 150)


class Costs(unittest.TestCase):
    def test_each_limit_is_met_and_one_more_misses_it(self):
        for key, most, title in (("time_us", 1050, "time, us"), ("writes", 1100, "pages written"),
                                 ("write_requests", 1100, "write requests")):
            self.assertEqual(missed("database", series={key: most}), [])
            self.assertEqual(missed("database", series={key: most + 1}), [title])

    def test_noise_excuses_a_small_loss(self):
        run = run_with("database", series=by_seed("time_us", 980, 1030, 1080, 1130, 1180))
        self.assertTrue(all(goal.met() for goal in STUDY.goals(run)))
        self.assertEqual(cells(STUDY.extracts(run)["ratios"], "database")[-1],
                         "over a limit, within the noise")

    def test_the_docs_show_only_what_changes(self):
        for time, rows in ((1000, 0), (950, 0), (949, 1), (1051, 1)):
            run = run_with("database", series={"time_us": time})
            self.assertEqual(len(STUDY.extracts(run)["ratios"].rows), rows, time)

    def test_no_noise_excuses_a_loss_of_a_fifth(self):
        self.assertEqual(missed("database", series=by_seed("writes", 200, 700, 1200, 1700, 2200)),
                         ["pages written"])

    def test_tiny_counts_have_a_floor(self):
        self.assertEqual(missed("database", base={"writes": 0}, series={"writes": FLOOR}), [])
        self.assertEqual(missed("database", base={"writes": 0}, series={"writes": FLOOR + 1}),
                         ["pages written"])

    def test_page_ins_stand_in_for_a_disks_waits(self):
        self.assertEqual(missed("dirty-guest", series={"page_ins": 1051}), ["page-ins"])
        self.assertEqual(missed("database", series={"page_ins": 1051}), [])

    def test_a_low_swappiness_keeps_what_the_base_keeps(self):
        self.assertEqual(missed("low-swappiness", series={"in_swap": 1050}), ["pages left in swap"])
        self.assertEqual(missed("database", series={"in_swap": 1050}), [])

    def test_a_loop_may_lose_to_the_base_but_not_to_the_classic_lru_too(self):
        self.assertEqual(missed("loop", classic={"writes": 2000}, series={"writes": 2000}), [])
        self.assertEqual(missed("loop", classic={"writes": 500}), [])
        self.assertEqual(missed("loop", classic={"writes": 2000}, series={"writes": 2201}),
                         ["pages written"])

    def test_smaps_may_cost_what_base_pages_do(self):
        for time, expected in ((9000, []), (9999, ["time, us"])):
            self.assertEqual(missed("monitor", base_pages={"time_us": 9000},
                                    series={"time_us": time}), expected)


class Failures(unittest.TestCase):
    def test_only_those_that_the_base_lacks_miss_a_goal(self):
        for key, title in (("oom_kills", "seeds with OOM kills"), ("hangs", "seeds with hangs"),
                           ("warnings", "seeds with kernel warnings")):
            once = [{key: 1}, *[USUAL] * 4]
            self.assertEqual(missed("little-swap", series=once), [title])
            self.assertEqual(missed("little-swap", base=once), [])
            self.assertEqual(missed("little-swap", base=once, series=once), [])

    def test_one_more_failed_allocation_is_chance(self):
        failed = {**USUAL, "failed_allocations": 1}
        self.assertEqual(missed("little-swap", series=[failed, *[USUAL] * 4]), [])
        self.assertEqual(missed("little-swap", series=[failed, failed, *[USUAL] * 3]),
                         ["seeds with failed allocations"])

    def test_nothing_excuses_a_lost_write(self):
        lost = [{"lost_writes": 1}] * 5
        self.assertEqual(missed("merging", base=lost, series=lost), ["seeds with lost writes"])

    def test_the_table_names_them(self):
        run = run_with("little-swap", series=[{"oom_kills": 1}] * 20)
        self.assertEqual(cells(STUDY.extracts(run)["ratios"], "little-swap"),
                         ["", "", "", "", "**worse**, OOM kills: 0 → 20"])


class Scenarios(unittest.TestCase):
    def test_one_that_scatters_has_more_seeds(self):
        self.assertEqual([len(run_with(name).cases("series")) for name in ("loop", "large-copy")],
                         [5, 20])

    def test_every_shape_of_the_program_is_used(self):
        source = (LAB / "programs/measure/lib/shapes.c").read_text()
        self.assertEqual({scenario.shape for scenario in SCENARIOS},
                         set(re.findall(r'^\t\{ "(\w+)", ', source, re.M)))

    def test_huge_pages_come_whole(self):
        for arch in platforms.ARCHES.values():
            for case in STUDY.cases(arch, arch.modes[0]):
                words = case.command.split()
                if "-t" in words:
                    size = int(words[words.index("-n") + 1]) * arch.page_size
                    self.assertEqual(size % (2 << 20), 0, case)


class Command(Rig):
    trouble = None

    def answer(self, boot, command):
        if command.startswith("harm"):
            if self.trouble and "-s 2 " in command and boot.kernel.patched == self.trouble[0]:
                raise self.trouble[1]
            figures = USUAL | {"enabled": 0 if "-e 0" in command else 15}
            return "harm: " + " ".join(f"{key}={value}" for key, value in figures.items())

    def test_the_seeds_share_a_boot(self):
        self.make("harm", ARCH="x86", T="database,loop", ROUNDS="3")
        self.assertEqual((self.status, len(self.boots), len(self.saved()[0].samples)), (0, 2, 15))

    def test_a_hang_is_a_result_and_the_study_goes_on(self):
        for patched in (False, True):
            self.trouble = patched, CutShort("the host hung (no end after 600 s)")
            text = self.make("harm", ARCH="x86", T="database")
            self.assertEqual((self.status, len(self.saved()[0].samples)), (int(patched), 10))
            self.assertIn(f"hangs: {int(not patched)} → {int(patched)}", text)

    def test_an_oom_kill_that_the_program_reported_does_not_fail_the_boot(self):
        def boot_with_a_kill(*arguments, **options):
            self._boot(*arguments, **options)
            raise CutShort("the OOM killer ran: see a log")

        with mock.patch("lab.measure.hosts.boot.run", boot_with_a_kill):
            self.make("harm", ARCH="x86", T="database")
        self.assertEqual((self.status, len(self.saved()[0].samples)), (0, 10))

    def test_a_failure_of_the_program_stops_it(self):
        self.answer = lambda boot, command: "harm: failed=254"
        with self.assertRaisesRegex(LabError, "status 254"):
            self.make("harm", ARCH="x86", T="database")

    def test_a_kernel_warning_stops_it(self):
        self.trouble = True, LabError("the kernel reported 'WARNING'")
        with self.assertRaisesRegex(LabError, "WARNING"):
            self.make("harm", ARCH="x86", T="database")
