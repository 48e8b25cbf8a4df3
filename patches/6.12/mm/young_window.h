/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _MM_YOUNG_WINDOW_H
#define _MM_YOUNG_WINDOW_H

#include <linux/bitmap.h>
#include <linux/mm_types.h>
#include <linux/mmu_notifier.h>

/*
 * A window on the accessed bits of secondary MMUs. They are tested in one call
 * when the window opens, and those that were made use of are cleared in another
 * when it closes. The rest stay set for the lruvec that their folios are on.
 */
struct young_window {
	unsigned long start;
	unsigned long end;
	/* whether any page was young in a secondary MMU */
	bool secondary;
	DECLARE_BITMAP(young, MMU_NOTIFIER_YOUNG_BATCH);
	DECLARE_BITMAP(used, MMU_NOTIFIER_YOUNG_BATCH);
};

void young_window_open(struct young_window *win, struct mm_struct *mm, pte_t *pte,
		       unsigned long start, unsigned long end);
void young_window_close(struct young_window *win, struct mm_struct *mm);

static inline bool young_window_test(struct young_window *win, unsigned long addr)
{
	return test_bit((addr - win->start) >> PAGE_SHIFT, win->young);
}

/* counts the pages from @addr on that are not young */
static inline unsigned int young_window_count_old(struct young_window *win, unsigned long addr)
{
	unsigned long bit = (addr - win->start) >> PAGE_SHIFT;

	return find_next_bit(win->young, (win->end - win->start) >> PAGE_SHIFT, bit) - bit;
}

static inline void young_window_use(struct young_window *win, unsigned long addr)
{
	__set_bit((addr - win->start) >> PAGE_SHIFT, win->used);
}

#endif /* _MM_YOUNG_WINDOW_H */
