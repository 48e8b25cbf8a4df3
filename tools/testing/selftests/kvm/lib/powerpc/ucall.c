// SPDX-License-Identifier: GPL-2.0-only
/*
 * A ucall is a hypercall that KVM leaves to userspace.  Unlike MMIO, it needs
 * neither a mapping nor instruction emulation.
 */
#include "kvm_util.h"
#include "ucall_common.h"

void *ucall_arch_get_ucall(struct kvm_vcpu *vcpu)
{
	struct kvm_run *run = vcpu->run;

	if (run->exit_reason != KVM_EXIT_PAPR_HCALL ||
	    run->papr_hcall.nr != H_SELFTEST_UCALL)
		return NULL;

	return (void *)run->papr_hcall.args[0];
}
