// SPDX-License-Identifier: GPL-2.0-only
/*
 * The aging of guest memory: the MMU notifiers through which the host tests and
 * clears the accessed bits in KVM's page tables.
 *
 * See Documentation/virt/kvm/aging.rst.
 */
#include <linux/kvm_aging.h>
#include <linux/kvm_host.h>
#include <linux/mmu_notifier.h>
#include <linux/moduleparam.h>

#include <trace/events/kvm.h>

#include "aging.h"
#include "kvm_mm.h"

#ifdef CONFIG_KVM_MMU_AGING_FALLBACK
/* Age guest memory without taking mmu_lock, for the VMs that allow it. */
static bool __read_mostly lockless_aging = true;
module_param(lockless_aging, bool, 0644);

static bool kvm_can_age_lockless(struct kvm *kvm)
{
	return READ_ONCE(lockless_aging) && kvm_arch_can_age_lockless(kvm);
}
#else
static bool kvm_can_age_lockless(struct kvm *kvm)
{
	return false;
}
#endif

static __always_inline void kvm_account_aging(struct kvm *kvm, bool lockless, u64 nr_pages)
{
	struct kvm_vm_stat_generic *stat = &kvm->stat.generic;
	u64 *requests = lockless ? &stat->aging_lockless : &stat->aging_locked;

	/* Concurrent requests can lose a count, which is cheaper than an atomic. */
	data_race(++*requests);
	data_race(stat->aging_pages += nr_pages); /* Likewise. */
}

#ifndef CONFIG_KVM_MMU_BATCHED_AGING
struct kvm_age_page_data {
	struct kvm *kvm;
	struct kvm_gfn_range range;
};

static bool kvm_age_one_page(void *data, gfn_t gfn, bool clear)
{
	struct kvm_age_page_data *page = data;

	page->range.start = gfn;
	page->range.end = gfn + 1;

	return clear ? kvm_age_gfn(page->kvm, &page->range) :
		       kvm_test_age_gfn(page->kvm, &page->range);
}

/* Serve a request with handlers that know nothing of bitmaps. */
static bool kvm_test_clear_young_gfn(struct kvm *kvm, struct kvm_gfn_range *range)
{
	const struct mmu_notifier_young *req = range->arg.young;
	struct kvm_age_page_data page;

	/* Some architectures test only the start of a range, or warn about its size. */
	if (req->clear && !req->mask && !req->result)
		return kvm_age_gfn(kvm, range);

	page.kvm = kvm;
	page.range = *range;

	/* Clearing one page of a huge mapping would hide the others: test first. */
	if (req->clear && req->result) {
		struct mmu_notifier_young test = *req;

		test.clear = false;
		range->arg.young = &test;
		kvm_age_pages(range, range->start, range->end, kvm_age_one_page, &page);
		range->arg.young = req;
	}

	return kvm_age_pages(range, range->start, range->end, kvm_age_one_page, &page);
}
#endif /* !CONFIG_KVM_MMU_BATCHED_AGING */

/* The first page from @hva on that the request's mask selects, or its end. */
static __always_inline unsigned long kvm_next_selected_hva(const struct mmu_notifier_young *req,
							   unsigned long hva)
{
	unsigned long bit = (hva - req->start) >> PAGE_SHIFT;

	if (test_bit(bit, req->mask))
		return hva;

	bit = find_next_bit(req->mask, (req->end - req->start) >> PAGE_SHIFT, bit);
	return req->start + (bit << PAGE_SHIFT);
}

/*
 * Hand each memslot's part of a range to the architecture.  mmu_lock is taken,
 * if at all, only once a memslot has been found.
 */
static __always_inline bool kvm_age_hva_range(struct kvm *kvm,
					      const struct mmu_notifier_young *req, bool flush)
{
	const unsigned long start = req->start, end = req->end;
	const bool lockless = kvm_can_age_lockless(kvm);
	const bool masked = req->mask;
	struct kvm_gfn_range range = {
		.arg.young	= req,
		.lockless	= lockless,
	};
	bool found = false, young = false;
	int as_id;

	if (WARN_ON_ONCE(end <= start))
		return false;

	guard(srcu)(&kvm->srcu);

	for (as_id = 0; as_id < kvm_arch_nr_memslot_as_ids(kvm); as_id++) {
		struct kvm_memslots *slots = __kvm_memslots(kvm, as_id);
		struct interval_tree_node *node;
		unsigned long hva = start;

		/* The slots come in the order of their start, so hva only grows. */
		kvm_for_each_memslot_in_hva_range(node, slots, hva, end - 1) {
			hva = max(hva, node->start);
			if (masked) {
				hva = kvm_next_selected_hva(req, hva);
				if (hva >= end)
					break;
				if (hva > node->last)
					continue;
			}

			if (!found && !lockless)
				KVM_MMU_LOCK(kvm);
			found = true;

			range.slot = container_of(node, struct kvm_memory_slot,
						  hva_node[slots->node_idx]);
			range.start = hva_to_gfn_memslot(hva, range.slot);
			range.end = hva_to_gfn_memslot(min(end - 1, node->last), range.slot) + 1;
			young |= kvm_test_clear_young_gfn(kvm, &range);
		}
	}

	if (!found)
		return false;

	if (flush && young)
		kvm_flush_remote_tlbs(kvm);
	if (!lockless)
		KVM_MMU_UNLOCK(kvm);

	kvm_account_aging(kvm, lockless, (end - start) >> PAGE_SHIFT);
	return young;
}

int kvm_mmu_notifier_clear_flush_young(struct mmu_notifier *mn, struct mm_struct *mm,
				       unsigned long start, unsigned long end)
{
	const struct mmu_notifier_young req = {
		.start	= start,
		.end	= end,
		.clear	= true,
	};

	trace_kvm_age_hva(start, end);

	return kvm_age_hva_range(mmu_notifier_to_kvm(mn), &req, true);
}

/*
 * This flushes no TLB, so a page can look idle for as long as its translation
 * stays cached.  Clearing still has a price on EPT without A/D bits, where the
 * guest's next access has to fault.
 */
bool kvm_mmu_notifier_test_clear_young(struct mmu_notifier *mn, struct mm_struct *mm,
				       const struct mmu_notifier_young *req)
{
	if (req->clear)
		trace_kvm_age_hva(req->start, req->end);
	else
		trace_kvm_test_age_hva(req->start, req->end);

	return kvm_age_hva_range(mmu_notifier_to_kvm(mn), req, false);
}
