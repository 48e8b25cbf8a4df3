/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_WINDOW_H
#define KVM_MEM_WINDOW_H

#include "chunk.h"
#include "pressure.h"

enum page_state {
	PAGE_ABSENT,
	PAGE_USED,
	PAGE_MAYBE_USED,	/* some page of its folio was */
	PAGE_MERGED,		/* used, maybe by another process that KSM shares it with */
	PAGE_KEPT,		/* idle, but not to be paged out */
	PAGE_COLD,
	NR_PAGE_STATES
};

static inline bool is_used(enum page_state state)
{
	return state == PAGE_USED || state == PAGE_MAYBE_USED;
}

static inline bool is_idle(enum page_state state)
{
	return state == PAGE_KEPT || state == PAGE_COLD;
}

/* The time for which a VM's use of its pages is looked at. */
struct window {
	double opened;
	struct pressure pressure;	/* at that time */
	int inbox;			/* see peers.c */
	struct watch *watch;

	/* What windows_read() has found. */
	double seconds;
	u64 bytes[NR_PAGE_STATES];
};

/* Whether to look inside the huge page at @first. */
typedef bool watch_filter(struct chunk *chunk, size_t first);

void window_require(void);
void windows_open(struct vm *vms);
void window_watch(struct vm *vm, watch_filter *filter);
void windows_read(struct vm *vms, chunk_fn *observer);
void window_walk(struct vm *vm, chunk_fn *fn, void *arg);
void window_recheck(struct chunk *chunk, const bool *pages);
void window_close(struct vm *vm);

#endif /* KVM_MEM_WINDOW_H */
