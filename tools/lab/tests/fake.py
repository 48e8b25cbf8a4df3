# SPDX-License-Identifier: GPL-2.0
"""A tiny kernel, a series for it, and a checkout of the lab to run make in."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from lab.core.settings import LAB

# Enough of Kbuild for the lab. Like a compiler, it writes its output in
# place, and like Kbuild it records a finished target in a .cmd file.
MAKEFILE = """\
VERSION = 7
PATCHLEVEL = 3
SUBLEVEL = 8

tinyconfig:
\tmkdir -p $(O) && : >$(O)/.config
olddefconfig:
\tsed -i /CONFIG_UNKNOWN/d $(O)/.config
bzImage Image vmlinux: build/mm/a.o build/mm/b.o
\tmkdir -p build/arch/x86/boot
\tcat $^ >build/arch/x86/boot/bzImage
build/%.o: %.c
\tmkdir -p $(@D)
\techo $< >>build/compiled
\t! grep error: $<
\techo half >$@
\twhile [ -e $$HOME/hold ]; do touch $$HOME/held; sleep 0.05; done
\tcp $< $@
\techo done >$(@D)/.$(@F).cmd
"""
A_C = "".join(f"int a{number};\n" for number in range(40))
KERNEL = {
    "Makefile": MAKEFILE, "Kconfig": "", "mm/a.c": A_C, "mm/b.c": "int b;\n",
    ".gitignore": "*.o\n\n#\n# Debian packaging\n#\n/*\n!/debian/\n"}

AUTHOR = "Zoë Author <zoe@example.org>"


def cover(title, text, topic, needs=""):
    needs = f"Needs: {needs}\n" if needs else ""
    return f"From: {AUTHOR}\nSubject: cover: {title}\n\n{text}\n\nTopic: {topic}\n{needs}Tree: mm\n"


SERIES = {
    "patches/7.3/base": "7.3.8\n",
    "patches/7.3/series": "fixes\nfeature\n",
    "patches/7.3/fixes/00-cover.txt": cover("Fixes", "Why fix.", "fixes"),
    "patches/7.3/fixes/01-fix-a.patch": f"""\
From: {AUTHOR}
Subject: mm: fix a

It was wrong.
---
diff --git a/mm/a.c b/mm/a.c
--- a/mm/a.c
+++ b/mm/a.c
@@ -1,4 +1,4 @@
-int a0;
+int fixed;
 int a1;
 int a2;
 int a3;
""",
    "patches/7.3/feature/00-cover.txt": cover("Feature", "Why, naïvely.", "feature", "fixes"),
    "patches/7.3/feature/01-add-new.patch": f"""\
From: {AUTHOR}
Subject: mm: add new

# A line that git commit would take for a comment.
---
Adds: mm/new.c

diff --git a/mm/a.c b/mm/a.c
--- a/mm/a.c
+++ b/mm/a.c
@@ -38,3 +38,4 @@ int a36;
 int a37;
 int a38;
 int a39;
+int feature;
""",
    "mm/new.c": "int new;\n"}
PATCHED_A_C = A_C.replace("a0", "fixed") + "int feature;\n"


def put(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def snapshot(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes()
            for path in root.rglob("*")}


class LabTest(unittest.TestCase):
    """Drives the lab as a user does, with nothing outside a scratch folder."""

    def setUp(self):
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.home)
        self.repo = self.home / "repo"
        self.source = self.home / "linux"
        self.cache = self.home / ".cache/kvm-aging"
        self.tree = self.cache / "tree"
        self.bin = self.home / "bin"
        put(self.source, KERNEL)
        put(self.repo, SERIES)
        put(self.home, {".gitconfig": "[user]\nname = A User\nemail = user@example.org\n"})
        shutil.copytree(LAB, self.repo / "tools/lab", ignore=shutil.ignore_patterns("tests"))
        shutil.copy(LAB.parents[1] / "Makefile", self.repo)
        put(self.repo, {"docs/admin.md": (LAB.parents[1] / "docs/admin.md").read_text()})
        # A test must never reach a mirror or install a package.
        self.program("apt-get", "echo 'E: no network' >&2; exit 100")
        self.program("sudo", "exit 1")
        self.program("x86_64-linux-gnu-gcc", "echo 1")
        self.env = {"HOME": str(self.home), "KERNEL_SRC": str(self.source), "ARCH": "x86",
                    "GIT_CONFIG_NOSYSTEM": "1",
                    "PATH": f"{self.bin}:/usr/bin:/bin:{os.environ['PATH']}"}

    def program(self, name, script):
        put(self.bin, {name: f"#!/bin/sh\n{script}\n"})
        (self.bin / name).chmod(0o755)

    def start(self, *args):
        # A shell's background jobs inherit an ignored SIGINT, and those of nohup a SIGHUP.
        return subprocess.Popen(["env", "--default-signal=INT,HUP", "make", *args],
                                cwd=self.repo, env=self.env, text=True,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, start_new_session=True)

    def attempt(self, *args):
        child = self.start(*args)
        out, err = child.communicate(timeout=300)
        return child.returncode, out, err

    def make(self, *args):
        status, out, err = self.attempt(*args)
        self.assertEqual(status, 0, out + err)
        return out

    def refused(self, message, *args, unchanged=None):
        """One line of error, a status, and no change to a folder."""
        folder = unchanged or self.repo
        before = snapshot(folder)
        status, _, err = self.attempt(*args)
        self.assertNotEqual(status, 0)
        lines = [line for line in err.splitlines()
                 if not line.startswith(("make: ***", "Copying", "Unpacking", "Building",
                                         "Downloading"))]
        self.assertEqual(len(lines), 1, err)
        self.assertRegex(lines[0], f"^error: .*{message}")
        self.assertEqual(snapshot(folder), before)

    def git(self, folder, *args):
        return subprocess.run(["git", *args], cwd=folder, env=self.env, text=True,
                              check=True, capture_output=True).stdout

    def commit(self, folder, message, contents=None, *options):
        put(folder, contents or {})
        self.git(folder, "add", "-Af")
        self.git(folder, "commit", "--allow-empty", "-m", message, *options)

    def git_kernel(self):
        kernel = self.home / "mine"
        put(kernel, KERNEL)
        self.git(kernel, "init")
        self.commit(kernel, "Linux")
        return kernel

    def subjects(self, folder):
        return self.git(folder, "log", "--reverse", "--format=%s").splitlines()[1:]
