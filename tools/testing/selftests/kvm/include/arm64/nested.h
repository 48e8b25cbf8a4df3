/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_NESTED_H
#define SELFTEST_KVM_NESTED_H

#include "kvm_util.h"

/* L2's stage-2 has a granule of 4KiB, which can't be smaller than the host's. */
static inline bool kvm_can_run_l2(void)
{
	return kvm_has_cap(KVM_CAP_ARM_EL2) && getpagesize() == 4096;
}

/* Describes an L2, with VMID 0, that sees the library's memslots at the same addresses. */
void vm_enable_nested(struct kvm_vm *vm);

/*
 * Makes L2's @ipa lead to @gpa, in blocks where both are aligned.  To change a
 * mapping, use the same size again and have L1 invalidate it.
 */
void nested_map(struct kvm_vm *vm, u64 ipa, gpa_t gpa, size_t size);

/* Makes @vcpu, which has EL2, run the code that it was about to run in that L2. */
void vcpu_move_to_l2(struct kvm_vcpu *vcpu);

#endif /* SELFTEST_KVM_NESTED_H */
