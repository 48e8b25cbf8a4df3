# SPDX-License-Identifier: GPL-2.0
"""The patches, stored and as a tree."""
