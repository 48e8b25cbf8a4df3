/* SPDX-License-Identifier: GPL-2.0-only */
/* What the processes of a stress run share: its settings and its counts. */
#ifndef LAB_RACE_H
#define LAB_RACE_H

#include <stdatomic.h>

#include "test_util.h"

#define RACE_NR_VMMS	2
#define RACE_NR_REGIONS	4

/* A guest uses this many pages of a region, if it has so many. */
#define RACE_MAX_PAGES	64

enum race_event {
	/* The workload, which always runs. */
	RACE_GUEST_CHECK,
	RACE_AGE_WALK,
	RACE_AGE_IDLE,
	RACE_KVM_AGING,
	RACE_SWAP_OUT,
	RACE_ASYNC_FAULT,
	RACE_DELAY,

	/* The partners, of which a run can select some. */
	RACE_FIRST_PARTNER,
	RACE_SLOT_ADD = RACE_FIRST_PARTNER,
	RACE_SLOT_MOVE,
	RACE_SLOT_DELETE,
	RACE_DIRTY_LOG_ON,
	RACE_DIRTY_LOG_OFF,
	RACE_COLLAPSE,
	RACE_SPLIT,
	RACE_WATCH,
	RACE_WATCH_KEEP,
	RACE_WATCH_SPLIT,
	RACE_KPAGEWATCH,
	RACE_DONTNEED,
	RACE_PUNCH_HOLE,
	RACE_MREMAP,
	RACE_MIGRATE,
	RACE_NUMA_BALANCING,
	RACE_COMPACT,
	RACE_KSM,
	RACE_VM_KILL,
	RACE_VM_CLOSE,
	RACE_NESTED,
	RACE_MMU_SWITCH,
	RACE_FLIP_BATCHING,
	RACE_FLIP_LOCKLESS,
	RACE_CLASSIC_LRU,
	RACE_MODULE_UNLOAD,
	RACE_FAILED_ALLOC,
	RACE_NR_EVENTS
};

struct race_vmm {
	pid_t pid;
	atomic_bool running;	/* its guest has started */
	atomic_bool ripe;	/* it has lived long enough, and waits to be killed */
};

struct race {
	char *memcg;

	/* Every VMM maps its regions here, so that others can find them. */
	char *regions;
	size_t region_size;
	size_t page_size;
	int nr_pages;

	bool wanted[RACE_NR_EVENTS];
	atomic_ulong counts[RACE_NR_EVENTS];
	struct race_vmm vmms[RACE_NR_VMMS];
	atomic_bool overtime;	/* half of the turns go to the partners that have not run */
	atomic_bool stop;

	/* How many VMMs want a watch to run its course, and of those, to end before reclaim comes. */
	atomic_int keep_batching;
	atomic_int pause_reclaim;
};

extern struct race *race;

static inline void race_count(enum race_event event, unsigned long n)
{
	race->counts[event] += n;
}

static inline bool race_watches(void)
{
	return race->wanted[RACE_WATCH] || race->wanted[RACE_WATCH_KEEP] ||
	       race->wanted[RACE_WATCH_SPLIT] || race->wanted[RACE_KPAGEWATCH];
}

/* The pages in use are the first and the last ones of a region. */
static inline size_t race_page_offset(int page)
{
	if (page < race->nr_pages / 2)
		return page * race->page_size;

	return race->region_size - (race->nr_pages - page) * race->page_size;
}

static inline u32 race_random(struct kvm_random_state *rng, u32 limit)
{
	return kvm_random_u32(rng) % limit;
}

/* The generator's output is its state: as a seed, it would repeat the sequence. */
static inline u32 race_new_seed(struct kvm_random_state *rng)
{
	return (kvm_random_u32(rng) ^ 0x5bd1e995) | 1;
}

/* race_vmm.c: one VM's life. @serial numbers the VMs of the run. */
void race_run_vmm(struct race_vmm *vmm, u32 seed, unsigned int serial);

/* race_host.c: both return once race->stop is set. */
void race_age(u32 seed);
void race_disturb(u32 seed);

#endif /* LAB_RACE_H */
