# SPDX-License-Identifier: GPL-2.0
"""make releases"""

from lab.tests.fake import A_C
from lab.tests.mirror import MirrorTest, kernel

# The targets by which a check compiles single files, in place of make's own rule.
_RULES = "%.o: %.c\nprepare:\n\t:\nmm/%.o: build/mm/%.o\n\t:\n"


class Releases(MirrorTest):
    def serve(self, release, a_c=A_C):
        super().serve(release, {"mm/a.c": a_c, "Makefile": kernel(release)["Makefile"] + _RULES})

    def test_a_line_for_each(self):
        self.serve("7.3.8")
        self.serve("7.3.10", A_C.replace("a3;", "three;"))
        self.assertEqual(self.make("releases").splitlines(), [
            "6.12: the mirror has no release",
            "7.3.8 (pinned): fits; compiles on x86",
            "7.3.10: fits with these adapted: 'mm: fix a' (less context); compiles on x86"])
        compiled, = self.cache.glob("builds/*7.3.8/*/build/compiled")
        self.assertEqual(sorted(compiled.read_text().split()), ["mm/a.c", "mm/new.c"])

    def test_a_failure_does_not_hide_the_later_releases(self):
        self.serve("7.3.4", A_C.replace("a39", "theirs"))
        self.serve("7.3.5", A_C.replace("a20", "error: "))
        self.serve("7.3.8")
        status, out, err = self.attempt("releases", "LINUX=7.3")
        self.assertNotEqual(status, 0)
        self.assertRegex(out, "^7.3.4: stops: 'mm: add new' conflicts .*do not fit: feature\n"
                              "7.3.5: fits; does not compile on x86: .*\n7.3.8 .*compiles.*\n$")
        self.assertIn("error: the series fails on Linux 7.3.4, 7.3.5\n", err)

    def test_an_empty_mirror_is_no_success(self):
        self.refused("the mirror has no release", "releases")
