/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _MM_THP_WATCH_H
#define _MM_THP_WATCH_H

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/refcount.h>

/**
 * struct thp_watch - what is known of one watched huge page
 * @link: For the owner, which is whoever started the watch.
 * @pass: For the owner too.
 * @overdue: Set by the owner, without a lock: a dense huge page would have filled by now.
 * @refs: The owner's reference, and reclaim's while it judges the folio.
 * @pfn: The folio's first frame. A watch holds no reference to its folio, which
 *	can be split, migrated or freed at any time. That ends the watch.
 * @started: In jiffies.
 * @looked: When the accessed bits were last read, in jiffies.
 * @outcome: The event to count when the owner is done with the watch.
 * @measuring: The owner wants @seen, and reclaim must not split the folio for it.
 * @uneven: Some pages are known to be used much more often than others.
 * @used: A page has been used since reclaim last came by.
 * @nr_busy: How often a split has found the folio busy.
 * @nr_seen: The weight of @seen.
 * @nr_judged: @nr_seen when reclaim could last have split the folio.
 * @seen: A bit for each page that has been used since the start.
 *
 * What changes, and is not the owner's, is protected by the folio lock.
 */
struct thp_watch {
	struct list_head link;
	unsigned int pass;
	bool overdue;
	refcount_t refs;
	unsigned long pfn;
	unsigned long started;
	unsigned long looked;
	enum vm_event_item outcome;
	bool measuring;
	bool uneven;
	bool used;
	u8 nr_busy;
	unsigned int nr_seen;
	unsigned int nr_judged;
	unsigned long seen[];
};

static inline bool folio_is_watched(const struct folio *folio)
{
	return IS_ENABLED(CONFIG_THP_WATCH) && folio_test_large(folio) && folio_test_watched(folio);
}

/* mm/vmscan.c */
bool thp_watch_enabled(void);

/* mm/thp_watch.c */
bool folio_can_be_watched(struct folio *folio);
struct thp_watch *thp_watch_start(struct folio *folio, bool measuring);
bool thp_watch_is_over(struct thp_watch *watch);
void thp_watch_update(struct thp_watch *watch, bool wait);
void thp_watch_save(struct folio *folio);
enum vm_event_item thp_watch_finish(struct thp_watch *watch);

enum thp_verdict {
	THP_USED,	/* Activate it. */
	THP_UNDECIDED,	/* Keep it, and come back to it before what was activated. */
	THP_UNUSED,	/* Go on as with any other folio. */
};

enum thp_verdict thp_watch_judge(struct folio *folio, bool may_split, struct list_head *unused,
				 struct list_head *used);

/* mm/thp_watcher.c */
bool thp_watchers_exist(void);
void thp_watchers_wake(bool urgent);

/* mm/thp_pressure.c */
bool thp_pressure_has_credit(struct mem_cgroup *memcg);
void thp_pressure_spend_credit(struct mem_cgroup *memcg);
bool thp_pressure_is_short(struct mem_cgroup *memcg);

#ifdef CONFIG_THP_WATCH
void thp_pressure_reclaim(struct mem_cgroup *target);
void thp_pressure_page_in(struct folio *folio);
bool thp_pressure_mm_is_short(struct mm_struct *mm);
#else
static inline void thp_pressure_reclaim(struct mem_cgroup *target)
{
}

static inline void thp_pressure_page_in(struct folio *folio)
{
}

static inline bool thp_pressure_mm_is_short(struct mm_struct *mm)
{
	return false;
}
#endif

#endif /* _MM_THP_WATCH_H */
