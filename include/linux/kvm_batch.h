/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_BATCH_H
#define __KVM_BATCH_H

#include <linux/kvm_host.h>
#include <linux/mmu_notifier.h>

/**
 * struct kvm_gfn_batch - the part of an MMU notifier's batch that is in a memslot
 * @slot: The memslot.
 * @spans: Host addresses, in ascending order.  Each span overlaps @slot.
 * @nr: The number of spans, at least one.
 */
struct kvm_gfn_batch {
	struct kvm_memory_slot *slot;
	const struct mmu_notifier_span *spans;
	unsigned int nr;
};

/* The first gfn of span @i. */
static inline gfn_t kvm_batch_start(const struct kvm_gfn_batch *batch, unsigned int i)
{
	return hva_to_gfn_memslot(max(batch->spans[i].start, batch->slot->userspace_addr),
				  batch->slot);
}

/* The first gfn after span @i. */
static inline gfn_t kvm_batch_end(const struct kvm_gfn_batch *batch, unsigned int i)
{
	return min(hva_to_gfn_memslot(batch->spans[i].end, batch->slot),
		   batch->slot->base_gfn + batch->slot->npages);
}

#define __kvm_span_for_each_gfn(gfn, batch, i)					\
	for (gfn_t gfn = kvm_batch_start(batch, i), __end = kvm_batch_end(batch, i); \
	     gfn < __end; gfn++)

/* These are two loops: "break" only ends a span. */
#define kvm_batch_for_each_gfn(gfn, batch)					\
	for (unsigned int __i = 0; __i < (batch)->nr; __i++)			\
		__kvm_span_for_each_gfn(gfn, batch, __i)

/* Common code's walk over the memslots that hold pages of a batch, under kvm->srcu. */
struct kvm_batch_iter {
	const struct mmu_notifier_batch *whole;
	struct interval_tree_node *node;
	int as_id;
	int node_idx;
	struct kvm_gfn_batch part;
};

bool kvm_batch_next_slot(struct kvm *kvm, struct kvm_batch_iter *iter);

/**
 * kvm_unmap_gfn_batch() - Remove the shared mappings of a batch
 * @kvm: The VM, whose mmu_lock is held for write.
 * @batch: The pages.
 *
 * Implemented by the architecture.  It may drop mmu_lock to reschedule only if
 * it never returns true, and only while it has no TLB invalidation pending.
 *
 * Return: true if the caller has to flush the VM's TLBs.
 */
bool kvm_unmap_gfn_batch(struct kvm *kvm, const struct kvm_gfn_batch *batch);

/* The same with kvm_unmap_gfn_range(), for MMUs that can do no better. */
bool kvm_unmap_gfn_batch_by_range(struct kvm *kvm, const struct kvm_gfn_batch *batch);

#endif /* __KVM_BATCH_H */
