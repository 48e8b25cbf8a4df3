# SPDX-License-Identifier: GPL-2.0
"""make test-mm: Linux's own selftests must not tell the series from the base."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from ..build import kernel, userspace
from ..build.kernel import Kernel
from ..core import proc
from ..core.platforms import Arch, Mode
from ..core.proc import LabError, say
from ..core.settings import Settings
from ..host import boot
from . import catalog, testrun
from .entry import Test
from .tap import Result, Verdict

# The tests provoke OOM kills, whose stack dumps would pass for warnings. So
# the console shows only errors, and a real warning is made a panic.
_APPEND = "loglevel=4 panic_on_warn=1"

# For TMPFILE_DEVICE, see programs/cgroup/tmpfile.c.
_SET_UP = """\
mount -o remount,memory_recursiveprot /sys/fs/cgroup
number=$(cat /sys/class/zram-control/hot_add)
echo 1G >/sys/block/zram$number/disksize
export TMPFILE_DEVICE=/dev/zram$number
mkdir /tmp/huge
mount -t tmpfs -o huge=advise tmpfs /tmp/huge
"""

# A memcg is charged 64 pages at a time. With 64K pages that is more than
# its checks tolerate, and the verdicts of one kernel vary from run to run.
_UNSTEADY_WITH_64K = "cgroup/test_memcontrol"


def steady(arch: Arch, tests: list[Test]) -> list[Test]:
    """Leave out, and name, what cannot be compared on `arch`."""
    kept = [test for test in tests
            if _UNSTEADY_WITH_64K not in test.programs or arch.page_size != 65536]
    if kept != tests:
        print(f"SKIP {arch.name} {_UNSTEADY_WITH_64K}: with 64K pages its "
              "verdicts vary on the base too")
    return kept


def _pairs(test: str, *boots: list[Result]) -> Iterator[tuple[str, Result | None, Result | None]]:
    """Each subtest, then the test itself, on both kernels. None where one has no such result.

    Subtests are matched by number: titles repeat, and change with the verdict.
    """
    subtests = ([result for result in results if result.name != test] for results in boots)
    for number, (old, new) in enumerate(zip_longest(*subtests), 1):
        yield f"{test} #{number}" + (old or new).name.removeprefix(test), old, new
    old, new = (next((result for result in results if result.name == test), None)
                for results in boots)
    if old or new:
        yield test, old, new


def _outcome(result: Result | None) -> str:
    if not result:
        return "no such result"
    if result.reason:
        return f"{result.verdict.value} ({result.reason})"
    return result.verdict.value


def compare(where: str, base: dict[str, list[Result]],
            series: dict[str, list[Result]]) -> bool:
    """Print how two boots compare, and return whether that is a success."""
    counts: Counter[Verdict | None] = Counter()
    for test in {**base, **series}:
        verdicts, skips, notes = Counter[Verdict | None](), Counter[str](), []
        for name, old, new in _pairs(test, base.get(test, []), series.get(test, [])):
            # Another reason for the same verdict is a difference too.
            if not old or _outcome(old) != _outcome(new):
                verdicts[None] += 1
                notes.append(f"DIFFERS {name}: base {_outcome(old)}, series {_outcome(new)}")
                continue
            verdicts[old.verdict] += 1
            if old.verdict is Verdict.SKIP:
                # cow gives hundreds of skips, as "TEST ... with KIND OF MEMORY".
                skips[old.reason.partition(" ... ")[0]] += 1
            elif old.verdict is Verdict.FAIL:
                notes.append(f"{_outcome(old)} on both: {name}")
        print(f"{where} {test}: {verdicts[Verdict.PASS]} of {verdicts.total()} passed on both",
              *(f"{count} skipped on both: {reason}" for reason, count in skips.items()),
              *notes, sep="\n  ")
        counts += verdicts
    print(f"{where}: {counts[None]} differ; on both kernels "
          + ", ".join(f"{counts[verdict]} {verdict.value}"
                      for verdict in Verdict))
    if not counts[Verdict.PASS]:
        print(f"FAIL {where}: nothing passed on both kernels")
    return bool(counts[Verdict.PASS]) and not counts[None]


def _boot(settings: Settings, built: Kernel, mode: Mode, tests: list[Test],
          programs: list[Path]) -> dict[str, list[Result]]:
    where = (f"{built.arch.name}/{mode.name} "
             + ("series" if built.patched else "base"))
    append = _APPEND
    if built.arch.name == "x86" and not mode.bochs:
        # Under -icount, QEMU clears a huge page slowly with "rep stosb".
        mode = replace(mode, cpu=f"{mode.cpu},-erms,-fsrm,-fsrs")
        # page_idle cannot read a last word of fewer than 64 pages, which is
        # what the firmware leaves.
        append += " mem=2040M"
    results = {}

    def record(name: str, found: list[Result]) -> None:
        results[name] = found
        say(f"{where}: ran {name}")

    listener = testrun.Listener(tests, record)
    console = boot.run(settings, built, mode, _SET_UP + testrun.script(tests), programs, "mm",
                       icount=True, append=append, on_line=listener.feed,
                       timeout=testrun.BOOT_SECONDS + sum(test.seconds for test in tests),
                       swap=settings.swap)
    listener.finish(None)
    say(f"{where}: the log is {console.log}")
    return results


def main(settings: Settings) -> int:
    tests = settings.select("test", catalog.MM_TESTS, lambda test: test.name)
    if settings.base or settings.flavor != "default":
        raise LabError("make test-mm compares the default base and patched "
                       "kernels: leave out BASE and FLAVOR")
    same = []
    for arch, mode in settings.hosts():
        kept = steady(arch, tests)
        programs = userspace.build(settings, arch, catalog.programs(kept))
        kernels = [kernel.build(settings, arch, patched) for patched in (False, True)]
        same.append(compare(f"{arch.name}/{mode.name}", *proc.parallel(
            lambda built: _boot(settings, built, mode, kept, programs), kernels)))
    return int(not all(same))
