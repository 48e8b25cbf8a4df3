// SPDX-License-Identifier: GPL-2.0
/*
 * Find out which pages of a huge page are in use, by having secondary MMUs map
 * it in base pages for a while, and split it if many are not.
 *
 * See Documentation/mm/thp_watch.rst.
 */
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/mm_inline.h>
#include <linux/mmu_notifier.h>
#include <linux/page_idle.h>
#include <linux/rmap.h>
#include <linux/slab.h>
#include <linux/thp_watch.h>
#include <linux/xarray.h>

#include <trace/events/huge_memory.h>

#include "internal.h"
#include "thp_watch.h"

/* With this many pages in use, what a split could free is not worth the TLB reach. */
#define DENSE_PAGES	(HPAGE_PMD_NR - HPAGE_PMD_NR / 8)

/* Watching must not add to the shortage, and it allocates under a folio lock. */
#define GFP_WATCH	(GFP_NOFS | __GFP_NORETRY | __GFP_NOWARN)

/* A locked folio with PG_watched has its watch here. Other entries may be stale. */
static DEFINE_XARRAY(watches);

static unsigned long watch_index(unsigned long pfn)
{
	return pfn >> HPAGE_PMD_ORDER;
}

/* The owner needs the folio lock to end the watch, unless the folio is split. */
static struct thp_watch *folio_watch(struct folio *folio)
{
	VM_WARN_ON_ONCE_FOLIO(!folio_test_locked(folio) || !folio_test_watched(folio), folio);

	return xa_load(&watches, watch_index(folio_pfn(folio)));
}

/* The pages that the latest look has found young follow @watch->seen. */
static unsigned long *watch_recent(struct thp_watch *watch)
{
	return watch->seen + BITS_TO_LONGS(HPAGE_PMD_NR);
}

static void watch_put(struct thp_watch *watch)
{
	if (refcount_dec_and_test(&watch->refs))
		kfree(watch);
}

/**
 * thp_pfn_is_watched - whether a secondary MMU must map a frame as a base page
 * @pfn: Any frame, with or without a struct page.
 *
 * The answer holds until the next invalidation of the frame's address. So ask
 * between the checks that order a fault with invalidations, as for the size of
 * the primary mapping.
 *
 * Return: true if @pfn is part of a watched huge page.
 */
bool thp_pfn_is_watched(unsigned long pfn)
{
	struct page *head = pfn_to_online_page(ALIGN_DOWN(pfn, HPAGE_PMD_NR));

	/* Without a reference, folio_test_watched() could find the folio split. */
	return head && PageHead(head) && test_bit(PG_watched, &head[FOLIO_SECOND_PAGE].flags.f);
}
EXPORT_SYMBOL_GPL(thp_pfn_is_watched);

/* Whether a split of @folio is possible, and could free memory. */
bool folio_can_be_watched(struct folio *folio)
{
	if (folio_order(folio) != HPAGE_PMD_ORDER || !folio_test_swapbacked(folio))
		return false;

	if (folio_test_anon(folio) && folio_maybe_mapped_shared(folio))
		return false;

	return !folio_test_unevictable(folio) && !folio_maybe_dma_pinned(folio);
}

static bool vma_has_no_secondary_mmu(struct vm_area_struct *vma, void *arg)
{
	return !mm_has_young_notifiers(vma->vm_mm);
}

static void walk_secondary_mmus(struct folio *folio, void *arg,
				bool (*fn)(struct folio *folio, struct vm_area_struct *vma,
					   unsigned long addr, void *arg))
{
	struct rmap_walk_control rwc = {
		.arg = arg,
		.rmap_one = fn,
		.anon_lock = folio_lock_anon_vma_read,
		.invalid_vma = vma_has_no_secondary_mmu,
	};

	if (folio_mapped(folio) && folio_raw_mapping(folio))
		rmap_walk(folio, &rwc);
}

static bool invalidate_one(struct folio *folio, struct vm_area_struct *vma,
			   unsigned long addr, void *arg)
{
	DEFINE_FOLIO_VMA_WALK(pvmw, folio, vma, addr, 0);
	struct mmu_notifier_range range;

	mmu_notifier_range_init(&range, MMU_NOTIFY_CLEAR, 0, vma->vm_mm, addr,
				vma_address_end(&pvmw));
	mmu_notifier_invalidate_range_start(&range);
	mmu_notifier_invalidate_range_end(&range);

	return true;
}

