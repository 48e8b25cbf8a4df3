# SPDX-License-Identifier: GPL-2.0
"""The targets that run tests, with hosts that only pretend to boot."""

import re
from pathlib import Path
from unittest import mock

from lab.core import platforms
from lab.core.proc import LabError
from lab.core.settings import LAB
from lab.host import boot
from lab.series.patch import Patch
from lab.suites import catalog, debtest
from lab.suites.entry import Where

from ..measure.rig import ARM64, Rig

# The rig replaces it. Here it is real, and QEMU is not.
RUN = boot.run
COVERS = [Patch("", "cover: Title", f"Topic: {name}\n") for name in (
    "aging/x86", "aging/arm64", "readers", "evict/x86", "arm64-nested")]


class Runners(Rig):
    """prints(boot, test) gives the lines of a test, or of a script that has none."""

    def setUp(self):
        super().setUp()
        self.repo = LAB.parents[1]
        for name, fake in (("host.boot.run", RUN), ("host.boot.command", self.qemu),
                           ("series.stored.load", lambda *_: COVERS),
                           ("series.stored.folders", lambda *_: ["aging/core", "aging/x86"]),
                           ("build.userspace.build", lambda _, arch, names: [*map(Path, names)])):
            self.enterContext(mock.patch(f"lab.{name}", fake))
        self.prints = lambda boot, test: ["1..1", "ok 1 a"]

    def qemu(self, settings, kernel, mode, script, files, icount, memory, append, options, swap,
             smp):
        host = mock.Mock(kernel=kernel, mode=mode, script=script, files=[*map(str, files)],
                         icount=icount, append=append, options=options, swap=swap)
        self.boots.append(host)
        lines = [line for test in re.findall(r"lab: status %d of (\S+)\\n", script)
                 for line in (*self.prints(host, test), f"lab: status 0 of {test}")]
        console = settings.cache.scratch() / "console"
        console.write_text("\n".join(
            ["lab: begin", *(lines or self.prints(host, "")), "lab: end 0\n"]))
        return ["cat", str(console)]

    def test_a_new_test_is_one_entry(self):
        entry = catalog._test("kvm/my_test", "-n 8", tap=True, where=Where(("tdp",)))
        with mock.patch.object(catalog, "TESTS", (*catalog.TESTS, entry)):
            self.assertEqual(self.make("test", ARCH="all", T="my_test"),
                             "PASS x86/tdp my_test\n1 passed, 0 failed, 0 skipped\n")
        host, = self.boots
        self.assertEqual(host.files, ["kvm/my_test"])
        self.assertIn("( my_test -n 8 )", host.script)

    def test_the_labs_own_tests_read_no_variable_of_a_kernel(self):
        with mock.patch("lab.suites.testrun._unit_tests") as unit_tests:
            self.make("test-lab")
        unit_tests.assert_called_once()

    def test_tests_that_count_instructions_get_a_boot_of_their_own(self):
        self.make("test", ARCH="x86", T="field_kill,field_stall")
        self.assertCountEqual([(host.icount, "kill" in host.script) for host in self.boots],
                              [(True, True), (False, False)])

    def test_further_modes_get_a_short_run_and_the_rest_in_test_full(self):
        def scripts(target, **variables):
            self.boots.clear()
            self.make(target, ARCH="x86", **variables)
            found = {}
            for host in self.boots:
                if host.kernel.flavor.name == "default":
                    found[host.mode.name] = found.get(host.mode.name, "") + host.script
            return found

        with mock.patch("lab.suites.testrun._unit_tests"), mock.patch("shutil.which",
                                                                      return_value="true"):
            short = scripts("test", MODE="ept")["ept"]
            usual, named = scripts("test"), scripts("test", MODE="shadow")
        self.assertEqual(re.findall(r"of (\S+)\\n", short),
                         ["lru_gen_enabled", "lru_gen_aging_test"])
        self.assertIn("eviction_test", scripts("test", MODE="ept", T="eviction")["ept"])
        full = scripts("test-full")
        self.assertEqual(sorted(full), ["ept", "ept-noad", "shadow"])
        self.assertEqual(["dirty_log_test" in script for script in
                          (usual["tdp"], usual["shadow"], named["shadow"], full["shadow"])],
                         [True, False, True, True])
        self.assertIn("( lru_gen_aging_test  )", full["ept"])

    def test_swap_reaches_the_tests_that_can_have_it(self):
        self.make("test", ARCH="x86", SWAP="zswap", SWAP_MS="3",
                  T="eviction,field_kill,slow_disk_swap")
        self.assertCountEqual([(host.mode.name, str(host.swap)) for host in self.boots], [
            ("tdp", "zswap, 3 ms a request"), ("shadow", "zswap, 3 ms a request"), ("tdp", "zram"),
            ("tdp", "disk"), ("tdp", "disk, 10 ms a request")])

    def test_eviction_and_stress_also_swap_to_a_disk_in_each_first_mode(self):
        self.make("test", ARCH="all", T="eviction,stress,backings_file")
        on_disk = [host for host in self.boots if host.swap.on_disk]
        self.assertCountEqual([host.mode.name for host in on_disk], ["tdp", "vhe", "radix"])
        for host in on_disk:
            self.assertEqual(re.findall(r"of (\S+)\\n", host.script), [
                "backings_file", "eviction_test_disk", "eviction_test_race_disk",
                "eviction_test_race_more_disk", "stress_disk"])

    def test_swap_that_cannot_be_had_is_refused(self):
        for target, variables, message in (
                ("test", {"SWAP_MS": "3", "T": "eviction"}, "add SWAP=disk"),
                ("test", {"SWAP": "ssd"}, "unknown SWAP"),
                ("stress", {"SWAP": "disk", "MODE": "ept"}, "Bochs"),
                ("cost", {"SWAP": "disk"}, "counts instructions")):
            with self.assertRaisesRegex(LabError, message):
                self.make(target, ARCH="x86", **variables)
        self.assertFalse(self.boots)

    def test_a_failed_build_or_boot_is_one_failure(self):
        for step, name in (("build", "build.kernel.build"), ("boot", "host.boot.command")):
            with mock.patch(f"lab.{name}", side_effect=LabError("why")):
                text = self.make("test-full", ARCH="x86", MODE="tdp", T="enabled")
            self.assertIn(f"FAIL x86-nobatch {step}: why\n", text)
            self.assertEqual((self.status, text.splitlines()[-1]),
                             (1, "0 passed, 2 failed, 0 skipped"))

    def test_a_package_gets_the_tests_that_are_marked_for_it(self):
        built = self._kernel(self.settings(), ARM64, True, platforms.flavor(ARM64, "default"))
        with mock.patch.object(debtest, "unpack", return_value=built):
            self.assertIn("PASS arm64/vhe lru_gen_aging_test\n2 passed",
                          self.make("test-deb", DEB=__file__))
            for name in ("field_kill", "eviction_test_disk"):
                with self.assertRaisesRegex(LabError, "T matches no test"):
                    self.make("test-deb", DEB=__file__, T=name)

    def test_a_skip_fails_unless_it_is_expected(self):
        self.prints = lambda *_: ["1..1", "ok 1 gaps # SKIP KVM does not count batches"]
        for variables, status in (({}, 1), ({"BASE": "1"}, 0), ({"LINUX": "6.12"}, 0),
                                  ({"TOPICS": "aging"}, 0), ({"TOPICS": "aging,evict"}, 1)):
            text = self.make("test", ARCH="x86", T="eviction_test_disk", **variables)
            self.assertEqual((self.status, "expected_skips.py" in text), (status, bool(status)))

    def test_a_package_may_lack_an_option_but_no_statistic(self):
        built = self._kernel(self.settings(), ARM64, True, platforms.flavor(ARM64, "default"))
        self.prints = lambda *_: ["1..2", "ok 1 idle/anon # SKIP needs CONFIG_IDLE_PAGE_TRACKING",
                                  "ok 2 stats/walk/batched # SKIP KVM has no aging statistics"]
        with mock.patch.object(debtest, "unpack", return_value=built):
            self.assertIn("0 passed, 1 failed, 1 skipped",
                          self.make("test-deb", DEB=__file__, T="lru_gen_aging_test"))

    def test_a_test_of_a_topic_that_is_left_out_is_skipped_and_not_built(self):
        for given, reason in (({"TOPICS": "aging"}, "the topic readers is left out"),
                              ({"LINUX": "6.12"}, "the series for 6.12 has no topic readers")):
            self.boots.clear()
            text = self.make("test", ARCH="x86", MODE="tdp", T="accessed_bits,lru_gen_aging",
                             **given)
            self.assertEqual(text, f"SKIP x86/tdp accessed_bits_test: {reason}\n"
                             "PASS x86/tdp lru_gen_aging_test\n1 passed, 0 failed, 1 skipped\n")
            self.assertEqual([host.files for host in self.boots], [["kvm/lru_gen_aging_test"]])

    def test_a_mode_whose_topic_is_left_out_is_not_booted(self):
        text = self.make("test", ARCH="arm64", MODE="nested", T="lru_gen_aging", TOPICS="aging")
        self.assertIn("the topic arm64-nested is left out\n0 passed, 0 failed, 1 skipped", text)
        self.assertEqual(self.boots, [])

    def test_mm_compares_one_boot_of_each_kernel(self):
        self.assertIn("x86/tdp: 0 differ", self.make("test-mm", ARCH="x86", T="cow"))
        self.assertCountEqual([(host.kernel.patched, host.icount, host.mode.cpu, host.append)
                               for host in self.boots],
                              [(patched, True, "max,-erms,-fsrm,-fsrs",
                                "loglevel=4 panic_on_warn=1 mem=2040M") for patched in (0, 1)])
        self.prints = lambda host, test: ["1..1", "not ok 1 a" if host.kernel.patched else "ok 1 a"]
        self.assertIn("DIFFERS cow #1: a: base passed, series failed",
                      self.make("test-mm", ARCH="arm64", T="cow"))
        self.assertEqual(self.status, 1)

    def test_a_mutant_runs_in_its_mode_and_must_be_caught(self):
        caught = ["3 folios are wrong about being young", "[    1.000000] WARNING: x"]
        self.prints = lambda host, test: ["lab: mutated", *(caught if host.mode.name == "pkvm"
                                                            else [])]
        text = self.make("mutants", ARCH="all", T="fallback_skipped")
        self.assertRegex(text, "MISSED x86/tdp .* it survived: .*\nCAUGHT arm64/pkvm .*young\n")
        self.assertEqual((self.status, text.splitlines()[-1]), (1, "1 caught, 3 missed"))
        self.assertEqual({(host.kernel.flavor.name, *host.files) for host in self.boots},
                         {("mutants", "kvm/lru_gen_aging_test")})

    def test_stress_has_two_nodes_and_tells_its_seed(self):
        self.assertIn("PASS arm64-debug/vhe SEED=7",
                      self.make("stress", ARCH="all", SEED="7", MINUTES="2"))
        x86, arm64, powerpc = self.boots
        self.assertEqual((x86.append, arm64.options.count("-numa")), ("numa=fake=2", 2))
        self.assertRegex(powerpc.script, "stress -t 120 -s 7 -r '.*insmod /modules/kvm-hv.ko'")

    def test_reports_are_told_apart_by_their_stacks(self):
        self.prints = lambda *_: [f"[    1.000000] {line}" for line in (
            "WARNING: a", " rmap_add+0x1/0x2", " ? age_ptes+0x1/0x2",
            "BUG: b", " kvm_test_clear_young_gfn+0x1/0x2")]
        self.assertRegex(self.make("stress", ARCH="x86", FLAVOR="rt"),
                         "^1 kernel reports do not involve aging\nFAIL .* reported 'BUG: b'")

    def test_a_noisy_flavor_fails_only_by_reports_about_aging(self):
        for flavor, frame, status in (("kcsan", "rmap_add", 0), ("kcsan", "age_ptes", 1),
                                      ("debug", "rmap_add", 1)):
            self.prints = lambda *_: ["[    1.000000] BUG: b", f"[    1.000000]  {frame}+0x1/0x2"]
            text = self.make("stress", ARCH="x86", FLAVOR=flavor)
            self.assertEqual((self.status, "the kernel reported 'BUG: b'" in text),
                             (status, bool(status)))
