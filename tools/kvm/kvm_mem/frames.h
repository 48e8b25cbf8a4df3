/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_FRAMES_H
#define KVM_MEM_FRAMES_H

#include "util.h"

enum frame_state {
	FRAME_UNKNOWN,		/* not in the set */
	FRAME_UNREAD,
	FRAME_UNTRACKED,	/* not memory that the kernel tracks */
	FRAME_USED,
	FRAME_USED_LARGE,	/* or another page of its folio was */
	FRAME_USED_MERGED,	/* by any of the processes that KSM shares it among */
	FRAME_IDLE,
	FRAME_IDLE_KEPT,	/* unevictable, or off the LRU */
};

struct frames {
	/* Physical addresses can have huge holes. */
	struct frame_block ***groups;
	size_t nr_groups;
};

#define FRAMES_READ	1
#define FRAMES_MARK	2

void frames_require(void);
void frames_clear(struct frames *set);
void frames_add(struct frames *set, u64 pfn);
void frames_visit(struct frames *set, int actions);
enum frame_state frame_state(struct frames *set, u64 pfn);

#endif /* KVM_MEM_FRAMES_H */
