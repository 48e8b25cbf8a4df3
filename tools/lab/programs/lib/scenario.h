/* SPDX-License-Identifier: GPL-2.0-only */
/* What the lab's tests share. It is for use inside a case of aging_runner.h. */
#ifndef LAB_SCENARIO_H
#define LAB_SCENARIO_H

#include "aging_vm.h"

/*
 * On the emulated powerpc host the log misses a guest's writes, also on the
 * unpatched kernel and with no swap.
 */
#ifdef __powerpc64__
#define DIRTY_LOG_IS_EXACT	false
#else
#define DIRTY_LOG_IS_EXACT	true
#endif

char *map_memory(size_t size, bool shmem);

/* Only @mem, which is yet to be touched, will be in the case's memcg. */
struct aging_vm *create_vm(char *mem, size_t size, int nr_aliases);
struct aging_vm *create_vm_of_type(enum aging_vm_type type, char *mem, size_t size, int nr_aliases);

void access_pages(struct aging_vm *vm, int first, int nr, u64 old, u64 new);
long swapped_pages(void);
bool wait_for_precise_timers(void);

#endif /* LAB_SCENARIO_H */
