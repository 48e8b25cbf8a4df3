# SPDX-License-Identifier: GPL-2.0
"""TOPICS=, make topics, and a conflict that stays in its topic."""

import io
import shutil
import tarfile
from contextlib import closing, redirect_stderr
from pathlib import Path

from lab.build import userspace
from lab.core.settings import Settings
from lab.series import overlay
from lab.tests.fake import A_C, AUTHOR, LabTest, cover, put
from lab.tests.mirror import MirrorTest

# The line of mm/a.c that each topic renames, and what it needs. The context of the last one has
# the line of aging/x86, which it does not need.
TOPICS = {"fixes": (4, ""), "aging/core": (9, "fixes"), "aging/x86": (14, "aging/core"),
          "aging/arm64": (22, "aging/core"), "nested": (27, "aging/arm64"), "held": (35, "nested"),
          "policy": (17, "")}
ARM64_CONFLICT = {"mm/a.c": A_C.replace("a22;", "theirs;")}

# Stands for the programs and the host. The kernel is the fake one, built as ever.
_SITE = """\
import re, sys
from pathlib import Path
from unittest import mock

if "lab" in sys.orig_argv:
    from lab.build import userspace
    from lab.core import deps
    from lab.host import boot

    def command(settings, kernel, mode, script, *rest):
        lines = ["lab: begin"]
        for line in script.splitlines():
            if match := re.match(r"cost .*-e (\\S+)", line):
                lines.append(f"cost: enabled={match[1]} aging_lockless=1 idle=1 hot=1 reclaim=1")
            elif match := re.search(r"status %d of (\\S+)\\\\n", line):
                lines.append(f"lab: status 0 of {match[1]}")
        Path.home().joinpath("booted").write_bytes(kernel.image.read_bytes())
        return ["printf", r"%s\\n", *lines, "lab: end 0"]

    boot.command, boot.emulator = command, lambda *_: "QEMU"
    userspace.build, deps.require = mock.Mock(return_value=[]), mock.Mock()
"""


def series():
    stored, lines = {"series": "".join(f"{name}\n" for name in TOPICS)}, A_C.splitlines()
    for name, (at, needs) in TOPICS.items():
        title = "Do not send yet: a reproducer" if name == "held" else f"About {name}"
        new = f"int {name.replace('/', '_')};"
        hunk = [*(f" {line}" for line in lines[at - 3:at]), f"-{lines[at]}", f"+{new}",
                *(f" {line}" for line in lines[at + 1:at + 4])]
        lines[at] = new
        stored[f"{name}/00-cover.txt"] = cover(title, "Why.", name, needs)
        stored[f"{name}/01-edit.patch"] = (
            f"From: {AUTHOR}\nSubject: mm: {name}\n\n---\ndiff --git a/mm/a.c b/mm/a.c\n"
            f"--- a/mm/a.c\n+++ b/mm/a.c\n@@ -{at - 2},7 +{at - 2},7 @@\n" + "\n".join(hunk) + "\n")
    return stored


def found_in(text):
    return [name for name in TOPICS if f"int {name.replace('/', '_')};" in text]


class TopicsTest(LabTest):
    def setUp(self):
        super().setUp()
        self.root = self.repo / "patches/7.3"
        shutil.rmtree(self.root)
        put(self.root, {"base": "7.3.8\n", **series()})
        put(self.repo, {"VERSION": "2.5\n", "LICENSE": "GPL\n"})

    def fake_host(self):
        put(self.repo, {"tools/sitecustomize.py": _SITE})

    def booted(self):
        return found_in((self.home / "booted").read_text())


