# SPDX-License-Identifier: GPL-2.0
"""make apply"""

import os
import shutil
import subprocess
import time
import unittest

from lab.core.settings import LAB
from lab.tests.fake import AUTHOR, A_C, MAKEFILE, PATCHED_A_C, LabTest, put, snapshot

# Sends the lab a signal as the first file of the kernel is replaced.
_SITE = """\
import os, sys

def hook(event, args):
    if event == "os.rename" and str(args[1]).endswith("{kernel}/mm/a.c"):
        os.killpg(0, {number})

sys.addaudithook(hook)
"""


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

    def test_variables_of_other_targets_are_not_read(self):
        self.env.update(ARCH="riscv", BASE="v7.3", FROM="me", T="x")
        self.make("apply", f"KERNEL={self.source}")

    def test_names_are_taken_as_typed(self):
        self.refused("unknown user", "apply", "KERNEL=~nosuchuser/x")
        kernel = self.source.rename(self.home / "a $b $(shell false) 'c'#")
        self.make("apply", f"KERNEL={kernel}")
        self.assertEqual((kernel / "mm/a.c").read_text(), PATCHED_A_C)

    def test_a_colon_in_a_tmpdir_inside_a_repository(self):
        put(self.home, {"outer/a:b/keep": ""})
        self.git(self.home / "outer", "init")
        self.env["TMPDIR"] = f"{self.home}/outer/a:b"
        self.make("apply", f"KERNEL={self.source}")
        self.assertEqual((self.source / "mm/a.c").read_text(), PATCHED_A_C)

    def test_the_users_merge_options_play_no_part(self):
        kernel = self.git_kernel()
        branch = self.git(kernel, "branch", "--show-current").strip()
        self.git(kernel, "config", f"branch.{branch}.mergeOptions", "--squash")
        self.make("apply", f"KERNEL={kernel}")
        self.assertEqual(len(self.subjects(kernel)), 2)
        self.assertEqual(self.git(kernel, "diff-index", "HEAD"), "")

    @unittest.skipIf(os.geteuid(), "only root can give a tree away")
    def test_a_tree_of_another_user(self):
        kernel = self.git_kernel()
        os.chown(kernel, 12345, 12345)
        self.refuses("dubious ownership.*as its owner", kernel)

    def test_modes_are_kept(self):
        (self.source / "mm/a.c").chmod(0o460)
        self.make("apply", f"KERNEL={self.source}")
        self.assertEqual((self.source / "mm/a.c").stat().st_mode & 0o7777, 0o460)

    @unittest.skipIf(os.geteuid(), "only root can give a tree away")
    def test_owners_are_kept(self):
        put(self.repo, {"mm/deep/er.c": ""})
        patch = self.repo / "patches/7.3/feature/01-add-new.patch"
        patch.write_text(patch.read_text().replace("Adds:", "Adds: mm/deep/er.c\nAdds:"))
        os.chown(self.source / "mm", 11, 12)
        os.chown(self.source / "mm/a.c", 13, 14)
        self.make("apply", f"KERNEL={self.source}")
        for name, owner in (("a.c", (13, 14)), ("new.c", (11, 12)), ("deep", (11, 12)),
                            ("deep/er.c", (11, 12))):
            status = (self.source / "mm" / name).stat()
            self.assertEqual((status.st_uid, status.st_gid), owner, name)

    def test_a_kernel_that_was_cloned_with_autocrlf(self):
        kernel = self.home / "clone"
        self.git(self.home, "clone", "-c", "core.autocrlf=true", self.git_kernel(), kernel)
        os.utime(kernel / "mm/b.c", (1, 1))
        self.make("apply", f"KERNEL={kernel}")
        self.assertEqual((kernel / "mm/a.c").read_bytes().decode(),
                         PATCHED_A_C.replace("\n", "\r\n"))
        self.assertEqual(self.git(kernel, "cat-file", "-s", "HEAD:mm/a.c"), f"{len(PATCHED_A_C)}\n")
        self.assertEqual(self.git(kernel, "status", "--porcelain"), "")

    def test_a_clone_with_autocrlf(self):
        shutil.copy(LAB.parents[1] / ".gitattributes", self.repo)
        self.git(self.repo, "init")
        self.commit(self.repo, "The lab")
        self.git(self.repo, "rm", ".gitattributes")
        self.commit(self.repo, "Let git convert")
        origin = self.repo
        for commit, converted in (("HEAD^", False), ("HEAD", True)):
            self.repo = self.home / f"clone-{converted}"
            self.git(self.home, "clone", "-n", "-c", "core.autocrlf=true", origin, self.repo)
            self.git(self.repo, "checkout", commit)
            self.assertEqual(b"\r" in (self.repo / "tools/lab/run").read_bytes(), converted)
            kernel = shutil.copytree(self.source, self.home / f"linux-{converted}")
            self.make("apply", f"KERNEL={kernel}")
            self.assertEqual((kernel / "mm/a.c").read_bytes(), PATCHED_A_C.encode())
            self.assertEqual((kernel / "mm/new.c").read_bytes(), b"int new;\n")


