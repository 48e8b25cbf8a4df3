/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _ASM_POWERPC_TLBBATCH_H
#define _ASM_POWERPC_TLBBATCH_H

struct arch_tlbflush_unmap_batch {
	/* The mm may be gone by the flush. If its PID is reused, no harm is done. */
	unsigned long pid;
};

#endif /* _ASM_POWERPC_TLBBATCH_H */
