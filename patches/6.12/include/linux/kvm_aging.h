/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_AGING_H
#define __KVM_AGING_H

/*
 * Helpers for kvm_test_clear_young_gfn().  They apply the mask and fill in the
 * result of the request in range->arg.young, so that an architecture only has
 * to find its leaf entries, and to test and clear one of them.
 */

#include <linux/bitmap.h>
#include <linux/kvm_host.h>
#include <linux/mmu_notifier.h>

#ifdef CONFIG_KVM_GENERIC_MMU_NOTIFIER

/*
 * Returns whether the leaf entry that maps @gfn is young, and makes it old if
 * @clear is set.  An entry that changes in the meantime may be left young.
 */
typedef bool (*kvm_age_leaf_fn_t)(void *data, gfn_t gfn, bool clear);

/* Whether the rest of @range can be skipped, given the answer so far. */
static inline bool kvm_age_done(const struct kvm_gfn_range *range, bool young)
{
	return mmu_notifier_young_done(range->arg.young, young);
}

/* The bitmaps go by host address, which is aligned differently in each slot. */
static inline unsigned long kvm_age_bit(const struct kvm_gfn_range *range, gfn_t gfn)
{
	const struct kvm_memory_slot *slot = range->slot;
	unsigned long hva = slot->userspace_addr + ((gfn - slot->base_gfn) << PAGE_SHIFT);

	return (hva - range->arg.young->start) >> PAGE_SHIFT;
}

#define KVM_AGE_GROUP	8

/*
 * Count the entries from @gfn on that are in aligned groups without any of
 * @bits.  The last group may reach past @end, but not out of @table.
 */
static __always_inline unsigned long kvm_age_count_old(const u64 *table, u64 bits,
						       gfn_t gfn, gfn_t end)
{
	const u64 *first = table + gfn % (PAGE_SIZE / sizeof(*table));
	const u64 *p;

	for (p = first; p < first + (end - gfn); p += KVM_AGE_GROUP) {
		/* Only single bits matter, so a torn load does no harm. */
		if (bits & data_race(p[0] | p[1] | p[2] | p[3] | p[4] | p[5] | p[6] | p[7]))
			break;
	}

	return p - first;
}

static __always_inline bool __kvm_age_pages(const struct kvm_gfn_range *range,
					    gfn_t start, gfn_t end,
					    const u64 *table, u64 young_bits,
					    kvm_age_leaf_fn_t fn, void *data,
					    const unsigned long *mask,
					    unsigned long *result, bool clear)
{
	gfn_t gfn = max(start, range->start);
	unsigned long skip, bit = kvm_age_bit(range, gfn);
	bool young = false;

	for (end = min(end, range->end); gfn < end; gfn++, bit++) {
		if (mask && !test_bit(bit, mask)) {
			unsigned long rest = mask[BIT_WORD(bit)] >> (bit % BITS_PER_LONG);

			skip = rest ? __ffs(rest) - 1 : ~bit % BITS_PER_LONG;
			gfn += skip;
			bit += skip;
			continue;
		}

		if (!fn(data, gfn, clear)) {
			if (young_bits && IS_ALIGNED(gfn + 1, KVM_AGE_GROUP)) {
				skip = kvm_age_count_old(table, young_bits, gfn + 1, end);
				gfn += skip;
				bit += skip;
			}
			continue;
		}

		young = true;
		if (result)
			__set_bit(bit, result);
		else if (!clear)
			break;
	}

	return young;
}

/**
 * kvm_age_table() - Age a run of leaf entries that map one page each
 * @range: The range that is being aged.
 * @start: First gfn of the run, which may be before @range.
 * @end: First gfn after the run, which may be after @range.
 * @table: The last-level table that holds the run: a page of 64-bit entries.
 * @young_bits: An entry with none of these is old.  If 0, @table is not read.
 * @fn: Called for each gfn of the run that the request selects, unless the
 *      entry is known to be old.
 * @data: Passed to @fn.
 *
 * This is the hot loop of aging.  It is inlined so that @fn can be as well.
 *
 * Return: true if any of the selected pages was young.
 */
static __always_inline bool kvm_age_table(const struct kvm_gfn_range *range,
					  gfn_t start, gfn_t end,
					  const u64 *table, u64 young_bits,
					  kvm_age_leaf_fn_t fn, void *data)
{
	const struct mmu_notifier_young *req = range->arg.young;

	/* MGLRU's tests and MGLRU's clear each get a loop that does nothing else. */
	if (req->result && !req->mask && !req->clear)
		return __kvm_age_pages(range, start, end, table, young_bits, fn, data,
				       NULL, req->result, false);

	if (req->result && req->mask && !req->clear)
		return __kvm_age_pages(range, start, end, table, young_bits, fn, data,
				       req->mask, req->result, false);

	if (!req->result && req->mask && req->clear)
		return __kvm_age_pages(range, start, end, NULL, 0, fn, data, req->mask, NULL, true);

	return __kvm_age_pages(range, start, end, NULL, 0, fn, data,
			       req->mask, req->result, req->clear);
}

/* kvm_age_table() for entries that only @fn can find or judge. */
static __always_inline bool kvm_age_pages(const struct kvm_gfn_range *range,
					  gfn_t start, gfn_t end,
					  kvm_age_leaf_fn_t fn, void *data)
{
	return kvm_age_table(range, start, end, NULL, 0, fn, data);
}

/**
 * kvm_age_huge_page() - Age one leaf entry that maps several pages
 * @range: The range that is being aged, which the entry must overlap.
 * @start: First gfn that the entry maps, or the first of them in @range.
 * @end: First gfn after those that the entry maps, which may be after @range.
 * @fn: Called once, with a gfn in @range, if the request selects the entry.
 * @data: Passed to @fn.
 *
 * Return: true if the entry was selected and young.
 */
static __always_inline bool kvm_age_huge_page(const struct kvm_gfn_range *range,
					      gfn_t start, gfn_t end,
					      kvm_age_leaf_fn_t fn, void *data)
{
	const struct mmu_notifier_young *req = range->arg.young;
	gfn_t gfn = max(start, range->start);
	unsigned long nr = min(end, range->end) - gfn;

	if (req->mask) {
		unsigned long bit = kvm_age_bit(range, gfn);

		if (find_next_bit(req->mask, bit + nr, bit) >= bit + nr)
			return false;
	}

	if (!fn(data, gfn, req->clear))
		return false;

	if (req->result)
		bitmap_set(req->result, kvm_age_bit(range, gfn), nr);

	return true;
}

#endif /* CONFIG_KVM_GENERIC_MMU_NOTIFIER */

#endif /* __KVM_AGING_H */
