# SPDX-License-Identifier: GPL-2.0
"""make check-series"""

import unittest
from pathlib import Path

from lab.check import check_build, check_delivery, diagnostics, route, selftests, steps
from lab.core.files import File
from lab.core.platforms import ARCHES
from lab.series.patch import Patch
from lab.tests.fake import LabTest, cover, put

# Compiles and links for real.
_MAKEFILE = """\
VERSION = 7
PATCHLEVEL = 3
SUBLEVEL = 8

tinyconfig:
\tmkdir -p $(O) && : >$(O)/.config
olddefconfig prepare:
vmlinux: $(patsubst %.c,build/%.o,$(wildcard mm/*.c))
\tgcc -shared -nostdlib -Wl,-z,defs -o build/vmlinux $^
.SUFFIXES:
mm/%.o: build/mm/%.o ;
.PRECIOUS: build/%.o
build/%.o: %.c
\tmkdir -p $(@D)
\techo $< >>$$HOME/compiled
\tcd build && gcc -Wall -fPIC -c ../$< -o $*.o
\techo done >$(@D)/.$(@F).cmd
"""


class Steps(LabTest):
    def setUp(self):
        super().setUp()
        put(self.source, {"Makefile": _MAKEFILE})

    def check(self, checks):
        (self.home / "compiled").write_text("")
        status, out, _ = self.attempt("check-series", f"T={checks}")
        return status, out, sorted((self.home / "compiled").read_text().split())

    def test_only_what_changed_is_compiled_again(self):
        status, out, compiled = self.check("patch-0,git-am")
        self.assertEqual((status, compiled), (0, ["mm/a.c", "mm/a.c", "mm/b.c", "mm/new.c"]), out)
        self.assertTrue(out.endswith("3 passed, 0 failed, 0 skipped\n"), out)

        put(self.repo, {"mm/new.c": "static int unused;\n"})
        for _ in range(2):
            status, out, compiled = self.check("patch-0")
            self.assertNotEqual(status, 0)
            self.assertEqual(compiled, ["mm/a.c", "mm/new.c"])
            self.assertRegex(out, r"FAIL series patch-02-x86 \(mm: add new\): mm/new.c:1: .*unused")
            self.assertTrue(out.endswith("1 passed, 1 failed, 0 skipped\n"), out)

    def test_a_patch_that_needs_a_later_one(self):
        patch = self.repo / "patches/7.3/fixes/01-fix-a.patch"
        patch.write_text(patch.read_text().replace("int fixed;", "int fixed = later;"))
        self.assertRegex(self.check("patch-01")[1], "FAIL .*mm/a.c:1:.* 'later' undeclared")

    def test_a_function_that_only_a_later_patch_defines(self):
        patch = self.repo / "patches/7.3/fixes/01-fix-a.patch"
        patch.write_text(patch.read_text().replace(
            "int fixed;", "int later(void); int fixed(void) { return later(); }"))
        put(self.repo, {"mm/new.c": "int later(void) { return 0; }\n"})
        out = self.check("patch-0")[1]
        self.assertRegex(out, "FAIL series patch-01-x86 .*undefined reference to .later")
        self.assertIn("PASS series patch-02-x86", out)

    def forget_the_need(self):
        put(self.repo, {"patches/7.3/feature/00-cover.txt": cover("Feature", "Why.", "feature")})

    def test_a_topic_that_links_only_with_one_that_it_does_not_name(self):
        put(self.repo, {"mm/new.c": "extern int fixed; int use(void) { return fixed; }\n"})
        self.assertIn("4 passed, 0 failed", self.check("topic")[1])
        self.forget_the_need()
        status, out, _ = self.check("topic,patch-0")
        self.assertNotEqual(status, 0)
        self.assertRegex(out, "FAIL series topic-feature-x86 .*undefined reference to .fixed")
        self.assertIn("5 passed, 1 failed", out)

    def test_a_topic_that_applies_only_with_one_that_it_does_not_name(self):
        patch = self.repo / "patches/7.3/feature/01-add-new.patch"
        patch.write_text(patch.read_text().partition("@@")[0]
                         + "@@ -1,2 +1,2 @@\n-int fixed;\n+int better;\n int a1;\n")
        self.assertIn("4 passed, 0 failed", self.check("topic")[1])
        self.forget_the_need()
        self.assertRegex(self.check("topic")[1], "FAIL series topic-feature .*with only what it "
                         r"needs \(nothing\), 'mm: add new' conflicts")
        self.make("series", f"OUT={self.home}/out")
        self.assertIn("on top of:\n\n  Fixes\n",
                      (self.home / "out/02-feature/0000-cover-letter.patch").read_text())

    def test_git_am_would_lose_a_part_of_the_subject(self):
        patch = self.repo / "patches/7.3/fixes/01-fix-a.patch"
        patch.write_text(patch.read_text().replace("Subject: ", "Subject: [v2] "))
        self.assertIn("git am changes the author or the message of '[v2] mm: fix a'",
                      self.check("git-am")[1])

    def test_a_way_to_apply_the_tarball_that_gives_other_files(self):
        put(self.repo, {"VERSION": "2.5\n", "LICENSE": "GPL\n"})
        quilt = ("mkdir .pc; touch .pc/applied; "
                 "patch -p1 <$QUILT_PATCHES/../kvm-aging.patch")
        self.program("quilt", quilt)
        self.assertIn("PASS series dist", self.check("dist")[1])
        self.program("quilt", f"{quilt}; touch mm/a.c.orig; chmod +x mm/a.c; rm mm/new.c")
        self.assertIn("\n  ".join(f"quilt and make apply differ in mm/{name}"
                                  for name in ("a.c", "a.c.orig", "new.c")), self.check("dist")[1])

    def test_unknown_check(self):
        self.refused("T matches no check: use git-am", "check-series", "T=nothing")


