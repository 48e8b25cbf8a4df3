// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that idle page tracking still reports an access that MGLRU has seen
 * first, be it in its page table walk, in look-around or by folio_mark_accessed().
 */
#include "aging_check.h"

#define NR_PAGES	256

static struct aging_mem *create_mem(unsigned int features)
{
	struct aging_mem *mem = aging_mem_create(NR_PAGES, 0, false);
	int i;

	aging_set_features(features);
	aging_mem_add_slot(mem, aging_mem_add_vm(mem, AGING_VM_PLAIN), 0, NR_PAGES, 0);
	aging_mem_start(mem);
	aging_mem_populate(mem);
	aging_mem_cool(mem);

	for_each_page(mem, i)
		mem->pages[i].hot = !(i % 3);
	return mem;
}

static void test_walk(const void *arg)
{
	struct aging_mem *mem;

	AGING_REQUIRE(aging_supported_features() & LRU_GEN_MM_WALK,
		      "MGLRU walks no page tables on this CPU");
	mem = create_mem(aging_supported_features());

	aging_flush_tlbs(mem);
	aging_touch_hot(mem);
	aging_age(0);
	aging_expect_accessed(mem);
}

static void test_look_around(const void *arg)
{
	struct aging_mem *mem;

	aging_require_swap();
	mem = create_mem(aging_supported_features() & ~(LRU_GEN_MM_WALK | LRU_GEN_NONLEAF_YOUNG));
	aging_age(0);

	/* With PG_referenced, the folios that look-around finds young stay to be checked. */
	aging_mem_mark_accessed(mem);
	pages_mark_idle(mem->pagemap, NR_PAGES);

	aging_flush_tlbs(mem);
	aging_touch_hot(mem);
	aging_evict(0);
	aging_find_evicted(mem);
	TEST_ASSERT(!mem->pages[0].evicted && mem->pages[1].evicted, "The wrong pages went");
	aging_expect_accessed(mem);
}

static void test_mark_accessed(const void *arg)
{
	struct aging_mem *mem = create_mem(aging_supported_features());
	int i;

	for_each_page(mem, i)
		mem->pages[i].hot = true;

	aging_mem_mark_accessed(mem);
	aging_expect_accessed(mem);
}

int main(int argc, char *argv[])
{
	aging_add_case(test_walk, NULL, "walk");
	aging_add_case(test_look_around, NULL, "look_around");
	aging_add_case(test_mark_accessed, NULL, "mark_accessed");
	aging_main(argc, argv);
}
