# SPDX-License-Identifier: GPL-2.0
"""LINUX=: a series, a source and a work tree for each version."""

from lab.core.settings import Settings
from lab.tests.fake import A_C, AUTHOR, KERNEL, MAKEFILE, SERIES, LabTest, cover, put, snapshot

OLD = MAKEFILE.replace("VERSION = 7\nPATCHLEVEL = 3", "VERSION = 6\nPATCHLEVEL = 12")
PORT = {"patches/6.12/base": "6.12.8\n",
        "patches/6.12/series": "port\n",
        "patches/6.12/port/00-cover.txt": cover("Port", "Why.", "port"),
        "patches/6.12/port/01-port.patch":
            f"From: {AUTHOR}\nSubject: mm: port\n\n---\nAdds: mm/new.c\n",
        "patches/6.12/mm/new.c": "int ported;\n"}


class Linuxes(LabTest):
    def setUp(self):
        super().setUp()
        self.old = self.home / "old"
        put(self.old, {**KERNEL, "Makefile": OLD})
        put(self.repo, PORT)

    def test_apply_goes_by_the_trees_version(self):
        self.assertIn("1 patches to Linux 6.12.8", self.make("apply", f"KERNEL={self.old}"))
        self.assertEqual((self.old / "mm/new.c").read_text(), "int ported;\n")
        self.assertEqual((self.old / "mm/a.c").read_text(), A_C)

    def test_another_version_is_told_those_that_have_a_series(self):
        for version in ("1", "120"):
            put(self.old, {"Makefile": OLD.replace("= 12", f"= {version}")})
            self.refused(rf"Linux 6.{version}.8, .* 7.3.y and 6.12.y", "apply",
                         f"KERNEL={self.old}", unchanged=self.old)
        self.refused("unknown LINUX '6.12.8': .* 7.3 and 6.12", "kernel", "LINUX=6.12.8")

    def test_a_source_or_tree_of_the_other_version_is_refused(self):
        self.refused("is Linux 6.12.8, .* give LINUX=6.12", "kernel", f"KERNEL_SRC={self.old}")
        self.make("tree")
        for target in ("tree", "export"):
            self.refused("is Linux 7.3.8, .* give LINUX=7.3", target, "LINUX=6.12",
                         f"TREE={self.tree}", f"KERNEL_SRC={self.old}")

    def test_an_export_leaves_the_other_series_alone(self):
        self.env |= {"LINUX": " 6.12\r", "KERNEL_SRC": str(self.old)}
        tree = self.cache / "tree-6.12"
        self.assertEqual(self.make("tree"), f"{tree}\n")
        before = snapshot(self.repo)
        self.commit(tree, "mm: more", {"mm/new.c": "int more;\n", "mm/other.c": "int other;\n"})
        self.make("export")
        changed = {name for name, data in snapshot(self.repo).items() if before.get(name) != data}
        self.assertEqual(changed, {f"patches/6.12/{name}" for name in (
            "port/02-more.patch", "mm/new.c", "mm/other.c")})
        self.assertEqual((self.repo / "mm/new.c").read_text(), SERIES["mm/new.c"])

    def test_the_programs_come_from_the_main_series(self):
        main = Settings({"LINUX": "6.12", "FROM": "tree", "KERNEL_SRC": str(self.old),
                         "CACHE": str(self.cache)}).main
        self.addCleanup(main.close)
        self.assertEqual((main.linux.name, main.from_tree, main.tree), ("7.3", False, self.tree))