/* Have secondary MMUs fault the folio in again, at the size that PG_watched now asks for. */
static void remap_folio(struct folio *folio)
{
	walk_secondary_mmus(folio, NULL, invalidate_one);
}

static void note_use(struct folio *folio)
{
	folio_clear_idle(folio);

	/* As MGLRU's aging would. Activation then leads to the youngest generation. */
	if (lru_gen_enabled())
		folio_set_workingset(folio);
}

struct harvest {
	unsigned long *young;
	bool pmd_mapped;
};

static bool harvest_one(struct folio *folio, struct vm_area_struct *vma,
			unsigned long addr, void *arg)
{
	DEFINE_FOLIO_VMA_WALK(pvmw, folio, vma, addr, 0);
	unsigned int batch = min(HPAGE_PMD_NR, MMU_NOTIFIER_YOUNG_BATCH);
	struct harvest *harvest = arg;
	unsigned int i;

	if (!page_vma_mapped_walk(&pvmw))
		return true;

	for (i = 0; !pvmw.pte && i < HPAGE_PMD_NR; i += batch) {
		const struct mmu_notifier_young req = {
			.start = addr + i * PAGE_SIZE,
			.end = addr + (i + batch) * PAGE_SIZE,
			.result = harvest->young + BIT_WORD(i),
			.clear = true,
		};

		if (mmu_notifier_test_clear_young(vma->vm_mm, &req))
			note_use(folio);
		harvest->pmd_mapped = true;
	}

	page_vma_mapped_walk_done(&pvmw);
	return true;
}

/*
 * Move the accessed bits of secondary MMUs to @young. Returns false if no address
 * space that has one maps the folio with a PMD.
 */
static bool harvest_folio(struct folio *folio, unsigned long *young)
{
	struct harvest harvest = { .young = young };

	bitmap_zero(young, HPAGE_PMD_NR);
	walk_secondary_mmus(folio, &harvest, harvest_one);

	return harvest.pmd_mapped;
}

/*
 * Of @a pages in one interval and @b in the next, @both are the same. Is that
 * more than if every page were as likely to be used? This tells a huge page with
 * few hot pages from a dense one that has had too little time, whatever the
 * intervals' lengths.
 *
 * It is a chi-squared test at three standard deviations. That is too eager with
 * small counts, so the first two repeats are put down to chance.
 */
static bool repeats_too_often(s64 a, s64 b, s64 both)
{
	s64 n = HPAGE_PMD_NR;
	s64 excess = (both - 2) * n - a * b;

	return excess > 0 && excess * excess > 3 * 3 * a * b * (n - a) * (n - b) / n;
}

/* Add to what has been seen. Returns false if the folio can be watched no longer. */
static bool watch_look(struct thp_watch *watch, struct folio *folio)
{
	unsigned long *recent = watch_recent(watch);
	unsigned int nr_recent;

	if (!harvest_folio(folio, recent)) {
		/* Ending the watch drops accessed bits that have not been read. */
		watch->used = folio_mapped(folio);
		return false;
	}

	nr_recent = bitmap_weight(recent, HPAGE_PMD_NR);
	if (nr_recent)
		watch->used = true;

	if (repeats_too_often(watch->nr_seen, nr_recent,
			      bitmap_weight_and(watch->seen, recent, HPAGE_PMD_NR)))
		watch->uneven = true;

	bitmap_or(watch->seen, watch->seen, recent, HPAGE_PMD_NR);
	watch->nr_seen = bitmap_weight(watch->seen, HPAGE_PMD_NR);
	watch->looked = jiffies;

	return thp_watch_enabled() && folio_can_be_watched(folio);
}

static bool watch_is_dense(struct thp_watch *watch)
{
	return !watch->measuring && watch->nr_seen >= DENSE_PAGES;
}

static void watch_trace(struct thp_watch *watch, enum vm_event_item event)
{
	trace_mm_thp_watch(watch->pfn, event, watch->nr_seen, watch->uneven,
			   jiffies_to_msecs(jiffies - watch->started));
}

/* Tell the LRU of accesses whose bits have been harvested. */
static void pass_use_on(struct folio *folio)
{
	/* If reclaim has isolated the folio, it is about to look for references. */
	if (folio_test_lru(folio))
		folio_activate(folio);
	else
		folio_set_young(folio);
}

