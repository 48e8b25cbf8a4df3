# SPDX-License-Identifier: GPL-2.0
"""What makes a boot, and a test in it, pass or fail."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from lab.core import platforms
from lab.core.settings import Settings
from lab.host import boot
from lab.host.console import Console
from lab.suites import catalog, tap, testrun
from lab.suites.tally import Tally

INT3 = "echo '[    1.000000] Oops: int3: 0000 [#1] SMP'; echo '[    1.000000] Code: 00 %s <99> 00'"


class Boot(unittest.TestCase):
    """A shell stands in for QEMU."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.log = Path(folder.name) / "boot.log"

    def boot(self, script, timeout=60, on_line=None):
        return boot.watch(["sh", "-c", "echo lab: begin\n" + script], self.log, timeout, on_line)

    def run_tests(self, *tests, end="echo lab: end 0"):
        out, tally = io.StringIO(), Tally()
        script = testrun.script(tests).replace("sleep 1", end)
        with contextlib.redirect_stdout(out):
            listener = testrun.Listener(
                tests, lambda name, results: tally.add("here", name, results, self.log))
            listener.finish(boot.watch(["sh", "-ec", "echo lab: begin\n" + script], self.log, 60,
                                       listener.feed).problem)
            return tally.finish(), out.getvalue()

    def test_kernel_messages_are_cut_out_of_the_output(self):
        lines = []
        console = self.boot(r"printf 'ok[    1.000000] kvm: hello\r\n 1\r\nlab: end 0\r\n'",
                            on_line=lines.append)
        self.assertEqual((lines, console.problem), (["ok 1"], None))
        self.assertIn("kvm: hello", self.log.read_text())

    def test_any_kernel_warning_fails(self):
        for message in ("WARNING: mm/vmscan.c:1 at f+0x0/0x1", "BUG: KASAN: use-after-free",
                        "Kernel panic - not syncing", "WARNING: suspicious RCU usage",
                        "rcu: INFO: rcu_preempt self-detected stall on CPU"):
            console = self.boot(f"echo 'x[   12.000000] {message}'; echo; echo lab: end 0")
            self.assertIn(message, console.problem)

    def test_bochs_own_warning_hides_no_other(self):
        excused = "".join(f"echo '[    0.000000] {line}'; " for line in (
            "WARNING: arch/x86/kernel/cpu/topology_common.c:95 at parse_legacy+0xaf/0xc0",
            "Call Trace:", "---[ end trace 0 ]---"))
        self.assertIsNone(self.boot(excused + "echo lab: end 0").problem)
        self.assertIn("WARNING: x", self.boot(
            excused + "echo '[    1.000000] WARNING: x'; echo lab: end 0").problem)

    def test_a_swap_table_that_kswapd_cannot_get_excuses_one_stack(self):
        def problem(*lines):
            script = "".join(f"echo '[    1.000000] {line}'; " for line in lines)
            return self.boot(script + "echo lab: end 0").problem

        failure = "kswapd0: page allocation failure: order:0, mode:0xc0de0(__GFP_NOMEMALLOC)"
        self.assertIsNone(problem(failure, "Call Trace:"))
        self.assertIn("Call Trace", problem(failure, "Call Trace:", "Call Trace:"))
        self.assertIn("Call Trace", problem(failure.replace("kswapd0", "qemu"), "Call Trace:"))

    def in_host(self, *commands, seconds=180):
        arch = platforms.ARCHES["x86"]
        built = mock.Mock(arch=arch, flavor=platforms.flavor(arch, "default"))
        tests = [catalog.Test(f"t{number}", command, seconds=seconds)
                 for number, command in enumerate(commands)]
        out, tally = io.StringIO(), Tally()

        def shell(_settings, _built, _mode, script, *_more, **_named):
            return ["sh", "-ec", "echo lab: begin\n" + script.replace("sleep 1", "echo lab: end 0")]

        with (mock.patch.object(boot, "command", shell), contextlib.redirect_stdout(out),
              mock.patch.object(boot, "new_log", return_value=self.log),
              mock.patch.object(testrun, "say")):
            testrun.in_host(Settings({}), tally, built, arch.modes[0], tests, [])
            tally.finish()
        return out.getvalue().splitlines()[-1]

    @mock.patch.object(testrun, "BOOT_SECONDS", 0)
    def test_each_test_has_the_time_limit_to_itself(self):
        self.assertEqual(self.in_host(*["sleep 0.9"] * 4, seconds=3),
                         "4 passed, 0 failed, 0 skipped")
        self.assertEqual(self.in_host("sleep 2", "true", "true", "true", seconds=1),
                         "0 passed, 5 failed, 0 skipped")

    def once(self, command):
        mark = self.log.with_name("mark")
        mark.unlink(missing_ok=True)
        return f"[ -e {mark} ] || {{ touch {mark}; {command}; kill -9 $$; }}"

    def test_the_emulators_stale_breakpoint_gets_one_more_boot(self):
        self.assertEqual(self.in_host("true", self.once(INT3 % "e9"), "true"),
                         "3 passed, 0 failed, 0 skipped")
        self.assertEqual(self.in_host(INT3 % "e9" + "; kill -9 $$"),
                         "0 passed, 2 failed, 0 skipped")

    def test_an_end_in_the_firmware_is_the_emulators_fault(self):
        for last, fault in (("", True), ("[    1.000000] Linux", False),
                            ("[    0.300000000,5] INIT: Starting kernel", False)):
            console = Console(self.log)
            for line in ("[    0.222372165,7] NVRAM: Query", last):
                console.feed(line)
            self.assertEqual(console.emulators_fault, fault)

    def test_no_other_crash_does(self):
        for crash in (INT3 % "cc", "echo '[    1.000000] WARNING: x'; " + INT3 % "e9"):
            self.assertEqual(self.in_host(self.once(crash)), "0 passed, 2 failed, 0 skipped")

    def test_a_programs_own_warning_does_not(self):
        self.assertIsNone(self.boot("echo WARNING: idle pages; echo lab: end 0").problem)

    def test_the_oom_killer_is_named_but_hides_no_warning(self):
        oom = "echo '[    2.000000] x invoked oom-killer'; echo '[    2.000001] Call Trace:'"
        self.assertEqual(self.boot(oom).problem, "the OOM killer ran")
        self.assertIn("WARNING", self.boot("echo '[    1.000000] WARNING: x'; " + oom).problem)
        self.assertFalse(self.boot(oom + "; echo '[    3.000000] WARNING: x'").cut_short)

    def test_a_hang_after_a_warning_is_not_merely_cut_short(self):
        self.assertTrue(self.boot("exec sleep 60", timeout=0.2).cut_short)
        self.assertFalse(self.boot("echo '[    1.000000] WARNING: x'; exec sleep 60",
                                   timeout=2).cut_short)

    def test_hang(self):
        self.assertIn("hung", self.boot("exec sleep 60", timeout=0.2).problem)
        self.assertIn("hung", self.boot("exec yes", timeout=0.2).problem)

    def test_a_stuck_cpu_ends_the_boot_and_its_registers_are_asked_for(self):
        script = ("echo '[  113.718013] rcu: INFO: rcu_sched detected stalls on CPUs/tasks:'\n"
                  'echo "[  125.121790] these CPUS still haven\'t responded to the NMI: 1"; cat')
        console = boot.watch(["sh", "-c", script, "-nographic"], self.log, 60)
        self.assertIsNone(console.timeout)
        self.assertIn("detected stalls", console.problem)
        self.assertIn("info registers", self.log.read_text())

    def test_results_renew_the_time_limit_and_other_lines_do_not(self):
        def problem(word):
            script = f"echo lab: begin; for i in 1 2 3 4 5 6; do sleep 0.5; echo {word}; done"
            return boot.watch(["sh", "-c", script + "; echo lab: end 0"], self.log, 2,
                              renew="result").problem
        self.assertIsNone(problem("result"))
        self.assertIn("hung", problem("chatter"))

    def test_missing_result(self):
        self.assertIn("without a result", self.boot("true").problem)
        self.assertIn("status 3", self.boot("echo lab: end 3").problem)

    def test_counts(self):
        status, out = self.run_tests(
            catalog.Test("bad", "false"), catalog.Test("good", "printf unfinished"),
            catalog.Test("many", r"printf '1..2\nok 1 a\nok 2 b # SKIP no THP\n'", tap=True))
        self.assertEqual(status, 1)
        self.assertIn(f"FAIL here bad: exit status 1: see {self.log}\n", out)
        self.assertIn("SKIP here many: b: no THP\n", out)
        self.assertTrue(out.endswith("\n2 passed, 1 failed, 1 skipped\n"))

    def test_passing_tests_do_not_excuse_a_warning(self):
        self.assertEqual(self.run_tests(catalog.Test("good", "true"))[0], 0)
        status, out = self.run_tests(catalog.Test("good", "echo '[    2.000000] WARNING: x'"))
        self.assertEqual(status, 1)
        self.assertIn(f"'WARNING: x': see {self.log}", out)

    def test_tests_after_a_crash_fail(self):
        _, out = self.run_tests(catalog.Test("crash", "kill -9 $$; exec >&-"),
                                catalog.Test("never", "true"))
        self.assertIn("never: no result", out)
        self.assertTrue(out.endswith("\n0 passed, 3 failed, 0 skipped\n"))


