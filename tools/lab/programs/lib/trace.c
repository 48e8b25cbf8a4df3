// SPDX-License-Identifier: GPL-2.0-only
/* A tracefs instance of the calling process. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "knob.h"
#include "kselftest.h"
#include "test_util.h"
#include "trace.h"

static char instance[64];
static pid_t owner;

static void trace_remove(void)
{
	if (getpid() == owner)
		rmdir(instance);
}

/* The instance starts off, with no event, and is removed on exit. */
void trace_create_for_all(void)
{
	owner = getpid();
	snprintf(instance, sizeof(instance), "/sys/kernel/tracing/instances/lab%d", owner);
	__TEST_REQUIRE(!mkdir(instance, 0700), "Cannot create %s", instance);
	atexit(trace_remove);

	trace_off();
	trace_set("buffer_size_kb", "8192");
}

/* The same, for the events of the calling thread alone. */
void trace_create(void)
{
	char tid[16];

	trace_create_for_all();
	snprintf(tid, sizeof(tid), "%d", gettid());
	trace_set("set_event_pid", tid);
}

bool trace_try(const char *file, const char *value)
{
	return !cg_write(instance, file, (char *)value);
}

void trace_set(const char *file, const char *value)
{
	TEST_ASSERT(trace_try(file, value), "Cannot write '%s' to %s/%s", value, instance, file);
}

/* Enable @event, as in "kvm/kvm_age_hva". @filter can be NULL. */
void trace_event(const char *event, const char *filter)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/events/%s", instance, event);
	__TEST_REQUIRE(!access(path, F_OK), "This kernel has no tracepoint %s", event);

	if (filter) {
		snprintf(path, sizeof(path), "events/%s/filter", event);
		trace_set(path, filter);
	}
	snprintf(path, sizeof(path), "events/%s/enable", event);
	trace_set(path, "1");
}

void trace_on(void)
{
	trace_set("tracing_on", "1");
}

void trace_off(void)
{
	trace_set("tracing_on", "0");
}

/* The number of events so far, whether or not the buffer has kept them. */
long trace_count(void)
{
	char path[PATH_MAX];
	long count = 0;
	int cpu;

	for (cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		snprintf(path, sizeof(path), "%s/per_cpu/cpu%d/stats", instance, cpu);
		count += knob_read_key(path, "entries:") + knob_read_key(path, "overrun:");
	}
	return count;
}

/* Return the events so far as text, and forget them. None may be missing. */
FILE *trace_consume(void)
{
	FILE *in, *out = tmpfile();
	unsigned long kept, written;
	char path[PATH_MAX], line[512];

	snprintf(path, sizeof(path), "%s/trace", instance);
	in = fopen(path, "r");
	TEST_ASSERT(in && out, "Cannot copy %s", path);

	while (fgets(line, sizeof(line), in)) {
		if (line[0] != '#')
			fputs(line, out);
		else if (sscanf(line, "# entries-in-buffer/entries-written: %lu/%lu",
				&kept, &written) == 2)
			TEST_ASSERT(kept == written, "The trace buffer overflowed");
	}
	fclose(in);

	/* Truncation empties the buffer. */
	in = fopen(path, "w");
	TEST_ASSERT(in, "Cannot empty %s", path);
	fclose(in);

	rewind(out);
	return out;
}
