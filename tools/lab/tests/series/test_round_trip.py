# SPDX-License-Identifier: GPL-2.0
"""make tree, make export and make clean"""

import shutil

from lab.tests.fake import A_C, PATCHED_A_C, SERIES, LabTest, cover, put, snapshot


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
        self.assertIn("1 files changed", self.make("export"))
        self.assertEqual(self.stored("feature/01-add-new.patch"),
                         SERIES["patches/7.3/feature/01-add-new.patch"])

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
        self.assertFalse((self.repo / "patches/7.3/feature/01-add-new.patch").exists())

    def test_export_refuses_what_it_cannot_store(self):
        for message, contents, error in (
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

    def test_a_tree_that_the_first_release_made_is_still_in_step(self):
        for name in ("fixes", "feature"):
            path = self.repo / f"patches/7.3/{name}/00-cover.txt"
            path.write_text(path.read_text().partition("\nTopic:")[0])
        shutil.rmtree(self.tree)
        self.make("tree")
        (self.tree / ".git/kvm-aging-series").write_text(
            "7432ae02a0c1f1e946d9148a0595a8937fda70935d56b0ab0416aa9319166db6")
        self.commit(self.tree, "mm: more", {"mm/b.c": "more\n"})
        self.assertIn("Exported 3 patches", self.make("export"))

    def test_tree_leaves_other_folders_alone(self):
        self.refused("not a git tree", "tree", f"TREE={self.bin}", unchanged=self.bin)


class Folders(LabTest):
    def setUp(self):
        super().setUp()
        self.make("tree")
        self.root = self.repo / "patches/7.3"

    def names(self, folder):
        return sorted(path.name for path in (self.root / folder).iterdir())

    def test_a_new_topic_is_a_folder_of_whole_names(self):
        self.commit(self.tree, "cover: More\n\nTopic: more/x86\nNeeds: fixes")
        self.commit(self.tree, "KVM: x86/mmu: Don't let the MMU mode change under a guest's "
                    "memslot while it ages", {"mm/b.c": "more\n"})
        self.make("export")
        self.assertEqual(self.names("more/x86"), [
            "00-cover.txt", "01-dont-let-mmu-mode-change-under-guest-memslot-while-it-ages.patch"])
        self.assertEqual((self.root / "series").read_text(), "fixes\nfeature\nmore/x86\n")

    def test_a_name_that_was_given_by_hand_stays(self):
        (self.root / "fixes/01-fix-a.patch").rename(self.root / "fixes/7-mine.patch")
        self.make("export")
        self.assertEqual(self.names("fixes"), ["00-cover.txt", "01-mine.patch"])

    def test_a_folder_that_the_index_omits_comes_last(self):
        put(self.root, {"series": "fixes\n"})
        self.assertIn("Applied 2 patches", self.make("apply", f"KERNEL={self.source}"))

    def test_a_bad_cover_is_not_exported(self):
        for lines, error in (("Topic: ../up", "cannot have the topic '../up'"),
                             ("Topic: base", "cannot have the topic 'base'"),
                             ("Topic: a\nTopic: b", "cannot have the topic 'a, b'"),
                             ("Topic: fixes", "starts the topic fixes a second time"),
                             ("Topic: a\nNeeds: fix", "needs fix, which is not a topic before")):
            self.commit(self.tree, f"cover: More\n\n{lines}")
            self.refused(error, "export")
            self.git(self.tree, "reset", "--hard", "HEAD^")

    def test_a_bad_folder_is_named(self):
        put(self.root, {"copy/00-cover.txt": cover("Copy", "Why.", "other")})
        self.refused("7.3/copy must have a 00-cover.txt with the line 'Topic: copy'", "kernel")
        put(self.root, {"fixes/stray.patch": ""})
        self.refused("fixes/stray.patch has no number", "kernel")
        put(self.root, {"series": "absent\n"})
        self.refused("7.3/absent is in the series, but is not a folder", "kernel")


class LaterEdits(LabTest):
    """A patch edits a file that an earlier one adds."""

    LAST = A_C.replace("a5;", "second;").replace("a35;", "third;")

    def setUp(self):
        super().setUp()
        self.make("tree")
        self.commit(self.tree, "mm: first", {"mm/ours.c": A_C})
        self.commit(self.tree, "mm: second", {"mm/ours.c": A_C.replace("a5;", "second;"),
                                              "mm/b.c": "also\n"})
        self.commit(self.tree, "mm: third", {"mm/ours.c": self.LAST})
        self.make("export")

    def rebuilt(self):
        other = self.home / "other"
        shutil.rmtree(other, ignore_errors=True)
        self.make("tree", f"TREE={other}")
        return other

    def assert_round_trip(self):
        other, log = self.rebuilt(), ("log", "--format=%T %s")
        self.assertEqual(self.git(other, *log), self.git(self.tree, *log))
        self.assertIn(" 0 files changed", self.make("export", f"TREE={other}"))

    def test_the_kernel_path_holds_the_final_text(self):
        self.assertEqual((self.repo / "mm/ours.c").read_text(), self.LAST)
        self.assert_round_trip()
        self.make("apply", f"KERNEL={self.source}")
        self.assertEqual((self.source / "mm/ours.c").read_text(), self.LAST)

    def test_a_file_may_change_its_mode_move_and_come_back(self):
        (self.tree / "mm/ours.c").chmod(0o755)
        self.commit(self.tree, "mm: mode")
        self.git(self.tree, "mv", "mm/ours.c", "mm/moved.c")
        self.git(self.tree, "rm", "mm/b.c")
        self.commit(self.tree, "mm: move", {"mm/empty": ""})
        self.make("export")
        self.assertFalse((self.repo / "mm/ours.c").exists())
        self.assert_round_trip()
        self.commit(self.tree, "mm: back", {"mm/ours.c": "no end", "mm/b.c": "again\n"})
        self.commit(self.tree, "mm: on", {"mm/ours.c": "", "mm/b.c": "on\n", "mm/empty": "x\r\n"})
        self.make("export")
        self.assert_round_trip()

    def test_an_edit_by_hand_goes_to_the_patch_that_adds_the_file(self):
        put(self.repo, {"mm/ours.c": self.LAST.replace("a20;", "a20;\nint mine;")})
        self.refused("stored series has changed", "export")
        other = self.rebuilt()
        self.assertEqual(self.git(other, "show", "HEAD~2:mm/ours.c"),
                         A_C.replace("a20;", "a20;\nint mine;"))
        self.assertEqual((other / "mm/ours.c").read_text(), (self.repo / "mm/ours.c").read_text())

    def test_an_edit_by_hand_within_a_later_hunk_is_named(self):
        put(self.repo, {"mm/ours.c": self.LAST.replace("second", "mine")})
        for target in ("tree", "export", "kernel"):
            self.refused("'mm: second' conflicts .*mm/ours.c.*make tree", target)
        self.make("export", "FORCE=1")
        self.assertEqual((self.repo / "mm/ours.c").read_text(), self.LAST)
