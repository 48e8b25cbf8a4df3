# SPDX-License-Identifier: GPL-2.0
"""make tree, make export and make clean"""

from lab.tests.fake import A_C, PATCHED_A_C, SERIES, LabTest, put, snapshot


class RoundTrip(LabTest):
    def setUp(self):
        super().setUp()
        self.assertEqual(self.make("tree"), f"{self.tree}\n")

    def stored(self, name):
        return (self.repo / "patches/7.3" / name).read_text()

    def test_is_byte_stable(self):
        self.assertEqual(self.subjects(self.tree),
                         ["cover: Fixes", "mm: fix a", "cover: Feature", "mm: add new"])
        before = snapshot(self.repo)
        self.git(self.tree, "rebase", "--force-rebase", "--ignore-date", "base")
        for setting in ("diff.noprefix=true", "diff.context=9", "color.ui=always"):
            self.git(self.tree, "config", *setting.split("="))
        self.assertIn("0 files changed", self.make("export"))
        self.assertEqual(snapshot(self.repo), before)

    def test_untouched_patch_shows_no_diff(self):
        rest = self.git(self.tree, "rev-list", "--reverse", "-2", "HEAD").split()
        self.git(self.tree, "reset", "--hard", "HEAD~2")
        self.commit(self.tree, "mm: move the lines",
                    {"mm/a.c": A_C.replace("a0", "fixed").replace("a20;", "a20;\nint x;")})
        self.git(self.tree, "cherry-pick", "--allow-empty", *rest)
        self.assertIn("2 files changed", self.make("export"))
        self.assertEqual(self.stored("mm-add-new.patch"), SERIES["patches/7.3/mm-add-new.patch"])

    def test_stale_line_numbers_cannot_mislead(self):
        block = "".join(f"line {number}\n" for number in range(9))
        edited = block.replace("line 4", "edited")
        self.commit(self.tree, "mm: twins", {"mm/b.c": "top\n" + block * 2})
        for text in ("top\n" + edited + block, "top\n" + block + edited):
            self.commit(self.tree, "mm: edit one", {"mm/b.c": text})
            self.make("export")
            self.git(self.tree, "reset", "--hard", "HEAD^")
        self.make("apply", f"KERNEL={self.source}")
        self.assertEqual((self.source / "mm/b.c").read_text(), text)

    def test_odd_files_survive(self):
        odd = {"mm/run.sh": "#!/bin/sh\n", "mm/empty": "", "mm/raw": "a\r\n\f--- b\n\nend"}
        put(self.tree, odd)
        (self.tree / "mm/run.sh").chmod(0o755)
        (self.tree / "mm/b.c").unlink()
        self.commit(self.tree, "mm: odd")
        self.make("export")
        other = self.home / "other"
        self.make("tree", f"TREE={other}")
        self.assertEqual(self.git(other, "rev-parse", "HEAD^{tree}"),
                         self.git(self.tree, "rev-parse", "HEAD^{tree}"))

    def test_dropped_patch_takes_its_files_along(self):
        self.git(self.tree, "reset", "--hard", "HEAD~2")
        self.make("export")
        self.assertFalse((self.repo / "mm").exists())
        self.assertFalse((self.repo / "patches/7.3/mm-add-new.patch").exists())

    def test_export_refuses_what_it_cannot_store(self):
        for message, contents, error in (
                ("mm: again", {"mm/new.c": "later\n"}, "which 'mm: add new' adds"),
                ("mm: stray", {"docs/lab.md": "x\n"}, "has no place here"),
                ("cover: More", {"mm/b.c": "x\n"}, "must change no file"),
                ("mm: nothing", {}, "is empty"),
                ("mm: cut\n\na\n---\nb", {"mm/b.c": "x\n"}, "would cut its message")):
            self.commit(self.tree, message, contents)
            self.refused(error, "export")
            self.git(self.tree, "reset", "--hard", "HEAD^")
        self.refused("run 'make tree' first", "export", f"TREE={self.home}/absent")
        self.refused("not a git tree", "export", f"TREE={self.source}")

    def test_uncommitted_work_is_kept(self):
        for name in ("mm/forgotten.c", "mm/a.c"):
            put(self.tree, {name: "work\n"})
            self.refused(f"uncommitted changes .{name}", "tree", unchanged=self.tree)
            self.refused("uncommitted changes", "export")

    def test_unexported_commits_are_kept(self):
        self.commit(self.tree, "mm: only reworded", {}, "--amend")
        self.refused("unexported commits", "tree", unchanged=self.tree)
        before = snapshot(self.tree)
        self.make("clean")
        self.make("distclean")
        self.assertEqual(snapshot(self.tree), before)

    def test_tree_follows_the_repository(self):
        put(self.repo, {"mm/new.c": "pulled\n"})
        self.refused("stored series has changed", "export")
        self.make("tree")
        self.assertEqual((self.tree / "mm/new.c").read_text(), "pulled\n")
        self.assertEqual((self.tree / "mm/a.c").read_text(), PATCHED_A_C)
        put(self.repo, {"mm/new.c": "unwanted\n"})
        self.make("export", "FORCE=1")
        self.assertEqual((self.repo / "mm/new.c").read_text(), "pulled\n")

    def test_tree_leaves_other_folders_alone(self):
        self.refused("not a git tree", "tree", f"TREE={self.bin}", unchanged=self.bin)
