// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a memcg's VMs cost the host: reclaim, swapping and waits for mmu_lock.
 *
 * No event that is traced here occurs once a page or once a notifier call, so
 * a kernel that makes fewer calls gains nothing from the tracing.
 *
 * reclaim_ms is the time that any task spent on a CPU between the memcg's
 * mm_vmscan_memcg_reclaim_begin and _end or, if the whole host is short, in kswapd
 * and in direct reclaim. It includes aging, unmapping, zram's compression and
 * interrupts, but not swapping in. lock_wait_ms and lock_waits are from the
 * contention tracepoints, for each VM's mmu_lock and any waiter.
 *
 * Linux 6.12 tells neither reclaim nor swapping by memcg, so its figures are the
 * whole host's. x86 has none for the lock there, as struct kvm is vmalloc()ed.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "async.h"
#include "cgroup_util.h"
#include "knob.h"
#include "meter.h"
#include "trace.h"

#define MAX_VMS		4096
#define MAX_THREADS	4096
/* A line of the trace starts with the task's name, padded, and a dash. */
#define PID_COLUMN	17

struct counter {
	const char *name;
	const char *keys[3];	/* of memory.stat, summed */
	long value;
};

/* Pages of zeroes leave memory as others do, but are counted apart. */
static struct counter counters[] = {
	{ "swap_in", { "pswpin", "swpin_zero", "zswpin" } },
	{ "swap_out", { "pswpout", "swpout_zero", "zswpout" } },
	{ "refaults", { "workingset_refault_anon", "workingset_refault_file" } },
	{ "thp_out", { "thp_swpout", "thp_swpout_fallback" } },
	{ "thp_faults", { "thp_fault_alloc", "thp_collapse_alloc" } },
};

struct thread {
	int pid;
	bool reclaiming;
	double running_since;
	double waiting_since;
};

struct totals {
	u64 mmu_locks[MAX_VMS];
	struct thread threads[MAX_THREADS];
	int nr_vms, nr_threads;
	double reclaim, wait;
	long waits, async_faults;
};

static char stat_path[PATH_MAX] = "/proc/vmstat";
static bool by_memcg;

/* mmu_lock is the first member of struct kvm, whose allocator may be inlined. */
static void trace_new_vms(void)
{
	static const char * const allocators[] = {
		"kvm_arch_alloc_vm", "kvm_create_vm", "kvm_dev_ioctl",
	};
	char filter[256] = "bytes_req >= 1024 && (call_site == 0", test[64];
	int i;

	for (i = 0; i < ARRAY_SIZE(allocators); i++) {
		sprintf(test, "call_site.function == %s", allocators[i]);
		if (trace_try("events/kmem/kmalloc/filter", test))
			strcat(strcat(filter, " || "), test);
	}
	/* Only a space ends the name of a function. */
	trace_event("kmem/kmalloc", strcat(filter, " )"));
}

static void read_counters(void)
{
	struct counter *c;
	int i;

	for (c = counters; c < counters + ARRAY_SIZE(counters); c++) {
		c->value = -c->value;
		for (i = 0; i < ARRAY_SIZE(c->keys) && c->keys[i]; i++)
			c->value += knob_read_key(stat_path, c->keys[i]);
	}
}

void meter_start(const char *memcg, bool host_is_short)
{
	struct stat status;
	char filter[64];

	TEST_ASSERT(!stat(memcg, &status), "Cannot find %s", memcg);
	sprintf(filter, "memcg_id == %lu", status.st_ino);

	/* Workers reclaim for the memcg too, as in an asynchronous page fault. */
	trace_create_for_all();
	trace_set("trace_clock", "mono");
	trace_set("options/hash-ptr", "0");
	trace_new_vms();
	by_memcg = trace_try("events/vmscan/mm_vmscan_memcg_reclaim_begin/filter", filter);
	if (by_memcg)
		snprintf(stat_path, sizeof(stat_path), "%s/memory.stat", memcg);
	trace_event("vmscan/mm_vmscan_memcg_reclaim_begin", NULL);
	trace_event("vmscan/mm_vmscan_memcg_reclaim_end", by_memcg ? filter : NULL);
	if (host_is_short) {
		trace_event("vmscan/mm_vmscan_direct_reclaim_begin", NULL);
		trace_event("vmscan/mm_vmscan_direct_reclaim_end", NULL);
		trace_event("vmscan/mm_vmscan_kswapd_wake", NULL);
	}
	trace_event("sched/sched_switch", NULL);
	/* LCB_F_SPIN without LCB_F_MUTEX: spinlocks and rwlocks. */
	trace_event("lock/contention_begin", "flags & 1 && !(flags & 32)");
	trace_event("lock/contention_end", NULL);
	trace_try("events/" ASYNC_FAULT_EVENT "/enable", "1");
	meter_restart();
}

