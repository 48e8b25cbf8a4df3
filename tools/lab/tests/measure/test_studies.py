# SPDX-License-Identifier: GPL-2.0
"""make bench's profile, stages and scaling, without a kernel."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import LAB, Settings
from lab.measure import calltree, profile, sampling, scaling, stages
from lab.measure.calltree import Node
from lab.measure.sampling import Run, sample

X86, ARM64, POWERPC = platforms.ARCHES.values()

SYSTEM_MAP = """\
1000 T _text
1000 t begin
1100 t work.isra.0
1180 d not_code
1200 T __lock_text_start
1200 T lock
1300 T finish
1400 D _etext
1500 t init_code
"""

# Stands in for QEMU: runs each "ADDRESS LENGTH" of its input as a block.
FAKE_QEMU = """
#include "calltree.c"
static uint64_t address;
static size_t length;
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb) { return address; }
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb) { return length; }
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, execute_fn *fn,
                                          int access, void *data) { fn(0, data); }
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translate_fn *fn)
{
    while (scanf("%" SCNx64 " %zu", &address, &length) == 2)
        fn(id, NULL);
}
int main(int argc, char **argv) { return qemu_plugin_install(0, NULL, argc, argv); }
"""


def cells(text, *labels):
    """The rest of the table row that starts with these cells."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    return next(row[len(labels):] for row in rows if tuple(row[:len(labels)]) == labels)


