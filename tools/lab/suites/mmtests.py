# SPDX-License-Identifier: GPL-2.0
"""make test-mm: Linux's own selftests must not tell the series from the base."""

from collections import Counter
from dataclasses import dataclass, replace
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
from .catalog import Test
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
            if test.program != _UNSTEADY_WITH_64K or arch.page_size != 65536]
    if kept != tests:
        print(f"SKIP {arch.name} {_UNSTEADY_WITH_64K}: with 64K pages its "
              "verdicts vary on the base too")
    return kept


@dataclass(frozen=True)
class Pair:
    """One subtest on both kernels. None where a kernel never got to it."""

    name: str
    base: Result | None
    series: Result | None

    @property
    def verdict(self) -> Verdict | None:
        """What both gave, or None if they differ, be it only in the reason."""
        if (self.base and self.series
                and self.base.verdict is self.series.verdict
                and self.base.reason == self.series.reason):
            return self.base.verdict
        return None


def pairs(test: str, base: list[Result], series: list[Result]) -> list[Pair]:
    """Match subtests by number: titles repeat, and change with the verdict."""
    def subtests(results: list[Result]) -> list[Result]:
        return [result for result in results if result.name != test]

    def whole(results: list[Result]) -> Result | None:
        return next((result for result in results if result.name == test), None)

    found = [Pair(f"{test} #{number}" + (old or new).name.removeprefix(test),
                  old, new) for number, (old, new)
             in enumerate(zip_longest(subtests(base), subtests(series)), 1)]
    if whole(base) or whole(series):
        found.append(Pair(test, whole(base), whole(series)))
    return found


def _outcome(result: Result | None) -> str:
    if not result:
        return "no such result"
    return result.verdict.value + f" ({result.reason})" * bool(result.reason)


def compare(where: str, base: dict[str, list[Result]],
            series: dict[str, list[Result]]) -> bool:
    """Print how two boots compare, and return whether that is a success."""
    counts: Counter[Verdict | None] = Counter()
    for test in {**base, **series}:
        found = pairs(test, base.get(test, []), series.get(test, []))
        verdicts = [pair.verdict for pair in found]
        counts.update(verdicts)
        print(f"{where} {test}: {verdicts.count(Verdict.PASS)} of {len(found)} "
              "passed on both")
        # cow gives hundreds of skips, as "TEST ... with KIND OF MEMORY".
        skips = Counter(pair.base.reason.partition(" ... ")[0] for pair in found
                        if pair.base and pair.verdict is Verdict.SKIP)
        for reason, count in skips.items():
            print(f"  {count} skipped on both: {reason}")
        for pair in found:
            if pair.verdict is None:
                print(f"  DIFFERS {pair.name}: base {_outcome(pair.base)}, "
                      f"series {_outcome(pair.series)}")
            elif pair.verdict is Verdict.FAIL:
                print(f"  {_outcome(pair.base)} on both: {pair.name}")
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
    if built.arch.name == "x86":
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
                       timeout=testrun.seconds(tests))
    listener.finish(None)
    say(f"{where}: the log is {console.log}")
    return results


def _compare_on(settings: Settings, arch: Arch, mode: Mode, tests: list[Test]) -> bool:
    programs = userspace.build(settings, arch, catalog.programs(tests))
    kernels = [kernel.build(settings, arch, patched) for patched in (False, True)]
    return compare(f"{arch.name}/{mode.name}", *proc.parallel(
        lambda built: _boot(settings, built, mode, tests, programs), kernels))


def main(settings: Settings) -> int:
    tests = settings.select("test", catalog.MM_TESTS, lambda test: test.name)
    if settings.base or settings.flavor != "default":
        raise LabError("make test-mm compares the default base and patched "
                       "kernels: leave out BASE and FLAVOR")
    same = [_compare_on(settings, arch, mode, steady(arch, tests))
            for arch, mode in settings.hosts()]
    return int(not all(same))
