# SPDX-License-Identifier: GPL-2.0
"""make test, make test-full and make test-lab."""

import re
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ..build import kernel, userspace
from ..build.kernel import Kernel
from ..core import deps, platforms, proc, variables
from ..core.platforms import Arch, Flavor, Mode, Swap
from ..core.proc import LabError, say
from ..core.settings import LAB, Settings
from ..host import boot
from ..series import fallback, selection
from . import catalog, skips, tap
from .entry import Host, Test
from .tally import Tally
from .tap import Result, Verdict

BOOT_SECONDS = 120


def script(tests: list[Test]) -> str:
    """Run every test, whatever the others did, and mark where each ends."""
    steps = [f"( {test.command} ) </dev/null && s=0 || s=$?\n"
             f"printf '\\nlab: status %d of {test.name}\\n' $s\n"
             for test in tests]
    # Tables that wait for a grace period are freed, and may warn, later.
    return "".join(steps) + "sleep 1\n"


class Listener:
    """Calls `done` for each test of one boot, as soon as its output is complete."""

    def __init__(self, tests: list[Test], done: Callable[[str, list[Result]], None],
                 settings: Settings | None = None) -> None:
        self.waiting, self._settings = list(tests), settings
        self._done = done
        self._lines: list[str] = []

    def _judge(self, status: int | None) -> None:
        test = self.waiting.pop(0)
        results = tap.judge(test.name, self._lines, status, test.tap)
        if test.check and self._settings:
            wrong = test.check(self._settings, self._lines)
            results.append(Result(f"{test.name}: its output",
                                  Verdict.FAIL if wrong else Verdict.PASS, wrong))
        self._done(test.name, results)
        self._lines = []

    def feed(self, line: str) -> None:
        match = re.fullmatch(r"lab: status (\d+) of (\S+)", line)
        if match and self.waiting and match[2] == self.waiting[0].name:
            self._judge(int(match[1]))
        else:
            self._lines.append(line)

    def finish(self, problem: str | None) -> None:
        if problem:
            self._done("host", [Result("host", Verdict.FAIL, problem)])
        while self.waiting:
            self._judge(None)


def _where(arch: Arch, flavor: Flavor) -> str:
    return arch.name if flavor.name == "default" else f"{arch.name}-{flavor.name}"


def in_host(settings: Settings, tally: Tally, built: Kernel, mode: Mode,
            tests: list[Test], programs: list[Path], package: bool = False,
            again: bool = False) -> None:
    where = f"{_where(built.arch, built.flavor)}/{mode.name}"
    host = tests[0].host
    swap = host.swap or Swap()
    log = boot.new_log(settings, "retest" if again else "test", built, mode)
    here = skips.Situation(mode.name, built.flavor.name, settings.linux.name, swap.name,
                           settings.base, package,
                           lambda topic: selection.lacks(settings, topic, built.arch))

    def report(name: str, results: list[Result]) -> None:
        tally.add(where, name, [skips.judge(result, here) for result in results], log)

    listener = Listener(tests, report, settings)
    # The time starts again with each test, so that a hang does not use up all the others'.
    console = boot.run(settings, built, mode, script(tests), programs,
                       timeout=BOOT_SECONDS + max(test.seconds for test in tests),
                       renew="lab: status", icount=host.icount, on_line=listener.feed,
                       check=False, log=log, swap=swap, append=host.append, smp=host.smp)
    if console.emulators_fault and not again:
        # After the last test, the host was still waiting for late warnings.
        rest = listener.waiting or tests[-1:]
        say(f"{where}: {console.problem} (see {log}); "
            f"booting again for {rest[0].name} and what follows")
        in_host(settings, tally, built, mode, rest, programs, package, again=True)
    else:
        listener.finish(console.problem)


def _unit_tests(settings: Settings, tally: Tally) -> None:
    status, out, err = proc.attempt([sys.executable, "-B", "-m", "lab.tests"],
                                    cwd=LAB.parent)
    log = settings.cache.log("test-lab")
    log.write_bytes(proc.encode(out + err))
    tally.add("lab", "unit tests",
              tap.judge("unit tests", out.splitlines(), status, True), log)


