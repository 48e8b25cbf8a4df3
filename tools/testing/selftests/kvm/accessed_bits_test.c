// SPDX-License-Identifier: GPL-2.0-only
/*
 * MADV_COLD, clear_refs and smaps deal in the accessed bits of a process.  Check
 * that for a VMM they include those of its guest.  The cases are named:
 *
 *   cold/BACKING[/LRU]        MADV_COLD clears the bits in its range, no others
 *   cold/shared               it leaves those of the folios that it passes over
 *   victims/BACKING/LRU       reclaim then takes the range first
 *   referenced/BACKING[/LRU]  smaps counts the accesses since clear_refs
 *   monitor/BACKING           smaps never takes mmu_lock
 *   clear_refs/BACKING        each type of clear_refs clears what it should
 */
#include <linux/sizes.h>
#include <sys/mman.h>

#include "aging_check.h"
#include "cgroup_util.h"

/* More than one batch. */
#define MIN_PAGES	640
#define MIN_FOLIOS	4
#define MTHP_ORDER	4

/* Reclaim overshoots, which must fit into the quarter that has the advice. */
#define VICTIMS_PAGES	1024

/* smaps_rollup also counts what the VMM touches of its own memory: dwarf that. */
#define ROLLUP_SIZE	SZ_16M

#define CLEAR_REFS	"/proc/self/clear_refs"

enum { CLEAR_ALL = 1, CLEAR_ANON, CLEAR_MAPPED, CLEAR_SOFT_DIRTY, CLEAR_PEAK_RSS };

struct backing {
	const char *name;
	enum { BASE, MTHP, THP } size;
	bool shmem;
	/* KVM maps a THP with base pages if the memslot is misaligned. */
	int shift;
	/* Run with this many of lrus[], if more than the first. */
	int nr_lrus;
};

static const struct backing backings[] = {
	{ "anon", BASE, .nr_lrus = 3 },
	{ "anon_mthp", MTHP },
	{ "anon_thp", THP, .nr_lrus = 2 },
	{ "misaligned_thp", THP, .shift = 1 },
	{ "shmem", BASE, .shmem = true },
	{ "shmem_thp", THP, .shmem = true },
};

struct lru {
	const char *name;
	unsigned int features_off;
};

static const struct lru lrus[] = {
	{ "mglru", 0 },
	{ "classic", ~0u },
	{ "unbatched", LRU_GEN_SECONDARY_MMU },
};

struct params {
	const struct backing *backing;
	const struct lru *lru;
};

/* A guest that has written to all of its memory. */
static struct aging_mem *create_mem(const struct params *p, int min_pages)
{
	int i, order = p->backing->size == MTHP ? MTHP_ORDER : 0;
	struct aging_mem *mem;

	if (p->backing->size == THP)
		order = __builtin_ctz(aging_table_pages());
	AGING_REQUIRE((u64)getpagesize() << order <= SZ_32M, "THPs are larger than 32 MiB");

	mem = aging_mem_create(max(min_pages, MIN_FOLIOS << order), 0, p->backing->shmem);
	for_each_page(mem, i)
		mem->pages[i].order = order;

	aging_mem_add_slot(mem, aging_mem_add_vm(mem, AGING_VM_PLAIN), 0, mem->nr_pages,
			   p->backing->shift);
	aging_mem_start(mem);
	aging_set_features(aging_supported_features() & ~p->lru->features_off);
	aging_mem_populate(mem);
	return mem;
}

/* Read every @stride'th folio.  Of a THP, read only the last page. */
static void touch(struct aging_mem *mem, int stride)
{
	int i, nr = folio_pages(mem, 0);

	for_each_page(mem, i)
		mem->pages[i].hot = !(i / nr % stride) &&
				    (nr < aging_table_pages() || i % nr == nr - 1);
	aging_flush_tlbs(mem);
	aging_touch_hot(mem);
}

static void advise_cold(struct aging_mem *mem, int first, int nr)
{
	kvm_madvise(mem->base + (size_t)first * getpagesize(), (size_t)nr * getpagesize(),
		    MADV_COLD);
}

static void test_cold(const void *params)
{
	struct aging_mem *mem = create_mem(params, MIN_PAGES);
	int i, first = folio_pages(mem, 0), nr = mem->nr_pages - 2 * first;

	aging_mem_cool(mem);
	touch(mem, 1);

	advise_cold(mem, first, nr);
	for (i = first; i < first + nr; i++)
		mem->pages[i].hot = false;
	aging_expect_accessed(mem);
}

/* MADV_COLD passes over a folio that has another mapping. */
static void test_cold_shared(const void *params)
{
	struct aging_mem *mem = create_mem(params, MIN_PAGES);
	size_t page_size = getpagesize();
	char *alias;
	int i;

	alias = mremap(mem->base, 0, mem->nr_pages * page_size, MREMAP_MAYMOVE);
	TEST_ASSERT(alias != MAP_FAILED, "mremap() failed");

	/* A read fault would map the pages around it too. */
	for (i = 0; i < mem->nr_pages; i += 3)
		WRITE_ONCE(alias[i * page_size + page_size / 2], 0);

	aging_mem_cool(mem);
	touch(mem, 1);

	advise_cold(mem, 0, mem->nr_pages);
	for_each_page(mem, i)
		mem->pages[i].hot = !(i % 3);
	aging_expect_accessed(mem);
}

