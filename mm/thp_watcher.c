// SPDX-License-Identifier: GPL-2.0
/*
 * Choose the huge pages to watch while memory is short.
 *
 * Each secondary MMU has a work item for this. Reclaim could not do it: huge
 * pages in use are promoted before it reaches them, and it may not come back to
 * end a watch.
 */
#include <linux/mm.h>
#include <linux/pagewalk.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/swap.h>
#include <linux/thp_watch.h>

#include "swap.h"
#include "thp_watch.h"

/* A shortage begins with this part of a guest watched, and never has more than that part. */
#define FIRST_PART	16
#define MAX_PART	4
/* Both are at least this much, whose base mappings cost little. */
#define MIN_WATCHED	SZ_64M

/* So watching spreads for as long as more than one watch in three ends in a split. */
#define SPLIT_REWARD	3

/* A huge page that takes this many times as long as a dense one did gets no more laps. */
#define OVERDUE_FACTOR	4

/* A memcg that reclaim holds at its protection is short only now and then. */
#define GRACE_PERIOD		(5 * HZ)

#define MAX_LOOK_INTERVAL	(8 * HZ)
#define WAKE_INTERVAL		(HZ / 10)
/* After a pass that found nothing to watch. */
#define REST_INTERVAL		(10 * HZ)
/* A review of all watches must not take more than a few percent of a CPU. */
#define REVIEWS_PER_MSEC	256

static LIST_HEAD(watchers);
static DEFINE_MUTEX(watchers_lock);

bool thp_watchers_exist(void)
{
	return !list_empty(&watchers);
}

static void watcher_queue(struct thp_watcher *watcher, unsigned long delay)
{
	queue_delayed_work(system_dfl_wq, &watcher->work, delay);
}

static void wake_short_watchers(struct work_struct *work)
{
	struct thp_watcher *watcher;

	guard(mutex)(&watchers_lock);

	list_for_each_entry(watcher, &watchers, link) {
		if (thp_pressure_mm_is_short(watcher->mm))
			watcher_queue(watcher, 0);
	}
}

static DECLARE_WORK(wake_work, wake_short_watchers);

/* Something is short of memory. If that is not news, it can wait. */
void thp_watchers_wake(bool urgent)
{
	static unsigned long next_wake;

	if (!urgent && time_is_after_jiffies(READ_ONCE(next_wake)))
		return;

	WRITE_ONCE(next_wake, jiffies + WAKE_INTERVAL);
	queue_work(system_dfl_wq, &wake_work);
}

static unsigned long part_of_memory(struct thp_watcher *watcher, unsigned int part)
{
	unsigned long pages = get_mm_counter(watcher->mm, MM_ANONPAGES) +
			      get_mm_counter(watcher->mm, MM_SHMEMPAGES);

	return DIV_ROUND_UP(max(pages / part, MIN_WATCHED / PAGE_SIZE), HPAGE_PMD_NR);
}

struct search {
	struct folio *folio;
	unsigned long end;
};

static int search_pmd(pmd_t *pmd, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	struct search *search = walk->private;
	struct folio *folio = NULL;
	spinlock_t *ptl;

	cond_resched();

	/* A secondary MMU cannot have a huge mapping for less. */
	if (end - addr != HPAGE_PMD_SIZE)
		return 0;

	ptl = pmd_trans_huge_lock(pmd, walk->vma);
	if (!ptl)
		return 0;

	if (pmd_present(pmdp_get(pmd)))
		folio = vm_normal_folio_pmd(walk->vma, addr, pmdp_get(pmd));

	if (folio && folio_can_be_watched(folio) && !folio_test_watched(folio)) {
		folio_get(folio);
		search->folio = folio;
		search->end = end;
	}

	spin_unlock(ptl);
	return !!search->folio;
}

static const struct mm_walk_ops search_ops = {
	.pmd_entry = search_pmd,
	.walk_lock = PGWALK_RDLOCK,
};

/* Move the cursor past the next huge page below @limit, and return that with a reference. */
static struct folio *search_up_to(struct thp_watcher *watcher, unsigned long limit)
{
	struct search search = {};

	while (!search.folio && watcher->cursor < limit) {
		unsigned long start = watcher->cursor;

		if (!watcher->next_range(watcher, &start, &search.end) || start >= limit)
			break;

		start = max(start, watcher->cursor);
		search.end = pud_addr_end(start, min(search.end, limit));

		mmap_read_lock(watcher->mm);
		walk_page_range(watcher->mm, start, search.end, &search_ops, &search);
		mmap_read_unlock(watcher->mm);

		watcher->cursor = search.end;
	}

	return search.folio;
}

/* Returns NULL at the end of a pass. The next call begins another. */
static struct folio *next_huge_page(struct thp_watcher *watcher)
{
	struct folio *folio;

	if (!watcher->wrapped) {
		folio = search_up_to(watcher, ULONG_MAX);
		if (folio)
			return folio;

		watcher->cursor = 0;
		watcher->wrapped = true;
	}

	folio = search_up_to(watcher, watcher->pass_start);
	if (!folio) {
		watcher->cursor = watcher->pass_start;
		watcher->wrapped = false;
	}

	return folio;
}

