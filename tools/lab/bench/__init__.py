# SPDX-License-Identifier: GPL-2.0
"""Real Linux guests on a host that is short of memory."""
