# SPDX-License-Identifier: GPL-2.0
"""The tarball and the Debian package."""
