# SPDX-License-Identifier: GPL-2.0
"""How make cost, demo, evict, readers, stall, unmap and waits plan and judge."""

import unittest
from dataclasses import asdict

from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import Settings
from lab.measure import hosts, report
from lab.measure.cases import SERIES
from lab.measure.jobs import Job
from lab.measure.studies.cost import Cost
from lab.measure.studies.demo import Demo
from lab.measure.tables import Table, number

from .rig import ARM64, POWERPC, X86, Rig, cells, invent

COST = Cost(Settings({}))


def costs(arch, mode, guest, process):
    """On the base, everything costs a guest 1000 and a process 100."""
    def figures(case):
        pair = (guest, process) if case.side.patched else (1000, 100)
        return {**dict.fromkeys(("idle", "hot", "reclaim"), pair["process" in case.command]),
                "fault": 500, "hot_percent": 0, "pgscan": 1, "pgrefill": 0}

    return invent(COST, arch, mode, figures)


def missed(run):
    return [goal.name for goal in COST.goals(run) if not goal.met()]


class Goals(unittest.TestCase):
    def test_aging_is_held_against_the_same_kernels_process(self):
        self.assertEqual(missed(costs(X86, X86.modes[0], 120, 90)),
                         ["guest: aging, idle", "guest: aging, all hot"])

    def test_the_surcharge_must_be_a_fifth(self):
        for guest, names in ((280, []), (281, ["guest: reclaim surcharge"])):
            self.assertEqual(missed(costs(POWERPC, POWERPC.modes[0], guest, 100)), names)

    def test_aging_alone_is_not_held_to_the_goals_of_other_topics(self):
        run = costs(POWERPC, POWERPC.modes[0], 1000, 100)
        run.find("series", **asdict(Job("reclaim", 1, "process")))["hot_percent"] = 5
        for topics, count in ((["aging/powerpc", "evict/x86"], 0), (["policy"], 1),
                              (["evict/powerpc", "policy"], 2)):
            run.header["topics"] = topics
            self.assertEqual(len(missed(run)), count)

    def test_a_slower_process_is_a_miss(self):
        self.assertEqual(missed(costs(POWERPC, POWERPC.modes[0], 125, 103)), ["process: reclaim"])

    def test_a_slower_process_does_not_shrink_the_surcharge(self):
        self.assertEqual(missed(costs(POWERPC, POWERPC.modes[0], 281, 102)),
                         ["guest: reclaim surcharge"])

    def test_a_process_is_held_from_its_first_pass_on(self):
        run = costs(X86, X86.modes[0], 125, 100)
        for sample in run.samples:
            sample["values"] |= {"first_pass": 103 if sample["side"] == "series" else 100,
                                 "first_round": 100}
        self.assertEqual(missed(run), ["process: aging, the first pass"])

    def test_a_fallback_may_cost_five_percent_more(self):
        for arch, name in ((X86, "shadow"), (ARM64, "pkvm")):
            mode = platforms.mode(arch, name)
            self.assertEqual(missed(costs(arch, mode, 1050, 100)), [])
            self.assertEqual(len(missed(costs(arch, mode, 1051, 100))), 3)

    def test_hot_evictions_are_a_miss(self):
        run = costs(X86, X86.modes[0], 125, 100)
        run.find("series", **asdict(Job("reclaim", 1, "process")))["hot_percent"] = 1.01
        self.assertEqual(missed(run), ["process: hot evictions, enabled=0x1"])
        self.assertIn("MISSED", str(report.render(COST, run)[0]["goals"]))


class Samples(unittest.TestCase):
    def test_only_result_lines_are_parsed(self):
        for line in ("Random seed: 0x1", "cost: cannot open a=b", "costs: idle=1"):
            self.assertIsNone(hosts.parse(line, "cost"))
        self.assertEqual(hosts.parse("cost: idle=1.5 owner=guest enabled=0xb", "cost"),
                         {"idle": 1.5, "enabled": 11})

    def test_an_infinite_base_is_an_error_and_not_a_gain(self):
        with self.assertRaises(LabError):
            hosts.parse("cost: fault=inf", "cost")

    def test_the_statistics_must_show_the_path_that_was_asked_for(self):
        run = costs(ARM64, ARM64.modes[0], 1, 1)
        lockless = {"enabled": 11, "aging_lockless": 5, "aging_locked": 0}
        locked = {"enabled": 11, "aging_lockless": 0, "aging_locked": 5}
        for job, right, wrong in ((Job("aging", 11), lockless, locked),
                                  (Job("aging", 11), lockless, {**lockless, "enabled": 3}),
                                  (Job("aging", 11, locked=True), locked, lockless)):
            self.assertEqual(COST.accept(run, job.case(ARM64, SERIES), right), right)
            with self.assertRaises(ValueError):
                COST.accept(run, job.case(ARM64, SERIES), wrong)

    def test_the_demos_off_is_both_switches(self):
        cases = list(Demo(Settings({})).cases(POWERPC, POWERPC.modes[0]))
        self.assertEqual([case.job for case in cases[:3]], [
            Job("reclaim", 1, locked=True), Job("reclaim", 9), Job("reclaim", 9, "process")])

    def test_tables_are_markdown(self):
        self.assertEqual(str(Table("T:", ("a", "b"), [("name", number(1234.5))])),
                         "T:\n\n| a    |     b |\n| ---- | ----: |\n| name | 1,234 |")


