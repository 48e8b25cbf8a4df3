# SPDX-License-Identifier: GPL-2.0
"""make agents: three ways to take idle memory from the same Linux guest."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from ..build import tool, userspace
from ..core import variables as v
from ..core.platforms import Arch, Mode
from ..core.settings import Settings
from ..measure import runner
from ..measure.agents import LARGE_CUT, SMALL_CUT, AgentTables, down_by
from ..measure.cases import SERIES, Boot, Case
from . import kit, workloads

_SECONDS = 45
_REQUESTS = 150   # a second
# An idle vCPU that polls would count as CPU time. On tmpfs, QEMU's own code would be swapped.
_ARGUMENTS = "psi=1 kvm.halt_poll_ns=0 rootfstype=ramfs"

_GOAL = 'goal=$(($(cat "$memcg/memory.current") / 100 * (100 - {}))); '
# It runs the other commands first, so each is shown to work with QEMU in libvirt's cgroups.
_KVM_MEM = ("kvm_mem status guest >&2; kvm_mem metrics guest >/dev/null; "
            "exec kvm_mem reclaim --log --idle 3 guest >&2")
_KVM_MEM_TO_GOAL = _GOAL + 'echo $goal >"$memcg/memory.low"; ' + _KVM_MEM
_LOOP = _GOAL + ('while sleep 1; do over=$(($(cat "$memcg/memory.current") - goal)); '
                 '[ $over -le 0 ] || echo $over >"$memcg/memory.reclaim" || true; done')
# Its watermarks would keep it asleep on a host with so much free memory.
_DAMON = ("cd /sys/module/damon_reclaim/parameters; echo 3000000 >min_age; "
          "echo 1000 >wmarks_high; echo 1000 >wmarks_mid; echo 0 >wmarks_low; echo Y >enabled; "
          "cat kdamond_pid >$own/cgroup.procs; exec sleep 1000")


@dataclass(frozen=True)
class _Agent:
    name: str
    setting: str
    script: str
    guests: int = 1   # each has other keys, and is timed in six rounds


_MOST_GUESTS = 2
_AGENTS = (
    _Agent("none", "", "", _MOST_GUESTS),
    _Agent("kvm_mem", down_by(SMALL_CUT), _KVM_MEM_TO_GOAL.format(SMALL_CUT), _MOST_GUESTS),
    _Agent("kvm_mem", down_by(LARGE_CUT), _KVM_MEM_TO_GOAL.format(LARGE_CUT)),
    _Agent("kvm_mem", "all that is idle", _KVM_MEM),
    _Agent("memory.reclaim", down_by(SMALL_CUT), _LOOP.format(SMALL_CUT)),
    _Agent("memory.reclaim", down_by(LARGE_CUT), _LOOP.format(LARGE_CUT)),
    _Agent("DAMON_RECLAIM", "all that is idle", _DAMON))


class Agents(AgentTables):
    program = "agents"
    variables = (v.KIT, v.T)
    eager = True

    def files(self, arch: Arch) -> list[Path]:
        return [*sorted(kit.get(self.settings, arch).iterdir()),
                *userspace.build(self.settings, arch, ["lab/bench/agents", tool.NAME])]

    def wanted(self, case: Case) -> bool:
        return case.params["agent"] == "none" or super().wanted(case)

    def cases(self, arch: Arch, mode: Mode) -> Iterator[Case]:
        load = workloads.small_memcached(arch)
        work = f"{load.work.rpartition(' ')[0]} {_REQUESTS}"
        qemu = [*workloads.qemu(load, arch, Path("/bin")), "-name", "guest=guest"]
        for number, thp, agent in product(range(1, _MOST_GUESTS + 1), (False, True), _AGENTS):
            if number > agent.guests:
                continue
            setup = f"echo {replace(load, thp=thp).thp_setting} >{workloads.THP}"
            yield Case(SERIES, {"agent": agent.name, "setting": agent.setting, "thp": thp},
                       shlex.join(["agents", str(_SECONDS), str(number), agent.script,
                                   load.prepare, work, *qemu]),
                       Boot((setup,), 1024, _ARGUMENTS), round=number, seconds=35)


def main(settings: Settings) -> int:
    return runner.main(Agents, settings)
