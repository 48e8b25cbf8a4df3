# SPDX-License-Identifier: GPL-2.0
"""Which release the lab takes, from the mirror or the cache."""

from lab.tests.fake import A_C, LabTest, put
from lab.tests.mirror import MirrorTest, kernel

MISFIT = {"mm/a.c": A_C.replace("a39", "theirs")}


class Choice(MirrorTest):
    def built(self, *args):
        """The name of the source that make kernel builds, and what it says."""
        status, out, err = self.attempt("kernel", *args)
        self.assertEqual(status, 0, err)
        return out.removeprefix(f"{self.cache}/builds/").partition("/")[0], err

    def old_cache(self, release):
        self.make("series", f"KERNEL_SRC={self.source}", f"OUT={self.home}/mails")
        put(self.cache / "downloads/linux-debian", kernel(release))

    def test_the_pin_is_taken_from_any_suite_and_then_needs_no_network(self):
        self.serve("7.3.9")
        self.serve("7.3.8", suite="security/trixie-security")
        self.assertEqual(self.built()[0], "linux-release-7.3.8")
        self.go_offline()
        self.built("BASE=1")
        self.assertFalse((self.home / "apt.log").exists())

    def test_without_the_pin_the_nearest_that_fits_is_taken(self):
        self.serve("7.3.9", MISFIT)
        for release in ("7.3.2", "7.3.6", "7.3.10", "7.3.11"):
            self.serve(release)
        name, said = self.built()
        self.assertEqual(name, "linux-release-7.3.10")
        self.assertRegex(said, "Using Linux 7.3.10, .*does not have the pinned Linux 7.3.8")

    def test_no_release_fits(self):
        self.serve("7.3.9", MISFIT)
        self.serve("7.3.0", version="7.3~rc5-1~exp1")
        self.refused(r"does not fit 7.3.9: .*curl .*/v7.x/linux-7.3.8.tar.xz.*KERNEL_SRC=", "tree")
        self.assertFalse(self.tree.exists())

    def test_an_older_cache_that_has_the_pin_keeps_its_builds(self):
        self.old_cache("7.3.8")
        self.go_offline()
        self.assertEqual(self.built()[0], "linux-debian-7.3.8")
        self.assertFalse((self.home / "apt.log").exists())

    def test_an_older_cache_serves_until_the_pin_can_be_had(self):
        self.old_cache("7.3.4")
        self.serve("7.3.8")
        online = (self.bin / "apt-get").read_text()
        self.go_offline()
        name, said = self.built()
        self.assertEqual(name, "linux-debian-7.3.4")
        self.assertRegex(said, "Using Linux 7.3.4, .*no network")
        self.make("tree")
        put(self.bin, {"apt-get": online})
        self.assertEqual(self.built()[0], "linux-release-7.3.8")
        self.assertEqual(self.built("FROM=tree")[0], "linux-debian-7.3.4")

    def test_release_picks_another(self):
        self.serve("7.3.8")
        self.serve("7.3.4")
        self.serve("6.12.5", suite="main/trixie")
        self.assertEqual(self.built("RELEASE=7.3.4")[0], "linux-release-7.3.4")
        self.assertEqual(self.built("RELEASE=6.12.5", "BASE=1")[0], "linux-release-6.12.5")
        self.refused("does not have Linux 7.3.5, only 7.3.4, 7.3.8", "kernel", "RELEASE=7.3.5")


class BadInput(LabTest):
    def test_release(self):
        for release in ("7.3", "5.10.1", "7.3.4/../x"):
            self.refused("RELEASE must be a release", "kernel", f"RELEASE={release}")
        self.refused("RELEASE is 7.3.4, and LINUX is 6.12", "kernel", "RELEASE=7.3.4", "LINUX=6.12")
        self.refused("KERNEL_SRC is Linux 7.3.8, and RELEASE is 7.3.4", "kernel", "RELEASE=7.3.4")

    def test_pin(self):
        del self.env["KERNEL_SRC"]
        for target in ("pin", "alternative"):
            self.refused("name the release", target)
        for text in ("latest\n", "6.12.1\n"):
            put(self.repo, {"patches/7.3/base": text})
            self.refused("patches/7.3/base must hold a release", "kernel")
