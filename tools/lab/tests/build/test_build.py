# SPDX-License-Identifier: GPL-2.0
"""make kernel: the source, the cache and their recovery."""

import os
import signal
import subprocess
import time
from pathlib import Path

from lab.tests.fake import A_C, KERNEL, MAKEFILE, PATCHED_A_C, LabTest, put, snapshot
from lab.tests.mirror import MirrorTest

IMAGE = PATCHED_A_C + "int b;\n"


class BuildTest(LabTest):
    def image(self, *args):
        return Path(self.make("kernel", *args).strip()).read_text()

    def compiled(self):
        return next(self.cache.glob("builds/*/*-patched/build/compiled")).read_text().split()

    def start_held(self):
        """Start a run, and return once it is stuck half way."""
        (self.home / "hold").touch()
        child = self.start("kernel")
        self.addCleanup(child.communicate)
        self.addCleanup((self.home / "hold").unlink, missing_ok=True)
        while not (self.home / "held").exists():
            self.assertIsNone(child.poll())
            time.sleep(0.02)
        return child

    def kill(self, child, number=signal.SIGKILL):
        os.killpg(child.pid, number)
        err = child.communicate(timeout=300)[1]
        (self.home / "hold").unlink()
        return err

    def tarball(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-C", self.home, "-caf", path, "linux"], check=True)
        return path


class Build(BuildTest):
    def test_base_and_patched_leave_the_source_pristine(self):
        before = snapshot(self.source)
        self.assertEqual(self.image(), IMAGE)
        self.assertEqual(self.image("BASE=1"), A_C + "int b;\n")
        self.assertEqual(snapshot(self.source), before)
        self.assertEqual(snapshot(next(self.cache.glob("downloads/linux-*"))), before)

    def test_some_topics_get_a_farm_of_their_own(self):
        whole, part = (Path(self.make("kernel", f"TOPICS={name}").strip())
                       for name in ("feature", "fixes"))
        self.assertEqual(whole.read_text(), IMAGE)
        self.assertEqual(part.read_text(), A_C.replace("a0", "fixed") + "int b;\n")
        self.assertEqual([path.parents[4].name for path in (whole, part)],
                         ["x86-default-patched", "x86-default-patched-fixes"])
        self.assertEqual((part.parents[3] / "compiled").read_text().count("mm/b.c"), 1)

    def test_topics_of_a_work_tree_must_be_committed(self):
        self.make("tree")
        put(self.tree, {"mm/b.c": "edited\n"})
        self.refused("uncommitted changes", "kernel", "FROM=tree", "TOPICS=feature")
        self.commit(self.tree, "mm: edit")
        self.assertEqual(self.image("FROM=tree", "TOPICS=feature"), PATCHED_A_C + "edited\n")
        self.assertNotIn("edited", self.image("FROM=tree", "TOPICS=fixes"))

    def test_rebuilds_only_what_changed(self):
        self.image()
        self.make("tree")
        put(self.tree, {"mm/b.c": "edited\n"})
        self.assertEqual(self.image("FROM=tree"), PATCHED_A_C + "edited\n")
        self.assertEqual(self.image(), IMAGE)
        self.assertEqual(self.image(), IMAGE)
        self.assertEqual(sorted(self.compiled()), ["mm/a.c"] + ["mm/b.c"] * 3)

    def test_flavor_starts_from_the_default_kernel(self):
        self.image()
        self.assertEqual(self.image("FLAVOR=nobatch"), IMAGE)
        for record in self.cache.glob("builds/*/*/build/compiled"):
            self.assertEqual(len(record.read_text().split()), 2)
            self.assertEqual(record.stat().st_nlink, 1)

    def test_edited_kernel_src_is_noticed(self):
        self.image()
        put(self.source, {"mm/b.c": "newer\n"})
        self.assertEqual(self.image(), PATCHED_A_C + "newer\n")

    def test_tarball(self):
        self.assertEqual(self.image(f"KERNEL_SRC={self.tarball(self.home / 'l.tar.xz')}"), IMAGE)

    def test_bad_kernel_src(self):
        self.refused("does not exist", "kernel", f"KERNEL_SRC={self.home}/absent")
        self.refused("not a Linux source tree", "kernel", f"KERNEL_SRC={self.bin}")
        self.refused("cannot unpack", "kernel", f"KERNEL_SRC={self.source}/mm/a.c")
        put(self.source, {".config": ""})
        self.refused("mrproper", "kernel")
        put(self.source, {"Makefile": MAKEFILE.replace("= 7", "= 6")})
        self.refused("is Linux 6.3.8", "kernel", f"KERNEL_SRC={self.tarball(self.home / 'l.tar')}")
        self.assertEqual(list(self.cache.glob("downloads/linux-*")), [])

    def test_bad_variables_change_nothing(self):
        for message, *args in (("unknown ARCH 'mips'", "test", "ARCH=mips"),
                               ("unknown ARCH 'mips'", "demo", "ARCH=mips"),
                               ("unknown MODE 'vhe' for x86", "test", "MODE=vhe"),
                               ("unknown FLAVOR '64k' for x86", "kernel", "FLAVOR=64k"),
                               ("unknown FROM", "kernel", "FROM=git"),
                               ("BASE must be 0 or 1", "kernel", "BASE=yes"),
                               ("no test matches", "test", "T=nonesuch"),
                               ("T matches no check", "lint", "T=nonesuch"),
                               ("one ARCH", "shell", "ARCH=all")):
            self.refused(message, *args, unchanged=self.home)

    def test_dropped_option(self):
        put(self.repo, {"tools/lab/configs/x86.config": "CONFIG_UNKNOWN=y\n"})
        self.refused("Kconfig dropped CONFIG_UNKNOWN=y", "kernel")

    def test_compile_error_names_the_log(self):
        put(self.source, {"mm/b.c": "b.c:1: error: oops\n"})
        self.refused(r"failed .*: see \S+\.log$", "kernel")

    def test_interrupted_build_recovers(self):
        self.assertIn("error: interrupted", self.kill(self.start_held(), signal.SIGINT))
        self.assertEqual(self.image(), IMAGE)

    def test_killed_build_leaves_no_half_written_object(self):
        self.image()
        self.make("tree")
        put(self.tree, {"mm/b.c": "edited\n"})
        self.env["FROM"] = "tree"
        self.kill(self.start_held())
        self.assertEqual(self.image(), PATCHED_A_C + "edited\n")
        self.assertEqual(list(self.cache.glob("tmp/*")), [])

    def test_two_runs_at_once(self):
        first, second = self.start_held(), self.start("kernel")
        self.assertIn("Waiting for another run", second.stderr.readline())
        self.refused("another run is using", "clean")
        (self.home / "hold").unlink()
        for child in (first, second):
            self.assertEqual(Path(child.communicate()[0].strip()).read_text(), IMAGE)
        self.assertEqual(sorted(self.compiled()), ["mm/a.c", "mm/b.c"])

    def test_clean(self):
        self.image()
        self.make("clean")
        self.assertFalse((self.cache / "builds").exists())
        self.assertTrue((self.cache / "downloads").exists())
        self.make("distclean")
        self.assertFalse((self.cache / "downloads").exists())

    def test_clean_refuses_a_folder_that_is_no_cache(self):
        put(self.home, {"mine/builds/precious": "x"})
        self.refused("neither empty nor a cache", "clean", f"CACHE={self.home}/mine",
                     unchanged=self.home)


class Download(BuildTest, MirrorTest):
    def test_source_that_cannot_be_had(self):
        self.go_offline()
        self.refused("cannot get linux-source-7.3 .*no network.*set KERNEL_SRC", "kernel")

    def test_killed_download_recovers_and_is_kept(self):
        self.serve("7.3.8")
        self.kill(self.start_held())
        self.assertEqual(self.image(), IMAGE)
        self.program("apt-get", "exit 100")
        self.assertEqual(self.image("BASE=1"), A_C + KERNEL["mm/b.c"])
