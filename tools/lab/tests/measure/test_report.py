# SPDX-License-Identifier: GPL-2.0
"""make report, on invented samples and on a run that the first release saved."""

import itertools
import os
import re
import unittest
from pathlib import Path
from xml.etree import ElementTree

from lab.core.proc import LabError
from lab.measure import compare, figures, stats, store

from .rig import HEADER, Rig, cells


def samples(side, times, reclaim=None):
    return [{"workload": "sort", "side": side, "params": {"thp": False},
             "round": number, "values": {"time_ms": time, "reclaim_ms": cost}}
            for number, (time, cost) in enumerate(zip(times, reclaim or times), 1)]


class Statistics(unittest.TestCase):
    def test_the_interval_of_a_median(self):
        self.assertEqual(stats.middle([5, 1, 3, 2, 6, 4]), stats.Estimate(3.5, 1, 6))
        self.assertEqual(stats.middle(range(1, 21)), stats.Estimate(10.5, 6, 15))
        self.assertEqual([stats.confidence(n) for n in (1, 4, 6)], [0, 0.875, 0.96875])

    def test_significance_agrees_with_counting_every_order(self):
        for m, n in ((3, 5), (4, 4), (5, 6)):
            orders = [(old, [x for x in range(m + n) if x not in old])
                      for old in itertools.combinations(range(m + n), m)]
            wins = [sum(b > a for a in old for b in new) for old, new in orders]
            for (old, new), u in zip(orders, wins):
                tail = sum(other <= min(u, m * n - u) for other in wins)
                shift = stats.shift(old, new)
                self.assertEqual(not shift.low <= 0 <= shift.high,
                                 2 * tail / len(wins) <= 0.05, (old, new))

    def test_paired_significance_agrees_with_counting_every_sign(self):
        for count in (6, 9):
            signings = [[rank * sign for rank, sign in enumerate(signs, 1)]
                        for signs in itertools.product((-1, 1), repeat=count)]
            sums = [abs(sum(differences)) for differences in signings]
            for differences, size in zip(signings, sums):
                shift = stats.paired_shift(differences)
                self.assertEqual(not shift.low <= 0 <= shift.high,
                                 sum(other >= size for other in sums) / len(sums) <= 0.05)
        self.assertIsNone(stats.paired_shift([1] * 5))

    def test_verdicts(self):
        def verdict(metric, old, new):
            group = compare.Group("sort", "", False, False, {
                ("a", metric): dict(enumerate(old)), ("b", metric): dict(enumerate(new))})
            return group.change(metric, "a", "b").verdict

        low, high = [1, 2, 3, 4], [5, 6, 7, 8]
        self.assertEqual(verdict("time_ms", high, low), "better")
        self.assertEqual(verdict("time_ms", low, high), "worse")
        self.assertEqual(verdict("ops_per_s", high, low), "worse")
        self.assertEqual(verdict("time_ms", low, [3.5, 6, 7, 8]), "no difference")
        self.assertEqual(verdict("time_ms", [0] * 4, [0] * 4), "no difference")
        self.assertEqual(verdict("time_ms", low[:3], high[:3]), "too few runs")
        self.assertEqual(verdict("time_ms", [], high), "too few runs")
        self.assertEqual(verdict("time_ms", [], []), "")


