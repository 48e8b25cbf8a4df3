/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_TRIAL_H
#define LAB_TRIAL_H

#include "../../lib/block.h"
#include "tenant.h"

enum trial_limit {
	LIMIT_MAX,		/* memory.max */
	LIMIT_HIGH,		/* memory.high */
	LIMIT_KSWAPD,		/* none, but the rest of the host's memory is locked */
};

/* One run of a workload. shapes.c says what each shape makes of the size. */
struct trial {
	void (*shape)(const struct trial *trial);
	size_t nr_pages;
	int seed;

	int room_percent;	/* of @nr_pages */
	int swap_percent;	/* memory.swap.max, or 0 for none */
	enum trial_limit limit;
	int swappiness;

	enum workload_owner owner;
	enum tenant_backing backing;
	bool thp;
	bool madv_random;

	const char *pattern;	/* of accesses.c */
	int write_percent;	/* of the pattern's accesses */
	int laps;		/* accesses for each page, or rounds of the shape's work */
};

struct trial_result {
	long warnings;		/* of the kernel */
	long failed_allocations;	/* that the kernel has logged */

	long oom_kills;
	bool lost_write;
	bool hung;

	/* Without any of those three, the figures of the part that is counted. */
	long time_ns;
	long page_ins;
	long pages_in_swap;	/* at its end */
	struct block_io swap;
};

struct trial_result trial_run(const struct trial *trial);

static inline bool trial_completed(const struct trial_result *result)
{
	return !result->oom_kills && !result->lost_write && !result->hung;
}

/* The rest is for the shapes. */

/* The trial's memcg, and a new one inside it. */
const char *trial_memcg(void);
const char *trial_child_memcg(const char *name);

/* Create the tenants' file, of which @nr_filled pages have contents. */
void trial_create_file(size_t nr_pages, size_t nr_filled, bool read_ahead);

/* Make memory short. @nr_resident is how much the tenants have touched so far. */
void trial_limit(size_t nr_resident);

/* Ask memory.reclaim for @nr_pages. It may find less. */
void trial_reclaim(long nr_pages);

/*
 * Leave sleeps out of the time, as with a disk. Beside a little dirty page cache, reclaim waits
 * 100 ms in about one trial of ten, on any kernel, and that is as long as the trial itself.
 */
void trial_ignore_sleeps(void);

/* What follows is counted, up to the end of the shape. */
void trial_count(void);

#endif /* LAB_TRIAL_H */
