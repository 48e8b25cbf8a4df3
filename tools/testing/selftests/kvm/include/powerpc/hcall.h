/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_HCALL_H
#define SELFTEST_KVM_HCALL_H

#define H_SUCCESS		0

/* Platform-specific numbers that KVM doesn't know, and passes to userspace. */
#define H_SELFTEST_UCALL	0xf100
#define H_SELFTEST_INTERRUPT	0xf104

#define H_SET_PARTITION_TABLE	0xf800
#define H_ENTER_NESTED		0xf804

#ifndef __ASSEMBLER__

static inline long hcall(unsigned long nr, unsigned long arg1, unsigned long arg2)
{
	register unsigned long r3 asm("r3") = nr;
	register unsigned long r4 asm("r4") = arg1;
	register unsigned long r5 asm("r5") = arg2;

	asm volatile("sc 1"
		     : "+r" (r3), "+r" (r4), "+r" (r5)
		     :
		     : "r0", "r6", "r7", "r8", "r9", "r10", "r11", "r12",
		       "ctr", "xer", "cr0", "cr1", "cr5", "cr6", "cr7", "memory");

	return r3;
}

#endif /* __ASSEMBLER__ */

#endif /* SELFTEST_KVM_HCALL_H */
