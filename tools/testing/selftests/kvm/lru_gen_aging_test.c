// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes a known set of guest pages hot, and checks which pages MGLRU finds
 * young, which pages it evicts, and that their contents survive.
 *
 * The cases are named:
 *
 *   walk/LAYOUT[/PATH]  the page table walk finds exactly the hot folios
 *   evict/LAYOUT[/PATH] eviction, with look-around, keeps exactly those
 *   idle/LAYOUT         idle page tracking reports exactly those
 *   stats/...           KVM's statistics show the locking and the batching
 *   flip/SWITCH         the switch changes while the guest runs
 */
#include <linux/sizes.h>
#include <pthread.h>

#include "aging_check.h"

#define MTHP_ORDER	4
#define MTHP_PAGES	(1 << MTHP_ORDER)

/* The most pages that MGLRU asks about at once. */
#define BATCH_PAGES	512

/* Pages before the first table boundary: whole mTHPs, but no whole bitmap word. */
#define LEAD_PAGES	(3 * MTHP_PAGES)

enum folio_size { BASE, MTHP, THP };
enum observer { WALK, EVICT, IDLE };

struct layout {
	const char *name;
	void (*add_slots)(struct aging_mem *mem, struct aging_vm *vm);
	enum folio_size size;
	enum aging_vm_type type;
	bool shmem;
	bool two_memcgs;
	bool split_vmas;
	/* Run on all paths, not only on the default one. */
	bool all_paths;
};

struct path {
	const char *name;
	bool batched;
	bool locked;
};

struct params {
	const struct layout *layout;
	const struct path *path;	/* NULL: all switches that exist are on */
	enum observer observer;
};

static void one_slot(struct aging_mem *mem, struct aging_vm *vm)
{
	aging_mem_add_slot(mem, vm, 0, mem->nr_pages, 0);
}

/* KVM's tables begin and end in the middle of the host's. */
static void unaligned_slots(struct aging_mem *mem, struct aging_vm *vm)
{
	int half = mem->nr_pages / 2;

	aging_mem_add_slot(mem, vm, 3, half, 21);
	aging_mem_add_slot(mem, vm, half + 3, half - 8, 30);
}

/* Memslots of 1 to 5 pages, which go down in the guest as they go up in the host. */
static void tiny_slots(struct aging_mem *mem, struct aging_vm *vm)
{
	int i, nr, first = LEAD_PAGES - MTHP_PAGES;

	for (i = 0; i < 16; i++, first += nr) {
		nr = i % 5 + 1;
		aging_mem_add_slot(mem, vm, first, nr, 200 - 2 * first - nr);
	}
}

/* Tiny memslots over the end of the first THP and the start of the second. */
static void tiny_thp_slots(struct aging_mem *mem, struct aging_vm *vm)
{
	int i, first = aging_table_pages() - 10;

	for (i = 0; i < 6; i++)
		aging_mem_add_slot(mem, vm, first + 3 * i, 3, 1 + i);
}

static void aliased_slots(struct aging_mem *mem, struct aging_vm *vm)
{
	one_slot(mem, vm);
	aging_mem_add_slot(mem, vm, 7, 100, mem->nr_pages + 5);
	aging_mem_add_slot(mem, vm, 40, 30, mem->nr_pages + 150);
}

static void two_vms(struct aging_mem *mem, struct aging_vm *vm)
{
	one_slot(mem, vm);
	aging_mem_add_slot(mem, aging_mem_add_vm(mem, AGING_VM_PLAIN), 7, 100, 11);
}

/*
 * The memslot starts and ends inside a THP, and has a whole one in between.
 * x86's shadow MMU has to find that one's rmap from an unaligned base gfn.
 */
static void ragged_thp_slot(struct aging_mem *mem, struct aging_vm *vm)
{
	aging_mem_add_slot(mem, vm, aging_table_pages() - 5, aging_table_pages() + 12, 0);
}

