// SPDX-License-Identifier: GPL-2.0-only
/*
 * Look inside huge pages, through /proc/kpagewatch.
 *
 * A watch splits nothing, and ends when its file is closed. It sees only the
 * guest. Whether anything else has used a huge page is left to idle page tracking.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "watch.h"
#include "window.h"

#define KPAGEWATCH	"/proc/kpagewatch"
#define KPF_WATCHED	43

struct watch {
	int fd;
	/* The addresses of the huge pages that the kernel has accepted, in ascending order. */
	u64 *addresses;
	size_t nr;
	u64 *words;	/* room for the bits of one */
};

bool watch_is_possible(void)
{
	return huge_pages && !access(KPAGEWATCH, F_OK);
}

static size_t nr_words(void)
{
	return DIV_ROUND_UP(huge_pages, 64);
}

/* With large base pages, several huge pages share a word. */
static bool is_unseen(const struct watch *watch, u64 head, size_t i)
{
	size_t bit = head % 64 + i;

	return watch->words[bit / 64] >> bit % 64 & 1;
}

/* Returns how many of the huge page's pages were used. That is all, if it is not watched. */
static size_t read_seen(struct watch *watch, u64 head)
{
	size_t i, seen = 0;

	memset(watch->words, 0, nr_words() * sizeof(u64));
	if (pread(watch->fd, watch->words, nr_words() * sizeof(u64), head / 64 * sizeof(u64)) < 0)
		err(1, "cannot read " KPAGEWATCH);

	for (i = 0; i < huge_pages; i++)
		seen += !is_unseen(watch, head, i);
	return seen;
}

static struct watch *watch_open(void)
{
	struct watch *watch = xcalloc(1, sizeof(*watch));

	watch->words = xcalloc(nr_words(), sizeof(u64));
	watch->fd = open(KPAGEWATCH, O_RDWR | O_CLOEXEC);
	if (watch->fd < 0)
		err(1, "cannot open " KPAGEWATCH);
	return watch;
}

/*
 * Add the huge page at @first, which must come after all earlier ones, to *@watch,
 * which starts as NULL. The kernel refuses one that is busy, locked, pinned or
 * watched by another.
 */
bool watch_add(struct watch **watchp, const struct chunk *chunk, size_t first)
{
	u64 head = chunk_pfn(chunk, first), word = BIT_ULL(head % 64);
	struct watch *watch = *watchp ?: watch_open();

	*watchp = watch;
	if (pwrite(watch->fd, &word, sizeof(word), head / 64 * sizeof(word)) < 0 ||
	    read_seen(watch, head) == huge_pages)
		return false;

	watch->addresses = xreallocarray(watch->addresses, watch->nr + 1, sizeof(u64));
	watch->addresses[watch->nr++] = chunk->start + first * page_size;
	return true;
}

static int compare_addresses(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static void refine_one(struct watch *watch, struct chunk *chunk, size_t first)
{
	u64 head = chunk_pfn(chunk, first);
	size_t i, seen = read_seen(watch, head);

	/* Only the VMM has used it, if anybody. Or it was migrated, which ends a watch. */
	if (!seen || (seen == huge_pages && !page_has_flag(head, KPF_WATCHED)))
		return;

	for (i = 0; i < huge_pages; i++) {
		if (!is_unseen(watch, head, i))
			chunk->states[first + i] = PAGE_USED;
		else if (is_dense(seen) || !(chunk->entries[first + i] & PM_EXCLUSIVE))
			chunk->states[first + i] = PAGE_KEPT;
		else
			chunk->states[first + i] = PAGE_COLD;
	}
}

/* Give each page of a watched huge page that the guest has used a state of its own. */
void watch_refine(struct watch *watch, struct chunk *chunk)
{
	size_t first;

	if (!watch || !watch->nr)
		return;

	for_each_huge_range(first, chunk) {
		u64 address = chunk->start + first * page_size;

		if (bsearch(&address, watch->addresses, watch->nr, sizeof(address),
			    compare_addresses) && chunk_is_huge(chunk, first))
			refine_one(watch, chunk, first);
	}
}

void watch_end(struct watch *watch)
{
	if (!watch)
		return;

	close(watch->fd);
	free(watch->addresses);
	free(watch->words);
	free(watch);
}
