# SPDX-License-Identifier: GPL-2.0
"""Turn each skip that expected_skips.py does not declare into a failure."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .expected_skips import EXPECTED, Skip
from .tap import Result, Verdict


@dataclass(frozen=True)
class Situation:
    """The host that a test ran in."""

    mode: str
    flavor: str
    linux: str
    swap: str
    base: bool
    package: bool
    lacks: Callable[[str], str] = lambda topic: ""   # says why, of a topic that the kernel lacks


def _matches(text: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)


def _applies(skip: Skip, here: Situation) -> bool:
    if skip.only_base and not here.base:
        return False
    if skip.only_package and not here.package:
        return False
    if skip.without and not here.lacks(skip.without):
        return False
    return (_matches(here.mode, skip.modes) and _matches(here.flavor, skip.flavors)
            and _matches(here.linux, skip.linuxes) and _matches(here.swap, skip.swaps))


def _declaration(test: str, case: str, reason: str, here: Situation) -> str:
    """The entry that would expect this skip here, and nowhere else."""
    fields = [repr((test,)), repr(reason.replace("[", "[[]"))]
    # A number stands for a case that has no name, and may change.
    if case and not case.isdigit():
        fields.append(f"cases={(case,)}")
    fields += [f"modes={(here.mode,)}", f"flavors={(here.flavor,)}",
               f"linuxes={(here.linux,)}", f"swaps={(here.swap,)}"]
    if here.base:
        fields.append("only_base=True")
    if here.package:
        fields.append("only_package=True")
    return f"Skip({', '.join(fields)}, why='...')"


def judge(result: Result, here: Situation) -> Result:
    """The result as it is, or a failure if it is a skip that is not expected here."""
    if result.verdict is not Verdict.SKIP:
        return result
    test, _, case = result.name.partition(": ")
    for skip in EXPECTED:
        if (_applies(skip, here) and _matches(test, skip.tests) and _matches(case, skip.cases)
                and fnmatchcase(result.reason, skip.reason)):
            return result
    return Result(result.name, Verdict.FAIL,
                  f"unexpected skip ({result.reason}). Bring back what it lacks or, if it cannot "
                  "run here, add to tools/lab/suites/expected_skips.py "
                  + _declaration(test, case, result.reason, here))
