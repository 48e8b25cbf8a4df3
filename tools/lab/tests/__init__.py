# SPDX-License-Identifier: GPL-2.0
"""Tests of the lab itself, on a tiny fake kernel."""
