# SPDX-License-Identifier: GPL-2.0
""".ci/run, with a make that only pretends and a clock that is set ahead."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from lab.core.settings import LAB
from lab.suites import entry

SCRIPT = LAB.parents[1] / ".ci/run"
MAKE = """#!/bin/sh
echo "$*" >>"$CALLS"
[ "$1" != test ] || echo "$COUNT"
[ "$1" != "$FAILING" ]
"""


class Ci(unittest.TestCase):
    def run_ci(self, minutes=0, failing="", count="5 passed, 0 failed, 2 skipped"):
        """Return its status and its last line."""
        with tempfile.TemporaryDirectory() as folder:
            make, calls = Path(folder, "make"), Path(folder, "calls")
            make.write_text(MAKE)
            make.chmod(0o755)
            run = subprocess.run(["bash", SCRIPT], capture_output=True, text=True, env={
                "PATH": f"{folder}:{os.environ['PATH']}", "SECONDS": str(minutes * 60),
                "CALLS": str(calls), "FAILING": failing, "COUNT": count})
            self.calls, self.output = calls.read_text().splitlines(), run.stdout
        return run.returncode, run.stdout.splitlines()[-1]

    def test_a_fast_machine_runs_everything(self):
        self.assertEqual(self.run_ci(), (0, "5 passed, 0 failed, 2 skipped"))
        self.assertIn("test ARCH=all", self.calls)

    def test_a_slow_machine_cuts_breadth_but_no_architecture(self):
        further = [mode for mode in entry.ALL_MODES if mode not in entry.FIRST_MODES]
        for minutes, more in ((25, 0), (40, 1), (55, 5)):
            self.assertEqual(self.run_ci(minutes),
                             (0, f"5 passed, 0 failed, {2 + len(further) + more} skipped"))
            test, = (call.split() for call in self.calls if call.startswith("test"))
            self.assertEqual(test[1:3], ["ARCH=all", "MODE=" + ",".join(entry.FIRST_MODES)])
            self.assertEqual(re.findall(r"SKIP mode (\S+):", self.output), further)

    def test_every_failure_is_in_the_last_line(self):
        self.assertEqual(self.run_ci(failing="lint"), (1, "5 passed, 6 failed, 2 skipped"))
        self.assertEqual(self.run_ci(failing="deps"), (1, "0 passed, 1 failed, 0 skipped"))
        self.assertEqual(self.run_ci(failing="test"), (1, "5 passed, 1 failed, 2 skipped"))
        self.assertEqual(self.run_ci(count="error: why"), (1, "0 passed, 1 failed, 0 skipped"))
        self.assertEqual(self.run_ci(failing="test", count="1 passed, 3 failed, 0 skipped"),
                         (1, "1 passed, 3 failed, 0 skipped"))