class Reports(Rig):
    def save(self, name, rows, **header):
        store.Run(self.folder / name, {**HEADER, **header}, rows).save()
        return str(self.folder / name)

    def report(self, **variables):
        return self.make("report", **variables)

    def test_a_loss_is_as_plain_as_a_gain(self):
        text = self.report(IN=self.save("a.json", [
            *samples("base", [99, 100, 100, 101]),
            *samples("series", [119, 120, 120, 121], [49, 50, 50, 51])]))
        self.assertIn("**20% slower** (18% to 22%)", text)
        self.assertIn("**50% less** (48% to 51%)", text)
        self.assertIn("emulated", text)
        plot = ElementTree.parse(self.folder / "out/a.svg")
        self.assertEqual([dot.get("fill") for dot in plot.findall("{*}circle")],
                         ["#d55e00", "#0072b2"])
        self.assertIn("](a.svg)", (self.folder / "out/report.md").read_text())

    def test_no_difference_says_which_way_each_end_lies(self):
        text = self.report(IN=self.save("a.json", [*samples("base", [100] * 4),
                                                   *samples("series", [96, 100, 100, 112])]))
        self.assertIn("no difference (4.0% faster to 12% slower)", text)

    def test_a_cover_letter_gets_plain_columns_and_keeps_its_prose(self):
        (self.repo / "docs/results").mkdir(parents=True)
        (self.repo / "README.md").write_text("")
        self.save("repo/docs/results/a.json",
                  samples("base", [100] * 4) + samples("series", [81] * 4))
        cover = self.repo / "patches/7.3/aging/core/00-cover.txt"
        cover.parent.mkdir(parents=True)
        cover.write_text("Before.\n\nMeasured (workloads headline):\n\n  old\n\n  figures\n\n"
                         "After.\n\n  code\n")
        self.assertIn("00-cover.txt differs", " ".join(figures.check(self.settings())))
        self.make("figures")
        self.assertRegex(cover.read_text(),
                         r"(?s)^Before.\n\nMeasured \(workloads headline\):\n\n  Linux guests .*"
                         r"\n  sort: time, ms +19% faster\n.*emulated.*abc.\n\nAfter.\n\n  code\n$")
        self.assertNotIn("old", cover.read_text())
        self.assertEqual(figures.check(self.settings()), [])

    def test_a_better_rate_does_not_hide_a_longer_run(self):
        def memcached(side, time, rate):
            return [{**row, "workload": "memcached", "values": {**row["values"], "ops_per_s": rate}}
                    for row in samples(side, [time] * 4, [1] * 4)]

        text = self.report(IN=self.save("a.json", memcached("base", 100, 10)
                                        + memcached("series", 103, 11)))
        self.assertRegex(text, r"time, ms .*3.0% slower")

    def test_rounds_with_limits_of_their_own_are_compared_in_pairs(self):
        def report(**params):
            base = samples("base", [60, 70, 80, 100, 120, 130, 140])
            series = samples("series", [57, 66.5, 76, 95, 114, 123.5])[::-1]
            return self.report(IN=self.save("a.json", [
                {**row, "workload": workload, "params": params}
                for row in base + series for workload in ("sort", "teardown")]))

        self.assertNotIn("5.0% faster*", report(thp=False))
        for row, word in (("sort", "faster"), ("all together", "less")):
            self.assertRegex(report(thp=False, spread_mib=4),
                             rf"{row} .*\*\*5.0% {word}\*\* \(5.0% to 5.0%\)")

    def test_the_docs_get_one_table_for_both_states_of_thp_and_both_kinds_of_swap(self):
        def rows(off, on):
            return [{**row, "params": {"thp": thp}} for thp, time in ((False, off), (True, on))
                    for row in samples("base", [100] * 4) + samples("series", [time] * 4, [50] * 4)]

        (self.repo / "docs/results").mkdir(parents=True)
        self.save("repo/docs/results/a.json", rows(80, 110))
        self.save("repo/docs/results/b.json", rows(70, 100), swap="disk")
        readme = self.repo / "README.md"
        readme.write_text("<!-- figures: workloads base -->\n<!-- end -->\n")
        self.make("figures")
        for labels, wanted in (
                (("x86 (tdp)", "sort: time, ms"), ["**10% slower**", "**20% faster**"]),
                (("x86 (tdp, disk)", "sort: time, ms"), ["no difference", "**30% faster**"]),
                (("", "the host's CPU time in reclaim"), ["**50% less**"] * 2)):
            self.assertEqual([cell.split(" (")[0] for cell in cells(readme.read_text(), *labels)],
                             wanted)

    def test_the_docs_keep_density_and_mmu_stress_out_of_the_headline(self):
        rows = samples("base", [100] * 4) + samples("series", [80] * 4)
        for side, held in (("base", 60), ("series", 50)):
            for row in samples(side, [1000] * 4):
                rows.append({**row, "workload": "mmu_stress"})
                rows += [{**row, "workload": "density", "params": {"thp": True, "reporting": on},
                          "values": {"held_mib": held - 20 * on, "reclaim_ms": 1000}}
                         for on in (False, True)]
        (self.repo / "docs/results").mkdir(parents=True)
        self.save("repo/docs/results/a.json", rows)

        def table(name):
            readme = self.repo / "README.md"
            readme.write_text(f"<!-- figures: workloads {name} -->\n<!-- end -->\n")
            self.make("figures")
            return readme.read_text()

        self.assertEqual(cells(table("density"), "off"), ["60", "50", "", ""])
        self.assertEqual(cells(table("density"), "on"), ["40", "30", "", ""])
        self.assertNotRegex(table("headline"), "density|mmu_stress")
        overview = table("base")
        self.assertNotIn("density", overview)
        self.assertIn("mmu_stress", overview)
        self.assertIn("20% less", cells(overview, "the host's CPU time in reclaim")[1])

    def test_a_marker_picks_versions_and_zram_and_the_usual_host_comes_first(self):
        (self.repo / "docs/results").mkdir(parents=True)
        rows = samples("base", [100] * 4) + samples("series", [80] * 4)
        old = {side: {**kernel, "version": "6.12.117"}
               for side, kernel in HEADER["kernels"].items()}
        self.save("repo/docs/results/a.json", rows, swap="disk")
        self.save("repo/docs/results/b.json", rows, kernels=old)
        self.save("repo/docs/results/c.json", rows)
        self.save("repo/docs/results/d.json", rows, limit="host")
        self.save("repo/docs/results/e.json", rows, selection="aging", topics=["aging/x86"])
        readme = self.repo / "README.md"
        for words, hosts in (("7.3 6.12 memcg", ["tdp", "tdp, 6.12", "tdp, disk"]),
                             ("7.3 6.12 zram", ["tdp", "tdp, 6.12", "tdp, kswapd"]),
                             ("x86", ["tdp", "tdp, disk", "tdp, kswapd"])):
            readme.write_text(f"<!-- figures: workloads base {words} -->\n<!-- end -->\n")
            self.make("figures")
            self.assertEqual(re.findall(r"\| x86 \((.*?)\)", readme.read_text()), hosts)
        readme.write_text("<!-- figures: workloads base x86 only aging -->\n<!-- end -->\n")
        self.make("figures")
        self.assertIn("<sub>x86 (tdp, only aging): ", readme.read_text())

    def test_the_total_adds_up_whole_rounds(self):
        def teardown(side, times):
            return [{**row, "workload": "teardown"} for row in samples(side, times)[::-1]]

        text = self.report(IN=self.save("a.json", [
            *samples("base", [10, 20, 30, 40, 999]), *teardown("base", [90, 80, 70, 60]),
            *samples("series", [10, 20, 30, 40]), *teardown("series", [80, 70, 60, 50])]))
        self.assertRegex(text, r"all together \| 4 .*\*\*10% less\*\* \(10% to 10%\)")

    def test_version_1_stays_readable(self):
        (self.folder / "a.json").write_text("""{"format": "kvm-aging-bench", "version": 1,
            "arch": "arm64", "host": "native", "mode": "native", "clock": "wall", "scale": 1,
            "kit": "", "machine": {}, "commit": "unknown", "started": "", "future": 1,
            "kernels": {"running": {"version": "7.3.1", "image": "", "config": ""}},
            "samples": [{"workload": "sort", "side": "base", "params": {}, "round": 1,
                         "values": {"time_ms": 1234, "reclaim_ms": 5, "future": 6}}]}""")
        self.assertRegex(self.report(IN=str(self.folder)), r"time, ms +\| +1,234 ")

    def test_damage_is_named(self):
        good = Path(self.save("a.json", samples("base", [1, 2]))).read_text()
        for text, cause in (
                (good[:-20], "damaged: .* line"), ("", "damaged"), ("[]", "not a run"),
                (good.replace('"version": 1', '"version": 2'), "format version 2"),
                (good.replace('"clock"', '"x"'), "the run has no 'clock'"),
                (good.replace('"time_ms": 2', '"time_ms": NaN'), "sample 2 is not a number"),
                (good.replace('"time_ms": 2', '"time_ms": "2"'), "sample 2 is not a number"),
                (good.replace('"time_ms": 2', '"time_ms": -2'), "sample 2 has a negative"),
                (good.replace('"time_ms": 2,', ''), "sample 2 has no 'time_ms'"),
                (good.replace('"round": 2', '"round": 1'), "sample 2 repeats"),
                (good.replace('"sort"', '"sword"'), "unknown workload 'sword'"),
                (good.replace('"sort"', '"scaling"'), "samples of scaling are incomplete")):
            (self.folder / "a.json").write_text(text)
            with self.assertRaisesRegex(LabError, f"a.json .*{cause}"):
                self.report(IN=str(self.folder / "a.json"))
        self.assertFalse((self.folder / "out").exists())

    def test_a_time_cannot_fall_by_more_than_all_of_it(self):
        text = self.report(IN=self.save("a.json", [*samples("base", [10, 10, 10, 40]),
                                                   *samples("series", [5] * 4, [0] * 4)]))
        self.assertEqual(cells(text, "sort", "4", "time, ms"), [
            "**50% faster** (50% to 88%)", "**10 less** (10 to 40)"])

    def test_text_of_a_run_stays_text(self):
        for evil in ("[x](http://evil.test)", "<img src=evil>", "www.evil.test", "*evil*",
                     "a\n# evil", "`a` | **evil**", "evil@a.test", "\ud800\0evil", "../evil"):
            path = self.save("[evil](x).json", samples(evil, [1] * 4) + samples("base", [2] * 4),
                             arch=evil, mode=evil, clock=evil, commit=evil, started=evil,
                             flavor=evil, machine=dict.fromkeys(("cpu", "cores", "emulator"), evil),
                             kernels={"a": {"version": evil, "image": "", "config": ""}})
            for against in ("", path):
                self.report(IN=path, AGAINST=against)
                page = (self.out / "report.md").read_text()
                self.assertIn("![plot](%5Bevil%5D%28x%29", page)
                self.assertNotIn("evil", re.sub(r"(`+).*?\1|!\[plot\]\([\w%.-]*\)", "", page))
                for table in re.findall(r"(?:^\|.*\n)+", page, re.M):
                    self.assertEqual(len({row.count(" | ") for row in table.splitlines()}), 1)
        for svg in self.out.rglob("*.svg"):
            self.assertEqual((svg.parent, ElementTree.parse(svg).find("{*}img")), (self.out, None))

    def test_a_latin_1_file_name(self):
        self.save(os.fsdecode(b"caf\xe9.json"), samples("base", [1]) + samples("series", [1]))
        self.assertIn("`caf\ufffd.json`", self.report(IN=str(self.folder)))
        self.assertIn("(caf%E9.svg)", (self.out / "report.md").read_text())
        self.assertIn(b"caf\xe9.svg", os.listdir(bytes(self.out)))

    def test_a_run_of_the_first_release_opens_whole_with_the_same_medians(self):
        path = Path(__file__).with_name("version1.json")
        self.assertEqual(len(store.load(path).samples), 210)
        text = self.report(IN=str(path))
        thp_off = text.partition("THP off")[2]
        for workload, figure, medians in (
                ("memcached", "operations a second", ["14,985", "13,842", "13,967"]),
                ("sort", "time, ms", ["550", "678", "582"]),
                ("chase", "laps a second", ["16,019", "11,752", "12,125"]),
                ("mmu_stress", "reclaim CPU, ms", ["203", "228", "198"]),
                ("density", "held a guest, MiB", ["64.4"] * 3),
                ("density, reporting", "pages out", ["9,154", "9,166", "9,166"]),
                ("teardown", "worst stall, ms", ["0.14", "0.32", "0.17"])):
            self.assertEqual([cell.split()[0] for cell
                              in cells(thp_off, f"{workload} (n=6)", figure)[:3]], medians)
        self.assertEqual(cells(text.partition("THP on")[2], "sort (n=6)", "time, ms")[:2],
                         ["929 (748–960)", "869 (859–879)"])

    def test_two_runs(self):
        old = self.save("old.json", samples("series", [10] * 4))
        rows = samples("series", [9] * 4)
        self.assertIn("10% faster", self.report(IN=self.save("b.json", rows), AGAINST=old))
        for header, cause in (({"arch": "arm64"}, "architecture is arm64 in one and x86"),
                              ({"clock": "wall"}, "CLOCK"), ({"scale": 2}, "SCALE"),
                              ({"kit": "other"}, "guests or QEMU differ")):
            with self.assertRaisesRegex(LabError, f"cannot compare .*{cause}"):
                self.report(IN=self.save("b.json", rows, **header), AGAINST=old)
        with self.assertRaisesRegex(LabError, "share no workload"):
            self.report(IN=self.save("b.json", samples("base", [9])), AGAINST=old)
