/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_UCALL_H
#define SELFTEST_KVM_UCALL_H

#include "hcall.h"
#include "kvm_util.h"

#define UCALL_EXIT_REASON	KVM_EXIT_PAPR_HCALL

static inline void ucall_arch_init(struct kvm_vm *vm, gpa_t mmio_gpa)
{
}

static inline void ucall_arch_do_ucall(gva_t uc)
{
	hcall(H_SELFTEST_UCALL, uc, 0);
}

#endif /* SELFTEST_KVM_UCALL_H */
