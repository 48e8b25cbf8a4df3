/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's settings and counters, as files in sysfs, procfs and the like. */
#ifndef SELFTEST_KVM_KNOB_UTIL_H
#define SELFTEST_KVM_KNOB_UTIL_H

#include "test_util.h"

#define KNOB_LOCKLESS_AGING	"/sys/module/kvm/parameters/lockless_aging"
#define KNOB_NUMA_BALANCING	"/proc/sys/kernel/numa_balancing"

bool knob_exists(const char *path);
long knob_read(const char *path);

/* Read a file of "key value" lines.  A missing key reads as 0. */
long knob_read_key(const char *path, const char *key);

/* Return whether the kernel took the value. */
bool __printf(2, 3) knob_try(const char *path, const char *fmt, ...);

#define knob_write(path, fmt, ...) \
	TEST_ASSERT(knob_try(path, fmt, ##__VA_ARGS__), "Failed to write '" fmt "' to %s", \
		    ##__VA_ARGS__, path)

/* The process that calls these puts the old values back when it exits. */
void knob_set(const char *path, const char *value);
void knob_set_matching(const char *glob_pattern, const char *value);

#endif /* SELFTEST_KVM_KNOB_UTIL_H */
