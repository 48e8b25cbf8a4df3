// SPDX-License-Identifier: GPL-2.0-only
/*
 * How far huge mappings reach during a replay. An emulator cannot time a miss
 * in the TLB, so this counts the accesses that would be spared one.
 */
#include <stdio.h>
#include <stdlib.h>

#include "reach.h"

static enum huge_state state_of(struct workload *w, size_t huge_page)
{
	return huge_state_of(w->mem + huge_page * huge_page_pages() * w->page_size);
}

void reach_start(struct reach *reach)
{
	*reach = (struct reach) { .counters_at_start = huge_counters_read() };
}

void reach_sample(struct reach *reach, struct workload *w, const struct accesses *trace,
		  size_t first, size_t count)
{
	size_t nr_huge_pages = w->nr_pages / huge_page_pages(), i;
	enum huge_state states[nr_huge_pages];

	for (i = 0; i < nr_huge_pages; i++) {
		states[i] = state_of(w, i);
		if (states[i] == HUGE_WATCHED)
			reach->watched++;
		if (states[i] == HUGE_MAPPED)
			reach->mapped++;
		if (states[i] == HUGE_MAPPED && trace->dense && trace->dense[i])
			reach->dense_mapped++;
	}

	for (i = first; i < min(first + count, trace->length); i++) {
		reach->accesses++;
		if (states[trace->pages[i] / huge_page_pages()] == HUGE_MAPPED)
			reach->accesses_served++;
	}

	if (w->vm)
		reach->kvm_mappings += huge_kvm_mappings(w->vm);
	reach->nr_samples++;
}

static void print_dense(struct reach *reach, struct workload *w, const struct accesses *trace)
{
	long dense = 0, whole = 0, mapped = 0;
	size_t i;

	for (i = 0; i < w->nr_pages / huge_page_pages(); i++) {
		enum huge_state state = state_of(w, i);

		if (!trace->dense[i])
			continue;
		dense++;
		if (state != HUGE_SPLIT)
			whole++;
		if (state == HUGE_MAPPED)
			mapped++;
	}
	printf(" dense=%ld dense_whole=%ld dense_mapped=%ld mean_dense_mapped=%.2f", dense, whole,
	       mapped, (double)reach->dense_mapped / reach->nr_samples);
}

void reach_print(struct reach *reach, struct workload *w, const struct accesses *trace)
{
	struct huge_counters rise = huge_counters_since(reach->counters_at_start);
	double nr_samples = reach->nr_samples;

	printf(" served_percent=%.1f mean_mapped=%.2f mean_watched=%.2f",
	       100.0 * reach->accesses_served / reach->accesses, reach->mapped / nr_samples,
	       reach->watched / nr_samples);
	if (w->vm && huge_kvm_mappings(w->vm) >= 0)
		printf(" mean_kvm_mapped=%.2f", reach->kvm_mappings / nr_samples);
	if (trace->dense)
		print_dense(reach, w, trace);
	if (huge_kernel_watches())
		printf(" watch_start=%ld watch_keep=%ld watch_split=%ld watch_cancel=%ld",
		       rise.start, rise.keep, rise.split, rise.cancel);
}
