# SPDX-License-Identifier: GPL-2.0
"""make dist"""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from lab.tests.fake import A_C, PATCHED_A_C, LabTest, put


class Dist(LabTest):
    def setUp(self):
        super().setUp()
        put(self.repo, {"VERSION": "2.5\n", "LICENSE": "GPL\n"})
        (self.repo / "mm/new.c").chmod(0o755)

    def dist(self, *args):
        return Path(self.make("dist", *args).strip())

    def test_patch_alone_applies_it(self):
        # The stored line numbers are now off, at which patch leaves an .orig.
        put(self.source, {"mm/a.c": A_C.replace("int a20;", "int a20;\nint moved;")})
        tarball = self.dist(f"OUT={self.home}/out")
        self.assertEqual(tarball, self.home / "out/kvm-aging-2.5-linux-7.3.8.tar.xz")
        for number, patches in enumerate(("kvm-aging.patch",
                                          "$(sed -n 's,^0,patches/0,p' patches/series)")):
            kernel = shutil.copytree(self.source, self.home / f"kernel{number}")
            subprocess.run(f"set -e; sha256sum -c *.sha256; tar -xf {tarball}; cd */; "
                           f"sha256sum -c SHA256SUMS; for each in {patches}; "
                           f"do patch -d {kernel} -p1 <$each; done",
                           shell=True, cwd=tarball.parent, check=True, capture_output=True)
            self.assertEqual((kernel / "mm/a.c").read_text().replace("int moved;\n", ""),
                             PATCHED_A_C)
            self.assertEqual(sorted(os.listdir(kernel / "mm")), ["a.c", "b.c", "new.c"])
            self.assertTrue(os.access(kernel / "mm/new.c", os.X_OK))

    def test_the_users_settings_do_not_show(self):
        first = self.dist().read_bytes()
        put(self.home, {".gitconfig": "[diff]\nnoprefix\ninterHunkContext = 99\n",
                        ".config/git/attributes": "*.c -diff\n"})
        self.addCleanup(os.umask, os.umask(0o077))
        self.assertEqual(self.dist(f"CACHE={self.home}/other").read_bytes(), first)

    def test_it_has_the_admins_page_without_dead_links(self):
        put(self.repo, {"docs/admin.md": "See [modes](modes.md#x), [below](#y).\n"})
        self.env.update(ARCH="riscv", BASE="v7.3")
        with tarfile.open(self.dist()) as tar:
            self.assertEqual(tar.extractfile("kvm-aging-2.5-linux-7.3.8/admin.md").read(),
                             b"See modes (docs/modes.md#x), [below](#y).\n")

    def test_a_group_that_is_held_back_is_left_out(self):
        cover = self.repo / "patches/7.3/feature/00-cover.txt"
        cover.write_text(cover.read_text().replace("Feature", "Do not send yet: a reproducer"))
        with tarfile.open(self.dist()) as tar:
            whole = b"".join(tar.extractfile(each).read() for each in tar if each.isfile())
        self.assertIn(b"int fixed;", whole)
        for trace in (b"mm/new.c", b"int feature;", b"a reproducer"):
            self.assertNotIn(trace, whole)

    def test_bad_input(self):
        self.refused("not a folder", "dist", f"OUT={self.repo}/LICENSE")
        put(self.repo, {"VERSION": "v1/2\n"})
        self.refused("such as 1.0", "dist")
