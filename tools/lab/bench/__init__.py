# SPDX-License-Identifier: GPL-2.0
"""make bench and make report: real Linux guests on a host that is short of memory."""

from .reporting import main as report
from .runner import main as run

__all__ = ["report", "run"]
