// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "scenario.h"

char *map_memory(size_t size, bool shmem)
{
	char *mem = kvm_mmap(size, PROT_READ | PROT_WRITE,
			     MAP_ANONYMOUS | (shmem ? MAP_SHARED : MAP_PRIVATE), -1);

	if (thp_configured())
		kvm_madvise(mem, size, MADV_NOHUGEPAGE);
	return mem;
}

struct aging_vm *create_vm_of_type(enum aging_vm_type type, char *mem, size_t size, int nr_aliases)
{
	struct aging_vm *vm = aging_vm_create(type);
	int i;

	for (i = 0; i < nr_aliases; i++)
		aging_vm_add_slot(vm, AGING_GPA_BASE + i * size, mem, size);
	aging_vm_start(vm);

	TEST_ASSERT(!cg_enter_current(aging_memcgs[0].path), "Cannot enter the memcg");
	TEST_ASSERT(!mlockall(MCL_CURRENT | MCL_ONFAULT) && !munlock(mem, size),
		    "Cannot lock the VMM's own memory");
	return vm;
}

struct aging_vm *create_vm(char *mem, size_t size, int nr_aliases)
{
	return create_vm_of_type(AGING_VM_PLAIN, mem, size, nr_aliases);
}

void access_pages(struct aging_vm *vm, int first, int nr, u64 old, u64 new)
{
	int i;

	for (i = first; i < first + nr; i++)
		aging_vcpu_access(&vm->vcpus[0], AGING_GPA_BASE + (u64)i * getpagesize(), old, new);
	aging_vcpu_sync(&vm->vcpus[0]);
}

long swapped_pages(void)
{
	return cg_read_long(aging_memcgs[0].path, "memory.swap.current") / getpagesize();
}

/* x86 wakes sleepers only on a tick until it has settled on a clocksource. */
bool wait_for_precise_timers(void)
{
	struct timespec resolution;
	int i;

	for (i = 0; i < 5; i++, sleep(1)) {
		clock_getres(CLOCK_MONOTONIC, &resolution);
		if (timespec_to_ns(resolution) < 1000)
			return true;
	}
	return false;
}