def modes(settings: Settings, arch: Arch, flavor: Flavor) -> list[Mode]:
    """Those of MODE that the flavor boots in."""
    chosen = [mode for mode in settings.modes(arch)
              if not flavor.modes or mode.name in flavor.modes]
    if settings[variables.FLAVOR] and not chosen and len(settings.arches) == 1:
        raise LabError(f"FLAVOR '{flavor.name}' of {arch.name} boots only "
                       f"in MODE {', '.join(flavor.modes)}")
    return chosen


def runnable(settings: Settings, tally: Tally, arch: Arch, flavor: Flavor, mode: Mode,
             tests: list[Test]) -> list[Test]:
    """Count the tests of topics that are left out as skipped, and return the others."""
    rest = []
    for test in tests:
        reason = catalog.left_out(settings, test, arch, mode)
        for program in test.programs:
            if not reason and userspace.is_missing(settings, program):
                reason = f"the topic that adds {program} does not fit this release"
        if reason:
            tally.skip(f"{_where(arch, flavor)}/{mode.name}", test.name, reason)
        else:
            rest.append(test)
    return rest


def _boots(settings: Settings, arch: Arch, flavor: Flavor,
           full: bool) -> list[tuple[Mode, list[Test]]]:
    """The tests that share each boot of a kernel."""
    groups: dict[tuple[Mode, Host], list[Test]] = {}
    for mode in modes(settings, arch, flavor):
        # In the default kernel's first mode, make test leaves nothing undone.
        is_done = mode == arch.modes[0] and flavor.name == "default"
        if full and is_done and not settings[variables.FLAVOR]:
            continue
        for test in catalog.select(settings, flavor, mode, full, settings.swap):
            # QEMU has two CPUs anyway.
            host = test.host if mode.bochs else replace(test.host, smp=False)
            groups.setdefault((mode, host), []).append(test)
    return [(mode, tests) for (mode, _), tests in groups.items()]


def _run(settings: Settings, kernels: list[tuple[Arch, Flavor]],
         unit_tests: bool, full: bool = False) -> int:
    plan = [(arch, flavor, boots) for arch, flavor in kernels
            if (boots := _boots(settings, arch, flavor, full))]
    if not plan and not unit_tests:
        raise LabError("no test matches this ARCH, FLAVOR, MODE and T")
    remainder = fallback.Remainder(settings)
    if plan:
        # Bad input stops the run here, and is not a failed test.
        remainder = fallback.what_fits(settings, [arch for arch, _, _ in plan])
        settings = remainder.settings
        deps.require(settings, deps.for_arches(arch for arch, _, _ in plan))

    tally = Tally()
    # Hosts run their tests while the next kernel is being built.
    with ThreadPoolExecutor(proc.cores()) as pool:
        jobs: list[tuple[str, Future[None]]] = []
        if unit_tests:
            deps.require(settings, deps.to_build(platforms.host()))
            jobs.append(("lab", pool.submit(_unit_tests, settings, tally)))
        for arch, flavor, boots in plan:
            where = _where(arch, flavor)
            boots = [(mode, rest) for mode, tests in boots
                     if (rest := runnable(settings, tally, arch, flavor, mode, tests))]
            if not boots:
                continue
            try:
                programs = userspace.build(settings, arch, catalog.programs(
                    test for _, tests in boots for test in tests))
                built = kernel.build(settings, arch, not settings.base, flavor)
            except LabError as error:
                tally.one(where, "build", str(error))
                continue
            say(f"Testing {where}: "
                + ", ".join(dict.fromkeys(mode.name for mode, _ in boots)))
            jobs += [(where, pool.submit(in_host, settings, tally, built,
                                         mode, tests, programs))
                     for mode, tests in boots]
        for where, job in jobs:
            try:
                job.result()
            except LabError as error:
                tally.one(where, "boot", str(error))
    for name, why in remainder.left_out.items():
        tally.skip("topic", name, why)
    remainder.announce()
    return tally.finish()


def main(settings: Settings) -> int:
    return _run(settings, settings.kernels(), settings.wants("lab"))


def full(settings: Settings) -> int:
    name = settings[variables.FLAVOR]
    return _run(settings, [
        (arch, flavor) for arch in settings.arches
        for flavor in platforms.FLAVORS if flavor.arch == arch.name
        if (flavor.name == name if name
            else not flavor.on_request)], False, full=True)


def lab(settings: Settings) -> int:
    return _run(settings, [], True)
