# SPDX-License-Identifier: GPL-2.0
"""HOST=native, on a folder that stands in for the running kernel."""

import contextlib
from unittest import mock

from lab.bench import kit, native
from lab.core.proc import LabError

from ..measure.rig import Rig

FILES = {"LRU_GEN": "0x0008", "LOCKLESS": "Y", "THP": "[always] madvise never"}
RESTORE = ["hot_remove=3", "swapoff /dev/zram3", "hot_remove=3",
           "THP=always", "LOCKLESS=Y", "LRU_GEN=0x0008"]


class Native(Rig):
    def setUp(self):
        super().setUp()
        self.steps, self.features = [], "0x000f"
        for name, text in {**FILES, "hot_add": "3"}.items():
            (self.folder / name).write_text(text)
        self.driver = mock.Mock(returncode=0, pid=0, kill=lambda: self.steps.append("kill"))
        self.driver.communicate.return_value = b"bench: time_ms=2 reclaim_ms=1 swap_out=1\n", b""
        self.enterContext(mock.patch.multiple(
            native, **{name: self.folder / name for name in (*FILES, "MEMCG")},
            ZRAM_CONTROL=self.folder, TRACE_INSTANCES=self.folder, _SECONDS_TO_OBJECT=0,
            check=mock.DEFAULT, _write=self.write,
            _system=lambda *words: self.steps.append(" ".join(map(str, words)))))
        self.enterContext(mock.patch.object(kit, "get", lambda *_: self.repo))
        self.enterContext(mock.patch("lab.core.proc.start", return_value=self.driver))

    def write(self, path, value):
        self.steps.append(f"{path.name}={value}")
        if value == "y":
            native.LRU_GEN.write_text(self.features)

    def bench(self, **variables):
        return self.make("bench", ARCH="x86", HOST="native", W="sort", RUNS="1", THP="off",
                         **variables)

    def test_each_side_sets_the_switches_and_all_is_put_back(self):
        self.bench(SIDES="classic,base,series")
        run = ["THP=never", "kill", "cgroup.kill=1"]
        self.assertEqual(self.steps, [
            "disksize=512M", "mkswap /dev/zram3", "swapon -p 32767 /dev/zram3", "disksize=16M",
            "LRU_GEN=y", "LRU_GEN=0", "LOCKLESS=N", *run,
            "LRU_GEN=y", "LRU_GEN=7", "LOCKLESS=N", *run,
            "LRU_GEN=y", "LOCKLESS=Y", *run, *RESTORE])
        run, = self.saved()
        self.assertEqual([run.header[key] for key in ("host", "mode", "clock")],
                         ["native", "native", "wall"])

    def test_an_interrupt_puts_all_back(self):
        self.driver.communicate.side_effect = KeyboardInterrupt
        with contextlib.suppress(KeyboardInterrupt):
            self.bench()
        self.assertEqual(self.steps[-8:], ["kill", "cgroup.kill=1", *RESTORE])
        self.assertFalse(native.MEMCG.exists())

    def test_so_does_a_failed_driver(self):
        self.driver.returncode = 1
        with self.assertRaisesRegex(LabError, "sort failed, as it says above"):
            self.bench()
        self.assertEqual(self.steps[-6:], RESTORE)

    def test_a_kernel_without_the_series_has_no_such_side(self):
        self.features = "0x0007"
        with self.assertRaisesRegex(LabError, "cannot batch"):
            self.bench(SIDES="series")
        self.assertEqual(self.steps[-6:], RESTORE)

    def test_a_finished_run_changes_nothing(self):
        self.bench()
        self.steps.clear()
        self.bench()
        self.assertEqual(self.steps, [])