static const struct layout layouts[] = {
	{ "anon", one_slot, .all_paths = true },
	{ "anon_mthp", one_slot, MTHP, .all_paths = true },
	{ "anon_thp", one_slot, THP, .all_paths = true },
	{ "shmem", one_slot, .shmem = true },
	{ "shmem_mthp", one_slot, MTHP, .shmem = true },
	{ "shmem_thp", one_slot, THP, .shmem = true },
	{ "unaligned_slots", unaligned_slots },
	{ "tiny_slots", tiny_slots },
	{ "tiny_slots_mthp", tiny_slots, MTHP },
	{ "tiny_slots_thp", tiny_thp_slots, THP },
	{ "ragged_slot_thp", ragged_thp_slot, THP },
	{ "aliased_slots", aliased_slots },
	{ "two_vms", two_vms },
	{ "two_memcgs", one_slot, .two_memcgs = true, .all_paths = true },
	{ "split_vmas", one_slot, .split_vmas = true },
#ifdef __aarch64__
	{ "el2", one_slot, .type = AGING_VM_EL2 },
	{ "nested_thp", one_slot, THP, AGING_VM_NESTED },
#endif
	{ "nested", one_slot, .type = AGING_VM_NESTED, .all_paths = true },
#ifdef __powerpc64__
	{ "hpt", one_slot, .type = AGING_VM_HPT, .all_paths = true },
#endif
};

#define ANON		(&layouts[0])
#define ANON_THP	(&layouts[2])

static const struct path paths[] = {
	{ "batched", .batched = true },
	{ "unbatched" },
#ifndef __x86_64__
	{ "batched_locked", .batched = true, .locked = true },
	{ "unbatched_locked", .locked = true },
#endif
};

static const char * const observer_names[] = { "walk", "evict", "idle" };

static void (* const checks[])(struct aging_mem *mem) = {
	aging_check_walk, aging_check_eviction, aging_check_idle,
};

static void require_batching(void)
{
	AGING_REQUIRE(aging_supported_features() & LRU_GEN_SECONDARY_MMU,
		      "MGLRU has no feature 0x0008");
}

static void require_lockless_param(void)
{
	AGING_REQUIRE(aging_has_lockless_param(), "KVM has no lockless_aging parameter");
}

static void select_path(const struct params *p)
{
	unsigned int features = aging_supported_features();

	if (p->observer == WALK)
		AGING_REQUIRE(features & LRU_GEN_MM_WALK, "MGLRU walks no page tables on this CPU");

	if (p->observer == EVICT) {
		aging_require_swap();
		features &= ~(LRU_GEN_MM_WALK | LRU_GEN_NONLEAF_YOUNG);
	}

	if (p->path && p->path->batched)
		require_batching();
	else if (p->path)
		features &= ~LRU_GEN_SECONDARY_MMU;
	aging_set_features(features);

	if (p->path && p->path->locked) {
		require_lockless_param();
		aging_set_lockless(false);
	}
}

static struct aging_mem *create_mem(const struct params *p)
{
	const struct layout *layout = p->layout;
	int i, order, table = aging_table_pages();
	struct aging_mem *mem;

	if (layout->size == THP) {
		AGING_REQUIRE((u64)table * getpagesize() <= SZ_32M, "THPs are larger than 32 MiB");
		mem = aging_mem_create(3 * table, 0, layout->shmem);
		order = __builtin_ctz(table);
	} else {
		/* The walk gets a full batch.  Look-around sees 64 pages at a time. */
		i = p->observer == WALK ? max(min(table, BATCH_PAGES), 64) : 64;
		mem = aging_mem_create(i + 2 * LEAD_PAGES, LEAD_PAGES, layout->shmem);
		order = layout->size == MTHP ? MTHP_ORDER : 0;
	}

	for (i = 0; i < mem->nr_pages; i++) {
		mem->pages[i].order = order;
		mem->pages[i].memcg = layout->two_memcgs && i % 5 < 2;
	}

	for (i = 5; layout->split_vmas && i + 13 < mem->nr_pages; i += 37)
		aging_mem_split_vma(mem, i, 1 + i % 13);

