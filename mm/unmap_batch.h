/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _MM_UNMAP_BATCH_H
#define _MM_UNMAP_BATCH_H

#include <linux/limits.h>
#include <linux/mmu_notifier.h>

#ifdef CONFIG_MMU_NOTIFIER
void try_to_unmap_batch(struct vm_area_struct *vma, struct folio **folios,
			const struct mmu_notifier_batch *batch);
unsigned int unmap_cold_folios(struct list_head *list, gfp_t gfp_mask,
			       bool ignore_references);
#else
static inline unsigned int unmap_cold_folios(struct list_head *list, gfp_t gfp_mask,
					     bool ignore_references)
{
	return UINT_MAX;
}
#endif

#endif /* _MM_UNMAP_BATCH_H */