void meter_restart(void)
{
	struct counter *c;

	for (c = counters; c < counters + ARRAY_SIZE(counters); c++)
		c->value = 0;
	read_counters();
	trace_on();
}

void meter_stop(void)
{
	trace_off();
	read_counters();
}

static struct thread *find_thread(struct totals *t, int pid, bool add)
{
	int i;

	for (i = 0; i < t->nr_threads; i++) {
		if (t->threads[i].pid == pid)
			return &t->threads[i];
	}
	if (!add)
		return NULL;

	TEST_ASSERT(i < MAX_THREADS, "Too many threads");
	t->threads[i].pid = pid;
	t->nr_threads++;
	return &t->threads[i];
}

static bool is_mmu_lock(struct totals *t, const char *text)
{
	u64 address = strtoull(text, NULL, 16);
	int i;

	for (i = 0; i < t->nr_vms; i++) {
		if (t->mmu_locks[i] == address)
			return true;
	}
	return false;
}

/* What follows @word in @text, or NULL. */
static const char *after(const char *text, const char *word)
{
	const char *found = strstr(text, word);

	return found ? found + strlen(word) : NULL;
}

/* The seconds at the end of the line's prefix, "NAME-PID [CPU] FLAGS SECONDS: ". */
static double event_time(const char *line)
{
	const char *p = strchr(line + PID_COLUMN, ':');

	TEST_ASSERT(p, "Cannot parse '%s'", line);
	while (*--p != ' ')
		;
	return atof(p);
}

static void account(struct totals *t, const char *line)
{
	int pid = atoi(line + PID_COLUMN);
	double now = event_time(line);
	struct thread *thread = find_thread(t, pid, false);
	const char *field;

	if (strstr(line, ": sched_switch: ")) {
		if (thread && thread->reclaiming)
			t->reclaim += now - thread->running_since;
		thread = find_thread(t, atoi(after(line, " next_pid=")), false);
		if (thread)
			thread->running_since = now;
	} else if (strstr(line, "_reclaim_begin: ")) {
		thread = find_thread(t, pid, true);
		thread->reclaiming = true;
		thread->running_since = now;
	} else if (strstr(line, ": mm_vmscan_kswapd_wake: ")) {
		/* kswapd does nothing else, so this has no end. */
		thread = find_thread(t, pid, true);
		if (!thread->reclaiming)
			thread->running_since = now;
		thread->reclaiming = true;
	} else if (strstr(line, "_reclaim_end: ")) {
		if (thread && thread->reclaiming) {
			t->reclaim += now - thread->running_since;
			thread->reclaiming = false;
		}
	} else if (strstr(line, ": kvm_try_async_get_page: ")) {
		t->async_faults++;
	} else if (strstr(line, ": kmalloc: ")) {
		TEST_ASSERT(t->nr_vms < MAX_VMS, "Too many VMs");
		t->mmu_locks[t->nr_vms++] = strtoull(after(line, " ptr="), NULL, 16);
	}

	field = after(line, ": contention_begin: ");
	if (field && is_mmu_lock(t, field))
		find_thread(t, pid, true)->waiting_since = now;

	field = after(line, ": contention_end: ");
	if (field && is_mmu_lock(t, field) && thread && thread->waiting_since) {
		t->wait += now - thread->waiting_since;
		t->waits++;
		thread->waiting_since = 0;
	}
}

void meter_print(void)
{
	static struct totals totals;
	FILE *trace = trace_consume();
	char line[512];
	int i;

	while (fgets(line, sizeof(line), trace))
		account(&totals, line);
	fclose(trace);
	TEST_ASSERT(totals.nr_vms || !by_memcg, "The allocation of struct kvm was not traced");

	printf(" reclaim_ms=%.3f async_faults=%ld", totals.reclaim * 1e3, totals.async_faults);
	if (totals.nr_vms)
		printf(" lock_wait_ms=%.3f lock_waits=%ld", totals.wait * 1e3, totals.waits);
	for (i = 0; i < ARRAY_SIZE(counters); i++)
		printf(" %s=%ld", counters[i].name, counters[i].value);
}