	layout->add_slots(mem, aging_mem_add_vm(mem, layout->type));
	aging_mem_start(mem);
	aging_mem_populate(mem);

#ifdef __x86_64__
	if (layout->size == THP && layout->add_slots != tiny_thp_slots)
		TEST_ASSERT(vm_get_stat(mem->vms[0]->vm, pages_2m), "KVM mapped no huge page");
#endif

	aging_mem_cool(mem);
	return mem;
}

static void heat_all(struct aging_mem *mem, bool hot)
{
	int i;

	for (i = 0; i < mem->nr_pages; i++)
		mem->pages[i].hot = hot;
}

/* Heat the last page, and no other, of every @stride'th folio from @first on. */
static void heat_tails(struct aging_mem *mem, int first, int stride)
{
	int i, nr = 1 << mem->pages[0].order;

	heat_all(mem, false);
	for (i = (first + 1) * nr - 1; i < mem->nr_pages; i += stride * nr)
		mem->pages[i].hot = true;
}

static void test_exact(const void *arg)
{
	const struct params *p = arg;
	void (*check)(struct aging_mem *mem) = checks[p->observer];
	struct aging_mem *mem;
	int i;

	select_path(p);
	mem = create_mem(p);

	heat_all(mem, true);
	check(mem);

	if (p->observer == EVICT) {
		/* What is evicted stays out, so the hot set can only shrink. */
		heat_tails(mem, 0, 1);
		check(mem);
		heat_tails(mem, 0, 3);
		check(mem);
	} else {
		for (i = 0; i < 3; i++) {
			heat_tails(mem, i, 3);
			check(mem);
		}
	}

	heat_all(mem, false);
	check(mem);

	if (p->observer == WALK) {
		heat_all(mem, true);
		aging_check_walk_clears(mem);
	}

	aging_mem_verify(mem);
}

static void require_stats(struct aging_mem *mem)
{
	AGING_REQUIRE(aging_stats_begin(mem), "KVM has no aging statistics");
}

static u64 report_requests(struct aging_mem *mem)
{
	struct aging_stats *stats = &mem->stats[0];

	ksft_print_msg("%d pages: %lu lockless and %lu locked requests, for %lu pages\n",
		       mem->nr_pages, stats->lockless, stats->locked, stats->pages);
	return stats->lockless + stats->locked;
}

/* The checks assert that the locking is right.  This adds the requests' sizes. */
static void test_batching(const void *arg)
{
	const struct params *p = arg;
	struct aging_mem *mem;
	u64 requests;

	select_path(p);
	mem = create_mem(p);
	require_stats(mem);

	heat_all(mem, true);
	checks[p->observer](mem);
	requests = report_requests(mem);

	if (!p->path->batched) {
		TEST_ASSERT(requests >= mem->nr_pages, "Expected a request for each page");
		TEST_ASSERT_EQ(mem->stats[0].pages, requests);
	} else if (p->observer == WALK) {
		/*
		 * There are three batches, and a hot one is tested and then
		 * cleared.  VMX has a memslot of its own, for the APIC's page.
		 */
		TEST_ASSERT(requests <= 2 * 3 + 1, "Expected two requests for each hot batch");

		heat_all(mem, false);
		aging_check_walk(mem);
		TEST_ASSERT(report_requests(mem) <= 3 + 1,
			    "Expected one request for each idle batch");
	} else {
		/* Look-around asks about its target alone before it asks for a batch. */
		TEST_ASSERT(mem->stats[0].pages >= 3 * requests, "Look-around did not batch");
	}
}

/* The classic LRU ages by clear_flush_young(). */
static void test_classic_lru(const void *arg)
{
	const struct params *p = arg;
	struct aging_mem *mem;

	select_path(p);
	aging_set_features(0);
	mem = create_mem(p);

	heat_all(mem, true);
	aging_flush_tlbs(mem);
	aging_touch_hot(mem);

	require_stats(mem);
	aging_reclaim(0, mem->nr_pages / 4);
	aging_stats_end(mem);
	report_requests(mem);

	aging_mem_verify(mem);
}

static bool stop_guest;
static unsigned long guest_passes;

