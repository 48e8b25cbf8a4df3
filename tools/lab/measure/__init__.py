# SPDX-License-Identifier: GPL-2.0
"""Studies: take samples, save them and compare them."""
