// SPDX-License-Identifier: GPL-2.0-only
/*
 * The reverse map, from the guest hypervisor's pages to the leaves of the
 * shadow stage-2s that map them.
 *
 * Every shadow leaf has an entry. The converse does not hold: a guest's TLBI
 * removes leaves by their nested IPA, and their entries stay until somebody
 * finds them stale. So does that of a block which a fault has replaced by a
 * table: the table starts out empty, and its leaves get entries of their own.
 *
 * The map is protected by mmu_lock. Faults hold that for read, and so take the
 * map's own lock too.
 */

#include <linux/interval_tree.h>
#include <linux/kvm_aging.h>
#include <linux/kvm_host.h>

#include <asm/kvm_mmu.h>
#include <asm/kvm_nested.h>
#include <asm/kvm_pgtable.h>

struct kvm_nested_rmap {
	/* The canonical gfns. */
	struct interval_tree_node	node;
	struct kvm_s2_mmu		*mmu;
	u64				ipa;
	phys_addr_t			phys;
	/* Walks that have dropped mmu_lock, and will go on from here. */
	unsigned int			pins;
};

/* The limit leaves room for aliases and stale entries. */
#define RMAPS_PER_PAGE		2

/* How many entries of one page a search may visit. The guest can make any number. */
#define RMAP_MAX_ALIASES	64

/* How many entries a long walk visits before it offers to drop mmu_lock. */
#define RMAP_WALK_BATCH		512

static struct kvm_nested_rmap *to_rmap(struct interval_tree_node *node)
{
	return node ? container_of(node, struct kvm_nested_rmap, node) : NULL;
}

/* Entries that overlap [@start, @end), in the order of their first gfn. */
static struct kvm_nested_rmap *rmap_first(struct kvm *kvm, gfn_t start, gfn_t end)
{
	return to_rmap(interval_tree_iter_first(&kvm->arch.nested_rmaps, start, end - 1));
}

static struct kvm_nested_rmap *rmap_next(struct kvm_nested_rmap *rmap, gfn_t start, gfn_t end)
{
	return to_rmap(interval_tree_iter_next(&rmap->node, start, end - 1));
}

static u64 rmap_size(struct kvm_nested_rmap *rmap)
{
	return gfn_to_gpa(rmap->node.last + 1 - rmap->node.start);
}

/* The leaf that @rmap was made for, or 0 if that is gone. */
static kvm_pte_t rmap_leaf(struct kvm_nested_rmap *rmap)
{
	kvm_pte_t pte;
	s8 level;

	if (!rmap->mmu->pgt || kvm_pgtable_get_leaf(rmap->mmu->pgt, rmap->ipa, &pte, &level))
		return 0;

	if (!kvm_pte_valid(pte) || kvm_pte_to_phys(pte) != rmap->phys ||
	    kvm_granule_size(level) != rmap_size(rmap))
		return 0;

	return pte;
}

static void rmap_free(struct kvm *kvm, struct kvm_nested_rmap *rmap)
{
	/* One more stale entry does no harm. */
	if (rmap->pins)
		return;

	interval_tree_remove(&rmap->node, &kvm->arch.nested_rmaps);
	WRITE_ONCE(kvm->arch.nr_nested_rmaps, kvm->arch.nr_nested_rmaps - 1);
	kfree(rmap);
}

/* A gfn can have any number of entries, and so cannot mark a walk's place. */
static void rmap_cond_resched(struct kvm *kvm, struct kvm_nested_rmap *rmap)
{
	rmap->pins++;
	cond_resched_rwlock_write(&kvm->mmu_lock);
	rmap->pins--;
}

/*
 * Free the stale entries, and return how many live ones were seen. This may drop
 * mmu_lock, and so visits no more entries than there were to begin with.
 */
static unsigned long rmap_prune(struct kvm *kvm)
{
	unsigned long budget = kvm->arch.nr_nested_rmaps, live = 0;
	struct kvm_nested_rmap *rmap, *next;

	lockdep_assert_held_write(&kvm->mmu_lock);

	for (rmap = rmap_first(kvm, 0, ULONG_MAX); rmap && budget; rmap = next) {
		if (!(budget-- % RMAP_WALK_BATCH))
			rmap_cond_resched(kvm, rmap);

		next = rmap_next(rmap, 0, ULONG_MAX);
		if (rmap_leaf(rmap))
			live++;
		else
			rmap_free(kvm, rmap);
	}

	return live;
}

