/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The secondary MMU's side of watching huge pages.
 * See Documentation/mm/thp_watch.rst.
 */
#ifndef _LINUX_THP_WATCH_H
#define _LINUX_THP_WATCH_H

#include <linux/types.h>
#include <linux/workqueue.h>

struct mm_struct;

/**
 * struct thp_watcher - a secondary MMU that maps watched huge pages in base pages
 * @mm: The address space, which must not be freed while the watcher is registered.
 * @next_range: Finds the first range of addresses that the secondary MMU may map
 *	and that ends above *@start, or returns false. It may sleep.
 */
struct thp_watcher {
	struct mm_struct *mm;
	bool (*next_range)(struct thp_watcher *watcher, unsigned long *start, unsigned long *end);

	/* private: all but @link belong to @work */
	struct list_head link;
	struct delayed_work work;

	/* The oldest comes first. */
	struct list_head watches;
	unsigned long nr_watches;
	/* How many more it may start without paying. */
	unsigned long credit;
	/* How many jiffies the last dense huge page took to prove so, or 0. */
	unsigned long fill_time;
	unsigned long last_short;
	bool was_short;

	/* A pass over @mm goes from @pass_start to the top, and from 0 back there. */
	unsigned int pass;
	unsigned long pass_start;
	unsigned long cursor;
	bool wrapped;
	/* This pass has started a watch. */
	bool found;
	unsigned long rest_until;
};

#ifdef CONFIG_THP_WATCH
void thp_watcher_register(struct thp_watcher *watcher);
void thp_watcher_unregister(struct thp_watcher *watcher);
bool thp_pfn_is_watched(unsigned long pfn);
#else
static inline bool thp_pfn_is_watched(unsigned long pfn)
{
	return false;
}
#endif

#endif /* _LINUX_THP_WATCH_H */