/* Leave the folio whole, and give it its huge mappings back. */
static void watch_end(struct thp_watch *watch, struct folio *folio)
{
	if (watch_is_dense(watch))
		watch->outcome = THP_WATCH_KEEP;

	folio_clear_watched(folio);
	remap_folio(folio);

	if (watch->used)
		pass_use_on(folio);
}

/**
 * thp_watch_start - have secondary MMUs map a huge page in base pages
 * @folio: The folio, to which the caller has a reference.
 * @measuring: See &struct thp_watch.
 *
 * Return: The watch, which the caller must pass to thp_watch_finish(). -EBUSY if
 * the folio is busy, is watched already or does not qualify, or else -ENOMEM.
 */
struct thp_watch *thp_watch_start(struct folio *folio, bool measuring)
{
	struct thp_watch *watch;
	int err = -EBUSY;

	watch = kzalloc(struct_size(watch, seen, 2 * BITS_TO_LONGS(HPAGE_PMD_NR)), GFP_WATCH);
	if (!watch)
		return ERR_PTR(-ENOMEM);

	refcount_set(&watch->refs, 1);
	watch->pfn = folio_pfn(folio);
	watch->started = jiffies;
	watch->looked = watch->started;
	watch->outcome = THP_WATCH_CANCEL;
	watch->measuring = measuring;

	/* Leave an isolated folio to reclaim, or to migration. */
	if (!folio_test_lru(folio) || !folio_trylock(folio))
		goto free;

	if (!thp_watch_enabled() || !folio_can_be_watched(folio) || folio_test_watched(folio))
		goto unlock;

	if (!harvest_folio(folio, watch_recent(watch)))
		goto unlock;

	/* This also leaves a folio in use a whole lap of the LRU to show its pages. */
	if (!bitmap_empty(watch_recent(watch), HPAGE_PMD_NR))
		pass_use_on(folio);

	err = xa_err(xa_store(&watches, watch_index(watch->pfn), watch, GFP_WATCH));
	if (err)
		goto unlock;

	folio_set_watched(folio);
	remap_folio(folio);
	folio_unlock(folio);

	count_vm_event(THP_WATCH_START);
	watch_trace(watch, THP_WATCH_START);
	return watch;

unlock:
	folio_unlock(folio);
free:
	kfree(watch);
	return ERR_PTR(err);
}

/* Once this is true, it stays so. */
bool thp_watch_is_over(struct thp_watch *watch)
{
	if (!thp_pfn_is_watched(watch->pfn))
		return true;

	/* A later watch of these frames stores its entry before it sets the flag. */
	smp_rmb();
	return xa_load(&watches, watch_index(watch->pfn)) != watch;
}

/* Returns the folio, locked and with a reference, or NULL if the watch is over. */
static struct folio *watch_lock_folio(struct thp_watch *watch)
{
	while (!thp_watch_is_over(watch)) {
		struct folio *folio = folio_get_nontail_page(pfn_to_page(watch->pfn));

		/* It is being freed, or frozen for a split or a migration that may fail. */
		if (!folio) {
			schedule_timeout_uninterruptible(1);
			continue;
		}

		/* Don't lock what has become someone else's. */
		if (!thp_watch_is_over(watch)) {
			folio_lock(folio);
			if (!thp_watch_is_over(watch))
				return folio;
			folio_unlock(folio);
		}
		folio_put(folio);
	}

	return NULL;
}

static void watch_update(struct thp_watch *watch, bool end)
{
	struct folio *folio = watch_lock_folio(watch);

	if (!folio)
		return;

	if (!watch_look(watch, folio) || watch_is_dense(watch) || end)
		watch_end(watch, folio);

	folio_unlock(folio);
	folio_put(folio);
}

/*
 * Read the accessed bits, and end the watch if there is no more to learn. Without
 * @wait, skip a folio that is off the LRU: a reference would foil reclaim's split.
 */
void thp_watch_update(struct thp_watch *watch, bool wait)
{
	if (thp_watch_is_over(watch))
		return;

	if (wait || test_bit(PG_lru, &pfn_to_page(watch->pfn)->flags.f))
		watch_update(watch, false);
}

/* The caller has locked @folio, which is watched, and is about to clear its accessed bits. */
void thp_watch_save(struct folio *folio)
{
	watch_look(folio_watch(folio), folio);
}

/* End the watch if it is not over, and free it. Returns what became of the folio. */
enum vm_event_item thp_watch_finish(struct thp_watch *watch)
{
	enum vm_event_item outcome;

