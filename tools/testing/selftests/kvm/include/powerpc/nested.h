/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_NESTED_H
#define SELFTEST_KVM_NESTED_H

#include "kvm_util.h"

static inline bool kvm_has_nested_hv(void)
{
	return kvm_has_cap(KVM_CAP_PPC_NESTED_HV);
}

/*
 * Describes an L2 that sees the VM's present memslots at the same addresses,
 * and shares its process table.  The VM must stay radix, and its pages can't be
 * smaller than the host's.
 */
void vm_enable_nested(struct kvm_vm *vm);

/*
 * Makes @vcpu run the code that it was about to run in that L2, under a minimal
 * L1 that forwards ucalls.  From then on the vCPU's registers are L1's, so set
 * the arguments first.
 */
void vcpu_move_to_l2(struct kvm_vcpu *vcpu);

#endif /* SELFTEST_KVM_NESTED_H */
