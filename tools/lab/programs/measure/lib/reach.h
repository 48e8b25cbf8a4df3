/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_REACH_H
#define LAB_REACH_H

#include "../../lib/huge.h"
#include "../../lib/workload.h"
#include "accesses.h"

/* Sums over the samples so far. */
struct reach {
	long nr_samples;
	long accesses;
	long accesses_served;	/* by a huge mapping */
	long mapped;		/* huge pages in the state HUGE_MAPPED */
	long watched;
	long dense_mapped;	/* those of @mapped that the trace uses in full */
	long kvm_mappings;
	struct huge_counters counters_at_start;
};

void reach_start(struct reach *reach);

/* Look at each huge page, and weigh it by @count accesses from number @first on. */
void reach_sample(struct reach *reach, struct workload *w, const struct accesses *trace,
		  size_t first, size_t count);

/* As " key=value" fields of the caller's result line. */
void reach_print(struct reach *reach, struct workload *w, const struct accesses *trace);

#endif /* LAB_REACH_H */
