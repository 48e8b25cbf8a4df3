// SPDX-License-Identifier: GPL-2.0-only
#include "aging_check.h"

bool aging_stats_begin(struct aging_mem *mem)
{
	int i;

	for (i = 0; i < mem->nr_vms; i++) {
		if (!aging_vm_read_stats(mem->vms[i], &mem->stats[i]))
			return false;
	}
	return true;
}

bool aging_stats_end(struct aging_mem *mem)
{
	struct aging_stats now, *s;
	bool locked;
	int i;

	for (i = 0; i < mem->nr_vms; i++) {
		if (!aging_vm_read_stats(mem->vms[i], &now))
			return false;

		s = &mem->stats[i];
		s->lockless = now.lockless - s->lockless;
		s->locked = now.locked - s->locked;
		s->pages = now.pages - s->pages;

		locked = aging_vm_needs_lock(mem->vms[i]);
		TEST_ASSERT(locked ? s->locked && !s->lockless : s->lockless && !s->locked,
			    "VM %d had %lu lockless and %lu locked requests, expected only %s ones",
			    i, s->lockless, s->locked, locked ? "locked" : "lockless");
		TEST_ASSERT(s->pages >= s->lockless + s->locked, "Fewer pages than requests");
	}
	return true;
}

bool aging_faults_after_aging(struct aging_mem *mem)
{
	int i;

	for (i = 0; i < mem->nr_vms; i++) {
		if (aging_vm_faults_after_aging(mem->vms[i]))
			return true;
	}
	return false;
}

static bool folio_is_hot(struct aging_mem *mem, int first)
{
	int i;

	for (i = first; i < first + folio_pages(mem, first); i++) {
		if (mem->pages[i].hot)
			return true;
	}
	return false;
}

static bool is_referenced(u64 entry)
{
	return page_has_flag(entry, KPF_REFERENCED);
}

static bool is_resident(u64 entry)
{
	return entry & PAGEMAP_PRESENT;
}

static bool is_not_idle(u64 entry)
{
	return is_resident(entry) && !page_has_flag(entry, KPF_IDLE);
}

/*
 * Assert that @test holds for the hot folios of the first @nr_done memcgs, and
 * not for their other folios.  For all the remaining folios it must be @rest.
 */
static void expect(struct aging_mem *mem, bool (*test)(u64 entry), int nr_done, bool rest,
		   const char *what)
{
	int i, nr_wrong = 0;

	aging_mem_read_pagemap(mem);
	for_each_folio(mem, i) {
		struct aging_page *page = &mem->pages[i];
		bool hot = folio_is_hot(mem, i);
		bool want = page->memcg < nr_done ? hot : rest;

		if (page->evicted || test(mem->pagemap[i]) == want)
			continue;

		if (nr_wrong++ < 8)
			ksft_print_msg("%s folio at page %d (order %d, memcg %d) is%s %s\n",
				       hot ? "Hot" : "Cold", i, page->order, page->memcg,
				       want ? " not" : "", what);
	}

	TEST_ASSERT(!nr_wrong, "%d folios are wrong about being %s", nr_wrong, what);
}

/*
 * smaps shows any accessed bit that is left, beside the pages that have
 * PG_referenced.  Have idle page tracking turn those bits into PG_young first,
 * as smaps need not ask KVM.
 */
static void expect_bits_cleared(struct aging_mem *mem)
{
	long nr_wrong;
	int i;

	aging_mem_read_pagemap(mem);
	pages_mark_idle(mem->pagemap, mem->nr_pages);
	nr_wrong = aging_mem_referenced(mem);
	for_each_page(mem, i)
		nr_wrong -= is_resident(mem->pagemap[i]) && is_referenced(mem->pagemap[i]);

	TEST_ASSERT(!nr_wrong, "%ld folios are wrong about being old again", nr_wrong);
}

/* Leave the accesses in KVM's page tables and nowhere else. */
static void touch_unnoticed(struct aging_mem *mem)
{
	int i;

	for_each_page(mem, i)
		mem->pages[i].hot &= !mem->pages[i].evicted;

	aging_flush_tlbs(mem);
	aging_touch_hot(mem);
	if (!aging_faults_after_aging(mem))
		expect(mem, is_referenced, 0, false, "referenced by a fault");
}

/*
 * The walk sets PG_referenced the first time that it finds a folio young.
 * Aging clears it again in the oldest generation, so the folios have to be kept
 * out of there, by moving them up after each pass.
 */
void aging_check_walk(struct aging_mem *mem)
{
	int memcg, nr = aging_mem_nr_memcgs(mem);

	AGING_REQUIRE(!aging_faults_after_aging(mem),
		      "the guest's faults set PG_referenced before the walk");
	touch_unnoticed(mem);

	/* One memcg's walk must leave the accessed bits of the next one's pages. */
	aging_stats_begin(mem);
	for (memcg = 0; memcg < nr; memcg++) {
		aging_age(memcg);
		expect(mem, is_referenced, memcg + 1, false, "young");
	}
	aging_stats_end(mem);

	aging_mem_cool(mem);
}

/* The walk promotes a folio the second time that it finds it young. */
void aging_check_walk_clears(struct aging_mem *mem)
{
	int pass, memcg;

	for (pass = 0; pass < 2; pass++) {
		aging_flush_tlbs(mem);
		aging_touch_hot(mem);
		for (memcg = 0; memcg < aging_mem_nr_memcgs(mem); memcg++)
			aging_age(memcg);
	}
	expect_bits_cleared(mem);
}

void aging_check_eviction(struct aging_mem *mem)
{
	int i, memcg, nr = aging_mem_nr_memcgs(mem);
	bool partial = false;

	/* Make all folios old enough to go, while there is nothing for a walk to find. */
	for (memcg = nr - 1; memcg >= 0; memcg--)
		aging_age(memcg);

	touch_unnoticed(mem);

	/*
	 * Look-around need not promote a folio that it sees for the first time,
	 * although it takes its accessed bit.  The flag alone spares no folio.
	 */
	aging_mem_mark_accessed(mem);

	aging_stats_begin(mem);
	for (memcg = 0; memcg < nr; memcg++) {
		aging_evict(memcg);
		expect(mem, is_resident, memcg + 1, true, "resident");
	}
	aging_stats_end(mem);
	aging_find_evicted(mem);

	/*
	 * Look-around can promote a large folio that it sees only a part of,
	 * unless the folios are alike and fit its window.  Otherwise no
	 * accessed bit is left.
	 */
	for_each_folio(mem, i)
		partial |= mem->pages[i].order != mem->pages[0].order || mem->pages[i].order > 4;
	if (!partial)
		expect_bits_cleared(mem);
	aging_mem_cool(mem);
}

void aging_expect_accessed(struct aging_mem *mem)
{
	aging_mem_read_pagemap(mem);
	pages_update_idle(mem->pagemap, mem->nr_pages);
	expect(mem, is_not_idle, AGING_NR_MEMCGS, false, "accessed");
}

void aging_check_idle(struct aging_mem *mem)
{
	touch_unnoticed(mem);

	aging_stats_begin(mem);
	aging_expect_accessed(mem);

	/* KVM is not asked about pages that its faults have marked accessed. */
	if (!aging_faults_after_aging(mem))
		aging_stats_end(mem);

	aging_mem_cool(mem);
}
