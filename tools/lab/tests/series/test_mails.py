# SPDX-License-Identifier: GPL-2.0
"""make series"""

import subprocess

from lab.core.settings import LAB
from lab.tests.fake import PATCHED_A_C, LabTest, put


class Mails(LabTest):
    def setUp(self):
        super().setUp()
        self.out = self.home / "out"

    def test_git_am_takes_them(self):
        self.make("series", f"OUT={self.out}")
        kernel = self.git_kernel()
        for mails in ([self.out / "series.mbox"],
                      ["--empty=drop", *sorted(self.out.glob("*/*.patch"))]):
            self.git(kernel, "am", *mails)
            self.assertEqual(self.subjects(kernel), ["mm: fix a", "mm: add new"])
            self.assertEqual((kernel / "mm/a.c").read_text(), PATCHED_A_C)
            self.assertEqual((kernel / "mm/new.c").read_text(), "int new;\n")
            self.assertNotIn("Signed-off-by", self.git(kernel, "log"))
            self.git(kernel, "reset", "--hard", "HEAD~2")

    def test_the_hint_can_be_pasted(self):
        hint = self.make("series", f"OUT={self.out}/it's $HOME").partition("them all: ")[2]
        self.assertTrue((self.out / "it's $HOME/series.mbox").exists())
        kernel = self.git_kernel()
        subprocess.run(hint, shell=True, cwd=kernel, env=self.env, check=True, capture_output=True)
        self.assertEqual(len(self.subjects(kernel)), 2)

    def test_the_stored_patches_point_to_the_complete_ones(self):
        self.assertRegex((LAB.parents[1] / "patches/README.md").read_text(),
                         "(?s)not complete.*`Adds:`.*make series")

    def test_each_group_has_a_cover_letter(self):
        self.make("series", f"OUT={self.out}")
        self.assertIn("Subject: [RFC PATCH 0/1] Fixes\n",
                      (self.out / "01-fixes/0000-cover-letter.patch").read_text())
        letter = (self.out / "02-feature/0000-cover-letter.patch").read_text()
        for text in ("From: A User <user@example.org>", "charset=UTF-8", "Why, naïvely.",
                     "Linux 7.3.8, on top of:\n\n  Fixes\n", "2 files changed"):
            self.assertIn(text, letter)
        for text in ("***", "Topic:", "Needs:"):
            self.assertNotIn(text, letter)

    def test_signoff_is_the_users_own(self):
        self.make("series", f"OUT={self.out}", "SIGNOFF=1")
        self.assertEqual((self.out / "series.mbox").read_text().count(
            "Signed-off-by: A User <user@example.org>"), 2)

    def test_signoff_needs_an_identity(self):
        (self.home / ".gitconfig").unlink()
        self.refused("user.name", "series", f"OUT={self.out}", "SIGNOFF=1", unchanged=self.home)

    def test_bad_folder(self):
        self.refused("OUT=dir", "series")
        put(self.out, {"0000-cover-letter.patch": "edited by the user"})
        self.refused("not an empty folder", "series", f"OUT={self.out}", unchanged=self.out)
