// SPDX-License-Identifier: GPL-2.0-only
/*
 * A guest that is short of memory, and whose huge pages are all young.
 *
 * Its memory starts with huge pages, of which every other one is used in full,
 * and the rest in part. Base pages follow, which it goes through in a loop that
 * does not fit even after the partly used huge pages have given up all they can.
 * A lap of the LRU takes several rounds, and each round uses every huge page. So
 * reclaim has no reason to take one that it has not looked into.
 *
 * Every access checks what the last write left in the page.
 */
#include <linux/sizes.h>
#include <sys/mman.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "../../lib/knob.h"
#include "../../lib/peer.h"
#include "../../lib/room.h"
#include "../../lib/scenario.h"
#include "huge_guest.h"

#define DEFAULT_SIXTEENTHS	2
#define ROUNDS_PER_LAP		4
/* Several batches of reclaim, where a huge page has few pages. */
#define MIN_CHURN_ROOM		256

static size_t nr_pages_in_huge_pages(void)
{
	return NR_HUGE_PAGES * huge_page_pages();
}

size_t churn_room(void)
{
	return max_t(size_t, huge_page_pages(), MIN_CHURN_ROOM);
}

size_t churn_step(void)
{
	/* Where huge pages are small, one batch of reclaim passes several of them. */
	return min(churn_room() / ROUNDS_PER_LAP, huge_page_pages() / 2);
}

long charged_pages(void)
{
	return cg_read_long(aging_memcgs[0].path, "memory.current") / getpagesize();
}

void lift_limit(void)
{
	room_give_back(aging_memcgs[0].path);
}

static u64 *first_word(struct huge_guest *g, size_t page)
{
	return (u64 *)(g->mem + page * getpagesize());
}

/*
 * If all pages were young, reclaim would begin with the oldest, which are the
 * huge pages. The host writes these, so that KVM has no accessed bits for them.
 */
long prepare_churn(struct huge_guest *g)
{
	size_t first = nr_pages_in_huge_pages(), size = churn_room() * getpagesize(), page;

	for (page = first; page < first + 2 * churn_room(); page++) {
		g->values[page] = ++g->nr_writes;
		WRITE_ONCE(*first_word(g, page), g->values[page]);
	}
	kvm_madvise(first_word(g, first), size, MADV_PAGEOUT);
	kvm_madvise(first_word(g, first + churn_room()), size, MADV_COLD);
	g->next_churn = first;

	room_flush_stats(aging_memcgs[0].path);
	return charged_pages();
}

void limit_memory(struct huge_guest *g)
{
	room_set_max(aging_memcgs[0].path, prepare_churn(g));
}

static void check_page(struct huge_guest *g, size_t page)
{
	u64 found = READ_ONCE(*first_word(g, page));

	TEST_ASSERT(found == g->values[page], "Page %zu holds %lu, and not %lu", page, found,
		    g->values[page]);
}

static void queue_access(struct huge_guest *g, size_t page, u64 new)
{
	if (g->vm) {
		aging_vcpu_access(&g->vm->vcpus[page % g->vm->nr_vcpus],
				  AGING_GPA_BASE + page * getpagesize(), g->values[page], new);
	} else {
		check_page(g, page);
		WRITE_ONCE(*first_word(g, page), new);
	}
	g->values[page] = new;
}

static void queue_write(struct huge_guest *g, size_t page)
{
	queue_access(g, page, ++g->nr_writes);
}

static void finish_accesses(struct huge_guest *g)
{
	int i;

	for (i = 0; g->vm && i < g->vm->nr_vcpus; i++)
		aging_vcpu_sync(&g->vm->vcpus[i]);
}

/* The runner allows folios of every size, and pages would come back from swap in those. */
static void allow_only_pmd_size(void)
{
	knob_set_matching(KNOB_THP "hugepages-*/enabled", "never");
	knob_set_matching(KNOB_THP "hugepages-*/shmem_enabled", "never");
	knob_set(KNOB_THP "hugepages-2048kB/enabled", "madvise");
	knob_set(KNOB_THP "hugepages-2048kB/shmem_enabled", "advise");
}