static unsigned long rmap_limit(struct kvm *kvm)
{
	return READ_ONCE(kvm->nr_memslot_pages) * RMAPS_PER_PAGE;
}

static bool rmaps_are_full(struct kvm *kvm)
{
	return READ_ONCE(kvm->arch.nr_nested_rmaps) >= rmap_limit(kvm);
}

/* Free at least a quarter of the map, so that it takes many faults to fill it again. */
static void rmap_make_room(struct kvm *kvm)
{
	unsigned long max_live = rmap_limit(kvm) * 3 / 4;

	guard(mutex)(&kvm->arch.nested_prune_lock);
	if (!rmaps_are_full(kvm))
		return;

	guard(write_lock)(&kvm->mmu_lock);
	if (rmap_prune(kvm) <= max_live)
		return;

	/* A guest hypervisor need not invalidate the VMID of a guest that is gone. */
	kvm_nested_s2_unmap_unused(kvm);
	if (rmap_prune(kvm) <= max_live)
		return;

	kvm_nested_s2_unmap(kvm, true);
}

/* Make sure that @vcpu's fault in a shadow stage-2 can call kvm_nested_rmap_add(). */
int kvm_nested_rmap_prepare(struct kvm_vcpu *vcpu)
{
	if (rmaps_are_full(vcpu->kvm))
		rmap_make_room(vcpu->kvm);

	if (!vcpu->arch.spare_rmap)
		vcpu->arch.spare_rmap = kmalloc_obj(*vcpu->arch.spare_rmap, GFP_KERNEL_ACCOUNT);

	return vcpu->arch.spare_rmap ? 0 : -ENOMEM;
}

/*
 * @vcpu has installed a shadow leaf of @size bytes at @ipa, within the present
 * hold of mmu_lock. It maps @pfn, and has the canonical @gfn somewhere in it.
 */
void kvm_nested_rmap_add(struct kvm_vcpu *vcpu, u64 ipa, u64 size, gfn_t gfn, kvm_pfn_t pfn)
{
	struct kvm_s2_mmu *mmu = vcpu->arch.hw_mmu;
	struct kvm_nested_rmap *rmap;
	struct kvm *kvm = vcpu->kvm;
	unsigned int budget = RMAP_MAX_ALIASES;

	lockdep_assert_held(&kvm->mmu_lock);
	guard(spinlock)(&kvm->arch.nested_rmap_lock);

	gfn = ALIGN_DOWN(gfn, size >> PAGE_SHIFT);

	/* After a TLBI, most leaves come back as they were. */
	for (rmap = rmap_first(kvm, gfn, gfn + 1); rmap && budget--;
	     rmap = rmap_next(rmap, gfn, gfn + 1)) {
		if (rmap->mmu == mmu && rmap->ipa == ipa && rmap_size(rmap) == size &&
		    rmap->phys == __pfn_to_phys(pfn))
			return;
	}

	rmap = no_free_ptr(vcpu->arch.spare_rmap);
	rmap->node.start = gfn;
	rmap->node.last = gfn + (size >> PAGE_SHIFT) - 1;
	rmap->mmu = mmu;
	rmap->ipa = ipa;
	rmap->phys = __pfn_to_phys(pfn);
	rmap->pins = 0;

	interval_tree_insert(&rmap->node, &kvm->arch.nested_rmaps);
	WRITE_ONCE(kvm->arch.nr_nested_rmaps, kvm->arch.nr_nested_rmaps + 1);
}

/*
 * Unmap the shadow leaves that map [@start, @end), without dropping mmu_lock.
 * Returns false, with some left, if that takes more than *@budget entries.
 */
bool kvm_nested_rmap_unmap(struct kvm *kvm, gfn_t start, gfn_t end, int *budget)
{
	struct kvm_nested_rmap *rmap, *next;

	lockdep_assert_held_write(&kvm->mmu_lock);

	for (rmap = rmap_first(kvm, start, end); rmap; rmap = next) {
		if (--*budget < 0)
			return false;

		if (rmap_leaf(rmap))
			kvm_stage2_unmap_range(rmap->mmu, rmap->ipa, rmap_size(rmap), false);

		next = rmap_next(rmap, start, end);
		rmap_free(kvm, rmap);
	}

	return true;
}

