# SPDX-License-Identifier: GPL-2.0
"""make bench's profile, stages and scaling, without a kernel."""

import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import LAB, Settings
from lab.measure import calltree
from lab.measure.calltree import Node
from lab.measure.cases import BATCHING, SERIES
from lab.measure.jobs import Job
from lab.measure.studies import profile, scaling, stages

from .rig import ARM64, POWERPC, X86, Rig, cells, invent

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


def render(study, run):
    return "\n".join(map(str, study.tables(run).values()))


class CallTree(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.settings = Settings({"CACHE": str(self.folder / "cache")})
        self.addCleanup(self.settings.close)
        (self.folder / "map").write_text(SYSTEM_MAP)

    def test_the_plugin_counts_by_path_from_start_to_stop(self):
        subprocess.run(["gcc", "-I", LAB / "programs/measure/qemu", "-o", self.folder / "qemu",
                        "-xc", "-"], input=FAKE_QEMU, text=True, check=True)
        blocks = ("1100 99  1000 1  1100 2  1200 4  1190 8  1010 16  1200 32  1020 64  "
                  "1100 128  1500 512  1300 99  1100 99  1000 3  1300 99")
        first, second = calltree.count(
            self.settings, self.folder / "map", "begin", "finish", lambda options: subprocess.run(
                [self.folder / "qemu", *options[1].split(",")],
                input=blocks, text=True, check=True))
        self.assertCountEqual(first, [
            Node(("begin",), 1, 81), Node(("begin", "work"), 2, 138),
            Node(("begin", "work", "lock"), 1, 4), Node(("begin", "lock"), 1, 32),
            Node(("begin", "work", calltree.OUTSIDE), 1, 512)])
        self.assertEqual(second, [Node(("begin",), 1, 3)])

    def test_a_missing_function_is_named(self):
        with self.assertRaisesRegex(LabError, "one function init_code, and has 0"):
            calltree.count(self.settings, self.folder / "map", "begin", "init_code", None)


class Profile(Rig):
    START = ("memory_reclaim", "__mmu_notifier_invalidate_range_start")

    def trees(self, lock, unmap):
        """Sixteen steps that evict ten pages each."""
        tree = [Node(self.START[:1], 1, 1000), Node((*self.START, "lock"), 20, 10 * lock),
                Node((*self.START, "kvm_unmap_gfn_range"), 10, 10 * unmap),
                Node((*self.START, "kvm_unmap_gfn_range", "lock"), 10, 10 * lock)]
        return [[Node(self.START[:1], 1, 10**6)]] * 4 + [tree] * 12

    def answer(self, boot, command):
        if command.startswith("cost"):
            lock, unmap = {(False, "guest"): (50, 900), (False, "process"): (2, 0),
                           (True, "guest"): (30, 700), (True, "process"): (5, 0),
                           }[boot.kernel.patched, command.split()[2]]
            boot.options["options"].extend(self.trees(lock, unmap))
            return (f"cost: evicted=120 reclaim={100 + 2 * lock + unmap} aging_lockless=1 "
                    f"enabled={command.split()[6]}")

    def test_the_surcharge_is_the_guests_less_the_process(self):
        def count(settings, system_map, start, stop, run):
            trees = []
            run(trees)
            return trees

        with mock.patch.object(calltree, "count", count):
            text = self.make("profile", ARCH="x86")
        self.assertEqual(cells(text, "`kvm_unmap_gfn_range`")[1:], ["948", "725", "1.00"])
        self.assertEqual(cells(text, f"`{self.START[1]}`")[1:3], ["48", "25"])
        self.assertEqual(cells(text, "`lock`"), ["96", "50"])
        self.assertEqual(cells(text, "total")[1:3], ["996", "750"])

    def test_a_profile_that_disagrees_with_the_clock_is_refused(self):
        with self.assertRaisesRegex(LabError, "has 1000 instructions.*clock 1010"):
            profile.summarize(self.trees(50, 800), {"evicted": 120, "reclaim": 1010})


class Stages(Rig):
    STUDY = stages.Stages(Settings({}))

    def test_each_stage_sets_its_own_kernel_and_switches(self):
        self.assertEqual(
            [(case.side.kernel, case.job.enabled, case.job.locked, case.job.owner)
             for case in self.STUDY.cases(ARM64, ARM64.modes[0])[::2]],
            [("base", 0x3, False, "guest"), ("series", 0x3, True, "guest"),
             ("series-readlock", 0x3, True, "guest"), ("series", 0x3, False, "guest"),
             ("series", 0xb, False, "guest"), ("series", 0xb, False, "process")])

    def test_a_share_is_of_the_whole_gain_and_may_be_a_loss(self):
        costs = iter(sorted([0, 1, 2, 3, 4, 5] * 2))
        text = render(self.STUDY, invent(self.STUDY, ARM64, ARM64.modes[0], lambda _: dict.fromkeys(
            ("idle", "hot", "reclaim"), (1100, 900, 910, 800, 100, 90)[next(costs)])))
        self.assertEqual(cells(text, "read lock"), ["910", "-1.0%"] * 3)
        self.assertEqual(cells(text, "lockless and batched"), ["100", "70.0%"] * 3)

    def test_a_mode_or_flavor_that_cannot_be_measured_is_refused(self):
        for name, value in (("MODE", "nvhe"), ("MODE", "pkvm"), ("FLAVOR", "64k")):
            with self.assertRaisesRegex(LabError, f"{name}={value}"):
                self.make("bench", W="stages", ARCH="arm64", **{name: value})


class Scaling(unittest.TestCase):
    STUDY = scaling.Scaling(Settings({}))

    def samples(self, arch, crowded=0):
        """A process pays 10,000, a guest 1,000 more, and 16 guests `crowded` more again."""
        return invent(self.STUDY, arch, arch.modes[0], lambda case: {
            "pages": case.job.pages(arch), "page_size": arch.page_size, "pgscan": 1,
            "hot_percent": 0,
            **dict.fromkeys(("idle", "hot", "reclaim"), 10000 + (case.job.owner == "guest")
                            * (1000 + crowded * (case.job.owners == 16)))})

    def test_every_architecture_plans_the_runs_that_its_report_reads(self):
        for arch in platforms.ARCHES.values():
            text = render(self.STUDY, self.samples(arch))
            self.assertNotIn("GROWS", text)
            self.assertEqual("aging" in text, arch is not POWERPC)

    def test_growth_of_the_surcharge_is_not_hidden_by_the_rest_of_reclaim(self):
        for crowded, verdict in ((100, "flat"), (101, "GROWS")):
            text = render(self.STUDY, self.samples(X86, crowded))
            self.assertEqual(cells(text, "base pages", "reclaim")[-1], "flat")
            self.assertEqual(cells(text, "base pages", "reclaim surcharge")[-1], verdict)

    def test_a_missing_sample_is_named(self):
        run = self.samples(X86)
        run.samples = [sample for sample in run.samples if sample["params"]["vms"] < 16]
        with self.assertRaisesRegex(LookupError, "series has no sample.*'vms': 16"):
            render(self.STUDY, run)

    def test_the_program_is_told_the_size_the_owners_and_the_share(self):
        self.assertEqual(Job("aging", 0xf, mib=160, owners=4, hot="2/3").case(X86, SERIES).command,
                         "cost -o guest -n 40960 -e 0xf -c 4 -H 2/3 aging")
        self.assertEqual(Job("reclaim", BATCHING).case(POWERPC, SERIES).command,
                         "cost -o guest -n 4096 -e 0x8 reclaim")
