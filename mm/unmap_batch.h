/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _MM_UNMAP_BATCH_H
#define _MM_UNMAP_BATCH_H

#include <linux/limits.h>
#include <linux/mmu_notifier.h>

/* How to make sure that a folio is unused. */
enum cold_test {
	COLD_ASSUMED,		/* ignore its references */
	COLD_ASK_EACH,		/* ask the MMU notifiers about each folio */
	COLD_ASK_BATCH,		/* ask them about the whole batch */
};

#ifdef CONFIG_MMU_NOTIFIER
void try_to_unmap_batch(struct vm_area_struct *vma, struct folio **folios,
			const struct mmu_notifier_batch *batch);
unsigned int unmap_cold_folios(struct list_head *list, gfp_t gfp_mask, enum cold_test test);
#else
static inline unsigned int unmap_cold_folios(struct list_head *list, gfp_t gfp_mask,
					     enum cold_test test)
{
	return UINT_MAX;
}
#endif

#endif /* _MM_UNMAP_BATCH_H */
