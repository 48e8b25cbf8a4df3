# SPDX-License-Identifier: GPL-2.0
"""Pick the kernel reports that concern aging out of a console log.

This is for the flavors on which the unpatched kernel reports too: KCSAN finds
races all over it, and x86's rmap lock warns under PREEMPT_RT.
"""

import re

_START = re.compile(r"(?=^.*\] (?:WARNING:|BUG:))", re.M)
# A frame on the way from mm to KVM's page tables. "? " marks a stale one.
_AGING = re.compile(r"(?<!\? )\b\w*(?:test_clear_young|clear_flush_young"
                    r"|age_ptes|kvm_age_|tdp_mmu_age_)[\w.]*\+0x")


def split(log: str) -> tuple[list[str], list[str]]:
    """Return the first lines of the reports about aging, and of the others."""
    ours: list[str] = []
    others: list[str] = []
    for report in _START.split(log)[1:]:
        title = report.partition("\n")[0].partition("] ")[2]
        (ours if _AGING.search(report) else others).append(title)
    return ours, others
