// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tell mm which huge pages KVM could watch for it.  The architecture does the
 * watching, by mapping no huge page for which thp_pfn_is_watched() is true.
 */
#include <linux/kvm_host.h>
#include <linux/thp_watch.h>

#include "kvm_mm.h"

static bool kvm_next_hva_range(struct thp_watcher *watcher, unsigned long *start,
			       unsigned long *end)
{
	struct kvm *kvm = container_of(watcher, struct kvm, thp_watcher);
	struct interval_tree_node *node;

	guard(srcu)(&kvm->srcu);

	/* The other address spaces, such as SMM's, map the same memory or very little. */
	node = interval_tree_iter_first(&kvm_memslots(kvm)->hva_tree, *start, ULONG_MAX);
	if (!node)
		return false;

	*start = node->start;
	*end = node->last + 1;
	return true;
}

void kvm_thp_watcher_init(struct kvm *kvm)
{
	kvm->thp_watcher.mm = kvm->mm;
	kvm->thp_watcher.next_range = kvm_next_hva_range;
	thp_watcher_register(&kvm->thp_watcher);
}

void kvm_thp_watcher_destroy(struct kvm *kvm)
{
	thp_watcher_unregister(&kvm->thp_watcher);
}