	watch_update(watch, true);
	xa_cmpxchg(&watches, watch_index(watch->pfn), watch, NULL, 0);

	outcome = READ_ONCE(watch->outcome);
	if (outcome != THP_WATCH_SPLIT) {
		count_vm_event(outcome);
		watch_trace(watch, outcome);
	}

	watch_put(watch);
	return outcome;
}

/* A huge page that shows this many more pages in a lap of the LRU may yet prove dense. */
#define PROGRESS_PAGES	(HPAGE_PMD_NR / 32)
#define MAX_BUSY_SPLITS	3

static bool clear_pmd_young_one(struct folio *folio, struct vm_area_struct *vma,
				unsigned long addr, void *arg)
{
	DEFINE_FOLIO_VMA_WALK(pvmw, folio, vma, addr, 0);

	if (page_vma_mapped_walk(&pvmw)) {
		if (!pvmw.pte && pmd_present(pmdp_get(pvmw.pmd)))
			pmdp_test_and_clear_young(vma, addr, pvmw.pmd);
		page_vma_mapped_walk_done(&pvmw);
	}

	return true;
}

/* After an error the folio is still whole. Otherwise it is now the first page. */
static int split_by_use(struct thp_watch *watch, struct folio *folio,
			struct list_head *unused, struct list_head *used)
{
	struct folio *piece, *next;
	LIST_HEAD(pieces);
	int err;

	/* Every page would inherit these. */
	walk_secondary_mmus(folio, NULL, clear_pmd_young_one);
	folio_test_clear_young(folio);

	/* The owner may read this as soon as the split has cleared PG_watched. */
	WRITE_ONCE(watch->outcome, THP_WATCH_SPLIT);
	err = split_folio_to_list(folio, &pieces);
	if (err) {
		WRITE_ONCE(watch->outcome, THP_WATCH_CANCEL);
		return err;
	}

	list_for_each_entry_safe(piece, next, &pieces, lru) {
		if (test_bit(folio_pfn(piece) - watch->pfn, watch->seen)) {
			folio_set_active(piece);
			list_move(&piece->lru, used);
		}
	}
	list_splice_tail(&pieces, unused);

	count_vm_event(THP_WATCH_SPLIT);
	watch_trace(watch, THP_WATCH_SPLIT);
	return 0;
}

static enum thp_verdict watch_judge(struct thp_watch *watch, struct folio *folio, bool may_split,
				    struct list_head *unused, struct list_head *used)
{
	bool watchable = watch_look(watch, folio);
	unsigned int progress = watch->nr_seen - watch->nr_judged;
	enum thp_verdict as_a_whole = watch->used ? THP_USED : THP_UNUSED;
	int err;

	watch->used = false;

	if (!watchable || watch_is_dense(watch)) {
		watch_end(watch, folio);
		return as_a_whole;
	}

	if (watch->measuring || !may_split || !watch->nr_seen)
		return as_a_whole;

	/* While most memory is in huge pages, a lap can be too short to fill one. */
	watch->nr_judged = watch->nr_seen;
	if (progress >= PROGRESS_PAGES && !watch->uneven && !READ_ONCE(watch->overdue))
		return THP_UNDECIDED;

	err = split_by_use(watch, folio, unused, used);
	if (!err)
		return test_bit(0, watch->seen) ? THP_USED : THP_UNUSED;

	/* A vCPU that is mapping one of the pages holds a reference. */
	if (err == -EAGAIN && ++watch->nr_busy < MAX_BUSY_SPLITS)
		return THP_UNDECIDED;

	watch_end(watch, folio);
	return THP_USED;
}

/**
 * thp_watch_judge - decide about a watched huge page that reclaim has reached
 * @folio: The folio, isolated and locked. If it is split, it becomes the first page.
 * @may_split: Whether this reclaim could evict the pages of a split.
 * @unused: The list for the other pages of a split that were not seen in use.
 * @used: The list for those that were. They are marked active.
 *
 * Return: What reclaim is to do with @folio.
 */
enum thp_verdict thp_watch_judge(struct folio *folio, bool may_split, struct list_head *unused,
				 struct list_head *used)
{
	struct thp_watch *watch = folio_watch(folio);
	enum thp_verdict verdict;

	refcount_inc(&watch->refs);
	verdict = watch_judge(watch, folio, may_split, unused, used);
	watch_put(watch);

	return verdict;
}
