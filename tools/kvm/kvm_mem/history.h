/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_HISTORY_H
#define KVM_MEM_HISTORY_H

#include "chunk.h"

/* Pages of a higher rank are taken first, and those of rank 0 not at all. */
#define NR_RANKS	132

/* What reclaim remembers of a VM's pages, from round to round. */
struct history {
	void *blocks;		/* for tsearch() */
	unsigned int round;
};

/* Which idle pages get a rank. */
struct eligible {
	unsigned int rounds;	/* those idle for at least so many */
	bool expected;		/* even if they are expected back */
};

size_t history_update(struct history *history, const struct chunk *chunk);
void history_rank(struct history *history, const struct chunk *chunk, struct eligible eligible,
		  u8 *ranks);
unsigned int history_set_taken(struct history *history, const struct chunk *chunk,
			       const bool *pages);
bool history_is_unclear(struct history *history, const struct chunk *chunk, size_t first);
void history_clear(struct history *history);

#endif /* KVM_MEM_HISTORY_H */
