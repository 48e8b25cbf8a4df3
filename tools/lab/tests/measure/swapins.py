# SPDX-License-Identifier: GPL-2.0
# An example study. A copy in measure/studies/ is a target, with this docstring in make help.
"""count page-ins by room"""

from ...core import variables
from ..cases import BASE, CLASSIC, SERIES, Boot, Case
from ..study import Goal, Study


class Swapins(Study):
    program = "swapins"          # programs/measure/swapins.c prints "swapins: key=value ..."
    variables = (variables.T,)   # T= picks cases

    def cases(self, arch, mode):
        for side in (CLASSIC, BASE, SERIES):
            for room in (25, 50):
                yield Case(side, {"room": room}, f"swapins -r {room}")
            yield Case(side, {"room": 75}, "swapins -r 75", Boot(memory_mib=512))

    def goals(self, run):
        for params in run.cases("series"):
            base, series = (run.find(side, **params)["ins"] for side in ("base", "series"))
            yield Goal(f"page-ins, room {params['room']:d}", base, series, 1.05)