class Counts(Rig):
    guest, layout, watches = 125, 105, False

    def answer(self, boot, command):
        if command.startswith("victims ") and self.watches:
            page_ins = 900 if "-t -e 0x7 " in command else 110 if "-t" in command else 100
            return f"victims: page_ins={page_ins} exact=100 served_percent=8 dense=4 dense_mapped=3"
        if " -L " in command:
            return f"cost: idle=1 hot={self.layout if boot.kernel.patched else 100}"
        if command.startswith("cost "):
            words = command.split()
            cost = 100 if "process" in words else self.guest if boot.kernel.patched else 1000
            lockless = boot.mode.lockless and "guest" in words and "-l" not in words
            return (f"cost: idle={cost} hot={cost} reclaim={cost} fault=5 hot_percent=0 pgscan=1 "
                    f"pgrefill=0 enabled={words[words.index('-e') + 1]} owner=guest "
                    f"aging_lockless={lockless:d} aging_locked={not lockless:d}")

    def test_cost_boots_each_kernel_once_a_mode_and_saves_what_it_prints(self):
        text = self.make("cost", ARCH="all")
        self.assertEqual((self.status, len(self.boots), len(self.saved())), (0, 14, 7))
        self.assertIn("106 met, 0 missed", text)
        self.assertEqual(cells(text, "guest: reclaim surcharge")[:3], ["900", "25", "0.028"])
        self.assertCountEqual(self.make("report", IN=str(self.out)).split("\n"), text.split("\n"))

    def test_a_missed_goal_fails(self):
        self.guest = 126
        self.assertIn("2 missed", self.make("cost", ARCH="x86", MODE="tdp"))
        self.assertEqual(self.status, 1)

    def test_a_dearer_layout_of_memslots_fails(self):
        self.layout = 106
        self.assertIn(" 8 missed", self.make("cost", ARCH="x86", MODE="tdp"))

    def test_flavor_is_honoured_and_told(self):
        self.assertIn("flavor debug", self.make("cost", ARCH="powerpc", FLAVOR="debug"))
        self.assertEqual({boot.kernel.flavor.name for boot in self.boots}, {"debug"})

    def test_the_demo_takes_one_kernel_and_ends_with_the_tool(self):
        text = self.make("demo", ARCH="x86")
        self.assertEqual(cells(text, "THP", "reclaim"), ["125", "125", "100", "1.00x"])
        self.assertEqual((len(self.boots), list(self.saved()[0].header["kernels"])),
                         (3, ["series"]))
        self.assertIn("wss -v", self.boots[-1].script)
        self.assertNotIn("page-ins", text)

    def test_the_demo_shows_huge_pages_if_the_kernel_watches_them(self):
        self.watches = True
        text = self.make("demo", ARCH="x86")
        self.assertEqual(cells(text, "THP, off"), ["900", "9.00x", "8%", "3 of 4"])
        self.assertEqual([cells(text, side)[0] for side in ("THP, on", "no THP")],
                         ["110", "100"])