/*
 * Write-protect the shadow leaves that map [@start, @end). This may drop mmu_lock.
 * As for the canonical stage-2, the caller has to flush the remote TLBs.
 */
void kvm_nested_rmap_wp(struct kvm *kvm, gfn_t start, gfn_t end)
{
	struct kvm_nested_rmap *rmap;
	unsigned int nr = 0;

	lockdep_assert_held_write(&kvm->mmu_lock);

	for (rmap = rmap_first(kvm, start, end); rmap; rmap = rmap_next(rmap, start, end)) {
		struct kvm_s2_mmu *mmu = rmap->mmu;

		if (!(++nr % RMAP_WALK_BATCH))
			rmap_cond_resched(kvm, rmap);

		if (!rmap_leaf(rmap))
			continue;

		kvm_pgtable_stage2_wrprotect(mmu->pgt, rmap->ipa, rmap_size(rmap));

		guard(spinlock)(&kvm->arch.nested_rmap_lock);
		if (hlist_unhashed(&mmu->unflushed))
			hlist_add_head(&mmu->unflushed, &kvm->arch.nested_unflushed);
	}
}

/* Invalidate the VMIDs that kvm_nested_rmap_wp() has reached. mmu_lock is optional. */
void kvm_nested_rmap_flush_tlbs(struct kvm *kvm)
{
	struct kvm_s2_mmu *mmu;
	struct hlist_node *tmp;

	if (!READ_ONCE(kvm->arch.nested_mmus_size))
		return;

	/* Whoever finds the list empty takes the invalidations to be complete. */
	guard(spinlock)(&kvm->arch.nested_rmap_lock);

	hlist_for_each_entry_safe(mmu, tmp, &kvm->arch.nested_unflushed, unflushed) {
		kvm_call_hyp(__kvm_tlb_flush_vmid, mmu);
		hlist_del_init(&mmu->unflushed);
	}
}

struct rmap_age_data {
	struct kvm_nested_rmap	*rmap;
	bool			stale;
};

static bool rmap_age_leaf(void *arg, gfn_t gfn, bool clear)
{
	struct rmap_age_data *data = arg;
	kvm_pte_t pte = rmap_leaf(data->rmap);

	data->stale = !pte;
	if (!(pte & KVM_PTE_LEAF_ATTR_LO_S2_AF))
		return false;

	if (clear)
		kvm_pgtable_stage2_test_clear_young(data->rmap->mmu->pgt, data->rmap->ipa, 1, true);

	return true;
}

static bool rmap_assume_young(void *arg, gfn_t gfn, bool clear)
{
	return true;
}

/* Serve an aging request from the shadow leaves. */
bool kvm_nested_rmap_age(struct kvm *kvm, const struct kvm_gfn_range *range)
{
	unsigned long budget = RMAP_MAX_ALIASES + 2 * RMAPS_PER_PAGE * (range->end - range->start);
	struct kvm_nested_rmap *rmap, *next;
	bool young = false;

	lockdep_assert_held_write(&kvm->mmu_lock);

	for (rmap = rmap_first(kvm, range->start, range->end); rmap && !kvm_age_done(range, young);
	     rmap = next) {
		struct rmap_age_data data = { .rmap = rmap };
		gfn_t start = rmap->node.start;

		/* Any of the entries that are skipped may be in use. */
		if (!budget--) {
			young |= kvm_age_huge_page(range, start, range->end,
						   rmap_assume_young, NULL);
			break;
		}

		young |= kvm_age_huge_page(range, start, rmap->node.last + 1, rmap_age_leaf, &data);

		next = rmap_next(rmap, range->start, range->end);
		if (data.stale)
			rmap_free(kvm, rmap);
	}

	return young;
}

/*
 * Free the stale entries, after all leaves have been unmapped. This may drop
 * mmu_lock.
 */
void kvm_nested_rmap_prune(struct kvm *kvm)
{
	rmap_prune(kvm);
}

void kvm_nested_rmap_destroy(struct kvm *kvm)
{
	struct kvm_nested_rmap *rmap, *next;

	rbtree_postorder_for_each_entry_safe(rmap, next, &kvm->arch.nested_rmaps.rb_root, node.rb) {
		kfree(rmap);
		cond_resched();
	}
}
