/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_RADIX_H
#define SELFTEST_KVM_RADIX_H

#include <linux/bits.h>

#include "kvm_util.h"

/* In both doublewords of a partition table entry: the partition uses radix. */
#define PATE_RADIX	BIT_ULL(63)

/* Allocates a zeroed table that is aligned to @size, a power of two. */
gpa_t radix_alloc_table(struct kvm_vm *vm, size_t size);

/*
 * Process-scoped (vm->mmu) and partition-scoped (vm->stage2_mmu) trees have
 * the same format.  radix_create_tree() returns the doubleword that describes
 * the tree in a process or partition table entry.
 */
u64 radix_create_tree(struct kvm_vm *vm, struct kvm_mmu *mmu);
void radix_map_page(struct kvm_vm *vm, struct kvm_mmu *mmu, u64 addr, gpa_t gpa);

/* Makes KVM translate through vm->mmu, which is how every VM starts. */
void vm_switch_to_radix(struct kvm_vm *vm);

#endif /* SELFTEST_KVM_RADIX_H */