class Tap(unittest.TestCase):
    def judge(self, text, status=0, subtests=True):
        return [(result.verdict.name, result.reason)
                for result in tap.judge("t", text.splitlines(), status, subtests)]

    def test_plan_must_be_met(self):
        self.assertEqual(self.judge("1..2\nok 1 a")[-1], ("FAIL", "1 results of 2 planned"))
        self.assertEqual(self.judge("ok 1 a")[-1], ("FAIL", "no TAP plan"))
        self.assertEqual(self.judge("1..0")[-1][0], "FAIL")

    def test_failure_counts_once(self):
        self.assertEqual(self.judge("1..2\nnot ok 1 a\nok 2 b", 1), [("FAIL", ""), ("PASS", "")])
        self.assertEqual(self.judge("1..1\nok 1 a", 139)[-1], ("FAIL", "exit status 139"))

    def test_skip_needs_a_reason(self):
        self.assertEqual(self.judge("1..0 # SKIP - no swap", 4), [("SKIP", "no swap")])
        self.assertEqual(self.judge("No KVM, skipping test", 4, False), [("SKIP", "No KVM")])
        self.assertEqual(self.judge("1..1\nok 1 # SKIP no THP"), [("SKIP", "no THP")])
        self.assertEqual(self.judge("", 4, False), [("FAIL", "skipped without a reason")])

    def test_a_skip_may_say_not_ok_in_either_case(self):
        for line in ("not ok 1 a # SKIP no THP", "ok 1 a # skip no THP", "not ok 1 #Skip no THP"):
            self.assertEqual(self.judge(f"1..1\n{line}"), [("SKIP", "no THP")])
        self.assertEqual(self.judge("1..0 # skip no swap", 4), [("SKIP", "no swap")])
        self.assertEqual(self.judge("1..1\nnot ok 1 a # skipped a page"), [("FAIL", "")])
        self.assertEqual(self.judge("1..1\nnot ok 1 a # TIMEOUT 30 seconds"), [("FAIL", "")])

    def test_bailing_out_fails_whatever_the_status(self):
        for status in (0, 1, 4):
            self.assertEqual(self.judge("1..1\nok 1 a\nBail out! no swap", status),
                             [("PASS", ""), ("FAIL", "Bail out! no swap")])
        self.assertEqual(self.judge("Bail out!", 0, False), [("FAIL", "Bail out!")])
