# SPDX-License-Identifier: GPL-2.0
"""Have Prometheus's own checker read the metrics that a test has printed, and the alerts."""

import re
import shutil
from pathlib import Path

from ..build import tool
from ..core import cache, deps, platforms, proc
from ..core.settings import Settings

_PREFIX = "# metrics: "


def _complaint(settings: Settings, *args: str | Path, stdin: str = "") -> str:
    # Installing the package would start a server.
    program = shutil.which("promtool") or cache.once(
        settings.cache.downloads / "promtool",
        lambda new: (deps.download(settings, ["prometheus"]) / "usr/bin/promtool").rename(new))
    status, out, err = proc.attempt([program, "check", *args], stdin=stdin)
    return f"promtool: {' '.join((out + err).split())}" if status else ""


def _metrics(lines: list[str]) -> str:
    return "".join(line.removeprefix(_PREFIX) + "\n" for line in lines if line.startswith(_PREFIX))


def check(settings: Settings, lines: list[str]) -> str:
    if not _metrics(lines):
        return "it printed no metrics"
    return _complaint(settings, "metrics", stdin=_metrics(lines))


def check_with_alerts(settings: Settings, lines: list[str]) -> str:
    """For a test on x86 that prints the service's metrics. The alerts may use no others."""
    if complaint := check(settings, lines):
        return complaint
    alerts = tool.install(settings, platforms.ARCHES["x86"]) / "usr/share/kvm_mem/alerts.yml"
    printed = re.findall(r"^kvm_mem_\w+", _metrics(lines), re.M)
    for name in re.findall(r"kvm_mem_\w+", alerts.read_text()):
        if name not in printed:
            return f"an alert uses {name}, which was not printed"
    return _complaint(settings, "rules", alerts)
