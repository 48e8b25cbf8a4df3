# SPDX-License-Identifier: GPL-2.0
"""Turn the output and status of a test program into results."""

import re
from dataclasses import dataclass
from enum import Enum

_KSFT_SKIP = 4


class Verdict(Enum):
    PASS = "passed"
    FAIL = "failed"
    SKIP = "skipped"


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Verdict
    reason: str = ""


def _skip(name: str, reason: str) -> Result:
    reason = reason.strip(" -")
    if not reason:
        return Result(name, Verdict.FAIL, "skipped without a reason")
    return Result(name, Verdict.SKIP, reason)


def _subtests(name: str, lines: list[str]) -> list[Result]:
    results = []
    for line in lines:
        match = re.fullmatch(
            r"(not )?ok (\d+) ?(?:- )?(.*?) ?(?:# ?((?i:SKIP|XFAIL|TODO))\b(.*))?", line)
        if not match:
            continue
        failed, number, title, directive, reason = match.groups("")
        title = f"{name}: {title or number}"
        # KTAP lets a skipped test say "ok" or "not ok".
        if failed and directive.upper() != "SKIP":
            results.append(Result(title, Verdict.FAIL))
        elif directive:
            results.append(_skip(title, reason))
        else:
            results.append(Result(title, Verdict.PASS))
    return results


def _skip_reason(lines: list[str]) -> str:
    for line in reversed(lines):
        match = (re.search(r"# ?SKIP\b(.*)", line, re.I)
                 or re.fullmatch(r"(.*), skipping test", line))
        if match:
            return match[1]
    return ""


def judge(name: str, lines: list[str], status: int | None,
          tap: bool) -> list[Result]:
    """With `tap`, each subtest is a result, and the plan has to be met."""
    results = _subtests(name, lines) if tap else []

    def failure(reason: str) -> list[Result]:
        return [*results, Result(name, Verdict.FAIL, reason)]

    failed = any(result.verdict is Verdict.FAIL for result in results)
    bailed = [line.strip() for line in lines if line.lower().startswith("bail out!")]
    if status is None:
        return failure("no result")
    if bailed and not failed:
        return failure(bailed[0])
    if status == _KSFT_SKIP and not results:
        return [_skip(name, _skip_reason(lines))]
    if status not in (0, _KSFT_SKIP) and not failed:
        return failure(f"exit status {status}")
    if not tap:
        return [Result(name, Verdict.PASS)]
    plans = [int(match[1]) for line in lines
             if (match := re.match(r"1\.\.(\d+)", line))]
    if not results or plans[:1] != [len(results)]:
        return failure(f"{len(results)} results of {plans[0]} planned"
                       if plans else "no TAP plan")
    return results
