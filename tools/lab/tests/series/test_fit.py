# SPDX-License-Identifier: GPL-2.0
"""Other releases: less context, look-alikes, alternatives, and moving the pin."""

import shutil

from lab.core.files import File
from lab.core.proc import LabError
from lab.series import replay
from lab.tests.fake import PATCHED_A_C, LabTest, put, snapshot
from lab.tests.mirror import kernel

BLOCK = "".join(f"line {number}\n" for number in range(9))
EDITED = BLOCK.replace("line 4", "edited")
THEIRS = BLOCK.replace("line 4", "theirs")
RESOLVED = BLOCK.replace("line 4", "theirs, edited")


class FitTest(LabTest):
    """The last patch edits the middle of mm/b.c, and mm/c.c."""

    def setUp(self):
        super().setUp()
        put(self.source, {"mm/b.c": BLOCK, "mm/c.c": "c\n"})
        self.make("tree")
        self.commit(self.tree, "mm: edit", {"mm/b.c": EDITED, "mm/c.c": "ours\n"})
        self.make("export")

    def release(self, b_c, release="7.3.9"):
        folder = self.home / release
        shutil.rmtree(folder, ignore_errors=True)
        put(folder, kernel(release, {"mm/b.c": b_c, "mm/c.c": "c\n"}))
        return folder

    def applied(self, folder):
        """What make apply makes of mm/b.c in a copy, and what it says."""
        copy = self.home / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy)
        status, _, err = self.attempt("apply", f"KERNEL={copy}")
        self.assertEqual(status, 0, err)
        self.assertEqual((copy / "mm/a.c").read_text(), PATCHED_A_C)
        return (copy / "mm/b.c").read_text(), err

    def refuses(self, message, folder):
        self.refused(message, "apply", f"KERNEL={folder}", unchanged=folder)

    def resolve(self, folder, b_c):
        given, conflict = f"KERNEL_SRC={folder}", self.cache / f"conflict-{folder.name}"
        self.refused("there is a conflict", "alternative", given)
        self.refused("b.c.rej is still there", "alternative", given)
        put(conflict, {"mm/b.c": b_c})
        (conflict / "mm/b.c.rej").unlink()
        self.assertIn("The series fits", self.make("alternative", given))


class LessContext(FitTest):
    def test_a_line_of_context_has_changed(self):
        other = self.release("top\n" + BLOCK.replace("line 2", "two"))
        wanted = "top\n" + EDITED.replace("line 2", "two")
        self.assertEqual(self.applied(other),
                         (wanted, "Adapted to Linux 7.3.9 by less context: mm: edit\n"))
        self.git(other, "init")
        self.commit(other, "Linux")
        self.make("series", f"KERNEL_SRC={other}", f"OUT={self.home}/mails")
        self.git(other, "am", f"{self.home}/mails/series.mbox")
        self.assertEqual((other / "mm/b.c").read_text(), wanted)
        self.git(other, "reset", "--hard", "HEAD~3")
        self.make("apply", f"KERNEL={other}")
        self.assertEqual(self.git(other, "show", "HEAD:mm/b.c"), wanted)

    def test_a_hunk_fits_in_two_places(self):
        for b_c in (BLOCK * 2, BLOCK.replace("line 2", "two") * 2):
            self.refuses("'mm: edit' conflicts .*mm/b.c:2 fits in 2 places", self.release(b_c))

    def test_a_known_look_alike_does_not_take_the_hunk(self):
        self.commit(self.tree, "mm: twin", {"mm/c.c": BLOCK + "-\n" + BLOCK.replace("0", "zero")})
        self.commit(self.tree, "mm: one", {"mm/c.c": EDITED + "-\n" + BLOCK.replace("0", "zero")})
        self.make("export")
        self.assertIn("\n line 0\n", (self.repo / "patches/7.3/feature/04-one.patch").read_text())
        self.applied(self.source)

    def test_the_labs_own_patches(self):
        patch = self.repo / "patches/7.3/feature/02-edit.patch"
        before = {"mm/b.c": File(BLOCK.replace("line 2", "two").encode())}
        self.assertEqual(replay.on_top(self.source, before, [patch])["mm/b.c"].data.decode(),
                         EDITED.replace("line 2", "two"))
        with self.assertRaisesRegex(LabError, "fits in 2 places"):
            replay.on_top(self.source, {"mm/b.c": File(BLOCK.encode() * 2)}, [patch])


