// SPDX-License-Identifier: GPL-2.0
/*
 * Unmap cold folios ahead of shrink_folio_list(), many in one call to the MMU
 * notifiers, so that a secondary MMU locks and flushes once for all of them.
 *
 * This takes only the plain case: a folio that one VMA maps in full, and that
 * is unused in all MMUs. It waits for no folio and no rmap lock, and clears no
 * accessed bit. So it can give up on a folio at any point, and
 * shrink_folio_list() then deals with that as with any other.
 */
#include <linux/mm.h>
#include <linux/mm_inline.h>
#include <linux/oom.h>
#include <linux/page_idle.h>
#include <linux/pagemap.h>
#include <linux/rmap.h>
#include <linux/swap.h>

#include <asm/tlbflush.h>

#include "internal.h"
#include "swap.h"
#include "unmap_batch.h"

/*
 * A fault on a folio of a batch waits until all of them are unmapped. An
 * architecture on which that is slow can ask for fewer.
 */
#ifndef UNMAP_BATCH_FOLIOS
#define UNMAP_BATCH_FOLIOS	MMU_NOTIFIER_BATCH_SPANS
#endif

struct unmap_batch {
	/*
	 * The first @nr are the batch: they are locked, sorted by index, and
	 * have the same ->mapping. The rest, up to @total, are still to be seen.
	 */
	struct folio *folios[UNMAP_BATCH_FOLIOS];
	unsigned int nr;
	unsigned int total;

	/* What reclaim has isolated, and those of it that were given swap here. */
	struct list_head *list;
	struct list_head swapped;

	enum cold_test test;
	/* The folio whose rmap is being walked, until it is dropped. */
	struct folio *walked;
	/* Only to be compared with, once the rmap lock has been dropped. */
	struct vm_area_struct *vma;
	struct mmu_notifier_batch notifier;
};

/* Without the folio lock, this is only a hint. */
static bool folio_suits_batch(struct folio *folio)
{
	unsigned long nr_pages = folio_nr_pages(folio);

	if (folio_mapcount(folio) != nr_pages || nr_pages > MMU_NOTIFIER_BATCH_PAGES ||
	    folio_test_pmd_mappable(folio))
		return false;

	return !folio_test_ksm(folio) && !folio_test_lazyfree(folio) &&
	       !folio_test_writeback(folio) && !folio_test_mlocked(folio) &&
	       !folio_test_young(folio) && !folio_contain_hwpoisoned_page(folio);
}

static bool vma_suits_batch(struct vm_area_struct *vma)
{
	struct mm_struct *mm = vma->vm_mm;

	return mm_takes_notifier_batches(mm) && !vma_test(vma, VMA_LOCKED_BIT) &&
	       atomic_read(&mm->mm_users) && !check_stable_address_space(mm);
}

/* The index of the folio that @vma would map first, of the same kind as @folio. */
static pgoff_t vma_first_index(struct vm_area_struct *vma, struct folio *folio)
{
	return folio_test_anon(folio) ? vma_start_anon_pgoff(vma) : vma_start_pgoff(vma);
}

static bool vma_covers_folio(struct vm_area_struct *vma, pgoff_t first, struct folio *folio)
{
	return folio->index >= first &&
	       folio->index - first + folio_nr_pages(folio) <= vma_pages(vma);
}

/* Whether @vma has a PTE for each page of @folio, and none that @test finds young. */
static bool folio_has_ptes(struct folio *folio, struct vm_area_struct *vma,
			   unsigned long address, enum cold_test test)
{
	DEFINE_FOLIO_VMA_WALK(pvmw, folio, vma, address, 0);
	unsigned long nr = 0;

	while (page_vma_mapped_walk(&pvmw)) {
		pte_t pte = pvmw.pte ? ptep_get(pvmw.pte) : __pte(0);
		bool good = pte_present(pte) && (test == COLD_ASSUMED || !pte_young(pte));

		if (good && !nr && test == COLD_ASK_EACH)
			good = !mmu_notifier_test_young(vma->vm_mm, address,
							address + folio_size(folio));

		if (!good || ++nr == pvmw.nr_pages) {
			page_vma_mapped_walk_done(&pvmw);
			return good;
		}
	}

	return false;
}

/* Let go of the folios whose bits are set, and of their spans. */
static void batch_drop(struct unmap_batch *batch, const unsigned long *bits)
{
	struct mmu_notifier_span *spans = batch->notifier.spans;
	unsigned int i, nr = 0;

	if (bitmap_empty(bits, batch->nr))
		return;

	for (i = 0; i < batch->nr; i++) {
		if (!test_bit(i, bits)) {
			batch->folios[nr] = batch->folios[i];
			spans[nr++] = spans[i];
		} else if (batch->folios[i] == batch->walked) {
			batch->walked = NULL;
		} else {
			folio_unlock(batch->folios[i]);
		}
	}

	memmove(batch->folios + nr, batch->folios + batch->nr,
		(batch->total - batch->nr) * sizeof(*batch->folios));
	batch->total -= batch->nr - nr;
	batch->nr = nr;
}

