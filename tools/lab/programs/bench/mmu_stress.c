// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's mmu_stress_test, with -m and -s in MiB. Its own smallest size,
 * 1 GiB, would take an emulated host hours under reclaim.
 */
#include <linux/sizes.h>

#include "kvm_util.h"
#include "processor.h"

#undef SZ_1G
#define SZ_1G	SZ_1M

/* x86 would map the slots with 1 GiB pages. */
#define virt_map_level	map_base_pages

static inline void map_base_pages(struct kvm_vm *vm, u64 gva, u64 gpa, u64 size, int level)
{
	virt_map(vm, gva, gpa, size >> vm->page_shift);
}

#ifdef __powerpc__
static inline void cpu_relax(void)
{
	asm volatile("" : : : "memory");
}
#endif

#include "../../mmu_stress_test.c"
