# SPDX-License-Identifier: GPL-2.0
"""Print test results as they come, and count them."""

import threading
from collections import Counter
from pathlib import Path

from .tap import Result, Verdict


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[Verdict] = Counter()
        self._failures: list[str] = []
        self._lock = threading.Lock()

    def add(self, where: str, name: str, results: list[Result],
            log: Path | None) -> None:
        """Report one test: its passes in a line, and the rest one by one."""
        lines, failures = [], []
        for result in results:
            what = f"{where} {result.name}"
            if result.reason:
                what += f": {result.reason}"
            if result.verdict is Verdict.SKIP:
                lines.append(f"SKIP {what}")
            elif result.verdict is Verdict.FAIL:
                failures.append(f"FAIL {what}: see {log}" if log else f"FAIL {what}")
        passed = len(results) - len(lines) - len(failures)
        if passed:
            share = f" ({passed} of {len(results)})" if len(results) > 1 else ""
            lines.insert(0, f"PASS {where} {name}{share}")
        with self._lock:
            self._counts.update(result.verdict for result in results)
            self._failures += failures
            print("\n".join(lines + failures), flush=True)

    def one(self, where: str, name: str, problem: str) -> None:
        """Report a test with no subtests, which has passed if `problem` is empty."""
        verdict = Verdict.FAIL if problem else Verdict.PASS
        self.add(where, name, [Result(name, verdict, problem)], None)

    def skip(self, where: str, name: str, reason: str) -> None:
        self.add(where, name, [Result(name, Verdict.SKIP, reason)], None)

    def finish(self) -> int:
        """Print the closing line, and return the exit status."""
        if self._failures:
            print("\nFailures:", *self._failures, sep="\n")
        print(", ".join(f"{self._counts[verdict]} {verdict.value}"
                        for verdict in Verdict))
        return 1 if self._failures else 0