/* Move the folio at @from into the batch. */
static void batch_add(struct unmap_batch *batch, unsigned int from)
{
	struct folio *folio = batch->folios[from];
	unsigned int i = batch->nr++;

	batch->folios[from] = batch->folios[i];
	for (; i && batch->folios[i - 1]->index > folio->index; i--)
		batch->folios[i] = batch->folios[i - 1];
	batch->folios[i] = folio;
}

/* Find the batch's spans in @vma, and drop the folios that have none. */
static void batch_locate(struct unmap_batch *batch, struct vm_area_struct *vma)
{
	DECLARE_BITMAP(unfit, MMU_NOTIFIER_BATCH_SPANS) = {};
	pgoff_t first = vma_first_index(vma, batch->folios[0]);
	unsigned long end = 0;
	unsigned int i;

	for (i = 0; i < batch->nr; i++) {
		struct mmu_notifier_span *span = &batch->notifier.spans[i];
		struct folio *folio = batch->folios[i];

		span->start = vma->vm_start + ((folio->index - first) << PAGE_SHIFT);
		span->end = span->start + folio_size(folio);

		/* Copy-on-write leaves several folios with one index. */
		if (vma_covers_folio(vma, first, folio) && span->start >= end)
			end = span->end;
		else
			__set_bit(i, unfit);
	}

	batch_drop(batch, unfit);
	batch->notifier.mm = vma->vm_mm;
	batch->notifier.nr = batch->nr;
}

/* Add to @first the other folios that @vma covers, and keep the cold ones. */
static bool gather_cold_folios(struct folio *first, struct vm_area_struct *vma,
			       unsigned long address, void *arg)
{
	DECLARE_BITMAP(young, MMU_NOTIFIER_BATCH_SPANS) = {};
	unsigned long nr_pages = folio_nr_pages(first);
	pgoff_t index = vma_first_index(vma, first);
	struct unmap_batch *batch = arg;
	unsigned int i;

	if (!vma_suits_batch(vma) || !folio_has_ptes(first, vma, address, COLD_ASSUMED))
		return true;

	batch->vma = vma;

	for (i = batch->nr; i < batch->total; i++) {
		struct folio *folio = batch->folios[i];

		if (READ_ONCE(folio->mapping) != first->mapping || !folio_trylock(folio))
			continue;

		if (folio->mapping == first->mapping && folio_suits_batch(folio) &&
		    nr_pages + folio_nr_pages(folio) <= MMU_NOTIFIER_BATCH_PAGES &&
		    vma_covers_folio(vma, index, folio)) {
			nr_pages += folio_nr_pages(folio);
			batch_add(batch, i);
		} else {
			folio_unlock(folio);
		}
	}

	batch_locate(batch, vma);

	if (batch->nr && batch->test == COLD_ASK_BATCH)
		mmu_notifier_test_young_batch(&batch->notifier, young);

	for_each_clear_bit(i, young, batch->nr) {
		if (!folio_has_ptes(batch->folios[i], vma, batch->notifier.spans[i].start,
				    batch->test))
			__set_bit(i, young);
	}
	batch_drop(batch, young);

	return false;
}

/* Where @folio is in the batch, or -1. */
static int batch_find(struct unmap_batch *batch, struct folio *folio)
{
	unsigned int low = 0, high = batch->nr - 1;

	while (low < high) {
		unsigned int mid = (low + high) / 2;

		if (batch->folios[mid]->index < folio->index)
			low = mid + 1;
		else
			high = mid;
	}

	return batch->folios[low] == folio ? low : -1;
}

/*
 * This can sleep, so it is done between two holds of the rmap lock.
 *
 * Slots are given out in the order of the LRU, which swap readahead counts on.
 * Writes merge only if they come in the order of their slots, so these folios
 * are set aside, to be written before any that gets its slot later.
 */
static void batch_alloc_swap(struct unmap_batch *batch)
{
	DECLARE_BITMAP(failed, MMU_NOTIFIER_BATCH_SPANS) = {};
	unsigned int failed_order = UINT_MAX, left = batch->nr;
	struct folio *folio, *next;

	list_for_each_entry_safe_reverse(folio, next, batch->list, lru) {
		int i;

		if (!left)
			break;

		i = batch_find(batch, folio);
		if (i < 0)
			continue;

		left--;
		if (!folio_test_anon(folio) || folio_test_swapcache(folio))
			continue;

		/* The other reference is the isolation's. Any more may be a pin. */
		if (folio_ref_count(folio) != folio_expected_ref_count(folio) + 1 ||
		    folio_order(folio) >= failed_order) {
			__set_bit(i, failed);
		} else if (folio_alloc_swap(folio)) {
			failed_order = folio_order(folio);
			__set_bit(i, failed);
		} else {
			/* See shrink_folio_list() for why the PTE's dirty bit won't do. */
			folio_mark_dirty(folio);
			list_move(&folio->lru, &batch->swapped);
		}
	}

	batch_drop(batch, failed);
}

