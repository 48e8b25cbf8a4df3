/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_PROCESSOR_H
#define SELFTEST_KVM_PROCESSOR_H

#include <linux/bits.h>

#include "kvm_util.h"

#define MSR_SF			BIT_ULL(63)
#define MSR_VEC			BIT_ULL(25)
#define MSR_VSX			BIT_ULL(23)
#define MSR_FP			BIT_ULL(13)
#define MSR_ME			BIT_ULL(12)
#define MSR_IR			BIT_ULL(5)
#define MSR_DR			BIT_ULL(4)
#define MSR_RI			BIT_ULL(1)
#define MSR_LE			BIT_ULL(0)

#define LPCR_ILE		BIT_ULL(25)

/* Every vector is a multiple of the stride, in the first 4K of real memory. */
#define VECTOR_STRIDE		0x20
#define VECTOR_END		0x1000

#define VECTOR_EXTERNAL		0x500
#define VECTOR_HV_DECREMENTER	0x980
#define VECTOR_SYSCALL		0xc00

/* The code at every vector, which makes H_SELFTEST_INTERRUPT. */
extern const char interrupt_stub[], interrupt_stub_end[];

/* The vector that was taken, given the PC at H_SELFTEST_INTERRUPT. */
static inline u64 interrupt_vector(u64 pc)
{
	return align_down(pc, VECTOR_STRIDE);
}

/* Returns the initial stack pointer for a new guest stack. */
gva_t vm_alloc_stack(struct kvm_vm *vm);

#endif /* SELFTEST_KVM_PROCESSOR_H */
