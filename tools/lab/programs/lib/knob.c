// SPDX-License-Identifier: GPL-2.0-only
/* The host kernel's counters, and the features that disturb a guest's memory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "knob.h"

#define DEBUGFS		"/sys/kernel/debug/"

struct saved_knob {
	const char *path;
	char value[32];
	pid_t owner;
	struct saved_knob *next;
};

static struct saved_knob *saved;
static __thread int fail_nth_fd = -1;

bool knob_exists(const char *path)
{
	return !access(path, F_OK);
}

long knob_read(const char *path)
{
	char text[32];

	TEST_ASSERT(read_text(path, text, sizeof(text)) > 0, "Cannot read %s", path);
	return strtol(text, NULL, 0);
}

/* Read a file of "key value" lines. A missing key reads as 0. */
long knob_read_key(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	size_t len = strlen(key);
	char line[128];
	long value = 0;

	TEST_ASSERT(file, "Cannot read %s", path);
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, len) && line[len] == ' ')
			value = atol(line + len);
	}
	fclose(file);
	return value;
}

long knob_vmstat(const char *key)
{
	return knob_read_key("/proc/vmstat", key);
}

bool knob_try(const char *path, const char *fmt, ...)
{
	char text[64];
	va_list ap;
	int len;

	va_start(ap, fmt);
	len = vsnprintf(text, sizeof(text), fmt, ap);
	va_end(ap);

	return write_text(path, text, len) == len;
}

static void restore_knobs(void)
{
	for (; saved && saved->owner == getpid(); saved = saved->next)
		knob_try(saved->path, "%s", saved->value);
}

void knob_set(const char *path, const char *value)
{
	struct saved_knob *knob = malloc(sizeof(*knob));

	TEST_ASSERT(knob && read_text(path, knob->value, sizeof(knob->value)) > 0,
		    "Cannot read %s", path);
	if (!saved)
		atexit(restore_knobs);
	knob->path = path;
	knob->owner = getpid();
	knob->next = saved;
	saved = knob;

	TEST_ASSERT(knob_try(path, "%s", value), "Cannot write '%s' to %s", value, path);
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
