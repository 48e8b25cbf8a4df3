# SPDX-License-Identifier: GPL-2.0
"""The lab: fetches, patches, builds, boots and tests kernels."""
