# SPDX-License-Identifier: GPL-2.0
"""Boot an emulated host."""
