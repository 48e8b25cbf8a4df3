# SPDX-License-Identifier: GPL-2.0
"""The manual's links to files. An export can rename or renumber a patch."""

import re
import unittest

from lab.core.settings import LAB

REPO = LAB.parents[1]


class Links(unittest.TestCase):
    def test_each_leads_to_a_file(self):
        for page in (*REPO.glob("*.md"), *REPO.glob("docs/*.md"), REPO / "patches/README.md"):
            for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")

    def test_the_readme_leads_to_the_callbacks_definition(self):
        link = re.search(r"\[`test_clear_young\(\)`\]\((.+?)\)", (REPO / "README.md").read_text())
        self.assertIn("include/linux/mmu_notifier.h", (REPO / link[1]).read_text())
        self.assertIn("(*test_clear_young)", (REPO / link[1]).read_text())
