# SPDX-License-Identifier: GPL-2.0
"""Which findings lint blames on the series."""

import unittest
from pathlib import Path

from lab.check import diagnostics, lint_kernel, lint_style
from lab.check.diagnostics import Finding
from lab.core import platforms
from lab.core.files import File
from lab.tests.fake import PATCHED_A_C, LabTest


class Findings(unittest.TestCase):
    def test_parse(self):
        text = ("  CC      mm/a.o\n../arch/x86/../../mm/a.c:3:9: warning: bad\n"
                "../mm/a.c:3:9:    expected int *\nWarning: ../mm/b.c:7 no description\n")
        self.assertEqual(diagnostics.parse(text, Path("/k")),
                         {Finding("mm/a.c", 3, "warning: bad"),
                          Finding("mm/b.c", 7, "no description")})

    def test_a_moved_warning_is_old_and_a_second_one_is_new(self):
        base = {Finding("a.c", 1, "bad")}
        self.assertFalse(diagnostics.beyond({Finding("a.c", 5, "bad")}, base))
        self.assertTrue(diagnostics.beyond(base | {Finding("a.c", 5, "bad")}, base))

    def test_an_imbalance_may_change_its_function(self):
        old, new = (Finding("a.c", 1, f"warning: context imbalance in '{name}' - unexpected unlock")
                    for name in ("old", "new"))
        self.assertFalse(diagnostics.beyond({new}, {old}))
        self.assertTrue(diagnostics.beyond({old, new}, {old}))

    def test_an_imbalance_may_move_within_its_folder(self):
        old, moved, far = (Finding(path, 1, "warning: context imbalance in 'f' - unexpected unlock")
                           for path in ("kvm/main.c", "kvm/aging.c", "mm/main.c"))
        self.assertFalse(diagnostics.beyond({moved}, {old}))
        self.assertTrue(diagnostics.beyond({old, moved}, {old}))
        self.assertTrue(diagnostics.beyond({far}, {old}))

    def test_each_architecture_checks_its_own_files(self):
        x86 = platforms.ARCHES["x86"]
        self.assertEqual(lint_kernel.objects(x86, "mm/a.c"), ["mm/a.o"])
        for name in ("arch/arm64/kvm/mmu.c", "mm/a.h", "tools/a.c"):
            self.assertEqual(lint_kernel.objects(x86, name), [])
        self.assertTrue(lint_kernel.objects(x86, "virt/kvm/async_pf.c"))
        self.assertFalse(lint_kernel.objects(platforms.ARCHES["arm64"], "virt/kvm/async_pf.c"))

    def test_maintainers(self):
        text = "F:\t*\nF:\t*/\nF:\tmm/damon/\nF:\tinclude/linux/kvm*\n"
        for name, covered in (("mm/damon/x/y.c", True), ("include/linux/kvm_x.h", True),
                              ("mm/new.c", False), ("include/linux/kvm/x.h", False)):
            self.assertEqual(lint_style.covered(name, text), covered, name)


class Lines(LabTest):
    def test_added_lines(self):
        changes = {"mm/a.c": File(PATCHED_A_C.encode()), "mm/new.c": File(b"a\nb\n")}
        self.assertEqual(diagnostics.added_lines(self.source, changes),
                         {"mm/a.c": {1, 41}, "mm/new.c": {1, 2}})
