// SPDX-License-Identifier: GPL-2.0
/*
 * Check that MGLRU evicts anon memory that was only used by its faults before
 * older memory that was also marked accessed, as a guest's is.
 *
 * Needs root, swap, and cgroup v2 with the memory controller.
 */
#define _GNU_SOURCE
#include "lru_gen_cgroup.h"

#define NR_PAGES	4096

struct outcome {
	long kept;
	long caps;
};

static void fill_and_reclaim(const void *unused, void *result)
{
	static unsigned char resident[NR_PAGES];
	size_t size = NR_PAGES * page_size;
	char *marked = populate(NR_PAGES);
	struct outcome *out = result;

	/* GUP marks each page accessed, as in a fault of a secondary MMU. */
	if (madvise(marked, size, MADV_POPULATE_WRITE))
		ksft_exit_fail_perror("madvise");
	populate(NR_PAGES);

	/* Let MGLRU see that this mm has run, or it is not walked. */
	usleep(1);
	if (!write_long(cgroup_file("memory.reclaim"), size / 2))
		ksft_exit_fail_perror("memory.reclaim");

	if (mincore(marked, size, resident))
		ksft_exit_fail_perror("mincore");
	for (int i = 0; i < NR_PAGES; i++)
		out->kept += resident[i] & 1;
	out->caps = read_long(LRU_GEN_ENABLED, "");
}

int main(void)
{
	struct outcome out;
	bool ran;

	ksft_print_header();
	require_lru_gen(2 * NR_PAGES);

	ran = run_in_cgroup(LRU_GEN_CORE | LRU_GEN_MM_WALK, fill_and_reclaim, NULL,
			    &out, sizeof(out));
	if (ran && !(out.caps & LRU_GEN_MM_WALK))
		ksft_exit_skip("MGLRU walks no page tables here\n");

	ksft_set_plan(1);
	ksft_print_msg("%ld of %d pages were kept\n", out.kept, NR_PAGES);
	ksft_test_result(ran && out.kept >= NR_PAGES * 9 / 10, "marked memory is kept\n");
	ksft_finished();
}
