// SPDX-License-Identifier: GPL-2.0-only
/* The host kernel's counters, and the features that disturb a guest's memory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "knob.h"

#define DEBUGFS		"/sys/kernel/debug/"

static __thread int fail_nth_fd = -1;

long knob_vmstat(const char *key)
{
	return knob_read_key("/proc/vmstat", key);
}

void knob_start_ksm(void)
{
	knob_set(KNOB_KSM "pages_to_scan", "128");
	knob_set(KNOB_KSM "sleep_millisecs", "20");
	/* Or it would learn to pass over pages that the guests keep unmerging. */
	knob_set(KNOB_KSM "smart_scan", "0");
	knob_set(KNOB_KSM "run", "1");
}

/* By default, the scanner ignores a task until it has run for a second. */
void knob_start_numa_balancing(void)
{
	knob_set(DEBUGFS "sched/numa_balancing/scan_delay_ms", "20");
	knob_set(DEBUGFS "sched/numa_balancing/scan_period_min_ms", "20");
	knob_set(DEBUGFS "sched/numa_balancing/scan_period_max_ms", "100");
	knob_set(KNOB_NUMA_BALANCING, "1");
}

void knob_allow_failed_allocations(void)
{
	/* A verbose failure dumps the stack, and would pass for a kernel warning. */
	knob_set(DEBUGFS "failslab/verbose", "0");
	knob_set(DEBUGFS "failslab/ignore-gfp-wait", "N");
	knob_set(DEBUGFS "fail_page_alloc/verbose", "0");
	knob_set(DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N");
	knob_set(DEBUGFS "fail_page_alloc/min-order", "0");
}

/* The file stays open, as opening it allocates. */
void knob_fail_nth(int n)
{
	char text[16];

	if (fail_nth_fd < 0)
		fail_nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	TEST_ASSERT(pwrite(fail_nth_fd, text, sprintf(text, "%d", n), 0) > 0,
		    "Cannot write to fail-nth");
}

bool knob_failed(void)
{
	char left[16] = "";

	TEST_ASSERT(pread(fail_nth_fd, left, sizeof(left) - 1, 0) > 0, "Cannot read fail-nth");
	knob_fail_nth(0);
	return !atoi(left);
}
