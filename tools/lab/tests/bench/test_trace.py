# SPDX-License-Identifier: GPL-2.0
"""make trace's numbering, and the trace that is stored."""

import lzma
import unittest
from pathlib import Path

from lab.bench import trace


class Renumber(unittest.TestCase):
    def test_pages_are_numbered_densely_by_address(self):
        self.assertEqual(trace.renumber([4096, 10, 9, 4096, 700, 10]), [3, 1, 0, 3, 2, 1])

    def test_the_stored_trace_is_numbered_so(self):
        stored = Path(trace.__file__).parents[1] / "traces/memcached.xz"
        pages = [int(line) for line in lzma.decompress(stored.read_bytes()).splitlines()]
        self.assertEqual(set(pages), set(range(max(pages) + 1)))
