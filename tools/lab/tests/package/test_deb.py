# SPDX-License-Identifier: GPL-2.0
"""make deb, and what make test-deb refuses."""

import fnmatch
import gzip
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from lab.core import proc
from lab.core.proc import LabError
from lab.core.settings import LAB
from lab.package import deb
from lab.tests.fake import MAKEFILE, LabTest, put

_BINDEB = """
bindeb-pkg: bzImage
\tcat build/.config build/arch/x86/boot/bzImage >linux-image$(LOCALVERSION)_$(KDEB_PKGVERSION).deb
\ttouch linux-libc-dev_1.deb
"""
_TOOL = """
install:
\tinstall -D $(JSON_LIBS) $(DESTDIR)/usr/bin/kvm_mem
\tinstall -D -m 644 Makefile $(DESTDIR)/usr/share/man/man8/kvm_mem.8
"""


class Deb(LabTest):
    def setUp(self):
        super().setUp()
        put(self.source, {"Makefile": MAKEFILE + _BINDEB, "tools/kvm/kvm_mem/Makefile": _TOOL})
        put(self.home, {"json c/json.h": "", "json c/libjson-c.a": ""})
        put(self.repo, {"VERSION": "2.5\n"})
        for name in ("dpkg-buildpackage", "dh_prep", "kmod"):
            self.program(name, "")
        self.config = self.home / "config"

    def assert_installs_and_leaves_nothing(self, package):
        root = self.home / "root"
        put(root, {"var/lib/dpkg/status": ""})
        dpkg = ["env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin", "dpkg", f"--root={root}",
                f"--log={root}/log", "--force-not-root", "--force-script-chrootless",
                "--force-architecture"]
        proc.output([*dpkg, "--install", package])
        self.assertTrue((root / "usr/bin/kvm_mem").is_file())
        proc.output([*dpkg, "--purge", "kvm-mem"])
        self.assertFalse((root / "usr").exists())

    def test_packages_the_series_with_the_users_configuration(self):
        self.config.write_text("CONFIG_X86_64=y\nCONFIG_MINE=m\nCONFIG_LRU_GEN=y\n")
        status, out, err = self.attempt("deb", f"CONFIG={self.config}", f"OUT={self.home}/out",
                                        f"JSON_C={self.home}/json c")
        package = self.home / "out/linux-image-kvm-aging_7.3.8+aging2.5-1.deb"
        tool = self.home / "out/kvm-mem_7.3.8+aging2.5-1_amd64.deb"
        self.assertEqual((status, out), (0, f"{package}\n{tool}\n"), err)
        self.assertRegex(proc.output(["dpkg-deb", "-c", tool]), r"(?s)bin/kvm_mem\n.*kvm_mem.8.gz")
        self.assert_installs_and_leaves_nothing(tool)
        self.assertIn("will lack CONFIG_LRU_GEN_SECONDARY_MMU=y", err)
        self.assertTrue(package.read_text().startswith(
            self.config.read_text() + "CONFIG_IDLE_PAGE_TRACKING=y\nint fixed;"))

    def test_some_topics_have_a_version_of_their_own_and_no_tool(self):
        package, = map(Path, self.make("deb", "TOPICS=fixes").split())
        self.assertEqual(package.name, "linux-image-kvm-aging_7.3.8+aging2.5+fixes-1.deb")
        self.assertIn("int fixed;", package.read_text())
        self.assertNotIn("int feature;", package.read_text())

    def test_bad_configuration(self):
        for text, message in (("CONFIG_LRU_GEN=y\n", "not the whole configuration"),
                              ("CONFIG_ARM64=y\n", "for arm64, and ARCH is x86"),
                              ('CONFIG_X86_64=y\nCONFIG_SYSTEM_TRUSTED_KEYS="a.pem"\n', "a.pem")):
            self.config.write_text(text)
            self.refused(message, "deb", f"CONFIG={self.config}")

    def test_the_manuals_apt_line_takes_only_the_kernel(self):
        page = (LAB.parents[1] / "docs/packaging.md").read_text()
        names = [f"linux-image-7.3.8-kvm-aging{kind}_7.3.8+aging1.0-1_amd64.deb"
                 for kind in ("", "-dbg")]
        self.assertEqual(fnmatch.filter(names, re.search(r"apt install \./(\S+deb)", page)[1]),
                         names[:1])

    def test_a_test_needs_a_package(self):
        self.refused("DEB=", "test-deb")


class Unit(unittest.TestCase):
    @unittest.skipUnless(shutil.which("systemd-analyze"), "this machine has no systemd")
    def test_systemd_accepts_it(self):
        text = (LAB.parent / "kvm/kvm_mem/kvm_mem.service").read_text()
        with tempfile.TemporaryDirectory() as folder:
            unit = Path(folder, "kvm_mem.service")
            unit.write_text(text.replace("/usr/bin/kvm_mem", "/bin/true"))
            status, out, err = proc.attempt(["systemd-analyze", "verify", "--man=no", unit])
        self.assertEqual(status, 0, err)
        self.assertNotIn("kvm_mem", out + err)


class Reading(unittest.TestCase):
    def read(self, name, data):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(data)
            return deb.read_config(Path(folder, name))

    def test_forms(self):
        text = "CONFIG_A=y\n# CONFIG_B is not set\n"
        self.assertEqual(self.read("config.gz", gzip.compress(text.encode())), text)
        self.assertEqual(self.read(
            "config", b"\xef\xbb\xbf CONFIG_A=y\r\n# CONFIG_B is not set "), text)

    def test_what_kconfig_would_pass_over(self):
        with self.assertRaisesRegex(LabError, "config:2: expected"):
            self.read("config", b"CONFIG_A=y\nCONFIG_B = y\n")
        with self.assertRaisesRegex(LabError, "cannot read"):
            self.read("config.xz", b"CONFIG_A=y\n")