static void *guest_thread(void *mem)
{
	while (!READ_ONCE(stop_guest)) {
		aging_touch_hot(mem);
		WRITE_ONCE(guest_passes, guest_passes + 1);
	}
	return NULL;
}

static void flip_while_running(void (*set)(bool on))
{
	struct params p = { ANON, .observer = EVICT };
	pthread_attr_t attr;
	struct aging_mem *mem;
	unsigned long passes;
	pthread_t thread;
	cpu_set_t cpus;
	int i;

	/* This thread is about to be pinned.  Let the guest have the other CPUs. */
	TEST_ASSERT(!sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity() failed");
	pthread_attr_init(&attr);
	pthread_attr_setaffinity_np(&attr, sizeof(cpus), &cpus);

	aging_require_swap();
	mem = create_mem(&p);
	heat_tails(mem, 0, 3);
	TEST_ASSERT(!pthread_create(&thread, &attr, guest_thread, mem), "pthread_create() failed");

	for (i = 0; i < 8; i++) {
		/* The pass under way may have touched its pages before they were evicted. */
		passes = READ_ONCE(guest_passes) + 2;
		while (READ_ONCE(guest_passes) < passes)
			usleep(100);

		set(i & 1);
		aging_stats_begin(mem);
		aging_age(0);
		aging_age(0);
		aging_evict(0);
		aging_stats_end(mem);
	}

	WRITE_ONCE(stop_guest, true);
	pthread_join(thread, NULL);
	aging_mem_verify(mem);

	/* The same VM must still give exact answers, either way. */
	for (i = 0; i < 2; i++) {
		set(i);
		aging_mem_populate(mem);
		aging_mem_cool(mem);
		heat_tails(mem, i, 3);
		aging_check_eviction(mem);
	}
}

static void test_flip_batching(const void *arg)
{
	require_batching();
	flip_while_running(aging_set_batching);
}

static void __maybe_unused test_flip_lockless(const void *arg)
{
	require_lockless_param();
	flip_while_running(aging_set_lockless);
}

static const struct params *params(const struct layout *layout, const struct path *path,
				   enum observer observer)
{
	struct params *p = malloc(sizeof(*p));

	TEST_ASSERT(p, "Out of memory");
	*p = (struct params) { layout, path, observer };
	return p;
}

#define for_each_entry(entry, array) \
	for (entry = array; entry < array + ARRAY_SIZE(array); entry++)

static void add_observer_cases(enum observer observer)
{
	const char *name = observer_names[observer];
	const struct layout *layout;
	const struct path *path;

	for_each_entry(layout, layouts) {
		if (!layout->all_paths) {
			aging_add_case(test_exact, params(layout, NULL, observer),
				       "%s/%s", name, layout->name);
			continue;
		}

		for_each_entry(path, paths)
			aging_add_case(test_exact, params(layout, path, observer),
				       "%s/%s/%s", name, layout->name, path->name);
	}

	for_each_entry(path, paths)
		aging_add_case(test_batching, params(ANON, path, observer),
			       "stats/%s/%s", name, path->name);
}

static void add_cases(void)
{
	const struct layout *layout;
	const struct path *path;

	add_observer_cases(WALK);
	add_observer_cases(EVICT);

	for_each_entry(layout, layouts) {
		if (layout->all_paths && !layout->two_memcgs)
			aging_add_case(test_exact, params(layout, NULL, IDLE),
				       "idle/%s", layout->name);
	}

	for_each_entry(path, paths) {
		if (path->batched)
			continue;

		aging_add_case(test_classic_lru, params(ANON, path, EVICT),
			       "stats/classic_lru/%s", path->name);
		aging_add_case(test_classic_lru, params(ANON_THP, path, EVICT),
			       "stats/classic_lru_thp/%s", path->name);
	}

	aging_add_case(test_flip_batching, NULL, "flip/batching");
#ifndef __x86_64__
	aging_add_case(test_flip_lockless, NULL, "flip/lockless_aging");
#endif
}

int main(int argc, char *argv[])
{
	add_cases();
	aging_main(argc, argv);
}
