/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_ROOM_H
#define LAB_ROOM_H

#include "test_util.h"

/* Reclaim @memcg down to @nr_pages, and keep it there. */
void room_limit(const char *memcg, long nr_pages);

/* Set the limit alone, so that the kernel reclaims as it does for a charge. */
void room_set_max(const char *memcg, long nr_pages);

/* Reclaim @memcg down to @nr_pages through memory.reclaim, and set no limit. */
void room_reclaim_to(const char *memcg, long nr_pages);

/*
 * Lock all free memory and @nr_pages more, which kswapd has to find. Further calls
 * add to it. The caller ends up in @memcg, or in the root cgroup if that is NULL.
 */
void room_take_from_host(const char *memcg, long nr_pages);

/* The classic LRU balances its lists by the statistics of the memcg that is short. */
void room_flush_stats(const char *memcg);

/* Undo room_limit() or room_take_from_host(). */
void room_give_back(const char *memcg);

long room_resident(char *mem, size_t nr_pages);

#endif /* LAB_ROOM_H */