class AllOrNothing(LabTest):
    def state(self, kernel):
        state = {name: data for name, data in snapshot(kernel).items()
                 if not name.startswith(".git/")}
        if (kernel / ".git").exists():
            state["git"] = self.subjects(kernel), self.git(kernel, "ls-files", "--stage")
        return state

    def assert_untouched(self, kernel, message):
        before = self.state(kernel)
        status, _, err = self.attempt("apply", f"KERNEL={kernel}")
        self.assertNotEqual(status, 0)
        self.assertRegex(err, f"^error: .*{message}")
        self.assertEqual(self.state(kernel), before)

    def assert_complete(self, kernel, out):
        self.assertIn("Applied 2 patches", out)
        self.assertEqual(sorted(os.listdir(kernel / "mm")), ["a.c", "b.c", "new.c"])
        self.assertEqual((kernel / "mm/a.c").read_text(), PATCHED_A_C)
        if (kernel / ".git").exists():
            self.assertEqual(len(self.subjects(kernel)), 2)
            self.assertEqual(self.git(kernel, "status", "--porcelain"), "")

    def test_two_at_once(self):
        self.program("git", "if mkdir ~/held 2>/dev/null; then\n"
                            "while [ ! -e ~/go ]; do sleep 0.05; done; fi\n"
                            f'exec {shutil.which("git")} "$@"')
        before = set(snapshot(self.source))
        first = self.start("apply", f"KERNEL={self.source}")
        try:
            while first.poll() is None and not (self.home / "held").exists():
                time.sleep(0.05)
            self.refused("another 'make apply' is at work", "apply", f"KERNEL={self.source}",
                         unchanged=self.source)
        finally:
            (self.home / "go").touch()
            out, _ = first.communicate()
        self.assert_complete(self.source, out)
        self.assertEqual(set(snapshot(self.source)) - before, {"mm/new.c"})

    def test_the_last_write_fails(self):
        put(self.repo, {"lib/deep/early.c": ""})
        patch = self.repo / "patches/7.3/feature/01-add-new.patch"
        patch.write_text(patch.read_text().replace("Adds:", "Adds: lib/deep/early.c\nAdds:"))
        for kernel in (self.source, self.git_kernel()):
            put(kernel, {"mm/new.c/precious": "x"})
            self.assert_untouched(kernel, "mm/new.c")

    def test_a_read_only_folder(self):
        if not os.geteuid():
            drop = "setpriv --bounding-set=-dac_override --inh-caps=-dac_override"
            if subprocess.run(f"{drop} true", shell=True, capture_output=True).returncode:
                self.skipTest("root cannot give up its right to write anywhere")
            self.program("make", f'exec {drop} {shutil.which("make")} "$@"')
        put(self.repo, {"zz/last.c": ""})
        patch = self.repo / "patches/7.3/feature/01-add-new.patch"
        patch.write_text(patch.read_text().replace("Adds:", "Adds: zz/last.c\nAdds:"))
        for kernel in (self.source, self.git_kernel()):
            (kernel / "zz").mkdir(0o555)
            self.assert_untouched(kernel, "Permission denied.*zz/")

    def test_git_cannot_write(self):
        kernel = self.git_kernel()
        for lock in ("index.lock", "HEAD.lock"):
            (kernel / ".git" / lock).touch()
            self.assert_untouched(kernel, lock)
            (kernel / ".git" / lock).unlink()
        self.assert_complete(kernel, self.make("apply", f"KERNEL={kernel}"))

    def test_a_signal_among_the_writes(self):
        originals = (self.source, self.git_kernel())
        self.env["PYTHONUSERBASE"] = str(self.home / "python")
        site = subprocess.run(["python3", "-m", "site", "--user-site"], env=self.env, text=True,
                              capture_output=True).stdout.strip()
        for number in (1, 2, 15):
            for original in originals:
                kernel = shutil.copytree(original, f"{original}{number}", symlinks=True)
                put(self.home / site, {"usercustomize.py": _SITE.format(kernel=kernel,
                                                                        number=number)})
                status, out, _ = self.attempt("apply", f"KERNEL={kernel}")
                self.assertNotEqual(status, 0)
                self.assert_complete(self.home / kernel, out)

    def test_a_signal_while_git_moves_the_branch(self):
        kernel = self.git_kernel()
        put(kernel, {".git/hooks/reference-transaction": "#!/bin/sh\ntrap '' TERM; kill 0\n"})
        (kernel / ".git/hooks/reference-transaction").chmod(0o755)
        status, out, _ = self.attempt("apply", f"KERNEL={kernel}")
        self.assertNotEqual(status, 0)
        self.assert_complete(kernel, out)
