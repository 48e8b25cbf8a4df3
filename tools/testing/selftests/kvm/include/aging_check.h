/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks of what the host makes of the hot pages of a struct aging_mem. */
#ifndef SELFTEST_KVM_AGING_CHECK_H
#define SELFTEST_KVM_AGING_CHECK_H

#include "aging_mem.h"

/*
 * Each of these touches the hot pages, and asserts that exactly their folios
 * are then found young: by MGLRU's page table walk, by eviction and its
 * look-around, or by idle page tracking.  They expect cooled memory, and leave
 * it cooled.  An evicted page stays out, and stops being hot.  Do not check
 * the walk after an eviction, unless the memory was populated again.
 */
void aging_check_walk(struct aging_mem *mem);
void aging_check_eviction(struct aging_mem *mem);
void aging_check_idle(struct aging_mem *mem);

/* If so, a guest's accesses are seen by its faults, and the walk cannot be checked. */
bool aging_faults_after_aging(struct aging_mem *mem);

/* Assert that the walk leaves no accessed bit.  This counts as an eviction above. */
void aging_check_walk_clears(struct aging_mem *mem);

/* Assert that idle page tracking saw exactly the hot folios used since cooling. */
void aging_expect_accessed(struct aging_mem *mem);

/*
 * Assert that all VMs were aged between the two calls, with mmu_lock if they
 * need it and never otherwise.  The counts are left in @mem->stats.  Both
 * return false, and do nothing, if KVM has no such statistics.
 */
bool aging_stats_begin(struct aging_mem *mem);
bool aging_stats_end(struct aging_mem *mem);

#endif /* SELFTEST_KVM_AGING_CHECK_H */
