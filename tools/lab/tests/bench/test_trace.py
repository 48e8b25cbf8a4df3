# SPDX-License-Identifier: GPL-2.0
"""make trace's numbering, and the trace that is stored."""

import lzma
import unittest
from pathlib import Path

from lab.bench import trace


def stored(name):
    path = Path(trace.__file__).parents[1] / f"traces/{name}.xz"
    return set(map(int, lzma.decompress(path.read_bytes()).split()))


class Renumber(unittest.TestCase):
    def test_pages_are_numbered_densely_by_address(self):
        self.assertEqual(trace.renumber([4096, 10, 9, 4096, 700, 10]), [3, 1, 0, 3, 2, 1])

    def test_a_page_keeps_its_place_in_a_huge_page(self):
        self.assertEqual(trace.renumber([4097, 10, 700], 512), [1025, 10, 700])

    def test_the_stored_trace_is_numbered_so(self):
        pages = stored("memcached")
        self.assertEqual(pages, set(range(max(pages) + 1)))

    def test_the_large_trace_has_a_hundred_huge_pages(self):
        huge_pages = {page // 512 for page in stored("memcached-large")}
        self.assertEqual(huge_pages, set(range(max(huge_pages) + 1)))
        self.assertGreaterEqual(len(huge_pages), 100)