static void map_aligned(struct huge_guest *g, size_t size)
{
	g->mem = align_ptr_up(kvm_mmap(size + SZ_2M, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1), SZ_2M);
	if (g->shmem)
		TEST_ASSERT(mmap(g->mem, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
				 kvm_memfd_alloc(size, false), 0) == g->mem, "mmap() failed");
	kvm_madvise(g->mem, size, MADV_NOHUGEPAGE);
	kvm_madvise(g->mem, NR_HUGE_PAGES * SZ_2M, MADV_HUGEPAGE);
}

void huge_guest_start(struct huge_guest *g)
{
	size_t page, size;

	AGING_REQUIRE(thp_configured() && get_trans_hugepagesz() == SZ_2M,
		      "needs huge pages of 2 MiB");
	aging_require_swap();
	allow_only_pmd_size();

	g->used_sixteenths = g->used_sixteenths ?: DEFAULT_SIXTEENTHS;
	g->next_churn = nr_pages_in_huge_pages();
	g->nr_pages = g->next_churn + 2 * churn_room() + NR_OF_EACH_KIND * huge_page_pages();
	g->values = kvm_mmap(g->nr_pages * sizeof(u64), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
	size = g->nr_pages * getpagesize();
	map_aligned(g, size);

	if (g->process)
		TEST_ASSERT(!cg_enter_current(aging_memcgs[0].path), "Cannot enter the memcg");
	else
		g->vm = create_vm_of_type(g->nested ? AGING_VM_NESTED : AGING_VM_PLAIN, g->mem,
					  size, 1);

	for (page = 0; page < nr_pages_in_huge_pages(); page++)
		queue_write(g, page);
	finish_accesses(g);
	TEST_ASSERT(count_all(g, HUGE_MAPPED) == NR_HUGE_PAGES, "The host gave no huge pages");
}

bool page_is_used(struct huge_guest *g, size_t page)
{
	if (page >= nr_pages_in_huge_pages())
		return false;
	return page / huge_page_pages() % 2 == DENSE || page % 16 < g->used_sixteenths;
}

void use_huge_pages(struct huge_guest *g)
{
	size_t page;

	switch_to_peer();
	for (page = 0; page < nr_pages_in_huge_pages(); page++) {
		if (page_is_used(g, page))
			queue_write(g, page);
	}
	finish_accesses(g);
}

void run_round(struct huge_guest *g)
{
	size_t i;

	use_huge_pages(g);
	for (i = 0; i < churn_step(); i++) {
		queue_write(g, g->next_churn++);
		if (g->next_churn == g->nr_pages)
			g->next_churn = nr_pages_in_huge_pages();
	}
	finish_accesses(g);
	room_flush_stats(aging_memcgs[0].path);

	/* Watches that this round has caused begin now, and not in the middle of the next. */
	usleep(1000);
}

void check_from_owner(struct huge_guest *g)
{
	size_t page;

	for (page = 0; page < g->nr_pages; page++) {
		if (g->values[page])
			queue_access(g, page, g->values[page]);
	}
	finish_accesses(g);
}

void check_from_host(struct huge_guest *g)
{
	size_t page;

	for (page = 0; page < g->nr_pages; page++) {
		if (g->values[page])
			check_page(g, page);
	}
}

void check_kvm_mappings(struct huge_guest *g)
{
	long mapped, kvm_mapped;
	struct huge_counters before, moved;

	/* An L2 has mappings of its own, and arm64 counts none. */
	if (g->nested || huge_kvm_mappings(g->vm->vm) < 0)
		return;

	do {
		before = huge_counters_read();
		use_huge_pages(g);
		mapped = count_all(g, HUGE_MAPPED);
		kvm_mapped = huge_kvm_mappings(g->vm->vm);
		moved = huge_counters_since(before);
	} while (moved.start || moved.keep || moved.split || moved.cancel);

	TEST_ASSERT(kvm_mapped == mapped, "KVM has %ld huge mappings, and not %ld", kvm_mapped,
		    mapped);
}

char *huge_page_of_kind(struct huge_guest *g, enum huge_kind kind, int i)
{
	return g->mem + (2 * i + kind) * SZ_2M;
}

int count_kind(struct huge_guest *g, enum huge_kind kind, enum huge_state state)
{
	int i, count = 0;

	for (i = 0; i < NR_OF_EACH_KIND; i++) {
		if (huge_state_of(huge_page_of_kind(g, kind, i)) == state)
			count++;
	}
	return count;
}

int count_all(struct huge_guest *g, enum huge_state state)
{
	return count_kind(g, DENSE, state) + count_kind(g, PARTLY_USED, state);
}
