# SPDX-License-Identifier: GPL-2.0
"""What an x86 host is told about its TSC."""

import unittest
from pathlib import Path
from unittest import mock

from lab.core import platforms
from lab.host import boot, tsc

CPUINFO = "cpu MHz\t\t: 2596.124\nflags\t\t: fpu constant_tsc nopl\nbogomips\t: 5192.24\n"


def arguments(cpuinfo, arch="x86", icount=False):
    arch = platforms.ARCHES[arch]
    kernel = mock.Mock(arch=arch, flavor=platforms.flavor(arch, "default"))
    with (mock.patch.object(tsc, "CPUINFO", mock.Mock(read_text=lambda: cpuinfo)),
          mock.patch.object(boot.deps, "require"),
          mock.patch.object(boot.initramfs, "build", return_value=Path("root"))):
        qemu = boot.command(None, kernel, arch.modes[0], "", [], icount)
    return qemu[qemu.index("-append") + 1]


class Clock(unittest.TestCase):
    def test_the_rate_is_the_machines_or_one_tick_a_nanosecond(self):
        self.assertIn("tsc_early_khz=2596120", arguments(CPUINFO).split())
        self.assertIn("tsc_early_khz=1000000", arguments(CPUINFO, icount=True).split())
        self.assertNotIn("tsc", arguments(CPUINFO, "arm64"))

    def test_a_rate_in_doubt_is_left_out(self):
        for cpuinfo in ("BogoMIPS\t: 50.00\n", CPUINFO.replace("constant_tsc", ""),
                        CPUINFO.replace("5192.24", "2596.12")):
            self.assertNotIn("tsc", arguments(cpuinfo))
