/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _ASM_POWERPC_TLBBATCH_H
#define _ASM_POWERPC_TLBBATCH_H

/*
 * This holds no reference to the mm. A failed migration can leave a flush
 * pending for good, and flushing a PID that has been reused does no harm.
 */
struct arch_tlbflush_unmap_batch {
	/* 0 if nothing is pending. */
	unsigned long pid;
	/* The only page that is pending. With more, @end is -1. */
	unsigned long start;
	unsigned long end;
};

#endif /* _ASM_POWERPC_TLBBATCH_H */
