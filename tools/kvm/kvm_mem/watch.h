/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_WATCH_H
#define KVM_MEM_WATCH_H

#include "chunk.h"

/* Huge pages that KVM maps in base pages, so that each has an accessed bit. */
struct watch;

/* A huge page is worth keeping whole if seven eighths of it are in use. */
static inline bool is_dense(size_t used_pages)
{
	return used_pages >= huge_pages - huge_pages / 8;
}

bool watch_is_possible(void);
bool watch_add(struct watch **watch, const struct chunk *chunk, size_t first);
void watch_refine(struct watch *watch, struct chunk *chunk);
void watch_end(struct watch *watch);

#endif /* KVM_MEM_WATCH_H */
