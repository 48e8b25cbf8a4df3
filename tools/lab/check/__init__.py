# SPDX-License-Identifier: GPL-2.0
"""Lint, and the checks before posting."""
