// SPDX-License-Identifier: GPL-2.0-only
/*
 * The host's side of a stress run. It works from outside of the VMMs, and so
 * goes on while they die.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "../../lib/host.h"
#include "../../lib/knob.h"
#include "race.h"
#include "../../lib/workload.h"

/* Of every so many steps, one reclaims. More would leave nothing to age. */
#define RECLAIM_ONE_IN	4

struct race *race;

static struct kvm_random_state rng;

/* Reclaim ages too, so the generation that was read can be stale. */
static void walk(void)
{
	struct memcg_stats stats;
	struct node_stats *node;
	int i, seq;

	lru_gen_read_memcg_stats(&stats, strrchr(race->memcg, '/') + 1);
	for (node = stats.nodes; node < stats.nodes + stats.nr_nodes; node++) {
		seq = node->gens[node->nr_gens - 1].gen;
		for (i = 0; i < 4; i++)
			race_count(RACE_AGE_WALK, knob_try(LRU_GEN_DEBUGFS, "+ %lu %d %d 1 1",
							   stats.memcg_id, node->node, seq + i));
	}
}

/* Like reclaim, this comes by the rmap and does not keep the VMM's mm alive. */
static void mark_idle(pid_t pid)
{
	u64 entries[RACE_NR_REGIONS * RACE_MAX_PAGES];
	int fd, region, first, nr = 0, half = race->nr_pages / 2;
	char path[32], *addr;

	snprintf(path, sizeof(path), "/proc/%d/pagemap", pid);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return;

	for (region = 0; region < RACE_NR_REGIONS; region++) {
		for (first = 0; first < race->nr_pages; first += half) {
			addr = race->regions + region * race->region_size + race_page_offset(first);
			if (__pagemap_read(fd, addr, half, entries + nr))
				nr += half;
		}
	}
	close(fd);

	race_count(RACE_AGE_IDLE, pages_mark_idle(entries, nr));
}

/* It fails if it finds too little, which is no concern here. */
static void evict_some(void)
{
	cg_write_numeric(race->memcg, "memory.reclaim",
			 (1 + race_random(&rng, race->nr_pages)) * race->page_size);
}

void race_age(u32 seed)
{
	struct race_vmm *vmm;

	rng = new_kvm_random_state(seed);

	while (!race->stop) {
		vmm = &race->vmms[race_random(&rng, RACE_NR_VMMS)];

		if (!vmm->running)
			usleep(1000);
		else if (!race_random(&rng, RECLAIM_ONE_IN) && !race->pause_reclaim)
			evict_some();
		else if (race_random(&rng, 2) && host_walks_page_tables())
			walk();
		else
			mark_idle(vmm->pid);
	}
}

static bool flip_batching(void)
{
	unsigned int was = host_lru_gen();

	if (race->keep_batching && was & LRU_GEN_SECONDARY_MMU)
		return false;

	aging_set_features(was ^ LRU_GEN_SECONDARY_MMU);
	return host_lru_gen() != was;
}

/* The file is gone while KVM is unloaded. */
static bool flip_lockless(void)
{
	static bool off;

	off = !off;
	return knob_try(KNOB_LOCKLESS_AGING, off ? "N" : "Y");
}

/* The classic LRU ages by clear_flush_young(). */
static bool use_classic_lru(void)
{
	unsigned int was = host_lru_gen();

	aging_set_features(was & ~LRU_GEN_ENABLED);
	evict_some();
	aging_set_features(was);
	return true;
}

static bool compact(void)
{
	long isolated = knob_vmstat("compact_isolated");

	knob_write("/proc/sys/vm/compact_memory", "1");
	return knob_vmstat("compact_isolated") > isolated;
}

static bool reclaim_without_memory(void)
{
	char path[PATH_MAX], amount[32];
	bool failed;
	int fd;

	snprintf(path, sizeof(path), "%s/memory.reclaim", race->memcg);
	snprintf(amount, sizeof(amount), "%zu", race->nr_pages * race->page_size);
	fd = open(path, O_WRONLY);
	TEST_ASSERT(fd >= 0, "Cannot open %s", path);

	/* The first allocation is the buffer of the write itself. */
	knob_fail_nth(2 + race_random(&rng, 8));
	TEST_ASSERT(write(fd, amount, strlen(amount)) > 0 || errno == EAGAIN || errno == ENOMEM,
		    "Cannot reclaim");
	failed = knob_failed();
	close(fd);
	return failed;
}

static const struct {
	enum race_event event;
	bool (*run)(void);
	int one_in;
} partners[] = {
	{ RACE_FLIP_BATCHING, flip_batching, 2 },
	{ RACE_FLIP_LOCKLESS, flip_lockless, 2 },
	{ RACE_CLASSIC_LRU, use_classic_lru, 16 },
	{ RACE_COMPACT, compact, 16 },
	{ RACE_FAILED_ALLOC, reclaim_without_memory, 8 },
};

/* In overtime, a partner that has had its turn leaves a slow watch alone. */
static bool may_run(enum race_event event)
{
	return race->wanted[event] &&
	       !(race->overtime && race->pause_reclaim && race->counts[event]);
}

void race_disturb(u32 seed)
{
	int i;

	rng = new_kvm_random_state(seed);

	while (!race->stop) {
		usleep(100 * 1000);

		for (i = 0; i < ARRAY_SIZE(partners); i++) {
			if (may_run(partners[i].event) && !race_random(&rng, partners[i].one_in))
				race_count(partners[i].event, partners[i].run());
		}
	}
}
