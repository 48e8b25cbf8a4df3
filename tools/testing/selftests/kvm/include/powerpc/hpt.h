/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_HPT_H
#define SELFTEST_KVM_HPT_H

#include "kvm_util.h"
#include "radix.h"

static inline bool kvm_has_hpt(void)
{
	return kvm_has_cap(KVM_CAP_PPC_MMU_HASH_V3);
}

/*
 * Makes KVM translate through a new hashed page table with the same mappings
 * as vm->mmu; vm_switch_to_radix() goes back.  Guest code notices neither.
 *
 * The table is a copy: call this again after adding mappings or vCPUs.  Virtual
 * addresses must be below 1T, the guest's pages no larger than the host's, and
 * no vCPU may be in KVM_RUN.
 */
void vm_switch_to_hpt(struct kvm_vm *vm);

#endif /* SELFTEST_KVM_HPT_H */
