// SPDX-License-Identifier: GPL-2.0
/*
 * Check that MGLRU tells hot pages from use-once pages when it finds accessed
 * bits only through the rmap, as it does without a hardware accessed bit.
 *
 * Needs root, swap, and cgroup v2 with the memory controller.
 */
#define _GNU_SOURCE
#include <stdint.h>

#include "lru_gen_cgroup.h"

#define NR_PAGES	3072
#define HOT_STRIDE	3
#define NR_COLD		(NR_PAGES - NR_PAGES / HOT_STRIDE)
#define STEP_PAGES	(NR_PAGES / 32)
#define NR_STEPS	16
/* While all pages are young, no LRU can tell which of them will stay so. */
#define WARMUP_STEPS	4

#define PM_PRESENT	(1ULL << 63)

static const struct scenario {
	const char *name;
	/* The cold pages are used once, rather than not at all. */
	bool use_once;
	/* Unlike direct reclaim, memory.reclaim promotes without the LRU lock. */
	bool proactive;
} scenarios[] = {
	{ "idle, memory.reclaim", false, true },
	{ "idle, memory.high", false, false },
	{ "use-once, memory.reclaim", true, true },
	{ "use-once, memory.high", true, false },
};

/* Filled in by the child, which runs in a cgroup of its own. */
struct outcome {
	long hot_evicted;
	long cold_evicted;
	long cold_left;
	long scanned;
};

static char *mem;

static long memory_stat(const char *key)
{
	long val = read_long(cgroup_file("memory.stat"), key);

	if (val < 0)
		ksft_exit_fail_msg("no '%s' in memory.stat\n", key);
	return val;
}

static bool is_hot(int page)
{
	return page % HOT_STRIDE == 0;
}

static void touch(bool hot)
{
	flush_tlb();

	for (int i = 0; i < NR_PAGES; i++) {
		if (is_hot(i) == hot)
			mem[i * page_size]++;
	}
}

static long count_present(bool hot)
{
	static uint64_t entries[NR_PAGES];
	int fd = open("/proc/self/pagemap", O_RDONLY);
	long nr = 0;

	if (pread(fd, entries, sizeof(entries),
		  (uintptr_t)mem / page_size * sizeof(entries[0])) != sizeof(entries))
		ksft_exit_fail_perror("pagemap");
	close(fd);

	for (int i = 0; i < NR_PAGES; i++)
		nr += is_hot(i) == hot && (entries[i] & PM_PRESENT);
	return nr;
}

/* Brings the usage down to @limit, so a step that took too much shortens the next. */
static void take_step(bool proactive, long limit)
{
	long excess = read_long(cgroup_file("memory.current"), "") - limit;
	bool ok;

	/* Falling short is no error here: the counts will show it. */
	if (proactive)
		ok = excess <= 0 || write_long(cgroup_file("memory.reclaim"), excess) ||
		     errno == EAGAIN;
	else
		ok = write_long(cgroup_file("memory.high"), limit) &&
		     write_long(cgroup_file("memory.high"), LONG_MAX);
	if (!ok)
		ksft_exit_fail_perror("reclaim");
}

static void run_workload(const void *arg, void *result)
{
	const struct scenario *scenario = arg;
	struct outcome *out = result;
	long limit;

	mem = populate(NR_PAGES);

	/* Forget the page faults, as a long idle time would. */
	if (madvise(mem, NR_PAGES * page_size, MADV_COLD))
		ksft_exit_fail_perror("MADV_COLD");

	if (scenario->use_once)
		touch(false);

	limit = read_long(cgroup_file("memory.current"), "");

	for (int step = 0; step < NR_STEPS; step++) {
		long hot, cold;

		touch(true);
		hot = count_present(true);
		cold = count_present(false);

		limit -= STEP_PAGES * page_size;
		take_step(scenario->proactive, limit);

		if (step >= WARMUP_STEPS) {
			out->hot_evicted += hot - count_present(true);
			out->cold_evicted += cold - count_present(false);
		}
	}

	out->cold_left = count_present(false);
	out->scanned = memory_stat("pgscan ") + memory_stat("pgrefill ");
}

static bool measure(const struct scenario *scenario, long caps, struct outcome *out)
{
	bool ran = run_in_cgroup(caps, run_workload, scenario, out, sizeof(*out));

	ksft_print_msg("%s: evicted %ld hot and %ld cold, left %ld of %d cold, scanned %ld\n",
		       caps ? "MGLRU" : "classic LRU", out->hot_evicted, out->cold_evicted,
		       out->cold_left, NR_COLD, out->scanned);
	return ran;
}

static void test_scenario(const struct scenario *scenario)
{
	struct outcome mglru = {}, classic = {};
	bool ran = measure(scenario, LRU_GEN_CORE, &mglru) && measure(scenario, 0, &classic);

	ksft_test_result(ran && mglru.hot_evicted * 99 <= mglru.cold_evicted,
			 "%s: hot pages stay\n", scenario->name);
	ksft_test_result(ran && NR_COLD - mglru.cold_left >= NR_STEPS * STEP_PAGES * 9 / 10,
			 "%s: cold pages go\n", scenario->name);
	ksft_test_result(ran && mglru.scanned <= classic.scanned * 5 / 4,
			 "%s: scans little more than the classic LRU\n", scenario->name);
}

int main(void)
{
	ksft_print_header();
	require_lru_gen(NR_PAGES);

	ksft_set_plan(3 * ARRAY_SIZE(scenarios));
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
		test_scenario(&scenarios[i]);
	ksft_finished();
}