class Choosing(TopicsTest):
    def applied(self, names):
        kernel = self.git_kernel()
        self.make("apply", f"KERNEL={kernel}", f"TOPICS={names}")
        found = found_in((kernel / "mm/a.c").read_text())
        self.assertEqual(self.subjects(kernel), [f"mm: {name}" for name in found])
        shutil.rmtree(kernel)
        return found

    def test_a_name_brings_what_is_below_it_and_what_that_needs(self):
        self.assertEqual(self.applied("aging"), ["fixes", "aging/core", "aging/x86", "aging/arm64"])
        self.assertEqual(self.applied(" Policy, patches/7.3/aging/x86/ policy\r"),
                         ["fixes", "aging/core", "aging/x86", "policy"])
        self.assertEqual(self.applied(""), list(TOPICS))

    def test_a_wrong_name_lists_the_right_ones(self):
        for target in ("apply", "series", "dist", "deb", "kernel", "demo", "test", "cost", "harm",
                       "topics", "check-series"):
            self.refused(f"no topic 'agin': TOPICS takes {', '.join(TOPICS)}$", target,
                         "TOPICS=fixes,agin", f"KERNEL={self.source}", f"OUT={self.home}/out",
                         unchanged=self.source)
        self.refused("TOPICS names no topic", "apply", "TOPICS=,", f"KERNEL={self.source}")
        self.refused("demo cannot be measured on x86: the topic aging is left out", "demo",
                     "TOPICS=aging/arm64")

    def test_the_list(self):
        self.assertRegex(self.make("topics"), r"\naging/x86 +About aging/x86\n"
                         r" +1 patch, \+1 -1; needs aging/core; through mm\n")
        self.assertIn("\n2 topics, 2 patches", self.make("topics", "TOPICS=aging/core"))

    def test_a_topics_mails_apply_with_only_what_it_needs(self):
        out, kernel = self.home / "out", self.git_kernel()
        self.make("series", f"OUT={out}")
        for folder, text in (("07-policy", "Linux 7.3.8, and needs no other."),
                             ("04-aging-arm64", "of:\n\n  About fixes\n  About aging/core\n\nIt")):
            self.assertIn(text, (out / folder / "0000-cover-letter.patch").read_text())
        self.git(kernel, "am", *out.glob("07-policy/0001-*"))
        self.git(kernel, "reset", "--hard", "HEAD^")
        self.git(kernel, "am", out / "series.mbox")
        self.assertEqual(found_in((kernel / "mm/a.c").read_text()), list(TOPICS))
        self.assertTrue((out / "06-do-not-send-yet-held").is_dir())

    def test_a_tarball_is_named_after_its_topics(self):
        path = Path(self.make("dist", "TOPICS=aging/x86,fixes").strip())
        self.assertEqual(path.name, "kvm-aging-2.5-linux-7.3.8-aging-x86.tar.xz")
        with tarfile.open(path) as tar:
            whole = tar.extractfile(f"{path.name[:-7]}/kvm-aging.patch").read().decode()
        self.assertEqual(found_in(whole), ["fixes", "aging/core", "aging/x86"])
        self.refused("held is held back", "dist", "TOPICS=held")
        put(self.root, {"policy/00-cover.txt": cover("Policy", "Why.", "policy", "aging, held")})
        self.refused("policy is held back", "dist", "TOPICS=policy")


