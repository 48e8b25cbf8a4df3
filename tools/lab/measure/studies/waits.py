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
        """The tail of a fault's time is only shown: it varies more by round than by kernel."""
        return [Goal(f"{ROWS['wait_us']}: the median round", run.median("base", "wait_us"),
                     run.median("series", "wait_us"), 1)]

    def work(self, mode: Mode) -> str:
        return "evicted by `memory.reclaim`"