class Stall(Rig):
    def answer(self, boot, command):
        if command == "stall":
            return (f"stall: wait_us={self.waits[boot.kernel.patched].pop()} waits=1 p999_us=1 "
                    "median_us=1 passes=1 faults=9")

    def test_overlapping_rounds_are_no_gain(self):
        for *self.waits, status in (([9, 8], [0, 7], 0), ([9, 5], [0, 7], 1), ([0], [0], 1)):
            rounds = len(self.waits[0])
            text = self.make("stall", ARCH="arm64", ROUNDS=str(rounds))
            self.assertEqual(self.status, status)
            self.assertIn(f"range of {rounds} rounds", text)

    def test_both_architectures_alternate_their_kernels_on_two_cpus(self):
        self.waits = [9] * 4, [0] * 4
        self.make("stall", ROUNDS="2")
        self.assertEqual([(boot.kernel.arch, boot.kernel.patched, boot.options["icount"])
                          for boot in self.boots],
                         [(arch, patched, False) for arch in (ARM64, POWERPC)
                          for patched in (False, True, True, False)])

    def test_bad_input(self):
        for variables in ({"ARCH": "x86"}, {"ROUNDS": "0"}, {"ROUNDS": "few"}):
            with self.assertRaises(LabError):
                self.make("stall", **variables)


class Waits(Rig):
    def answer(self, boot, command):
        if command.startswith("stall -E"):
            wait, tail = (self.wait, 99) if boot.kernel.patched else (9, 9)
            return f"stall: wait_us={wait} waits=1 p999_us={tail} median_us=1 passes=1 faults=9"

    def test_the_wait_may_not_be_worse_and_the_tail_is_not_judged(self):
        for self.wait, status in ((9, 0), (10, 1)):
            self.assertIn("evicted by", self.make("waits", ARCH="x86", ROUNDS="1"))
            self.assertEqual(self.status, status)


class Evict(Rig):
    def answer(self, boot, command):
        if command.startswith("victims "):
            flushes = self.flushes if boot.kernel.patched else 200
            return (f"victims: mmu_hold=7 rmap_hold=8 evicted=200 flushes={flushes} batches=4 "
                    "batch_pages=200 tlbis=30 barriers=6")

    def test_x86_has_a_limit_for_each_way_under_mglru(self):
        for self.flushes, verdict in ((10, "5 met, 0"), (11, "1 met, 4"), (21, "0 met, 5")):
            self.assertIn(verdict, self.make("evict", ARCH="x86"))

    def test_agings_invalidations_are_counted_apart(self):
        self.flushes = 10
        for arch, counts in (("arm64", ["10", "5"]), ("powerpc", ["15", "3", "5"])):
            self.assertEqual(cells(self.make("evict", ARCH=arch), "`MADV_PAGEOUT`", "series"),
                             [*counts, "50", "7", "8"])


class Unmap(Rig):
    def answer(self, boot, command):
        if command.startswith("NV="):
            unmap, tlbis = (70, 33) if boot.kernel.patched else (100, 262657)
            return f"unmap: map=5 unmap={unmap} tlbis={tlbis} hold={tlbis}"

    def test_only_a_cpu_with_fwb_must_save_a_third(self):
        text = self.make("unmap", ARCH="x86", T="n1,a57")
        self.assertEqual((self.status, {boot.mode.name for boot in self.boots}),
                         (0, {"vhe", "nvhe"}))
        self.assertEqual(cells(text, "delete, 1024 MiB: TLB invalidations")[:3],
                         ["262,657", "33", "0.0001"])
        self.assertIn(" 1 missed", self.make("unmap"))
        self.assertEqual((self.status, len(self.saved())), (1, 4))
        with self.assertRaisesRegex(LabError, "T matches no case"):
            self.make("unmap", T="pentium")


class Pages(Rig):
    guest, layout, watches = 125, 105, False

    def answer(self, boot, command):
        if command.endswith(" readers"):
            return "cost: cold=1 clear_refs=2 smaps=3"
        return next(filter(None, (kind.answer(self, boot, command)
                                  for kind in (Counts, Stall, Unmap))), None)

    def test_the_studies_fill_their_tables(self):
        self.out, self.waits = self.repo / "docs/results", ([9] * 2, [0] * 2)
        for target in ("cost", "readers", "stall", "unmap"):
            self.make(target, ARCH="all", ROUNDS="1")
        (self.repo / "README.md").write_text("".join(
            f"<!-- figures: {table} -->\n<!-- end -->\n"
            for table in ("cost headline", "cost goals", "cost switches", "cost scans",
                          "readers costs", "stall waits", "unmap costs beside")))
        self.make("figures")
        text = (self.repo / "README.md").read_text()
        self.assertEqual(text.count("No run is saved"), 0)
        self.assertEqual(cells(text, "x86 (tdp)", "MADV_COLD"), ["1 → 1"] * 2)
        self.assertEqual(cells(text, "delete, 1024 MiB: TLB invalidations"),
                         ["262,657 → 33", "", "", "262,657 → 33"])
        self.assertEqual(cells(text, "powerpc (radix)", "an eviction, above a process's"),
                         ["900", "**25**", ""])
