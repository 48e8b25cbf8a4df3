# SPDX-License-Identifier: GPL-2.0
"""make bench and make report, on invented samples and with no kernel."""

import contextlib
import io
import itertools
import json
import os
import signal
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from lab.bench import native, options, reporting, runner, workloads
from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import Settings
from lab.host import boot
from lab.measure import compare, stats, store

HEADER = {"arch": "x86", "host": "emulated", "mode": "tdp", "clock": "icount",
          "scale": 1, "kit": "k", "machine": {"cpu": "some CPU", "cores": 2},
          "kernels": {"base": {"version": "7.3.8", "image": "1", "config": "KVM=y"}},
          "commit": "abc", "started": "2026-01-01T00:00:00Z"}
X86 = platforms.ARCHES["x86"]


def samples(side, times, reclaim=None):
    return [{"workload": "sort", "side": side, "params": {"thp": False},
             "round": number, "values": {"time_ms": time, "reclaim_ms": cost}}
            for number, (time, cost) in enumerate(zip(times, reclaim or times), 1)]


class Folder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.errors = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def enterContext(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def settings(self, **variables):
        settings = Settings({"CACHE": str(self.folder / "cache"), **variables})
        self.addCleanup(settings.close)
        return settings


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
            group = compare.Group("sort", "", False, {"a": {metric: old}, "b": {metric: new}})
            return group.change(metric, "a", "b").verdict

        low, high = [1, 2, 3, 4], [5, 6, 7, 8]
        self.assertEqual(verdict("time_ms", high, low), "better")
        self.assertEqual(verdict("time_ms", low, high), "worse")
        self.assertEqual(verdict("ops_per_s", high, low), "worse")
        self.assertEqual(verdict("time_ms", low, [3.5, 6, 7, 8]), "no difference")
        self.assertEqual(verdict("time_ms", [0] * 4, [0] * 4), "no difference")
        self.assertEqual(verdict("time_ms", low[:3], high[:3]), "too few runs")


class Reports(Folder):
    def save(self, name, rows, **header):
        store.Run(self.folder / name, {**HEADER, **header}, rows).save()
        return str(self.folder / name)

    def report(self, **variables):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            reporting.main(self.settings(OUT=str(self.folder / "out"), **variables))
        return out.getvalue()

    def test_a_loss_is_as_plain_as_a_gain(self):
        text = self.report(IN=self.save("a.json", [
            *samples("base", [99, 100, 100, 101]),
            *samples("series", [119, 120, 120, 121], [49, 50, 50, 51])]))
        self.assertIn("**+20.0% worse** (+18.0 to +22.0%)", text)
        self.assertIn("**-50.0% better** (-52.0 to -48.0%)", text)
        self.assertIn("emulated", text)
        plot = ElementTree.parse(self.folder / "out/a.svg")
        self.assertEqual([dot.get("fill") for dot in plot.findall("{*}circle")],
                         ["#d55e00", "#0072b2"])
        self.assertIn("](a.svg)", (self.folder / "out/report.md").read_text())

    def test_a_better_rate_does_not_hide_a_longer_run(self):
        def memcached(side, time, rate):
            return [{**row, "workload": "memcached", "values": {**row["values"], "ops_per_s": rate}}
                    for row in samples(side, [time] * 4, [1] * 4)]

        text = self.report(IN=self.save("a.json", memcached("base", 100, 10)
                                        + memcached("series", 103, 11)))
        self.assertRegex(text, r"time, ms .*\+3.0% worse")

    def test_rounds_with_limits_of_their_own_are_compared_in_pairs(self):
        def report(**params):
            base = samples("base", [60, 70, 80, 100, 120, 130, 140])
            series = samples("series", [55, 65, 75, 95, 115, 125])[::-1]
            return self.report(IN=self.save("a.json", [
                {**row, "workload": workload, "params": params}
                for row in base + series for workload in ("sort", "teardown")]))

        self.assertNotIn("better", report(thp=False))
        for row in ("sort", "all together"):
            self.assertRegex(report(thp=False, spread_mib=4),
                             row + r" .*\*\*-5.0% better\*\* \(-5.0 to -5.0%\)")

    def test_the_total_adds_up_whole_rounds(self):
        def teardown(side, times):
            return [{**row, "workload": "teardown"} for row in samples(side, times)[::-1]]

        text = self.report(IN=self.save("a.json", [
            *samples("base", [10, 20, 30, 40, 999]), *teardown("base", [90, 80, 70, 60]),
            *samples("series", [10, 20, 30, 40]), *teardown("series", [80, 70, 60, 50])]))
        self.assertRegex(text, r"all together \| 4 .*\*\*-10.0% better\*\* \(-10.0 to -10.0%\)")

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

    def test_two_runs(self):
        old = self.save("old.json", samples("series", [10] * 4))
        rows = samples("series", [9] * 4)
        self.assertIn("-10.0% better", self.report(IN=self.save("b.json", rows), AGAINST=old))
        for header, cause in (({"arch": "arm64"}, "architecture is arm64 in one and x86"),
                              ({"clock": "wall"}, "CLOCK"), ({"scale": 2}, "SCALE"),
                              ({"kit": "other"}, "guests or QEMU differ")):
            with self.assertRaisesRegex(LabError, f"cannot compare .*{cause}"):
                self.report(IN=self.save("b.json", rows, **header), AGAINST=old)
        with self.assertRaisesRegex(LabError, "share no workload"):
            self.report(IN=self.save("b.json", samples("base", [9])), AGAINST=old)


class Runs(Folder):
    def complete(self, stop_after=None, swap_out=1, killed=None):
        made = []

        def run(side, cases, seed, on_result):
            for case in cases:
                if len(made) == stop_after:
                    raise KeyboardInterrupt
                if (seed, side, case.workload) == killed:
                    raise boot.CutShort("the OOM killer ran")
                made.append((seed, side, case.workload))
                on_result(case, {"time_ms": 1, "reclaim_ms": 1, "swap_out": swap_out})

        with contextlib.suppress(KeyboardInterrupt):
            self.lost = runner.complete(
                store.resume(self.folder / "a.json", HEADER), mock.Mock(run=run),
                workloads.cases(X86, 1, False)[:2], options.read(self.settings(RUNS="2")))
        return made

    def test_sides_alternate_and_an_interrupted_run_resumes(self):
        made = self.complete(stop_after=3) + self.complete()
        self.assertEqual(made, [
            (number, side, name) for number, side
            in ((1, "base"), (1, "series"), (2, "series"), (2, "base"))
            for name in ("memcached", "sort")])
        self.assertEqual(self.complete(), [])
        self.assertEqual(len(json.loads((self.folder / "a.json").read_text())["samples"]), 8)
        self.assertRegex(self.errors.getvalue(), r"\[5/5\] .* min left")

    def test_an_oom_kill_costs_one_sample_and_is_told(self):
        killed = (1, "series", "memcached")
        self.assertEqual(len(self.complete(killed=killed)), 7)
        self.assertEqual(self.lost, ["x86, round 1, series: memcached: the OOM killer ran"])
        self.assertEqual(self.complete(), [killed])

    def test_a_run_without_swapping_is_no_sample(self):
        with self.assertRaisesRegex(LabError, "never made the host swap"):
            self.complete(swap_out=0)

    def test_guests_have_more_memory_than_their_memcg(self):
        for arch, scale in itertools.product(platforms.ARCHES.values(), (1, 3, 1024)):
            for case in workloads.cases(arch, scale, False):
                self.assertLess(case.limit_mib, case.guests * case.guest_mib, case)

    def test_only_64k_pages_spread_the_limit(self):
        def limit(case, seed):
            words = workloads.command(case, X86, Path(), Path(), Path(), seed)
            return words[words.index("-l") + 1]

        small, large = (workloads.cases(platforms.ARCHES[name], 1, False)[1]
                        for name in ("x86", "powerpc"))
        self.assertNotIn("spread_mib", small.params)
        self.assertEqual({limit(small, seed) for seed in range(9)}, {f"{small.limit_mib}M"})
        self.assertEqual({int(limit(large, seed).removesuffix("K")) // 1024 - large.limit_mib
                          for seed in range(1, 7)}, {-2, -1, 0, 1})

    def test_variables(self):
        usual, full = options.read(self.settings()), options.read(self.settings(FULL="1"))
        self.assertEqual((usual.sides, usual.thp, usual.studies), (["base", "series"], [False], []))
        self.assertEqual((len(full.sides), full.thp, len(full.studies)), (3, [False, True], 3))
        for variables, cause in (({"W": "sort,redis"}, "unknown W 'redis'"),
                                 ({"RUNS": "0"}, "RUNS must be"), ({"HOST": "x"}, "unknown HOST"),
                                 ({"HOST": "native", "CLOCK": "icount"}, "unknown CLOCK"),
                                 ({"HOST": "native", "W": "stages"}, "takes HOST=emulated")):
            with self.assertRaisesRegex(LabError, cause):
                options.read(self.settings(**variables))


class Restoring(unittest.TestCase):
    def test_every_step_is_taken_despite_a_failure(self):
        taken = []
        with self.assertRaisesRegex(LabError, "not all is restored: .*absent"):
            with native.Undo() as undo:
                undo.add(lambda: taken.append(1))
                undo.add(Path("/absent/folder").rmdir)
                undo.add(lambda: taken.append(2))
        self.assertEqual(taken, [2, 1])

    def test_a_second_interrupt_waits(self):
        self.addCleanup(signal.signal, signal.SIGINT,
                        signal.signal(signal.SIGINT, signal.default_int_handler))
        taken = []
        with self.assertRaises(KeyboardInterrupt), native.Undo() as undo:
            undo.add(lambda: taken.append(1))
            undo.add(lambda: signal.raise_signal(signal.SIGINT))
        self.assertEqual(taken, [1])

    def test_another_user_is_refused(self):
        with mock.patch.object(os, "geteuid", return_value=1000), \
                mock.patch("platform.machine", return_value=X86.machine):
            with self.assertRaisesRegex(LabError, "must run as root"):
                native.check(X86)
