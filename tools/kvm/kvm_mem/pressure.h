/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_PRESSURE_H
#define KVM_MEM_PRESSURE_H

#include "vm.h"

/* The counters that show a VM to be short of memory, at one time. */
struct pressure {
	double time;
	/* They are those of its memory cgroup. Otherwise the stalls are unknown. */
	bool of_memcg;
	bool has_stalls;
	u64 resident;		/* bytes */
	u64 page_ins;
	u64 evictions;		/* pages that the kernel has taken unasked */
	double stalled;		/* seconds */
};

struct pressure pressure_read(struct vm *vm);
struct pressure pressure_report(struct vm *vm);
struct pressure pressure_since(struct vm *vm, const struct pressure *then);
double pressure_page_in_percent(const struct pressure *change, double period);

#endif /* KVM_MEM_PRESSURE_H */
