# SPDX-License-Identifier: GPL-2.0
#
# Read after the Makefile of the cgroup selftests, which ignores EXTRA_CFLAGS.

LDFLAGS += -static -Wl,--wrap=open,--wrap=ftruncate

$(TEST_GEN_PROGS): ../kvm/lab/cgroup/tmpfile.c