static bool unmap_folios(struct folio *first, struct vm_area_struct *vma,
			 unsigned long address, void *arg)
{
	struct unmap_batch *batch = arg;

	if (vma != batch->vma || !vma_suits_batch(vma))
		return true;

	/* The VMA may have been moved or split meanwhile. */
	batch_locate(batch, vma);
	if (batch->nr)
		try_to_unmap_batch(vma, batch->folios, &batch->notifier);

	return false;
}

/* Forget the folios that are still to be seen and have @mapping. */
static void batch_skip_mapping(struct unmap_batch *batch, struct address_space *mapping)
{
	unsigned int i, total = batch->nr;

	for (i = batch->nr; i < batch->total; i++) {
		if (READ_ONCE(batch->folios[i]->mapping) != mapping)
			batch->folios[total++] = batch->folios[i];
	}
	batch->total = total;
}

/* Whether any other folio could share a batch with the first. */
static bool batch_has_partner(struct unmap_batch *batch)
{
	struct address_space *mapping = READ_ONCE(batch->folios[0]->mapping);
	unsigned int i;

	for (i = 1; i < batch->total; i++) {
		if (READ_ONCE(batch->folios[i]->mapping) == mapping)
			return true;
	}

	return false;
}

/* The rmap of one folio is that of all. Its lock must outlast the walk. */
static void batch_rmap_walk(struct unmap_batch *batch, struct rmap_walk_control *rwc)
{
	struct folio *folio = batch->folios[0];

	batch->walked = folio;
	rmap_walk(folio, rwc);
	if (!batch->walked)
		folio_unlock(folio);
	batch->walked = NULL;
}

/* The batch holds one locked folio. Add others, and unmap those that are cold. */
static void unmap_one_batch(struct unmap_batch *batch)
{
	struct folio *first = batch->folios[0];
	struct rmap_walk_control rwc = {
		.rmap_one = gather_cold_folios,
		.arg = batch,
		.anon_lock = folio_lock_anon_vma_read,
		.try_lock = true,
	};

	if (!folio_suits_batch(first) || !folio_evictable(first))
		return;

	batch->vma = NULL;
	batch_rmap_walk(batch, &rwc);
	if (!batch->vma) {
		batch_skip_mapping(batch, first->mapping);
		return;
	}

	batch_alloc_swap(batch);
	if (!batch->nr)
		return;

	rwc.rmap_one = unmap_folios;
	batch_rmap_walk(batch, &rwc);

	/*
	 * Once unlocked, a folio can be cleaned by writeback. This is also the
	 * only flush before reclaim writes it: shrink_folio_list() flushes just
	 * for the folios that it unmaps itself.
	 */
	try_to_unmap_flush_dirty();
}

/**
 * unmap_cold_folios - unmap in batches what reclaim is about to unmap one by one
 * @list: Isolated folios, which the caller takes from the tail. Those that are
 *        given swap are moved there.
 * @gfp_mask: What reclaim may do.
 * @test: Which folios count as cold.
 *
 * Return: The number of folios that the caller can take before it calls again.
 */
noinline_for_stack unsigned int unmap_cold_folios(struct list_head *list, gfp_t gfp_mask,
						  enum cold_test test)
{
	struct unmap_batch batch __uninitialized;
	unsigned int i, seen = 0;
	struct folio *folio;

	if (!mmu_notifier_batches_in_use())
		return UINT_MAX;

	batch.total = 0;
	batch.list = list;
	INIT_LIST_HEAD(&batch.swapped);
	batch.test = test;

	list_for_each_entry_reverse(folio, list, lru) {
		if (folio_suits_batch(folio) && ((gfp_mask & __GFP_IO) || !folio_test_anon(folio)))
			batch.folios[batch.total++] = folio;
		if (++seen == ARRAY_SIZE(batch.folios))
			break;
	}

	while (batch.total > 1) {
		batch.nr = 1;
		if (batch_has_partner(&batch) && folio_trylock(batch.folios[0])) {
			unmap_one_batch(&batch);
			for (i = 0; i < batch.nr; i++)
				folio_unlock(batch.folios[i]);
			cond_resched();
		}

		batch.total -= batch.nr;
		memmove(batch.folios, batch.folios + batch.nr, batch.total * sizeof(folio));
	}

	list_splice_tail(&batch.swapped, list);
	return seen;
}
