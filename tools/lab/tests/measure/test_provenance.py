# SPDX-License-Identifier: GPL-2.0
"""Which changes to the series outdate a saved run."""

import unittest
from dataclasses import replace
from pathlib import Path
from unittest import mock

from lab.core.files import File
from lab.measure import provenance, store

from .rig import HEADER, patch_of

FAST = patch_of(" context();\n-slow();\n+fast();\n")
SAFE = patch_of("+\t*pointer = 1;\n", "mm: Be safe")


def outdated(now, then=(FAST, SAFE)):
    run = store.Run(Path("a.json"), {**HEADER, "patches": provenance.of(then)})
    with mock.patch.object(provenance.stored, "load", lambda *_: now):
        return provenance.outdated(mock.Mock(), run)


class Outdated(unittest.TestCase):
    def test_what_leaves_the_image_alone_does_not_count(self):
        commented = patch_of(" other();\n-slow();\n+\t/*\n+\t * Why.\n+\t */\n+\n+/* So. */\n"
                             "+fast();\n", "mm: Be quick")
        self.assertEqual(outdated([SAFE, commented, patch_of("+Text\n", name="Documentation/a"),
                                   patch_of("+test();\n", name="tools/a.c")]), "")

    def test_code_does(self):
        for changed in (patch_of("+\t*pointer = 2;\n", SAFE.subject),
                        patch_of("+\t*pointer = 1;\n+/* So. */ more();\n", SAFE.subject),
                        patch_of("+\t*pointer = 1;\n", SAFE.subject, "mm/rmap.c"),
                        replace(SAFE, adds={"mm/new.c": File(b"int x;\n")})):
            self.assertEqual(outdated([FAST, changed]), "'mm: Be safe' differs")

    def test_so_do_a_new_patch_and_a_deleted_one(self):
        self.assertEqual(outdated([FAST]), "'mm: Be safe' differs")
        self.assertEqual(outdated([SAFE], [FAST]), "2 patches differ, such as 'mm: Be safe'")

    def test_a_run_that_names_no_patches_is_outdated(self):
        self.assertEqual(outdated([FAST], []), "it does not record its patches")
