// SPDX-License-Identifier: GPL-2.0
/*
 * Test and clear the accessed bits of secondary MMUs in batches, for MGLRU.
 * What is done for each page is inline, in young_window.h.
 *
 * See "Secondary MMUs" in Documentation/mm/multigen_lru.rst.
 */
#include <linux/mm.h>

#include "young_window.h"

/* @pte maps @start; a page counts as young if it is in any MMU */
void young_window_open(struct young_window *win, struct mm_struct *mm, pte_t *pte,
		       unsigned long start, unsigned long end)
{
	unsigned int i, nr = min((end - start) >> PAGE_SHIFT, MMU_NOTIFIER_YOUNG_BATCH);
	unsigned long *present = win->used;
	struct mmu_notifier_young req = {
		.start = start,
		.end = start + nr * PAGE_SIZE,
		.result = win->young,
	};
	bool any = false;

	win->start = req.start;
	win->end = req.end;

	for (i = 0; i < nr; i += BITS_PER_LONG) {
		unsigned int bits = min(nr - i, BITS_PER_LONG);
		unsigned long holes = 0, young = 0;
		pte_t *first = pte;

		for (; pte != first + bits; pte++) {
			pte_t ptent = ptep_get(pte);

			/* what a guest does leaves the PTEs old */
			if (likely(pte_present(ptent) && !pte_young(ptent)))
				continue;

			if (pte_present(ptent))
				young |= BIT(pte - first);
			else
				holes |= BIT(pte - first);
		}

		win->young[BIT_WORD(i)] = young;
		present[BIT_WORD(i)] = ~holes & BITMAP_LAST_WORD_MASK(bits);
		any |= present[BIT_WORD(i)];

		/* a hole may cost a secondary MMU as much as a page */
		if (holes)
			req.mask = present;
	}

	win->secondary = any && mmu_notifier_test_clear_young(mm, &req);
	bitmap_zero(win->used, MMU_NOTIFIER_YOUNG_BATCH);
}

void young_window_close(struct young_window *win, struct mm_struct *mm)
{
	const struct mmu_notifier_young req = {
		.start = win->start,
		.end = win->end,
		.mask = win->used,
		.clear = true,
	};

	if (win->secondary && !bitmap_empty(win->used, (win->end - win->start) >> PAGE_SHIFT))
		mmu_notifier_test_clear_young(mm, &req);
}
