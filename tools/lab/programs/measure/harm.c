// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run one workload of make harm, and print what it cost. lib/shapes.c has the
 * workloads, lib/trial.c says how they are counted, and lib/tenant.c how their
 * memory is checked.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "../lib/host.h"
#include "lib/shapes.h"

static const char * const backings[] = {
	[BACKING_ANON] = "anon", [BACKING_SHMEM] = "shmem", [BACKING_FILE] = "file",
};

static const char * const limits[] = {
	[LIMIT_MAX] = "max", [LIMIT_HIGH] = "high", [LIMIT_KSWAPD] = "kswapd",
};

static void help(const char *name)
{
	fprintf(stderr, "usage: %s [options] SHAPE\n%s", name, workload_usage);
	fputs("  -s SEED     of the accesses\n"
	      "  -r PERCENT  the room, as a share of the size\n"
	      "  -m max|high|kswapd  what keeps the workload to its room\n"
	      "  -S PERCENT  memory.swap.max, as a share of the size (default: 0, for none)\n"
	      "  -v NUMBER   vm.swappiness\n"
	      "  -b anon|shmem|file  the memory\n"
	      "  -R          give it MADV_RANDOM\n"
	      "  -p PATTERN  of the accesses\n"
	      "  -w PERCENT  of them that are writes\n"
	      "  -L LAPS     how long it runs\n", stderr);
	exit(KSFT_FAIL);
}

static void parse_options(int argc, char *argv[], struct trial *trial)
{
	struct workload w = { .nr_pages = trial->nr_pages };
	int opt;

	while ((opt = getopt(argc, argv, WORKLOAD_OPTIONS "b:L:m:p:r:Rs:S:v:w:")) != -1) {
		if (opt == 'b')
			trial->backing = workload_parse_name("backing", optarg, backings);
		else if (opt == 'L')
			trial->laps = atoi_positive("The number of laps", optarg);
		else if (opt == 'm')
			trial->limit = workload_parse_name("limit", optarg, limits);
		else if (opt == 'p')
			trial->pattern = optarg;
		else if (opt == 'r')
			trial->room_percent = atoi_positive("The room", optarg);
		else if (opt == 'R')
			trial->madv_random = true;
		else if (opt == 's')
			trial->seed = atoi_positive("The seed", optarg);
		else if (opt == 'S')
			trial->swap_percent = atoi_non_negative("The limit of swap", optarg);
		else if (opt == 'v')
			trial->swappiness = atoi_non_negative("The swappiness", optarg);
		else if (opt == 'w')
			trial->write_percent = atoi_non_negative("The share of writes", optarg);
		else if (!workload_parse_option(&w, opt, optarg))
			help(argv[0]);
	}
	if (optind != argc - 1)
		help(argv[0]);

	trial->shape = shape_find(argv[optind]);
	trial->nr_pages = w.nr_pages;
	trial->owner = w.owner;
	trial->thp = w.thp;
}

int main(int argc, char *argv[])
{
	struct trial trial = {
		.nr_pages = 4096, .seed = 1, .room_percent = 50, .swappiness = 60,
		.pattern = "hotset", .write_percent = 100, .laps = 12,
	};
	struct trial_result r;

	parse_options(argc, argv, &trial);
	r = trial_run(&trial);

	printf("harm: enabled=%#x oom_kills=%ld lost_writes=%d hangs=%d warnings=%ld",
	       host_lru_gen(), r.oom_kills, r.lost_write, r.hung, r.warnings);
	printf(" failed_allocations=%ld", r.failed_allocations);
	if (trial_completed(&r)) {
		printf(" time_us=%ld page_ins=%ld in_swap=%ld", r.time_ns / 1000, r.page_ins,
		       r.pages_in_swap);
		printf(" writes=%ld write_requests=%ld read_requests=%ld", r.swap.pages_written,
		       r.swap.write_requests, r.swap.read_requests);
	}
	printf("\n");
	return KSFT_PASS;
}