/* Without the advice, the third quarter would be neither first nor last to go. */
static void test_victims(const void *params)
{
	int i, quarter, nr_evicted = 0, nr_advised = 0;
	struct aging_mem *mem;

	aging_require_swap();
	mem = create_mem(params, VICTIMS_PAGES);
	quarter = mem->nr_pages / 4;
	touch(mem, 1);

	advise_cold(mem, 2 * quarter, quarter);
	aging_reclaim(0, quarter * 3 / 4);

	aging_find_evicted(mem);
	for_each_page(mem, i) {
		nr_evicted += mem->pages[i].evicted;
		nr_advised += mem->pages[i].evicted && i / quarter == 2;
	}

	ksft_print_msg("%d of %d evicted pages had the advice\n", nr_advised, nr_evicted);
	TEST_ASSERT(nr_evicted >= quarter / 2, "Too few evictions to tell");
	TEST_ASSERT(nr_advised * 10 >= nr_evicted * 9, "Reclaim ignored the advice");
	aging_mem_verify(mem);
}

static void test_referenced(const void *params)
{
	struct aging_mem *mem = create_mem(params, max(MIN_PAGES, ROLLUP_SIZE / getpagesize()));
	long all, half = mem->nr_pages / 2;

	AGING_REQUIRE(!aging_vm_needs_lock(mem->vms[0]),
		      "smaps leaves out a VM that takes the lock");

	knob_write(CLEAR_REFS, "%d", CLEAR_ALL);
	touch(mem, 2);

	all = knob_read_key("/proc/self/smaps_rollup", "Referenced:") * SZ_1K / getpagesize();
	ksft_print_msg("%ld pages are referenced, and the guest used %ld\n", all, half);
	TEST_ASSERT(all >= half && all <= half * 115 / 100, "smaps_rollup is wrong");

	/* Reading must not have cleared anything. */
	TEST_ASSERT_EQ(aging_mem_referenced(mem), half);

	knob_write(CLEAR_REFS, "%d", CLEAR_ALL);
	TEST_ASSERT_EQ(aging_mem_referenced(mem), 0);
}

static void test_monitor(const void *params)
{
	struct aging_mem *mem = create_mem(params, MIN_PAGES);
	struct aging_stats before, after;

	if (aging_has_lockless_param())
		aging_set_lockless(false);

	/* Otherwise the host's own PMD would answer for a THP. */
	knob_write(CLEAR_REFS, "%d", CLEAR_ALL);

	AGING_REQUIRE(aging_vm_read_stats(mem->vms[0], &before), "KVM has no aging statistics");
	knob_read_key("/proc/self/smaps_rollup", "Referenced:");
	aging_vm_read_stats(mem->vms[0], &after);
	TEST_ASSERT(after.locked == before.locked, "Reading smaps took mmu_lock");
}

/* CLEAR_SOFT_DIRTY is left out: it invalidates all of KVM's mappings. */
static void test_clear_refs(const void *params)
{
	struct aging_mem *mem = create_mem(params, MIN_PAGES);
	int i;

	aging_mem_cool(mem);
	touch(mem, 2);
	knob_write(CLEAR_REFS, "%d", mem->shmem ? CLEAR_ANON : CLEAR_MAPPED);
	knob_write(CLEAR_REFS, "%d", CLEAR_PEAK_RSS);
	aging_expect_accessed(mem);

	aging_mem_cool(mem);
	touch(mem, 2);
	knob_write(CLEAR_REFS, "%d", mem->shmem ? CLEAR_MAPPED : CLEAR_ANON);
	for_each_page(mem, i)
		mem->pages[i].hot = false;
	aging_expect_accessed(mem);
}

static void add_cases(const struct params *p)
{
	const struct backing *b = p->backing;

	if (p->lru < lrus + b->nr_lrus) {
		aging_add_case(test_cold, p, "cold/%s/%s", b->name, p->lru->name);
		aging_add_case(test_victims, p, "victims/%s/%s", b->name, p->lru->name);
		aging_add_case(test_referenced, p, "referenced/%s/%s", b->name, p->lru->name);
	}
	if (p->lru != lrus)
		return;

	if (!b->nr_lrus) {
		aging_add_case(test_cold, p, "cold/%s", b->name);
		aging_add_case(test_referenced, p, "referenced/%s", b->name);
	}
	if (b->nr_lrus)
		aging_add_case(test_monitor, p, "monitor/%s", b->name);
	if (b->size == BASE)
		aging_add_case(test_clear_refs, p, "clear_refs/%s", b->name);
	if (b->size == BASE && b->shmem)
		aging_add_case(test_cold_shared, p, "cold/shared");
}

int main(int argc, char *argv[])
{
	static struct params params[ARRAY_SIZE(backings)][ARRAY_SIZE(lrus)];
	int b, l;

	for (b = 0; b < ARRAY_SIZE(backings); b++) {
		for (l = 0; l < ARRAY_SIZE(lrus); l++) {
			params[b][l] = (struct params) { &backings[b], &lrus[l] };
			add_cases(&params[b][l]);
		}
	}
	aging_main(argc, argv);
}
