# SPDX-License-Identifier: GPL-2.0
"""make check-series"""

import unittest
from pathlib import Path

from lab.check import check_build, check_delivery, check_docs, check_selftests, check_symbols
from lab.check.check_symbols import Object
from lab.core.files import File
from lab.core.platforms import ARCHES
from lab.series.stored import Patch
from lab.tests.fake import LabTest, put

# Compiles for real, with warnings as errors if W=e asks for that.
_MAKEFILE = """\
VERSION = 7
PATCHLEVEL = 3
SUBLEVEL = 8

tinyconfig:
\tmkdir -p $(O) && : >$(O)/.config
olddefconfig prepare:
%.o: %.c
\tmkdir -p $(O)/$(@D)
\techo $< >>$$HOME/compiled
\tcd $(O) && gcc -Wall $(W:e=-Werror) -c ../$< -o $@
\techo done >$(O)/$(@D)/.$(@F).cmd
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
        self.assertEqual((status, compiled), (0, ["mm/a.c", "mm/a.c", "mm/new.c"]), out)
        self.assertTrue(out.endswith("3 passed, 0 failed, 0 skipped\n"), out)

        put(self.repo, {"mm/new.c": "static int unused;\n"})
        for _ in range(2):
            status, out, compiled = self.check("patch-0")
            self.assertNotEqual(status, 0)
            self.assertEqual(compiled, ["mm/a.c", "mm/new.c"])
            self.assertRegex(out, r"FAIL series patch-02-x86 \(mm: add new\): mm/new.c:1: .*unused")
            self.assertTrue(out.endswith("1 passed, 1 failed, 0 skipped\n"), out)

    def test_a_patch_that_needs_a_later_one(self):
        patch = self.repo / "patches/7.3/mm-fix-a.patch"
        patch.write_text(patch.read_text().replace("int fixed;", "int fixed = later;"))
        put(self.repo, {"patches/7.3/series": "mm-fix-a.patch\n"})
        self.assertRegex(self.check("patch-01")[1], "FAIL .*mm/a.c:1: error: 'later' undeclared")

    def test_git_am_would_lose_a_part_of_the_subject(self):
        patch = self.repo / "patches/7.3/mm-fix-a.patch"
        patch.write_text(patch.read_text().replace("Subject: ", "Subject: [v2] "))
        self.assertIn("git am changes the author or the message of '[v2] mm: fix a'",
                      self.check("git-am")[1])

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

    def test_selftests(self):
        touched = [f"tools/testing/selftests/{name}" for name in (
            "kvm/lib/powerpc/hpt.c", "kvm/powerpc/a.c", "mm/b.c", "mm/Makefile")]
        self.assertEqual(check_selftests.affected(ARCHES["x86"], touched), ["mm/b"])
        self.assertEqual(check_selftests.affected(ARCHES["powerpc"], touched),
                         ["kvm/dirty_log_test", "kvm/powerpc/a", "mm/b"])

    def test_kvm_selftests_wait_for_their_port(self):
        def buildable(after):
            return check_selftests.buildable(["kvm/a", "mm/b"], ARCHES["powerpc"],
                                             Path("/absent"), after)

        self.assertEqual(buildable({}), ["mm/b"])
        self.assertEqual(buildable({"tools/testing/selftests/kvm/include/powerpc/a.h": File(b"")}),
                         ["kvm/a", "mm/b"])


class Judgements(unittest.TestCase):
    def test_undefined_symbols(self):
        before = {"a.h": File(b"bool gone(void);\nextern int kept(void);\n")}
        after = {"a.h": File(b"bool declared(void);\nint kept(void);\nvoid *whole(int);\n")}
        objects = [Object("a.o", frozenset(), frozenset({"gone", "kept", "declared", "whole"}),
                          False),
                   Object("b.o", frozenset({"whole"}), frozenset({"printk"}), False)]
        self.assertEqual(check_symbols.undefined(objects, before, after),
                         ["a.o: undefined reference to declared",
                          "a.o: undefined reference to gone"])

    def test_an_old_warning_may_move(self):
        self.assertEqual(check_docs.new_lines("a.rst:9: old\nb.rst:1: old\n", "a.rst:3: old\n"),
                         ["b.rst:1: old"])

    def test_lists(self):
        patch = Patch("", "fix", "", adds={"mm/damon/a.c": File(b"")})
        self.assertEqual(check_delivery.missing_lists(patch, "linux-mm@kvack.org\n"),
                         ["get_maintainer.pl misses damon@lists.linux.dev for 'fix'"])