class Conflicts(TopicsTest):
    FIT = ["fixes", "aging/core", "aging/x86", "policy"]
    NOTE = "Skipped, as they do not fit Linux 7.3.8: aging/arm64, nested, held"

    def setUp(self):
        super().setUp()
        self.fake_host()
        patch = self.root / "aging/arm64/01-edit.patch"
        patch.write_text(patch.read_text().replace("-int a22;", "-int broken;"))

    def test_apply_changes_nothing_and_names_what_would_fit(self):
        self.refused("'mm: aging/arm64' conflicts .*; TOPICS=aging/x86,policy would fit$", "apply",
                     f"KERNEL={self.source}", unchanged=self.source)
        self.make("apply", f"KERNEL={self.source}", "TOPICS=aging/x86,policy")
        self.assertEqual(found_in((self.source / "mm/a.c").read_text()), self.FIT)
        self.refused("'mm: fixes' conflicts .*seems to be applied already", "apply",
                     f"KERNEL={self.source}", "TOPICS=nested", unchanged=self.source)

    def test_the_demo_runs_on_x86_and_says_what_it_left_out(self):
        status, out, err = self.attempt("demo")
        self.assertEqual(status, 0, err)
        self.assertIn("aging, all hot", out)
        self.assertEqual(self.booted(), self.FIT)
        self.assertRegex(err, f"(?s){self.NOTE}.*aging/arm64: 'mm: aging/arm64' conflicts .*"
                              f"nested: it needs aging/arm64.*Building.*\n{self.NOTE}[^\n]*\n$")

    def test_the_tests_count_the_rest_as_skipped(self):
        status, out, err = self.attempt("test", "MODE=tdp", "T=lru_gen_enabled")
        self.assertEqual((status, err.count(self.NOTE), self.booted()), (0, 2, self.FIT), err)
        self.assertIn("SKIP topic nested: it needs aging/arm64\n", out)
        self.assertTrue(out.endswith("1 passed, 0 failed, 3 skipped\n"), out)

    def test_arm64_studies_and_packages_refuse(self):
        for args in (("demo", "ARCH=arm64"), ("test", "ARCH=arm64"), ("cost",), ("harm",),
                     ("dist",), ("deb",), ("kernel",)):
            self.refused("'mm: aging/arm64' conflicts .*TOPICS=aging/x86,policy would fit", *args)
        self.assertFalse((self.home / "booted").exists())


class Programs(TopicsTest):
    """The topic nested, which needs aging/arm64, also adds a selftest and edits their Makefile."""

    TEST, MAKEFILE = "tools/testing/selftests/kvm/nested_test.c", "tools/testing/Makefile"

    def setUp(self):
        super().setUp()
        put(self.repo, {self.TEST: "int test;\n"})
        put(self.source, {self.MAKEFILE: "old\n"})
        put(self.root, {"nested/02-test.patch": (
            f"From: {AUTHOR}\nSubject: test\n\n---\nAdds: {self.TEST}\n\n"
            f"diff --git a/{self.MAKEFILE} b/{self.MAKEFILE}\n"
            f"--- a/{self.MAKEFILE}\n+++ b/{self.MAKEFILE}\n@@ -1 +1 @@\n-old\n+new\n")})

    def sources(self):
        """Those that the programs get, and whether the selftest counts as missing."""
        settings = Settings({"CACHE": str(self.cache), "KERNEL_SRC": str(self.source),
                             "TOPICS": "fixes"})
        settings.repo = self.repo
        with closing(settings), redirect_stderr(io.StringIO()):
            return (set(overlay.for_programs(settings)),
                    userspace.is_missing(settings, "kvm/nested_test"))

    def test_they_come_from_every_topic_even_if_its_kernel_part_conflicts(self):
        put(self.source, ARM64_CONFLICT)
        self.assertEqual(self.sources(), ({self.TEST, self.MAKEFILE}, False))

    def test_a_conflict_of_their_own_leaves_one_out(self):
        put(self.source, {self.MAKEFILE: "theirs\n"})
        self.assertEqual(self.sources(), (set(), True))


class NoReleaseFits(TopicsTest, MirrorTest):
    def setUp(self):
        super().setUp()
        self.fake_host()
        self.serve("7.3.9", {"mm/a.c": A_C.replace("a14;", "theirs;")})
        self.serve("7.3.12", ARM64_CONFLICT)

    def test_the_demo_takes_the_release_that_has_its_aging(self):
        status, _, err = self.attempt("demo")
        self.assertEqual((status, self.booted()), (0, Conflicts.FIT), err)
        self.assertRegex(err, "(?s)do not fit Linux 7.3.12: aging/arm64, .*curl .*linux-7.3.8")
        self.refused("would fit; .* does not fit 7.3.9 or 7.3.12: .*curl", "dist")

    def test_only_the_chosen_topics_have_to_fit(self):
        self.assertIn("linux-7.3.9-nested.tar", self.make("dist", "TOPICS=nested"))