class CallTree(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.settings = Settings({"CACHE": str(self.folder / "cache")})
        self.addCleanup(self.settings.close)
        (self.folder / "map").write_text(SYSTEM_MAP)

    def test_the_plugin_counts_by_path_from_start_to_stop(self):
        counter = calltree.Counter(self.settings, self.folder / "map", "begin", "finish")
        subprocess.run(["gcc", "-I", LAB / "programs/measure/qemu", "-o", self.folder / "qemu",
                        "-xc", "-"], input=FAKE_QEMU, text=True, check=True)
        blocks = ("1100 99  1000 1  1100 2  1200 4  1190 8  1010 16  1200 32  1020 64  "
                  "1100 128  1500 512  1300 99  1100 99  1000 3  1300 99")
        subprocess.run([self.folder / "qemu", *counter.options[1].split(",")],
                       input=blocks, text=True, check=True)
        first, second = counter.trees()
        self.assertCountEqual(first, [
            Node(("begin",), 1, 81), Node(("begin", "work"), 2, 138),
            Node(("begin", "work", "lock"), 1, 4), Node(("begin", "lock"), 1, 32),
            Node(("begin", "work", calltree.OUTSIDE), 1, 512)])
        self.assertEqual(second, [Node(("begin",), 1, 3)])

    def test_a_missing_function_is_named(self):
        with self.assertRaisesRegex(LabError, "one function init_code, and has 0"):
            calltree.Counter(self.settings, self.folder / "map", "begin", "init_code")


class Profile(unittest.TestCase):
    START = ("memory_reclaim", "__mmu_notifier_invalidate_range_start")

    def views(self, lock, unmap, clock=None):
        """Sixteen steps that evict ten pages each."""
        tree = [Node(self.START[:1], 1, 1000), Node((*self.START, "lock"), 20, 10 * lock),
                Node((*self.START, "kvm_unmap_gfn_range"), 10, 10 * unmap),
                Node((*self.START, "kvm_unmap_gfn_range", "lock"), 10, 10 * lock)]
        return profile.summarize([[Node(self.START[:1], 1, 10**6)]] * 4 + [tree] * 12, {
            "evicted": 120, "reclaim": clock or 100 + 2 * lock + unmap})

    def test_the_surcharge_is_the_guests_less_the_process(self):
        text = profile.render([
            sample("profile", side, {"owner": owner, "view": view}, values)
            for side, owner, lock, unmap in (
                ("base", "guest", 50, 900), ("base", "process", 2, 0),
                ("series", "guest", 30, 700), ("series", "process", 5, 0))
            for view, values in self.views(lock, unmap).items()])
        self.assertEqual(cells(text, "`kvm_unmap_gfn_range`")[1:], ["1.00", "948", "725"])
        self.assertEqual(cells(text, f"`{self.START[1]}`")[2:], ["48", "25"])
        self.assertEqual(cells(text, "`lock`"), ["96", "50"])
        self.assertEqual(cells(text, "total")[2:], ["996", "750"])

    def test_a_profile_that_disagrees_with_the_clock_is_refused(self):
        with self.assertRaisesRegex(LabError, "has 1000 instructions.*clock 1010"):
            self.views(50, 800, clock=1010)


class Stages(unittest.TestCase):
    def test_each_stage_sets_its_own_kernel_and_switches(self):
        self.assertEqual(
            [(where, run.enabled, run.locked, run.owner)
             for where, run in stages.plan(ARM64.modes[0]).values()],
            [("base", 0x3, False, "guest"), ("series", 0x3, True, "guest"),
             ("readlock", 0x3, True, "guest"), ("series", 0x3, False, "guest"),
             ("series", 0xb, False, "guest"), ("series", 0xb, False, "process")])

    def test_a_share_is_of_the_whole_gain_and_may_be_a_loss(self):
        text = stages.render([
            sample("stages", stage, {"test": test}, dict.fromkeys(("idle", "hot", test), cost))
            for stage, cost in zip(stages.plan(ARM64.modes[0]), (1100, 900, 910, 800, 100, 90))
            for test in ("aging", "reclaim")])
        self.assertEqual(cells(text, "read lock"), ["910", "-1.0%"] * 3)
        self.assertEqual(cells(text, "lockless and batched"), ["100", "70.0%"] * 3)

    def test_a_mode_or_flavor_that_cannot_be_measured_is_refused(self):
        for name, value in (("MODE", "nvhe"), ("MODE", "pkvm"), ("FLAVOR", "64k")):
            with self.assertRaisesRegex(LabError, f"{name}={value}"):
                stages.measure(Settings({"ARCH": "arm64", name: value}), ARM64)


class Scaling(unittest.TestCase):
    def samples(self, arch, crowded=0):
        """A process pays 10,000, a guest 1,000 more, and 16 guests `crowded` more again."""
        return [sample("scaling", side, params, {
            "pages": run.pages(arch), "page_size": arch.page_size, "pgscan": 1, "hot_percent": 0,
            **dict.fromkeys(("idle", "hot", "reclaim"), 10000 + (run.owner == "guest")
                            * (1000 + crowded * (run.owners == 16)))})
                for side in ("base", "series")
                for run, params in scaling.plan(arch, arch.modes[0], side).items()]

    def test_every_architecture_plans_the_runs_that_its_report_reads(self):
        for arch in platforms.ARCHES.values():
            text = scaling.render(self.samples(arch))
            self.assertNotIn("GROWS", text)
            self.assertEqual("aging" in text, arch is not POWERPC)

    def test_growth_of_the_surcharge_is_not_hidden_by_the_rest_of_reclaim(self):
        for crowded, verdict in ((100, "flat"), (101, "GROWS")):
            text = scaling.render(self.samples(X86, crowded))
            self.assertEqual(cells(text, "base pages", "reclaim")[-1], "flat")
            self.assertEqual(cells(text, "base pages", "reclaim surcharge")[-1], verdict)

    def test_a_missing_sample_is_named(self):
        with self.assertRaisesRegex(LookupError, "series has no sample.*'vms': 16"):
            scaling.render(self.samples(X86)[:-1])

    def test_the_program_is_told_the_size_the_owners_and_the_share(self):
        self.assertEqual(Run("aging", 0xf, mib=160, owners=4, hot="2/3").command(X86),
                         "cost -o guest -n 40960 -e 0xf -c 4 -H 2/3 aging")
        self.assertEqual(Run("reclaim", sampling.BATCHING).command(POWERPC),
                         "cost -o guest -n 4096 -e 0x8 reclaim")
