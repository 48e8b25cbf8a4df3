# SPDX-License-Identifier: GPL-2.0
"""make bench's workloads, with no kernel."""

import contextlib
import itertools
import os
import signal
import unittest
from pathlib import Path
from unittest import mock

from lab.bench import kit, main, native, workloads
from lab.core import linuxes, platforms
from lab.core.proc import LabError
from lab.core.settings import LAB
from lab.host import boot
from lab.measure.guests import GROUP_TOPICS
from lab.series import selection, stored, topics

from ..measure.rig import X86, Rig, cells


class Runs(Rig):
    def setUp(self):
        super().setUp()
        (self.folder / "kit").mkdir()
        self.enterContext(mock.patch.object(kit, "get", lambda *_: self.folder / "kit"))

    def complete(self, stop_after=None, swap_out=1, killed=None, **variables):
        made = []

        def answer(host, command):
            if not command.startswith("/bin/bench"):
                return None
            words = command.split()
            case = (int(words[words.index("-s") + 1]), "series" if host.kernel.patched else "base",
                    "sort" if "guest-sort" in command else "memcached")
            if len(made) == stop_after:
                raise KeyboardInterrupt
            if case == killed:
                raise boot.CutShort("the OOM killer ran")
            made.append(case)
            return f"bench: time_ms=2 ops_per_s=1 reclaim_ms=1 swap_out={swap_out}"

        self.answer = answer
        with contextlib.suppress(KeyboardInterrupt):
            self.make("bench", **{"ARCH": "x86", "W": "memcached,sort", "RUNS": "2",
                                  "CLOCK": "wall", "THP": "off", **variables})
        return made

    def test_sides_alternate_and_an_interrupted_run_resumes(self):
        made = self.complete(stop_after=3) + self.complete()
        self.assertEqual(made, [
            (number, side, name) for number, side
            in ((1, "base"), (1, "series"), (2, "series"), (2, "base"))
            for name in ("memcached", "sort")])
        self.assertEqual(self.complete(), [])
        self.assertRegex(self.errors.getvalue(), r"\[5/5\] .* min left")

    def test_more_rounds_sides_and_workloads_add_to_the_run(self):
        self.complete(W="sort", RUNS="1", SIDES="series")
        self.assertEqual(len(self.complete(FULL="1", THP="")), 23)
        self.assertEqual([len(run.samples) for run in self.saved()], [24])

    def test_an_oom_kill_costs_one_sample_and_is_told(self):
        killed = (1, "series", "memcached")
        with self.assertRaisesRegex(LabError, "gave no sample"):
            self.complete(killed=killed)
        self.assertEqual(len(self.saved()[0].samples), 7)
        self.assertIn("x86/tdp, round 1, series: memcached: the OOM killer ran",
                      self.errors.getvalue())
        self.assertEqual(self.complete(), [killed])

    def test_a_run_without_swapping_is_no_sample(self):
        with self.assertRaisesRegex(LabError, "never made the host swap"):
            self.complete(swap_out=0)

    def test_further_sides_run_the_series(self):
        made = self.complete(ARCH="arm64", W="sort", RUNS="1", SIDES="locked,series-classic")
        self.assertEqual(made, [(1, "series", "sort")] * 2)
        self.assertEqual([sample["side"] for sample in self.saved()[0].samples],
                         ["series-classic", "locked"])
        cases = workloads.Workloads(self.settings()).cases(X86, X86.modes[0])
        setups = {case.side.name: " ".join(case.side.setup) for case in cases}
        self.assertRegex(setups["series-classic"], "echo 8 >.*/lru_gen/enabled")
        self.assertRegex(setups["locked"], "echo N >.*/lockless_aging")
        with self.assertRaisesRegex(LabError, "x86 has no kvm.lockless_aging"):
            self.complete(SIDES="locked")

    def test_each_group_is_set_against_the_one_before(self):
        times = {("aging",): 800, ("aging", "evict"): 800, (): 200}

        def answer(host, command):
            time = times[host.kernel.topics] if host.kernel.patched else 1000
            return f"bench: time_ms={time} reclaim_ms=1 swap_out=1" * ("/bin/bench" in command)

        self.answer = answer
        text = self.make("bench", ARCH="x86", W="sort", RUNS="4", SIDES="groups", THP="off")
        titles = ("the topic aging", "the topic evict", "the end")
        self.assertEqual([cells(text, title)[0][:13] for title in titles],
                         ["**20% faster*", "no difference", "**75% faster*"])
        with self.assertRaisesRegex(LabError, "SIDES=groups .* HOST=emulated"):
            self.make("bench", ARCH="x86", HOST="native", SIDES="groups")

    def test_the_side_aging_has_only_those_topics(self):
        self.complete(W="sort", RUNS="1", SIDES="aging,series")
        self.assertCountEqual([host.kernel.topics for host in self.boots], [("aging",), ()])

    def test_the_groups_are_the_series(self):
        series = topics.of(stored.load(LAB.parents[1]))
        for names in GROUP_TOPICS.values():
            self.assertLess(len(selection.pick(series, names, linuxes.MAIN)), len(series))

    def test_the_chase_has_a_rate(self):
        self.complete(W="chase", RUNS="1", CLOCK="icount")
        self.assertEqual(self.saved()[0].samples[0]["values"]["samples_per_s"], 2 * 8192 * 500)

    def test_the_native_host_gets_the_same_cases(self):
        driver = mock.Mock(returncode=0, pid=0, communicate=lambda: (
            b"bench: time_ms=2 reclaim_ms=1 swap_out=1\n", b""))
        with mock.patch.multiple(native, check=mock.DEFAULT, MEMCG=mock.MagicMock(),
                                 _write=mock.DEFAULT), \
                mock.patch.multiple(native.Native, _take_over=lambda _: Path("disk"),
                                    _switch=mock.DEFAULT) as host, \
                mock.patch("lab.core.proc.start", return_value=driver) as start:
            text = self.make("bench", ARCH="x86", HOST="native", W="sort", RUNS="2")
        self.assertEqual([call.args[0] for call in host["_switch"].mock_calls],
                         ["base", "series", "series", "base"])
        self.assertIn("-d disk -l 116M -s 2 -n 1 -p spike", " ".join(start.call_args.args[0]))
        self.assertIn("(native), wall time", text)

    def test_guests_have_more_memory_than_their_memcg(self):
        for arch, scale in itertools.product(platforms.ARCHES.values(), (1, 3, 1024)):
            for case in workloads.sized(arch, scale, False):
                self.assertLess(case.limit_mib, case.guests * case.guest_mib, case)

    def test_64k_pages_and_spread_vary_the_limit(self):
        def limit(case, seed):
            words = workloads.command(case, X86, Path(), Path(), Path(), seed)
            return words[words.index("-l") + 1]

        small, large = (workloads.sized(platforms.ARCHES[name], 1, False)[1]
                        for name in ("x86", "powerpc"))
        self.assertNotIn("spread_mib", small.params)
        self.assertEqual({limit(small, seed) for seed in range(9)}, {f"{small.limit_mib}M"})
        self.assertEqual({int(limit(large, seed).removesuffix("K")) // 1024 - large.limit_mib
                          for seed in range(1, 7)}, {-2, -1, 0, 1})
        varied = workloads.sized(X86, 1, False, 25)[1]
        sizes = {int(limit(varied, seed).removesuffix("K")) / 1024 for seed in range(1, 7)}
        self.assertEqual(len(sizes), 6)
        self.assertTrue(101.5 <= min(sizes) < 106 and 126 < max(sizes) <= 130.5, sizes)

    def test_variables(self):
        def plan(**variables):
            first, *studies = main.chosen(self.settings(**variables), None)
            cases = list(filter(first.wanted, first.cases(X86, X86.modes[0])))
            return ({case.side.name for case in cases}, {case.params["thp"] for case in cases},
                    {study.name for study in studies})

        self.assertEqual(plan(), ({"base", "series"}, {True}, set()))
        self.assertEqual(plan(FULL="1"), ({"classic", "base", "series"}, {False, True},
                                          {"stages", "scaling", "profile"}))
        for variables, cause in (({"W": "sort,redis"}, "unknown W 'redis'"),
                                 ({"RUNS": "0"}, "RUNS must be"), ({"HOST": "x"}, "unknown HOST"),
                                 ({"HOST": "native", "CLOCK": "icount"}, "takes HOST=emulated"),
                                 ({"HOST": "native", "LIMIT": "host"}, "takes HOST=emulated"),
                                 ({"LIMIT": "host", "W": "density"}, "takes only W=memcached"),
                                 ({"HOST": "native", "W": "stages"}, "takes HOST=emulated")):
            with self.assertRaisesRegex(LabError, cause):
                self.make("bench", **variables)


class Restoring(unittest.TestCase):
    def test_every_step_is_taken_despite_a_failure(self):
        taken = []
        with self.assertRaisesRegex(LabError, "not all is restored: .*absent"):
            with native.Undo() as undo:
                undo.append(lambda: taken.append(1))
                undo.append(Path("/absent/folder").rmdir)
                undo.append(lambda: taken.append(2))
        self.assertEqual(taken, [2, 1])

    def test_a_second_interrupt_waits(self):
        self.addCleanup(signal.signal, signal.SIGINT,
                        signal.signal(signal.SIGINT, signal.default_int_handler))
        taken = []
        with self.assertRaises(KeyboardInterrupt), native.Undo() as undo:
            undo.append(lambda: taken.append(1))
            undo.append(lambda: signal.raise_signal(signal.SIGINT))
        self.assertEqual(taken, [1])

    def test_another_user_is_refused(self):
        with mock.patch.object(os, "geteuid", return_value=1000), \
                mock.patch("platform.machine", return_value=X86.machine):
            with self.assertRaisesRegex(LabError, "must run as root"):
                native.check(X86)
