# SPDX-License-Identifier: GPL-2.0
"""make apply"""

from unittest import mock

from lab.core import files
from lab.tests.fake import AUTHOR, A_C, MAKEFILE, PATCHED_A_C, LabTest, put, snapshot


class Apply(LabTest):
    def refuses(self, message, kernel):
        self.refused(message, "apply", f"KERNEL={kernel}", unchanged=kernel)

    def test_plain_edits(self):
        self.make("apply", f"KERNEL={self.source}")
        self.assertEqual((self.source / "mm/a.c").read_text(), PATCHED_A_C)
        self.assertEqual((self.source / "mm/new.c").read_text(), "int new;\n")
        self.refuses("already applied", self.source)

    def test_commits_without_cover_letters(self):
        kernel = self.git_kernel()
        self.make("apply", f"KERNEL={kernel}")
        self.assertEqual(self.subjects(kernel), ["mm: fix a", "mm: add new"])
        self.assertEqual(self.git(kernel, "log", "-1", "--format=%an <%ae>|%cn"),
                         f"{AUTHOR}|A User\n")
        self.assertEqual((kernel / "mm/a.c").read_text(), PATCHED_A_C)
        self.assertEqual(self.git(kernel, "status", "--porcelain"), "")
        self.refuses("already applied", kernel)

    def test_commits_without_a_git_identity(self):
        kernel = self.git_kernel()
        (self.home / ".gitconfig").unlink()
        self.make("apply", f"KERNEL={kernel}")
        self.assertEqual(len(self.subjects(kernel)), 2)

    def test_a_folder_inside_another_repository_gets_plain_edits(self):
        self.git(self.home, "init")
        self.assertIn("plain edits", self.make("apply", f"KERNEL={self.source}"))
        self.assertEqual((self.source / "mm/a.c").read_text(), PATCHED_A_C)

    def test_another_point_release(self):
        put(self.source, {"Makefile": MAKEFILE.replace("= 8", "= 21")})
        self.assertIn("7.3.21", self.make("apply", f"KERNEL={self.source}"))

    def test_no_kernel(self):
        self.refused("KERNEL=dir", "apply")
        self.refuses("not a Linux source tree", self.bin)
        self.refuses("not a Linux source tree", self.home / "absent")

    def test_another_version(self):
        put(self.source, {"Makefile": MAKEFILE.replace("= 3", "= 30")})
        self.refuses("is Linux 7.30.8", self.source)

    def test_dirty_tree(self):
        kernel = self.git_kernel()
        put(kernel, {"mm/b.c": "edited\n"})
        self.refuses("uncommitted changes", kernel)

    def test_conflict_in_the_last_patch(self):
        conflict = {"mm/a.c": A_C.replace("a39", "theirs")}
        put(self.source, conflict)
        self.refuses("'mm: add new' conflicts", self.source)
        kernel = self.git_kernel()
        self.commit(kernel, "Theirs", conflict)
        self.refuses("'mm: add new' conflicts", kernel)

    def test_untracked_file_in_the_way(self):
        kernel = self.git_kernel()
        put(kernel, {"mm/new.c": "precious\n"})
        self.refuses("mm/new.c: already exists", kernel)

    def test_interrupted_edits_are_undone(self):
        before, write = snapshot(self.source), files.write

        def interrupt(path, file):
            if file == files.File(b"last"):
                raise KeyboardInterrupt
            write(path, file)

        with mock.patch.object(files, "write", interrupt), self.assertRaises(KeyboardInterrupt):
            files.write_all(self.source, {"mm/a.c": files.File(b"x"), "new/c": files.File(b"y"),
                                          "mm/b.c": files.File(b"last")})
        self.assertEqual(snapshot(self.source), before)
