# SPDX-License-Identifier: GPL-2.0
"""Have Prometheus's own checker read the metrics that a test has printed."""

import shutil

from ..core import cache, deps, proc
from ..core.settings import Settings

_PREFIX = "# metrics: "


def check(settings: Settings, lines: list[str]) -> str:
    # Installing the package would start a server.
    program = shutil.which("promtool") or cache.once(
        settings.cache.downloads / "promtool",
        lambda new: (deps.download(settings, ["prometheus"]) / "usr/bin/promtool").rename(new))
    metrics = "".join(line.removeprefix(_PREFIX) + "\n" for line in lines
                      if line.startswith(_PREFIX))
    if not metrics:
        return "it printed no metrics"
    status, out, err = proc.attempt([program, "check", "metrics"], stdin=metrics)
    return f"promtool: {proc.first_line(out + err)}" if status else ""
