/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_MEMCG_H
#define KVM_MEM_MEMCG_H

#include <limits.h>

#include "vm.h"

/* A memory cgroup of cgroup v2, other than the root. */
struct memcg {
	char path[PATH_MAX];
	const char *name;	/* the end of the path, from the hierarchy's root on */
};

bool memcg_is_hidden(struct vm *vm);
bool memcg_find(struct vm *vm, struct memcg *memcg);
bool memcg_go_up(struct memcg *memcg);
char *memcg_read(const struct memcg *memcg, const char *file);
u64 memcg_number(const struct memcg *memcg, const char *file, u64 if_absent);

/* The VM's own, and then each above it. */
#define for_each_memcg(memcg, vm) \
	for (bool more = memcg_find(vm, memcg); more; more = memcg_go_up(memcg))

#endif /* KVM_MEM_MEMCG_H */
