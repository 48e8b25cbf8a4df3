# SPDX-License-Identifier: GPL-2.0
"""Run the unit tests, and print their results as TAP."""

import sys
import unittest
from pathlib import Path


def cases(suite):
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from cases(item)
        else:
            yield item


def main():
    here = Path(__file__).resolve().parent
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in sys.argv[1:]] or None
    tests = list(cases(loader.discover(here, top_level_dir=here.parents[1])))
    print(f"1..{len(tests)}")
    failed = False
    for number, test in enumerate(tests, 1):
        result = unittest.TestResult()
        unittest.TestSuite([test]).run(result)
        for _, trace in result.errors + result.failures:
            print("# " + trace.rstrip().replace("\n", "\n# "))
        skip = f" # SKIP {result.skipped[0][1]}" if result.skipped else ""
        print(f"{'ok' if result.wasSuccessful() else 'not ok'} {number} "
              f"{test.id().removeprefix('lab.tests.')}{skip}", flush=True)
        failed |= not result.wasSuccessful()
    return int(failed)


sys.exit(main())
