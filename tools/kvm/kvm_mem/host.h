/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_HOST_H
#define KVM_MEM_HOST_H

#include "util.h"

/* In bytes. */
struct host_memory {
	u64 total;
	/* With the pages that are safe in swap and mapped by nobody, which go first. */
	u64 available;
	u64 swap_total, swap_used;
};

struct host_memory host_memory(void);
u64 host_compressed_bytes(void);

#endif /* KVM_MEM_HOST_H */
