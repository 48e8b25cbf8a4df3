# SPDX-License-Identifier: GPL-2.0
"""The commands of docs/admin.md, as a test."""

import re
import shlex

from ..core.platforms import Mode
from ..core.settings import Settings

PROGRAMS = ("kvm/memslot_modification_stress_test",)

_CGROUP = "/sys/fs/cgroup/admin"
# A VM that runs until it is killed, and has been short of memory.
_START = f"""\
mkdir {_CGROUP}
sh -c 'echo $$ >{_CGROUP}/cgroup.procs
exec memslot_modification_stress_test -b 8M -v 1 -i 100000 -d 1000000' &
pid=$!
trap 'kill $pid; wait; rmdir {_CGROUP}' EXIT
until grep -qs '^[1-9]' /sys/kernel/debug/kvm/$pid-*/aging_pages; do
sleep 1; echo 1M >{_CGROUP}/memory.reclaim || true; done
"""


def command(settings: Settings, mode: Mode) -> str:
    page = (settings.repo / "docs/admin.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
    # The page must leave the host as it found it, and the VM running.
    end = (f"[ $(cat /sys/kernel/mm/lru_gen/enabled) = {mode.enabled:#06x} ]\n"
           "grep -q '^[1-9]' /sys/kernel/debug/kvm/$pid-*/aging_lockless\n"
           "grep -qs N /sys/module/kvm/parameters/lockless_aging && exit 1\n"
           "true\n")
    return "sh -ec " + shlex.quote(_START + "".join(blocks) + end)
