/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs the cases of the page aging tests.  Each case gets a process and memcgs
 * of its own, so that a failed assertion fails only that case, and so that the
 * parent is always there to put the system's settings back.
 */
#ifndef SELFTEST_KVM_AGING_RUNNER_H
#define SELFTEST_KVM_AGING_RUNNER_H

#include "knob_util.h"
#include "lru_gen_util.h"

#define LRU_GEN_NONLEAF_YOUNG	4
#define LRU_GEN_SECONDARY_MMU	8

#define AGING_NR_MEMCGS		2

struct aging_memcg {
	char *name;		/* as lru_gen_util wants it */
	char *path;		/* as libcgroup wants it */
};

/* The memcgs of the running case. */
extern struct aging_memcg aging_memcgs[AGING_NR_MEMCGS];

/* Queue a case.  @arg must stay valid until aging_run_cases() returns. */
void __printf(3, 4) aging_add_case(void (*fn)(const void *arg), const void *arg,
				   const char *name_fmt, ...);

/* Run the cases whose names match the glob @filter, print TAP and exit. */
void __noreturn aging_run_cases(const char *filter);

/* The same, with any globs from the command line.  One that starts with '!' excludes. */
void __noreturn aging_main(int argc, char *argv[]);

/* The rest is for use inside a case. */
void __noreturn __printf(1, 2) aging_skip(const char *fmt, ...);

#define AGING_REQUIRE(cond, fmt, ...)			\
do {							\
	if (!(cond))					\
		aging_skip(fmt, ##__VA_ARGS__);		\
} while (0)

void aging_require_swap(void);

/* The LRU_GEN_* features that this kernel and CPU can turn on. */
unsigned int aging_supported_features(void);
void aging_set_features(unsigned int features);

/* Turn on all features, but LRU_GEN_SECONDARY_MMU only if @on. */
void aging_set_batching(bool on);

/* Whether kvm.lockless_aging exists, and whether it is on or absent. */
bool aging_has_lockless_param(void);
bool aging_lockless_allowed(void);
void aging_set_lockless(bool on);

/* Move to a memcg of the case, and force MGLRU to age it. */
void aging_age(int memcg);

/* Likewise, to evict all the anonymous memory and shmem that needs no more aging. */
void aging_evict(int memcg);

/* Ask memory.reclaim for anonymous memory and shmem.  It may find less. */
void aging_reclaim(int memcg, int nr_pages);

#endif /* SELFTEST_KVM_AGING_RUNNER_H */
