# SPDX-License-Identifier: GPL-2.0
"""Finding and installing tools."""

import contextlib
import io
import os
from unittest import mock

from lab.core import apt, deps
from lab.core.proc import LabError
from lab.core.settings import Settings
from lab.tests.fake import LabTest


class Deps(LabTest):
    def require(self, release, *tools):
        settings = Settings({"CACHE": str(self.cache)})
        self.addCleanup(settings.close)
        said = io.StringIO()
        with (mock.patch.dict(os.environ, self.env), contextlib.redirect_stderr(said),
              mock.patch.object(deps, "debian_release", return_value=release),
              mock.patch("os.geteuid", return_value=1000)):
            deps.require(settings, tools)
        return said.getvalue()

    def test_other_distributions_get_the_names(self):
        self.program("qemu-old", "echo QEMU emulator version 7.2.0")
        self.program("qemu-new", "echo QEMU emulator version 10.0.2")
        with self.assertRaisesRegex(LabError, "^please install: absent, qemu-old 10 or later$"):
            self.require(None, *(deps.Tool(name, "package")
                                 for name in ("absent", "qemu-old", "qemu-new")))

    def test_debian_says_what_it_installs_with_sudo(self):
        self.program("sudo", 'case "$*" in *install*package) touch ~/installed ;; esac')
        tool = deps.Tool(f"{self.home}/installed", "package")
        self.assertEqual(self.require("bookworm", tool), "Installing with sudo: package\n")
        self.assertEqual(self.require("bookworm", tool), "")

    def test_failed_install_names_the_log(self):
        with self.assertRaisesRegex(LabError, r"cannot install .*install\.log"):
            self.require("bookworm", deps.Tool("absent", "package"))

    def test_mirror_is_debians_main_archive(self):
        others = ("file:/vendor/debian/|Vendor|Vendor|bookworm\n"
                  "file:/debian-security/|Debian|Debian-Security|bookworm-security\n")
        self.assertIsNone(apt.pick_mirror(others))
        self.assertEqual(apt.pick_security(others), "file:/debian-security/")
        self.assertEqual(apt.pick_mirror(others + "file:/m/|Debian|Debian|bookworm"), "file:/m/")
        self.assertEqual(apt.pick_mirror("file:/m/debian/|$(ORIGIN)|$(LABEL)|bookworm"),
                         "file:/m/debian/")
