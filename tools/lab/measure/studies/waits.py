# SPDX-License-Identifier: GPL-2.0
"""time a guest's page faults while it is being evicted"""

from ...core.platforms import Mode
from ..store import Run
from ..study import Goal, Study
from .stall import ROWS, Stall


class Waits(Stall):
    arches = Study.arches
    command = "stall -E -n 8192 -s 3"

    def goals(self, run: Run) -> list[Goal]:
        return [Goal(f"{ROWS[key]}: the median round", run.median("base", key),
                     run.median("series", key), 1) for key in ("wait_us", "p999_us")]

    def work(self, mode: Mode) -> str:
        return "evicted by `memory.reclaim`"
