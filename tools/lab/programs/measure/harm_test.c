// SPDX-License-Identifier: GPL-2.0-only
/*
 * Those workloads of make harm whose right result is known without running the
 * unpatched kernel beside them. The cases under disk/ need swap on a disk, and
 * the others zram. All need a host with one CPU.
 */
#include "aging_runner.h"
#include "lib/shapes.h"

#define PAGES		4096
/* One batch of reclaim. make harm ignores a difference of this size too. */
#define FEW_PAGES	32
/* The unpatched kernel makes about 4 requests for 100 pages, and unmerged writes make 100. */
#define MERGED_PERCENT	10

static struct trial_result run(struct trial trial, const char *shape)
{
	struct trial_result r;

	trial.shape = shape_find(shape);
	trial.nr_pages = getpagesize() > 4096 ? PAGES / 2 : PAGES;
	trial.seed = 1;
	trial.swappiness = trial.swappiness ?: 60;
	trial.pattern = trial.pattern ?: "hotset";
	r = trial_run(&trial);

	TEST_ASSERT(!r.oom_kills, "The OOM killer ran");
	TEST_ASSERT(!r.lost_write, "A write was lost");
	TEST_ASSERT(!r.hung, "The workload hung");
	ksft_print_msg("%ld page-ins, and %ld pages written to swap in %ld requests\n", r.page_ins,
		       r.swap.pages_written, r.swap.write_requests);
	return r;
}

static void require_disk(void)
{
	AGING_REQUIRE(!block_is_zram(block_swap_device()), "needs swap on a disk");
}

static void little_swap(const void *unused)
{
	require_disk();
	run((struct trial) {
		.owner = OWNER_GUEST, .room_percent = 50, .swap_percent = 75, .laps = 3,
	}, "replay");
}

static void merging(const void *unused)
{
	struct trial_result r;

	require_disk();
	r = run((struct trial) { .owner = OWNER_GUEST, .room_percent = 10 }, "evict");
	TEST_ASSERT(r.swap.pages_written, "Nothing was evicted");
	TEST_ASSERT(100 * r.swap.write_requests <= MERGED_PERCENT * r.swap.pages_written,
		    "The writes to swap were not merged");
}

static void database(const void *unused)
{
	struct trial_result r;

	r = run((struct trial) {
		.owner = OWNER_PROCESS, .room_percent = 100, .write_percent = 5, .laps = 6,
	}, "database");
	TEST_ASSERT(r.swap.pages_written <= FEW_PAGES, "The pool was swapped out");
}

static void low_swappiness(const void *unused)
{
	struct trial_result r = run((struct trial) {
		.owner = OWNER_PROCESS, .room_percent = 100, .swappiness = 3, .pattern = "uniform",
		.laps = 12,
	}, "idle_heap");

	TEST_ASSERT(r.swap.pages_written <= FEW_PAGES, "The heap was swapped out");
}

static void growing_neighbour(const void *unused)
{
	struct trial_result r = run((struct trial) {
		.owner = OWNER_GUEST, .room_percent = 113,
	}, "growing");

	TEST_ASSERT(r.page_ins <= FEW_PAGES, "The process was swapped out, and not the idle guest");
}

int main(int argc, char *argv[])
{
	aging_add_case(little_swap, NULL, "disk/little_swap");
	aging_add_case(merging, NULL, "disk/merging");
	aging_add_case(database, NULL, "zram/database");
	aging_add_case(low_swappiness, NULL, "zram/low_swappiness");
	aging_add_case(growing_neighbour, NULL, "zram/growing_neighbour");
	aging_main(argc, argv);
}
