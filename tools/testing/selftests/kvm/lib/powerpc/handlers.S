/* SPDX-License-Identifier: GPL-2.0-only */
#include "hcall.h"

/*
 * Copied to every interrupt vector.  It runs in real mode, where the rest of
 * the guest's code is out of reach, so the host does the reporting.  "sc"
 * overwrites SRR0 and SRR1, so pass them as arguments.
 */
	.section .rodata
	.balign	4
	.globl	interrupt_stub, interrupt_stub_end
interrupt_stub:
	li	%r3, 0
	ori	%r3, %r3, H_SELFTEST_INTERRUPT
	mfsrr0	%r4
	mfsrr1	%r5
	mfdar	%r6
	sc	1
	b	interrupt_stub
interrupt_stub_end:

	.section .note.GNU-stack, "", @progbits
