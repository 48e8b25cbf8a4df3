// SPDX-License-Identifier: GPL-2.0-only
/* The host kernel's controls: its two switches, aging passes and reclaim. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "host.h"
#include "kvm_util.h"
#include "lru_gen_util.h"

#define RECLAIM_TRIES	8

struct setting {
	const char *path;
	char saved[16];
};

static struct setting lru_gen = { LRU_GEN_ENABLED_PATH };
static struct setting lockless_aging = { "/sys/module/kvm/parameters/lockless_aging" };

static void restore(struct setting *s)
{
	if (s->saved[0])
		write_text(s->path, s->saved, strlen(s->saved));
}

static void restore_settings(void)
{
	restore(&lru_gen);
	restore(&lockless_aging);
}

static void set(struct setting *s, const char *value)
{
	if (!s->saved[0]) {
		__TEST_REQUIRE(read_text(s->path, s->saved, sizeof(s->saved) - 1) > 0,
			       "This kernel has no %s", s->path);
		atexit(restore_settings);
	}

	host_timed_write(s->path, value);
}

void host_set_lru_gen(const char *mask)
{
	set(&lru_gen, mask);
}

void host_set_lockless_aging(const char *value)
{
	set(&lockless_aging, value);
}

unsigned int host_lru_gen(void)
{
	char text[16] = "";

	__TEST_REQUIRE(read_text(lru_gen.path, text, sizeof(text) - 1) > 0,
		       "This kernel has no %s", lru_gen.path);
	return strtoul(text, NULL, 16);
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

u64 host_timed_write(const char *path, const char *text)
{
	u64 elapsed = 0;

	TEST_ASSERT(!timed_write(path, text, &elapsed), "Cannot write '%s' to %s", text, path);
	return elapsed;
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

	snprintf(command, sizeof(command), "+ %lu %d %d 1 1",
		 stats.memcg_id, stats.nodes[0].node, max_seq);
	return host_timed_write(LRU_GEN_DEBUGFS, command);
}

/* A pass promotes to the youngest generation, and then opens a younger one. */
long host_pages_found_young(const char *memcg)
{
	struct memcg_stats stats;
	int max_seq = read_generations(memcg, &stats);

	return lru_gen_sum_memcg_stats_for_gen(max_seq - 1, &stats);
}

/* Reclaim @bytes from @memcg, and return the nanoseconds that it took. */
u64 host_reclaim(const char *memcg, size_t bytes)
{
	char path[PATH_MAX], amount[32];
	int tries = RECLAIM_TRIES, error;
	u64 elapsed = 0;

	snprintf(path, sizeof(path), "%s/memory.reclaim", memcg);
	snprintf(amount, sizeof(amount), "%zu", bytes);

	/*
	 * The classic LRU balances its lists by statistics that lag behind, and
	 * gives up on a memcg that is only moments old. Reading them flushes them.
	 */
	while ((error = timed_write(path, amount, &elapsed)) == EAGAIN && --tries)
		cg_read_key_long(memcg, "memory.stat", "anon ");

	TEST_ASSERT(!error, "Cannot reclaim %zu bytes from %s", bytes, memcg);
	return elapsed;
}
