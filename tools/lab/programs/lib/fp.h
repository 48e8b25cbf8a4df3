/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_FP_H
#define LAB_FP_H

#include <linux/compiler.h>

/*
 * On the emulated powerpc host, KVM_RUN can lose the thread's non-volatile
 * floating point registers, with or without the series. Have the compiler keep
 * them on the stack from one use of this to the next.
 */
static __always_inline void clobber_fp_registers(void)
{
#ifdef __powerpc64__
	asm volatile("" : : : "memory",
		     "fr14", "fr15", "fr16", "fr17", "fr18", "fr19", "fr20", "fr21", "fr22",
		     "fr23", "fr24", "fr25", "fr26", "fr27", "fr28", "fr29", "fr30", "fr31",
		     "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29",
		     "v30", "v31");
#endif
}

#endif /* LAB_FP_H */
