/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_MEMORY_H
#define KVM_MEM_MEMORY_H

#include "vm.h"

/* Of a VM's process, in bytes. */
struct memory {
	u64 resident, swapped, huge;
	u64 pinned;
	u64 of_files;	/* resident, and not backed by swap */
};

/* A line of /proc/PID/maps, and what smaps adds to it. */
struct mapping {
	unsigned long start, end;
	u64 offset;
	bool accessible, shared;

	u64 resident, huge;
	bool locked;
	bool asks_for_huge;	/* by MADV_HUGEPAGE */
	bool may_be_huge;	/* by that, or by the host's settings */
};

size_t mappings_read(struct vm *vm, bool details, struct mapping **mappings);
struct memory memory_report(struct vm *vm);
u64 memory_resident(struct vm *vm);

#endif /* KVM_MEM_MEMORY_H */
