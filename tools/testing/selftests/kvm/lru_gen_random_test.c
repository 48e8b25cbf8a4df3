// SPDX-License-Identifier: GPL-2.0-only
/*
 * Draws memslots, VMs, folio sizes, memcgs, VMAs and a hot set from a seed, and
 * checks that each way of aging finds exactly the hot folios: batched or not,
 * with mmu_lock or without, by MGLRU's walk and by eviction.
 */
#include <linux/sizes.h>

#include "aging_check.h"

#define DEFAULT_NR_SEEDS	10
#define MAX_SLOTS		6
#define MAX_MTHP_ORDER		6

static struct kvm_random_state rng;

static int between(int min, int max)
{
	return min + kvm_random_u32(&rng) % (max - min + 1);
}

static bool one_in(int n)
{
	return !between(0, n - 1);
}

/* Page @lead starts a PTE table, and a folio has to be aligned like its size. */
static void draw_folios(struct aging_mem *mem, int lead, bool thp)
{
	int table_order = __builtin_ctz(aging_table_pages());
	int max_order = min(table_order - 1, MAX_MTHP_ORDER);
	bool large = thp_configured() && !one_in(3);
	bool two_memcgs = one_in(2);
	int i, j, order, memcg;

	for (i = 0; i < mem->nr_pages; i += 1 << order) {
		/* Anonymous memory has no folios of order 1. */
		order = large && !one_in(3) ? between(2, max_order) : 0;
		if (thp && i == lead)
			order = table_order;

		while ((i - lead) % (1 << order) || i + (1 << order) > mem->nr_pages)
			order = order > 2 ? order - 1 : 0;

		memcg = two_memcgs && one_in(2);
		for (j = i; j < i + (1 << order); j++) {
			mem->pages[j].order = order;
			mem->pages[j].memcg = memcg;
		}

		if (one_in(40))
			aging_mem_split_vma(mem, i, 1 << order);
	}
}

static void draw_vm(struct aging_mem *mem)
{
	enum aging_vm_type type = between(0, NR_AGING_VM_TYPES - 1);
	int i, first, nr, shift, next_gfn = 0;
	struct aging_vm *vm;

	if (!aging_vm_supported(type))
		type = AGING_VM_PLAIN;
	vm = aging_mem_add_vm(mem, type);

	/* Memslots overlap freely in the host, and follow each other in the guest. */
	for (i = between(1, MAX_SLOTS); i; i--) {
		if (!vm->nr_slots && one_in(2)) {
			first = 0;
			nr = mem->nr_pages;
		} else {
			first = between(0, mem->nr_pages - 1);
			nr = between(1, min(mem->nr_pages - first, one_in(2) ? 8 : 256));
		}

		shift = next_gfn - first;
		if (one_in(2))
			shift = align_up(max(shift, 0), aging_table_pages());
		else if (one_in(2))
			shift += between(1, aging_table_pages());

		aging_mem_add_slot(mem, vm, first, nr, shift);
		next_gfn = first + shift + nr;
	}
}

static struct aging_mem *draw_mem(void)
{
	int table = aging_table_pages(), lead = between(0, 100);
	bool thp = thp_configured() && (u64)table * getpagesize() <= SZ_2M && one_in(4);
	int nr = lead + between(1, 150);
	struct aging_mem *mem;

	/* Sometimes cover a whole batch, and run into the next. */
	if (thp || one_in(4))
		nr += min(table, 512);

	mem = aging_mem_create(nr, lead, one_in(3));
	draw_folios(mem, lead, thp);

	draw_vm(mem);
	if (one_in(3))
		draw_vm(mem);
	aging_mem_start(mem);

	ksft_print_msg("%d pages of %s%s, %d VM(s), the first with %d memslot(s)\n", nr,
		       mem->shmem ? "shmem" : "anonymous memory", thp ? " with a THP" : "",
		       mem->nr_vms, mem->vms[0]->nr_slots);
	return mem;
}

/* Runs of pages, each of them all hot, idle, or sparse to its own degree. */
static void draw_hot_set(struct aging_mem *mem)
{
	static const int percents[] = { 0, 2, 10, 50, 90, 100 };
	int i, run = 0, percent = 0;

	for (i = 0; i < mem->nr_pages; i++, run--) {
		if (!run) {
			run = between(1, 80);
			percent = percents[between(0, ARRAY_SIZE(percents) - 1)];
		}
		mem->pages[i].hot = __kvm_random_bool(&rng, percent);
	}
}

static void check_path(struct aging_mem *mem, bool batched, bool lockless)
{
	unsigned int features = aging_supported_features();

	ksft_print_msg("%s, %s\n", batched ? "batched" : "unbatched",
		       lockless ? "lockless if possible" : "locked");

	aging_set_batching(batched);
	if (aging_has_lockless_param())
		aging_set_lockless(lockless);

	aging_mem_populate(mem);
	aging_mem_cool(mem);

	if ((features & LRU_GEN_MM_WALK) && !aging_faults_after_aging(mem)) {
		draw_hot_set(mem);
		aging_check_walk(mem);
	}

	draw_hot_set(mem);
	aging_check_eviction(mem);
}

static void test_seed(const void *arg)
{
	bool can_batch = aging_supported_features() & LRU_GEN_SECONDARY_MMU;
	bool can_lock = aging_has_lockless_param();
	struct kvm_random_state start;
	u32 seed = (uintptr_t)arg;
	struct aging_mem *mem;
	int batched, locked;

	aging_require_swap();

	/* The generator needs a state in [1, 2^31 - 2], and is poor with small ones. */
	rng = new_kvm_random_state((seed + 1ULL) * 0x9e3779b1 % (INT_MAX - 1) + 1);
	mem = draw_mem();

	/* All paths get the same hot sets, reached through the same memslots. */
	start = rng;
	for (locked = 0; locked <= can_lock; locked++) {
		for (batched = 0; batched <= can_batch; batched++) {
			rng = start;
			mem->rng = start;
			check_path(mem, batched, !locked);
		}
	}

	aging_mem_verify(mem);
}

static void help(const char *name)
{
	printf("usage: %s [-s SEED] [-n COUNT]\n"
	       " -s: the first seed (default: random)\n"
	       " -n: how many consecutive seeds to run (default: %d)\n"
	       "A case is named after its seed.  Repeat seed/N with -s N -n 1.\n",
	       name, DEFAULT_NR_SEEDS);
}

int main(int argc, char *argv[])
{
	int i, opt, nr_seeds = DEFAULT_NR_SEEDS;
	u32 seed = kvm_random_seed % (INT_MAX / 2);

	while ((opt = getopt(argc, argv, "hn:s:")) != -1) {
		switch (opt) {
		case 'n':
			nr_seeds = atoi_positive("Number of seeds", optarg);
			break;
		case 's':
			seed = atoi_non_negative("Seed", optarg);
			break;
		default:
			help(argv[0]);
			return opt == 'h' ? KSFT_PASS : KSFT_FAIL;
		}
	}

	for (i = 0; i < nr_seeds; i++, seed++)
		aging_add_case(test_seed, (void *)(uintptr_t)seed, "seed/%u", seed);

	aging_run_cases("*");
}
