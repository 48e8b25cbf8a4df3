// SPDX-License-Identifier: GPL-2.0-only
/* The host kernel's controls: its clock, aging passes and reclaim. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "host.h"
#include "knob.h"
#include "kvm_util.h"
#include "lru_gen_util.h"

#define RECLAIM_TRIES	8

/* The selftests' library loads a guest's code from here, and searches no PATH. */
static void __attribute__((constructor)) name_the_program(void)
{
	program_invocation_name = "/proc/self/exe";
}

unsigned int host_lru_gen(void)
{
	TEST_REQUIRE(knob_exists(LRU_GEN_ENABLED_PATH));
	return knob_read(LRU_GEN_ENABLED_PATH);
}

bool host_walks_page_tables(void)
{
	return (host_lru_gen() & LRU_GEN_ENABLED) && (host_lru_gen() & LRU_GEN_MM_WALK);
}

u64 host_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return timespec_to_ns(now);
}

/* The nanoseconds from one timer tick to the next. */
u64 host_tick(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return timespec_to_ns(resolution);
}

void host_sleep_until(u64 ns)
{
	struct timespec time = timespec_add_ns((struct timespec){}, ns);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* Add the nanoseconds spent in write() alone to @elapsed. Return an errno. */
static int timed_write(const char *path, const char *text, u64 *elapsed)
{
	int fd = open_path_or_exit(path, O_WRONLY);
	size_t len = strlen(text);
	u64 start;
	int error;

	start = host_now();
	error = write(fd, text, len) < 0 ? errno : 0;
	*elapsed += host_now() - start;

	close(fd);
	return error;
}

/* Read @memcg's generations into @stats, and return the youngest's number. */
static int read_generations(const char *memcg, struct memcg_stats *stats)
{
	struct node_stats *node = &stats->nodes[0];

	lru_gen_read_memcg_stats(stats, strrchr(memcg, '/') + 1);
	__TEST_REQUIRE(stats->nr_nodes == 1, "The host has several NUMA nodes");
	return node->gens[node->nr_gens - 1].gen;
}

/* Force one aging pass over @memcg, and return its nanoseconds. */
u64 host_age(const char *memcg)
{
	struct memcg_stats stats;
	int max_seq = read_generations(memcg, &stats);
	char command[64];
	u64 elapsed = 0;

	snprintf(command, sizeof(command), "+ %lu %d %d 1 1",
		 stats.memcg_id, stats.nodes[0].node, max_seq);
	TEST_ASSERT(!timed_write(LRU_GEN_DEBUGFS, command, &elapsed), "Cannot age %s", memcg);
	return elapsed;
}

/* A pass promotes to the youngest generation, and then opens a younger one. */
long host_pages_found_young(const char *memcg)
{
	struct memcg_stats stats;
	int max_seq = read_generations(memcg, &stats);

	return lru_gen_sum_memcg_stats_for_gen(max_seq - 1, &stats);
}

/*
 * The classic LRU balances its lists by statistics that the kernel flushes every
 * two seconds, and gives up on a memcg that is younger. Reading them flushes them.
 */
void host_flush_stats(const char *memcg)
{
	cg_read_key_long(memcg, "memory.stat", "anon ");
}

/* Swap-ins and file refaults, of the whole host. */
long host_page_ins(void)
{
	knob_write("/proc/sys/vm/stat_refresh", "1");
	return knob_vmstat("pswpin") + knob_vmstat("workingset_refault_file");
}

/* Reclaim @bytes from @memcg, and return the nanoseconds that it took. */
u64 host_reclaim(const char *memcg, size_t bytes)
{
	long left = bytes, target = cg_read_long(memcg, "memory.current") - left;
	char path[PATH_MAX], amount[32];
	int tries = 0, error;
	u64 elapsed = 0;

	snprintf(path, sizeof(path), "%s/memory.reclaim", memcg);

	while (left > 0) {
		snprintf(amount, sizeof(amount), "%ld", left);
		error = timed_write(path, amount, &elapsed);
		if (!error)
			break;

		/* EAGAIN says that the kernel gave up, but not how far it had got. */
		left = min(left, cg_read_long(memcg, "memory.current") - target);
		TEST_ASSERT(error == EAGAIN && (left <= 0 || ++tries < RECLAIM_TRIES),
			    "Cannot reclaim the last %ld of %zu bytes from %s", left, bytes, memcg);
		host_flush_stats(memcg);
	}
	return elapsed;
}
