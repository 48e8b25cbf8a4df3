// SPDX-License-Identifier: GPL-2.0-only
/* Asynchronous page faults, for which a worker waits while the vCPU is free. */
#include "async.h"
#include "knob.h"
#include "processor.h"
#include "trace.h"

const char *async_faults_excuse(void)
{
	const char *swap = getenv("lab_swap");

	if (!knob_exists("/sys/kernel/tracing/events/" ASYNC_FAULT_EVENT))
		return "KVM has no asynchronous page faults here";

	return swap && !strcmp(swap, "disk") ? NULL : "a page-in waits for no disk";
}

/* KVM lets a vCPU go on, or halt, only where it could take an interrupt. */
void async_faults_allow(struct kvm_vcpu *vcpu)
{
#ifdef __x86_64__
	struct kvm_regs regs;

	vcpu_regs_get(vcpu, &regs);
	regs.rflags |= X86_EFLAGS_IF;
	vcpu_regs_set(vcpu, &regs);
#endif
}

void async_faults_start(void)
{
	trace_create_for_all();
	trace_set("buffer_size_kb", "64");
	trace_event(ASYNC_FAULT_EVENT, NULL);
	trace_on();
}

long async_faults_count(void)
{
	return trace_count();
}
