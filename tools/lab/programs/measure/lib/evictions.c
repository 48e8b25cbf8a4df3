// SPDX-License-Identifier: GPL-2.0-only
/* What evicting a guest's pages takes of KVM: flushes, batches and locks. */
#include <stdio.h>

#include "../../lib/knob.h"
#include "evictions.h"

#define KNOB_KERNEL	"/sys/module/kernel/parameters/lab_"

static const char * const holds[] = { KNOB_KERNEL "mmu_hold", KNOB_KERNEL "rmap_hold" };

/* An architecture that invalidates as it unmaps has the last two. */
static struct counter {
	const char *name;
	const char *vm_stat;
	const char *knob;
	long start;
} counters[] = {
	{ "evicted" },
	{ "flushes", "remote_tlb_flush_requests" },
	{ "batches", "unmap_batches" },
	{ "batch_pages", "unmap_batch_pages" },
	{ "tlbis", .knob = KNOB_KERNEL "tlbis" },
	{ "barriers", .knob = KNOB_KERNEL "barriers" },
};

static long read_counter(struct workload *w, const struct counter *c)
{
	if (c->vm_stat)
		return max(workload_vm_stat(w, c->vm_stat), 0L);
	if (c->knob)
		return knob_exists(c->knob) ? knob_read(c->knob) : 0;

	/* Nothing else swaps on this host. */
	knob_write("/proc/sys/vm/stat_refresh", "1");
	return knob_vmstat("pswpout") + knob_vmstat("pgsteal_file");
}

void evictions_start(struct workload *w)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(counters); i++)
		counters[i].start = read_counter(w, &counters[i]);
	for (i = 0; i < ARRAY_SIZE(holds); i++)
		knob_write(holds[i], "0");
}

void evictions_print(struct workload *w)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(holds); i++)
		printf(" %s=%ld", holds[i] + strlen(KNOB_KERNEL), knob_read(holds[i]));
	for (i = 0; i < ARRAY_SIZE(counters); i++)
		printf(" %s=%ld", counters[i].name,
		       read_counter(w, &counters[i]) - counters[i].start);
}
