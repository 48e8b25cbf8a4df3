/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_PAGEOUT_H
#define KVM_MEM_PAGEOUT_H

#include "chunk.h"

/* In bytes. */
struct yield {
	u64 asked;
	u64 unmapped;	/* what has left the VM */
	u64 cached;	/* of that, what is safe in swap, but still in memory */
	u64 gained;	/* what the host has got, after zram's or zswap's share */
};

struct yield page_out(struct chunk *chunk, bool *pages);

#endif /* KVM_MEM_PAGEOUT_H */
