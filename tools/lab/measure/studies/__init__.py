# SPDX-License-Identifier: GPL-2.0
"""A study a file. tools/lab/__init__.py says how to add one."""