class Alternatives(FitTest):
    def setUp(self):
        super().setUp()
        self.other = self.release(THEIRS)
        self.stored = self.repo / "patches/7.3/feature/alternatives/7.3.9/02-edit.diff"

    def amend(self, subject, contents):
        self.commit(self.tree, subject, contents, "--amend")
        status, _, err = self.attempt("export")
        self.assertEqual(status, 0, err)
        return err

    def test_it_is_chosen_by_whether_it_applies(self):
        self.refuses("'mm: edit' conflicts", self.other)
        self.resolve(self.other, RESOLVED)
        self.assertNotIn("mm/c.c", self.stored.read_text())
        self.assertEqual(self.applied(self.release(THEIRS, "7.3.2")), (
            RESOLVED, "Adapted to Linux 7.3.2 by the alternative of 7.3.9: mm: edit\n"))
        self.refuses("already applied", self.home / "copy")
        self.assertEqual(self.applied(self.release(BLOCK)), (EDITED, ""))

    def test_it_follows_its_patch(self):
        self.resolve(self.other, RESOLVED)
        self.assertEqual(self.amend("mm: renamed", {"mm/c.c": "more\n"}), "")
        self.assertEqual(self.applied(self.other)[0], RESOLVED)
        self.assertEqual((self.home / "copy/mm/c.c").read_text(), "more\n")
        self.assertIn("out of date", self.amend("mm: renamed", {"mm/b.c": EDITED + "more\n"}))
        self.refuses("has changed since its alternative of 7.3.9", self.other)
        self.resolve(self.other, RESOLVED + "more\n")
        self.assertEqual(self.applied(self.other)[0], RESOLVED + "more\n")
        self.git(self.tree, "reset", "--hard", "HEAD^")
        self.assertIn("that patch is gone", self.attempt("export")[2])
        self.assertFalse(self.stored.parents[1].exists())

    def test_one_that_drops_a_diff_does_not_fit_everything(self):
        self.resolve(self.other, THEIRS)
        self.assertEqual(self.applied(self.other)[0], THEIRS)
        self.refuses("'mm: edit' conflicts", self.release(BLOCK.replace("line 4", "third")))

    def test_a_work_tree_of_another_release_follows_the_repository(self):
        self.resolve(self.other, RESOLVED)
        given = (f"KERNEL_SRC={self.other}", f"TREE={self.home}/second")
        self.assertIn("would move the pin", self.attempt("tree", *given)[2])
        put(self.repo, {"mm/new.c": "pulled\n"})
        self.make("tree", *given)
        self.assertEqual((self.home / "second/mm/new.c").read_text(), "pulled\n")
        self.make("export", *given)
        self.assertEqual((self.repo / "patches/7.3/base").read_text(), "7.3.9\n")
        self.assertEqual(self.applied(self.source)[0], EDITED)

    def test_moving_the_pin_keeps_every_release(self):
        self.refused("conflicts .*make alternative", "pin", f"KERNEL_SRC={self.other}")
        self.resolve(self.other, RESOLVED)
        oldest = self.release(BLOCK.replace("line 4", "old"), "7.3.1")
        self.resolve(oldest, "old, edited\n")
        before = snapshot(self.repo)
        self.make("pin", f"KERNEL_SRC={self.other}")
        self.assertEqual((self.repo / "patches/7.3/base").read_text(), "7.3.9\n")
        self.assertFalse(self.stored.exists())
        self.assertEqual(self.applied(self.other), (RESOLVED, ""))
        self.assertEqual(self.applied(self.source)[0], EDITED)
        self.assertEqual(self.applied(oldest)[0], "old, edited\n")
        self.make("pin")
        self.assertEqual(snapshot(self.repo), before)

    def test_less_context_leaves_no_alternative_when_the_pin_moves(self):
        other = self.release(BLOCK.replace("line 2", "two"))
        self.make("pin", f"KERNEL_SRC={other}")
        self.assertEqual(self.applied(other)[1], "")
        self.assertFalse(self.stored.parents[1].exists())
