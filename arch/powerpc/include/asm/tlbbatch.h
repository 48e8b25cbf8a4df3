/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _ASM_POWERPC_TLBBATCH_H
#define _ASM_POWERPC_TLBBATCH_H

struct mm_struct;

struct arch_tlbflush_unmap_batch {
	/* Held by mmgrab(). NULL if nothing is pending. */
	struct mm_struct *mm;
	/* The only range that is pending. With several, @end is -1. */
	unsigned long start;
	unsigned long end;
};

#endif /* _ASM_POWERPC_TLBBATCH_H */
