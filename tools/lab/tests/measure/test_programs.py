# SPDX-License-Identifier: GPL-2.0
"""Functions of the C programs that need no KVM, each compiled with stand-ins."""

import re
import subprocess
import tempfile
import unittest

from lab.core.settings import LAB

COMMON = """
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define min MIN
#define max MAX
#define DIV_ROUND_UP howmany
#define TEST_ASSERT(holds, ...) if (!(holds)) { puts("failed"); exit(0); }
typedef unsigned long long u64;
"""

# A memcg whose kernel gives up after `step` bytes. It prints each request.
MEMCG = """
static long used = 1000, step;
#define cg_read_long(memcg, file) used
#define host_flush_stats(memcg)
static int timed_write(const char *path, const char *amount, u64 *elapsed)
{
    puts(amount);
    used -= min(step, atol(amount));
    return step < atol(amount) ? EAGAIN : 0;
}
"""


class Programs(unittest.TestCase):
    def compile(self, file, name, stand_ins, main):
        """Return a function that runs `main` with arguments, and gives the words it prints."""
        source = (LAB / "programs" / file).read_text()
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        program = f"{folder.name}/program"
        subprocess.run(["gcc", "-o", program, "-xc", "-"], text=True, check=True, input="\n".join([
            COMMON, *re.findall(r"^#define \w+\s+\d+$", source, re.M), stand_ins,
            re.search(rf"^\w[^\n]* {name}\(.*?^}}$", source, re.M | re.S)[0],
            f"int main(int argc, char **argv) {{ {main} }}"]))
        return lambda *words: subprocess.check_output([program, *words], text=True).split()

    def test_reclaim_asks_again_only_for_what_is_left(self):
        requests = self.compile("lib/host.c", "host_reclaim", MEMCG,
                                'step = atol(argv[1]); host_reclaim("", 100);')
        self.assertEqual(requests("40"), ["100", "60", "20"])
        self.assertEqual(requests("0"), ["100"] * 8 + ["failed"])

    def test_a_larger_guest_idles_longer(self):
        seconds = self.compile("bench/bench.c", "idle_seconds",
                               "#define atoi_positive(what, text) atoi(text)\nchar **program;",
                               'program = argv; printf("%d", idle_seconds());')
        self.assertEqual([seconds("-m", str(mib))[0] for mib in (128, 256, 1024, 32864)],
                         ["5", "5", "17", "33"])
