# SPDX-License-Identifier: GPL-2.0
"""Processes, files, the cache, packages and platforms."""