class Choices(unittest.TestCase):
    SERIES = ["mm/vmscan.c", "arch/x86/kvm/mmu/mmu.c", "arch/arm64/kvm/mmu.c", "mm/Kconfig"]

    def test_kernel_files(self):
        for touched, expected in (
                ("mm/vmscan.c", ["mm/vmscan.c"]),
                ("include/linux/mmzone.h", ["mm/rmap.c", "mm/vmscan.c", "virt/kvm/kvm_main.c"]),
                ("virt/kvm/Kconfig", ["arch/x86/kvm/mmu/mmu.c", "virt/kvm/kvm_main.c"]),
                ("arch/arm64/include/asm/kvm_pgtable.h", []),
                ("MAINTAINERS", []), ("tools/testing/selftests/kvm/include/a.h", [])):
            self.assertEqual(check_build.affected(ARCHES["x86"], [touched], self.SERIES), expected)

    def test_a_topic_is_built_where_it_has_files_or_else_once(self):
        for touched, arches, expected in (
                ("mm/a.c", "x86 arm64 powerpc", "x86"), ("mm/a.c", "arm64", "arm64"),
                ("mm/a.c arch/arm64/a.c tools/powerpc/a.c", "x86 arm64 powerpc", "arm64 powerpc"),
                ("arch/arm64/a.c", "x86", "x86"), ("arch/riscv/a.c", "x86 arm64 powerpc", "riscv")):
            configs = steps.builders(touched.split(), [ARCHES[name] for name in arches.split()])
            self.assertEqual([config.name for config in configs], expected.split())

    def test_a_topic_is_built_while_the_headers_are_as_it_has_them(self):
        one, two = {"include/linux/mm.h": File(b"1")}, {"include/linux/mm.h": File(b"2")}
        code = {"mm/a.c": File(b"")}
        order = route.insert([one, two], [code, two | code, one | code], lambda state: state)
        self.assertEqual([state.get("include/linux/mm.h") for state in order],
                         [None, File(b"1"), File(b"1"), File(b"2"), File(b"2")])

    def test_selftests(self):
        touched = [f"tools/testing/selftests/{name}" for name in (
            "kvm/lib/powerpc/hpt.c", "kvm/powerpc/a.c", "mm/b.c", "mm/Makefile")]
        self.assertEqual(selftests.affected(ARCHES["x86"], touched), ["mm/b"])
        self.assertEqual(selftests.affected(ARCHES["powerpc"], touched),
                         ["kvm/dirty_log_test", "kvm/powerpc/a", "mm/b"])

    def test_kvm_selftests_wait_for_their_port(self):
        def buildable(after):
            return selftests.buildable(["kvm/a", "mm/b"], ARCHES["powerpc"], Path("/absent"), after)

        self.assertEqual(buildable({}), ["mm/b"])
        self.assertEqual(buildable({"tools/testing/selftests/kvm/include/powerpc/a.h": File(b"")}),
                         ["kvm/a", "mm/b"])


class Judgements(unittest.TestCase):
    def test_an_old_warning_may_move(self):
        self.assertEqual(diagnostics.beyond(["a.rst:9: old", "b.rst:1: old"], ["a.rst:3: old"]),
                         ["b.rst:1: old"])

    def test_lists(self):
        patch = Patch("", "fix", "", adds={"mm/damon/a.c": File(b"")})
        self.assertEqual(check_delivery.missing_lists(patch, "linux-mm@kvack.org\n"),
                         ["get_maintainer.pl misses damon@lists.linux.dev for 'fix'"])
