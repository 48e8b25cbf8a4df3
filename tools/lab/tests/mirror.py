# SPDX-License-Identifier: GPL-2.0
"""A Debian mirror of tiny kernels, behind an apt-get and an apt-cache of our own."""

import shutil
import subprocess
import tarfile

from lab.tests.fake import KERNEL, MAKEFILE, LabTest, put

# Like apt, they know only the suites in the lab's sources.list, each under its own URI.
_SUITES = """
echo "$*" >>~/apt.log
for word; do
    case $word in
    Dir::Etc::sourcelist=*) suites=$(sed 's,.*file:\\(.*\\) \\(.*\\) main,\\1\\2,' "${word#*=}") ;;
    Dir::State::lists=*) lists=${word#*=} ;;
    esac
done
"""
_APT_GET = _SUITES + """
case "$*" in
indextargets*)
    echo "file:$HOME/security/|Debian|Debian-Security|bookworm-security"
    echo "file:$HOME/main/|Debian|Debian|bookworm" ;;
*" update "*)
    status=0
    for suite in $suites; do
        if [ -d $suite ]; then touch $lists/some_Packages
        else echo "E: $suite has no Release file" >&2; status=100; fi
    done
    exit $status ;;
*" download "*)
    echo half >source.deb
    while [ -e ~/hold ]; do touch ~/held; sleep 0.05; done
    for suite in $suites; do [ ! -e $suite/$word ] || cp $suite/$word source.deb; done ;;
esac"""
_APT_CACHE = _SUITES + """
for suite in $suites; do
    for file in $suite/$word=*; do [ ! -e $file ] || echo "$word | ${file##*=} | $suite"; done
done"""


def kernel(release, changes=None):
    numbers = "VERSION = {}\nPATCHLEVEL = {}\nSUBLEVEL = {}\n".format(*release.split("."))
    return {**KERNEL, "Makefile": numbers + MAKEFILE.split("\n", 3)[3], **(changes or {})}


class MirrorTest(LabTest):
    """The series is pinned to 7.3.8, and the mirror starts empty."""

    def setUp(self):
        super().setUp()
        if not shutil.which("dpkg-deb"):
            self.skipTest("downloading needs Debian's dpkg-deb")
        del self.env["KERNEL_SRC"]
        (self.home / "main/bookworm").mkdir(parents=True)
        self.program("apt-get", _APT_GET)
        self.program("apt-cache", _APT_CACHE)

    def serve(self, release, changes=None, suite="main/trixie-backports", version=None):
        name = f"linux-source-{release.rpartition('.')[0]}"
        version = version or f"{release}-1~bpo13+1"
        work = self.home / "packages" / version
        put(work / name, kernel(release, changes))
        put(work / "root", {"usr/src/keep": "", "DEBIAN/control": (
            f"Package: {name}\nVersion: 1\nMaintainer: x\nArchitecture: all\nDescription: x\n")})
        with tarfile.open(work / f"root/usr/src/{name}.tar.xz", "w:xz", preset=0) as tar:
            tar.add(work / name, name)
        (self.home / suite).mkdir(parents=True, exist_ok=True)
        subprocess.run(["dpkg-deb", "--nocheck", "-Znone", "-b", work / "root",
                        self.home / suite / f"{name}={version}"], check=True, capture_output=True)

    def go_offline(self):
        (self.home / "apt.log").unlink(missing_ok=True)
        self.program("apt-get", "echo \"$*\" >>~/apt.log; echo 'E: no network' >&2; exit 100")
