# SPDX-License-Identifier: GPL-2.0
"""The commands of those tests that depend on the kernel or the mode."""

import re
import shlex

from ..core.platforms import Flavor, Mode
from ..core.settings import Settings

ENABLED = "/sys/kernel/mm/lru_gen/enabled"
_BATCHING = 0x0008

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


# A guest whose hot set nearly fills its room pages in at most 1.10 times as often as exact LRU.
HOT_SET = r"""
result=$(victims -s 4 hotset | grep ^victims:) && echo "$result" &&
figure() { echo "$result" | sed "s/.* $1=\([0-9]*\).*/\1/"; } &&
[ $(($(figure page_ins) * 100)) -le $(($(figure exact) * 110)) ]
"""


def admin_page(settings: Settings, flavor: Flavor, mode: Mode) -> str:
    """The commands of docs/admin.md, for the VM that is there, with seconds for minutes."""
    page = (settings.repo / "docs/admin.md").read_text()
    page = re.sub(r"\b\d+min\b", "1s", page).replace("web1", "$pid")
    blocks = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
    # The page must leave the host as it found it, and the VM running.
    end = (f"[ $(cat {ENABLED}) = {mode.enabled:#06x} ]\n"
           "grep -q '^[1-9]' /sys/kernel/debug/kvm/$pid-*/aging_lockless\n"
           "grep -qs N /sys/module/kvm/parameters/lockless_aging && exit 1\n"
           "true\n")
    return "sh -ec " + shlex.quote(_START + "".join(blocks) + end)


def enabled(settings: Settings, flavor: Flavor, mode: Mode) -> str:
    batching = flavor.batching and not settings.base
    value = mode.enabled if batching else mode.enabled & ~_BATCHING
    return f'cat {ENABLED}; [ "$(cat {ENABLED})" = {value:#06x} ]'


def lock_trace(settings: Settings, flavor: Flavor, mode: Mode) -> str:
    """Trace mmu_lock under aging, which takes lockdep."""
    guests = ["lockless" if mode.lockless else "locked"]
    if mode.lockless and flavor.arch != "x86":
        guests.append("-l 0 locked")
    # MGLRU on base pages calls test_clear_young(). MGLRU on huge pages and the
    # classic LRU call clear_flush_young().
    runs = [memory + guest for guest in guests for memory in ("", "-t ", "-e 0 ")]
    if flavor.arch == "powerpc":
        runs += ["-o hpt locked", "-o nested locked"]
    return " && ".join(f"locktrace {run}" for run in runs)


def reload_kvm(flavor: Flavor) -> str:
    """This can be run again after it has failed half way."""
    return " && ".join([
        *(f"{{ [ ! -e /sys/module/{name.replace('-', '_')} ] || rmmod {name}; }}"
          for name in reversed(flavor.modules)),
        *(f"insmod /modules/{name}.ko" for name in flavor.modules)])


def demand_paging(settings: Settings, flavor: Flavor, mode: Mode) -> str:
    """With vCPUs on CPU 0, one x86 run in 100 meets QEMU's fault: see docs/losses.md."""
    command = "demand_paging_test -u MISSING -b 8M -v 2"
    if flavor.arch == "x86" and not mode.bochs:
        command += " -c 1,1,0"
    return command


def unload(settings: Settings, flavor: Flavor, mode: Mode) -> str:
    """Unload KVM straight after a VM's end, then show that it loads again."""
    guest = "demand_paging_test -b 8M"
    return " && ".join([
        guest, *(f"rmmod {name}" for name in reversed(flavor.modules)),
        "[ ! -e /sys/module/kvm ]", "sleep 1",
        *(f"insmod /modules/{name}.ko" for name in flavor.modules), guest])


def widen(one_in: int, root_us: int = 0, table_us: int = 0, leaf_us: int = 0) -> str:
    """Set the delays of windows.patch."""
    values = {"root_us": root_us, "table_us": table_us, "leaf_us": leaf_us, "one_in": one_in}
    return "".join(f"echo {value} >/sys/module/lab/parameters/{name}\n"
                   for name, value in values.items())
