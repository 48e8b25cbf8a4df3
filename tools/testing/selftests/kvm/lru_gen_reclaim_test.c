// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps every third page of idle memory hot, and checks that memory.reclaim
 * spares those.  The kernel decides when to age, as it does under real memory
 * pressure.
 *
 * The cases are named OWNER/N, with N written to /sys/kernel/mm/lru_gen/enabled.
 */
#include "aging_check.h"

#define RECLAIM_PAGES		1024
#define RECLAIM_STEPS		16
#define RECLAIM_WARM_UP		4

struct params {
	const char *owner;
	unsigned int features;
	enum aging_vm_type type;
	bool no_vm;
};

static const struct params cases[] = {
	{ "guest", 0xf },
	{ "guest", 0x7 },
	{ "guest", 0x9 },
	{ "guest", 0x1 },
	{ "process", 0xf, .no_vm = true },
	{ "process", 0x7, .no_vm = true },
	{ "process", 0x9, .no_vm = true },
	{ "process", 0x1, .no_vm = true },
	{ "nested", 0x9, AGING_VM_NESTED },
#ifdef __aarch64__
	{ "el2", 0x9, AGING_VM_EL2 },
#endif
#ifdef __powerpc64__
	{ "hpt", 0x9, AGING_VM_HPT },
#endif
};

static void test_reclaim(const void *arg)
{
	int i, step, nr_cold = 0, nr_hot = 0, nr_warm_up = 0;
	const struct params *p = arg;
	struct aging_mem *mem;

	aging_require_swap();
	AGING_REQUIRE(!(p->features & LRU_GEN_SECONDARY_MMU) ||
		      (aging_supported_features() & LRU_GEN_SECONDARY_MMU),
		      "MGLRU has no feature 0x0008");
	aging_set_features(p->features);

	mem = aging_mem_create(RECLAIM_PAGES, 0, false);
	if (!p->no_vm)
		aging_mem_add_slot(mem, aging_mem_add_vm(mem, p->type), 0, RECLAIM_PAGES, 0);
	aging_mem_start(mem);
	aging_mem_populate(mem);

	/* KVM's fault leaves PG_referenced, which would stand in for a first sighting. */
	aging_mem_cool(mem);
	for_each_page(mem, i)
		mem->pages[i].hot = !(i % 3);

	/* Reclaim can overshoot.  Stop while there are still cold pages to take. */
	aging_stats_begin(mem);
	for (step = 0; step < RECLAIM_STEPS && nr_cold < RECLAIM_PAGES / 2; step++) {
		aging_flush_tlbs(mem);
		aging_touch_hot(mem);
		aging_reclaim(0, RECLAIM_PAGES / 32);
		aging_find_evicted(mem);

		/* The next step brings hot pages back, but cold ones stay out. */
		for (i = 0, nr_cold = 0; i < mem->nr_pages; i++) {
			nr_cold += mem->pages[i].evicted && !mem->pages[i].hot;
			nr_hot += mem->pages[i].evicted && mem->pages[i].hot;
		}

		/* The walk promotes a folio on its second sighting, not its first. */
		if (step < RECLAIM_WARM_UP) {
			nr_warm_up = nr_cold;
			nr_hot = 0;
		}
	}
	aging_stats_end(mem);
	nr_cold -= nr_warm_up;

	ksft_print_msg("Evicted %d cold and %d hot pages\n", nr_cold, nr_hot);
	TEST_ASSERT(nr_cold >= 100, "Too few evictions to tell");
	TEST_ASSERT(nr_hot * 100 <= nr_hot + nr_cold, "Hot pages are over 1%% of evictions");

	aging_mem_verify(mem);
}

int main(int argc, char *argv[])
{
	const struct params *p;

	for (p = cases; p < cases + ARRAY_SIZE(cases); p++)
		aging_add_case(test_reclaim, p, "%s/0x%x", p->owner, p->features);

	aging_main(argc, argv);
}
