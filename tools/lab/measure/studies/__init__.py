# SPDX-License-Identifier: GPL-2.0
"""A study a file. docs/lab.md says how to add one."""
