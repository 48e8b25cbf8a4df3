// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/kpagewatch: idle page tracking inside the huge pages of a guest.
 *
 * The watches belong to the open file, so that none outlives its user. That is
 * why this is not in sysfs, beside page_idle/bitmap.
 *
 * See Documentation/admin-guide/mm/idle_page_tracking.rst.
 */
#include <linux/memblock.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "thp_watch.h"

#define WORD_SIZE	sizeof(u64)
#define WORD_BITS	BITS_PER_TYPE(u64)

struct kpagewatch {
	struct mutex lock;
	/* The watches of this file, by their first frame. */
	struct xarray watches;
};

/* A word is a part of one huge page, or it has several. */
static unsigned int pages_per_step(void)
{
	return min_t(unsigned int, HPAGE_PMD_NR, WORD_BITS);
}

static u64 step_mask(void)
{
	return GENMASK_ULL(pages_per_step() - 1, 0);
}

static struct folio *get_huge_folio(unsigned long pfn)
{
	struct page *page = pfn_to_online_page(pfn);
	struct folio *folio = page ? folio_get_nontail_page(page) : NULL;

	/* As for idle page tracking, only what is on the LRU is known to be user memory. */
	if (folio && !(folio_test_lru(folio) && folio_test_large(folio))) {
		folio_put(folio);
		return NULL;
	}

	return folio;
}

static int start_watch(struct kpagewatch *file, unsigned long head)
{
	struct thp_watch *watch = xa_erase(&file->watches, head);
	struct folio *folio;
	int err;

	if (watch)
		thp_watch_finish(watch);

	folio = get_huge_folio(head);
	if (!folio)
		return 0;

	watch = thp_watch_start(folio, true);
	folio_put(folio);
	if (IS_ERR(watch))
		return PTR_ERR(watch) == -EBUSY ? 0 : PTR_ERR(watch);

	err = xa_insert(&file->watches, head, watch, GFP_KERNEL);
	if (err)
		thp_watch_finish(watch);

	return err;
}

/* @done is the huge page that this system call has last dealt with. */
static int write_word(struct kpagewatch *file, unsigned long pfn, u64 word, unsigned long *done)
{
	unsigned int bit;
	int err = 0;

	for (bit = 0; bit < WORD_BITS && !err; bit += pages_per_step()) {
		unsigned long head = ALIGN_DOWN(pfn + bit, HPAGE_PMD_NR);

		if ((word >> bit) & step_mask() && head != *done) {
			err = start_watch(file, head);
			*done = head;
		}
	}

	return err;
}

static u64 read_word(struct kpagewatch *file, unsigned long pfn, unsigned long *done)
{
	unsigned int bit;
	u64 word = 0;

	for (bit = 0; bit < WORD_BITS; bit += pages_per_step()) {
		unsigned long head = ALIGN_DOWN(pfn + bit, HPAGE_PMD_NR);
		struct thp_watch *watch = xa_load(&file->watches, head);

		if (!watch)
			continue;

		if (head != *done) {
			thp_watch_update(watch, true);
			*done = head;
		}

		if (thp_watch_is_over(watch))
			continue;

		/* Reclaim may be adding to the bitmap, and either value will do. */
		word |= (~data_race(watch->seen[BIT_WORD(pfn + bit - head)]) & step_mask()) << bit;
	}

	return word;
}

static ssize_t kpagewatch_io(struct kpagewatch *file, u64 __user *buf, size_t count,
			     loff_t *ppos, bool write)
{
	unsigned long end = DIV_ROUND_UP(max_pfn, WORD_BITS) * WORD_SIZE;
	unsigned long done = ULONG_MAX;
	size_t copied;
	int err;

	if (*ppos % WORD_SIZE || count % WORD_SIZE)
		return -EINVAL;
	if (*ppos >= end)
		return write ? -ENXIO : 0;
	count = min_t(size_t, count, end - *ppos);

	err = mutex_lock_killable(&file->lock);
	if (err)
		return err;

	for (copied = 0; copied < count; copied += WORD_SIZE, buf++) {
		unsigned long pfn = (*ppos + copied) * BITS_PER_BYTE;
		u64 word;

		if (fatal_signal_pending(current))
			err = -EINTR;
		else if (write)
			err = get_user(word, buf) ?: write_word(file, pfn, word, &done);
		else
			err = put_user(read_word(file, pfn, &done), buf);
		if (err)
			break;

		cond_resched();
	}

	mutex_unlock(&file->lock);

	*ppos += copied;
	return copied ?: err;
}

static ssize_t kpagewatch_read(struct file *file, char __user *buf, size_t count, loff_t *ppos)
{
	return kpagewatch_io(file->private_data, (u64 __user *)buf, count, ppos, false);
}

static ssize_t kpagewatch_write(struct file *file, const char __user *buf, size_t count,
				loff_t *ppos)
{
	return kpagewatch_io(file->private_data, (u64 __user *)buf, count, ppos, true);
}

static int kpagewatch_open(struct inode *inode, struct file *file)
{
	struct kpagewatch *state = kzalloc_obj(*state);

	if (!state)
		return -ENOMEM;

	mutex_init(&state->lock);
	xa_init(&state->watches);
	file->private_data = state;

	return 0;
}

static int kpagewatch_release(struct inode *inode, struct file *file)
{
	struct kpagewatch *state = file->private_data;
	struct thp_watch *watch;
	unsigned long head;

	xa_for_each(&state->watches, head, watch) {
		thp_watch_finish(watch);
		cond_resched();
	}

	xa_destroy(&state->watches);
	kfree(state);

	return 0;
}

static const struct proc_ops kpagewatch_ops = {
	.proc_flags	= PROC_ENTRY_PERMANENT,
	.proc_open	= kpagewatch_open,
	.proc_read	= kpagewatch_read,
	.proc_write	= kpagewatch_write,
	.proc_lseek	= default_llseek,
	.proc_release	= kpagewatch_release,
};

static int __init kpagewatch_init(void)
{
	proc_create("kpagewatch", 0600, NULL, &kpagewatch_ops);
	return 0;
}
fs_initcall(kpagewatch_init);
