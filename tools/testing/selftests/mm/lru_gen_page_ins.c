// SPDX-License-Identifier: GPL-2.0
/*
 * Check that MGLRU swaps in hardly more often than an exact LRU would, when
 * half of a process's memory fits.
 *
 * Needs root, swap, and cgroup v2 with the memory controller.
 */
#define _GNU_SOURCE
#include "lru_gen_cgroup.h"

#define LRU_GEN_NONLEAF	0x4

#define NR_PAGES	4096
#define NR_HOT		(NR_PAGES * 2 / 5)
#define BURST		512
#define NR_ACCESSES	(12 * NR_PAGES)
#define WARMUP		(NR_ACCESSES / 3)
#define NR_PHASES	6

/* Nine of ten accesses go to a hot set that nearly fills the room. */
static int hot_set(int time)
{
	return random() % 10 ? random() % NR_HOT : NR_HOT + random() % (NR_PAGES - NR_HOT);
}

/* A policy that does well above by clinging to what was hot fails here. */
static int moving_set(int time)
{
	int phase = time / (NR_ACCESSES / NR_PHASES);

	return (phase * NR_HOT / 2 + random() % NR_HOT) % NR_PAGES;
}

static const struct pattern {
	const char *name;
	int (*rank)(int time);
} patterns[] = {
	{ "a hot set", hot_set },
	{ "a moving set", moving_set },
};

struct outcome {
	long page_ins;
	long room;
};

static int trace[NR_ACCESSES];

/* Ranks are shuffled over the pages, so that neighbors say nothing of each other. */
static void make_trace(const struct pattern *pattern)
{
	static int page_of[NR_PAGES];

	srandom(1);
	for (int i = 0; i < NR_PAGES; i++) {
		int other = random() % (i + 1);

		page_of[i] = page_of[other];
		page_of[other] = i;
	}

	for (int time = 0; time < NR_ACCESSES; time++)
		trace[time] = page_of[pattern->rank(time)];
}

/* The LRU holds the pages that were last accessed at or after @oldest. */
static long exact_lru_misses(long room)
{
	static int last[NR_PAGES];
	long misses = 0, held = 0;
	int oldest = 0;

	memset(last, -1, sizeof(last));
	for (int time = 0; time < NR_ACCESSES; time++) {
		if (last[trace[time]] < oldest) {
			misses += time >= WARMUP;
			held++;
		}
		last[trace[time]] = time;

		for (; held > room; oldest++)
			held -= last[trace[oldest]] == oldest;
	}
	return misses;
}

/* Pages in the swap cache take room too, and need no page-in. */
static long count_resident(char *mem)
{
	static unsigned char resident[NR_PAGES];
	long count = 0;

	if (mincore(mem, NR_PAGES * page_size, resident))
		ksft_exit_fail_perror("mincore");
	for (int i = 0; i < NR_PAGES; i++)
		count += resident[i] & 1;
	return count;
}

static void replay(const void *unused, void *result)
{
	char *mem = populate(NR_PAGES);
	struct outcome *out = result;

	if (!write_long(cgroup_file("memory.max"), NR_PAGES / 2 * page_size))
		ksft_exit_fail_perror("memory.max");

	for (int time = 0; time < NR_ACCESSES; time++) {
		char *page = mem + trace[time] * page_size;
		unsigned char resident;

		if (time % BURST == 0) {
			/* Let MGLRU see that this mm has run, or it is not walked. */
			usleep(1);
			flush_tlb();
			if (time >= WARMUP)
				out->room += count_resident(mem);
		}

		if (time >= WARMUP) {
			if (mincore(page, 1, &resident))
				ksft_exit_fail_perror("mincore");
			out->page_ins += !(resident & 1);
		}
		(*page)++;
	}

	out->room /= (NR_ACCESSES - WARMUP) / BURST;
}

static void test_pattern(const struct pattern *pattern, long caps)
{
	struct outcome out;
	long exact;
	bool ran;

	make_trace(pattern);
	ran = run_in_cgroup(caps, replay, NULL, &out, sizeof(out));
	exact = exact_lru_misses(out.room);

	ksft_print_msg("%ld page-ins with room for %ld pages, and %ld for an exact LRU\n",
		       out.page_ins, out.room, exact);
	ksft_test_result(ran && out.page_ins && out.page_ins <= exact * 115 / 100,
			 "%s, enabled=%#lx\n", pattern->name, caps);
}

int main(void)
{
	ksft_print_header();
	require_lru_gen(NR_PAGES);

	ksft_set_plan(2 * ARRAY_SIZE(patterns));
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		test_pattern(&patterns[i], LRU_GEN_CORE | LRU_GEN_MM_WALK | LRU_GEN_NONLEAF);
		test_pattern(&patterns[i], LRU_GEN_CORE);
	}
	ksft_finished();
}
