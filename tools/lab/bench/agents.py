# SPDX-License-Identifier: GPL-2.0
"""make agents: three ways to take idle memory from the same Linux guest."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from ..build import tool, userspace
from ..core import variables as v
from ..core.platforms import Arch, Mode
from ..core.settings import Settings
from ..measure import runner
from ..measure.agents import AgentTables
from ..measure.cases import SERIES, Boot, Case
from . import kit, workloads

_SECONDS = 45
_REQUESTS = 150   # a second

# It runs the other commands first, so each is shown to work with QEMU in libvirt's cgroups.
_KVM_MEM = ("kvm_mem status guest >&2; kvm_mem metrics guest >/dev/null; "
            "kvm_mem wss --seconds 0.1 guest >&2; exec kvm_mem reclaim --idle {} guest >&2")
# Its watermarks would keep it asleep on a host with so much free memory.
_DAMON = ("cd /sys/module/damon_reclaim/parameters; echo {}000000 >min_age; "
          "echo 1000 >wmarks_high; echo 1000 >wmarks_mid; echo 0 >wmarks_low; echo Y >enabled; "
          "cat kdamond_pid >$own/cgroup.procs; exec sleep 1000")
_LOOP = ('goal=$(($(cat "$memcg/memory.current") / 100 * (100 - {}))); while sleep 1; do '
         'over=$(($(cat "$memcg/memory.current") - goal)); '
         '[ $over -le 0 ] || echo $over >"$memcg/memory.reclaim" || true; done')
_AGENTS = {"none": ("exec sleep 1000", "", [0]),
           "kvm_mem": (_KVM_MEM, "idle for {} s", [1, 3, 9]),
           "DAMON_RECLAIM": (_DAMON, "idle for {} s", [1, 3, 9]),
           "memory.reclaim": (_LOOP, "down by {}%", [30, 45, 60, 75])}


class Agents(AgentTables):
    program = "agents"
    variables = (v.KIT, v.T)

    def files(self, arch: Arch) -> list[Path]:
        return [*sorted(kit.get(self.settings, arch).iterdir()),
                *userspace.build(self.settings, arch, ["lab/bench/agents", tool.NAME])]

    def wanted(self, case: Case) -> bool:
        return case.params["agent"] == "none" or super().wanted(case)

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        load = workloads.small_memcached(arch)
        work = f"{load.work.rpartition(' ')[0]} {_REQUESTS}"
        for agent, (script, setting, values) in _AGENTS.items():
            for value in values:
                yield Case(SERIES, {"agent": agent, "setting": setting.format(value)}, shlex.join([
                    "agents", str(_SECONDS), "1", script.format(value), load.prepare, work,
                    *workloads.qemu(load, arch, Path("/bin")), "-name", "guest=guest"]),
                    Boot((f"echo never >{workloads.THP}",), 1024, "psi=1", name=agent), seconds=40)


def main(settings: Settings) -> int:
    return runner.main(Agents, settings)