static void start_watches(struct thp_watcher *watcher, struct mem_cgroup *memcg)
{
	unsigned long max_watches = part_of_memory(watcher, MAX_PART);

	if (!watcher->was_short) {
		watcher->credit = part_of_memory(watcher, FIRST_PART);
		watcher->fill_time = 0;
		watcher->pass_start = watcher->cursor;
		watcher->wrapped = false;
		watcher->found = false;
		watcher->rest_until = jiffies;
	} else if (time_is_after_jiffies(watcher->rest_until)) {
		return;
	}

	while (watcher->nr_watches < max_watches &&
	       (watcher->credit || thp_pressure_has_credit(memcg))) {
		struct folio *folio = next_huge_page(watcher);
		struct thp_watch *watch;

		/* What stays whole has been found dense. A second look must be paid for. */
		if (!folio) {
			if (!watcher->found)
				watcher->rest_until = jiffies + REST_INTERVAL;
			watcher->found = false;
			watcher->credit = 0;
			watcher->pass++;
			return;
		}

		watch = thp_watch_start(folio, false);
		folio_put(folio);
		if (watch == ERR_PTR(-EBUSY))
			continue;
		if (IS_ERR(watch))
			return;

		watcher->found = true;
		watch->pass = watcher->pass;
		list_add_tail(&watch->link, &watcher->watches);
		watcher->nr_watches++;

		if (watcher->credit)
			watcher->credit--;
		else
			thp_pressure_spend_credit(memcg);
	}
}

/* A lap of the LRU can take milliseconds or hours, so the intervals grow with the age. */
static unsigned long next_look(struct thp_watch *watch)
{
	unsigned long looked = READ_ONCE(watch->looked);

	return looked + clamp((looked - watch->started) / 2, 1, MAX_LOOK_INTERVAL);
}

static void retire_watch(struct thp_watcher *watcher, struct thp_watch *watch)
{
	unsigned long age = READ_ONCE(watch->looked) - watch->started;
	bool same_pass = watch->pass == watcher->pass;
	enum vm_event_item outcome;

	list_del(&watch->link);
	watcher->nr_watches--;

	outcome = thp_watch_finish(watch);
	if (outcome == THP_WATCH_KEEP)
		watcher->fill_time = age + 1;
	if (outcome == THP_WATCH_SPLIT && same_pass)
		watcher->credit += SPLIT_REWARD;
}

static void review_watches(struct thp_watcher *watcher, bool end_all)
{
	struct thp_watch *watch, *next;

	list_for_each_entry_safe(watch, next, &watcher->watches, link) {
		unsigned long due = watch->started + OVERDUE_FACTOR * watcher->fill_time;

		WRITE_ONCE(watch->overdue, watcher->fill_time && time_is_before_jiffies(due));

		if (!end_all && time_is_before_eq_jiffies(next_look(watch)))
			thp_watch_update(watch, false);

		if (end_all || thp_watch_is_over(watch))
			retire_watch(watcher, watch);

		cond_resched();
	}
}

static unsigned long watcher_delay(struct thp_watcher *watcher)
{
	struct thp_watch *youngest;
	unsigned long delay;

	if (list_empty(&watcher->watches))
		return HZ;

	youngest = list_last_entry(&watcher->watches, struct thp_watch, link);
	delay = clamp((long)(next_look(youngest) - jiffies), 1, HZ);

	return max(delay, msecs_to_jiffies(watcher->nr_watches / REVIEWS_PER_MSEC));
}

static bool can_swap(struct mem_cgroup *memcg)
{
	return mem_cgroup_swappiness(memcg) && mem_cgroup_get_nr_swap_pages(memcg) > 0;
}

static void watcher_work(struct work_struct *work)
{
	struct thp_watcher *watcher = container_of(work, struct thp_watcher, work.work);
	struct mem_cgroup *memcg;
	bool is_short, is_over;

	if (!mmget_not_zero(watcher->mm)) {
		review_watches(watcher, true);
		return;
	}

	memcg = get_mem_cgroup_from_mm(watcher->mm);
	is_short = thp_pressure_is_short(memcg);
	if (is_short)
		watcher->last_short = jiffies;
	is_over = !is_short && time_is_before_jiffies(watcher->last_short + GRACE_PERIOD);

	review_watches(watcher, is_over);
	if (is_short && can_swap(memcg)) {
		start_watches(watcher, memcg);
		watcher->was_short = true;
	}

	if (is_over)
		watcher->was_short = false;
	else
		watcher_queue(watcher, watcher_delay(watcher));

	mem_cgroup_put(memcg);
	mmput_async(watcher->mm);
}

/**
 * thp_watcher_register - offer to watch the huge pages of an address space
 * @watcher: Its public members are set, and the rest is zero.
 *
 * The caller has an MMU notifier with test_clear_young() on @watcher->mm, and
 * maps no frame huge for which thp_pfn_is_watched() is true.
 */
void thp_watcher_register(struct thp_watcher *watcher)
{
	INIT_LIST_HEAD(&watcher->watches);
	watcher->last_short = jiffies;
	INIT_DELAYED_WORK(&watcher->work, watcher_work);

	mutex_lock(&watchers_lock);
	list_add_tail(&watcher->link, &watchers);
	mutex_unlock(&watchers_lock);
}
EXPORT_SYMBOL_GPL(thp_watcher_register);

/**
 * thp_watcher_unregister - end all watches of a watcher
 * @watcher: It is not used after this returns.
 *
 * Context: Takes folio locks, calls MMU notifiers, and waits for work that takes
 * mmap_lock.
 */
void thp_watcher_unregister(struct thp_watcher *watcher)
{
	mutex_lock(&watchers_lock);
	list_del(&watcher->link);
	mutex_unlock(&watchers_lock);

	disable_delayed_work_sync(&watcher->work);
	review_watches(watcher, true);
}
EXPORT_SYMBOL_GPL(thp_watcher_unregister);
