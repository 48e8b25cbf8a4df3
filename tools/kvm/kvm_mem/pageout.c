// SPDX-License-Identifier: GPL-2.0-only
/*
 * Page memory out, and find what the host has got for it.
 *
 * MADV_PAGEOUT only starts a write to a disk. The page then stays in the swap cache
 * until the kernel is short of memory, and does not count as available. Once it is
 * clean, mapping it and paging it out again frees just that page, with no I/O.
 * memory.reclaim could not be told which pages to free.
 */
#include <linux/kernel-page-flags.h>
#include <stdlib.h>
#include <string.h>

#include "advise.h"
#include "host.h"
#include "limit.h"
#include "pageout.h"

/* In seconds, for the writes of one chunk. */
#define WRITE_TIMEOUT	30
#define WRITE_POLL	0.005

/* A split turns a page of zeroes into the shared zero page. */
static bool has_left(u64 before, u64 after)
{
	if (!(after & PM_PRESENT))
		return true;
	return (after & PM_PFN) != (before & PM_PFN) && !(after & PM_EXCLUSIVE);
}

/* Narrow @pages to those whose old frames still hold them, and return their number. */
static size_t keep_cached(const struct chunk *old, bool *pages, bool *writing)
{
	u64 *flags = xcalloc(old->nr, sizeof(*flags));
	size_t first, end, i, nr = 0;

	*writing = false;
	for (first = 0; first < old->nr; first = end) {
		end = first + 1;
		if (!pages[first])
			continue;

		while (end < old->nr && pages[end] &&
		       chunk_pfn(old, end) == chunk_pfn(old, end - 1) + 1)
			end++;
		page_flags_read(chunk_pfn(old, first), end - first, flags + first);

		for (i = first; i < end; i++) {
			pages[i] = (flags[i] & (BIT_ULL(KPF_SWAPCACHE) | BIT_ULL(KPF_LRU))) &&
				   !(flags[i] & BIT_ULL(KPF_MMAP));
			*writing |= pages[i] && (flags[i] & BIT_ULL(KPF_WRITEBACK));
			nr += pages[i];
		}
	}
	free(flags);
	return nr;
}

static size_t wait_for_writes(const struct chunk *old, bool *cached)
{
	double deadline = now() + WRITE_TIMEOUT;
	bool writing;
	size_t nr;

	while ((nr = keep_cached(old, cached, &writing)) && writing && now() < deadline)
		sleep_until(now() + WRITE_POLL);
	return nr;
}

/* Returns how many of the @pages that have left the VM are still in memory. */
static size_t drop_cached(const struct chunk *old, const bool *pages)
{
	bool *cached = xcalloc(old->nr, sizeof(bool)), *again = xcalloc(old->nr, sizeof(bool));
	size_t i, nr;

	memcpy(cached, pages, old->nr);
	nr = wait_for_writes(old, cached);

	/* A page of shmem, or of a swap that is half full, would be written once more. */
	if (nr && !swap_is_half_full(old->vm)) {
		for (i = 0; i < old->nr; i++)
			again[i] = cached[i] && !(old->entries[i] & PM_FILE);
		touch_pages(old, again);
		advise_pages(old, again, MADV_PAGEOUT);
		nr = wait_for_writes(old, cached);
	}

	free(again);
	free(cached);
	return nr;
}

/* Narrow @pages to those that have left. Returns their number. */
static size_t keep_unmapped(const struct chunk *old, struct chunk *chunk, bool *pages)
{
	bool alive = chunk_read(chunk);
	size_t i, nr = 0;

	for (i = 0; i < chunk->nr; i++) {
		pages[i] = pages[i] && alive && has_left(old->entries[i], chunk->entries[i]);
		nr += pages[i];
	}
	return nr;
}

/* This narrows @pages to those that have left the VM, and reads the chunk anew. */
struct yield page_out(struct chunk *chunk, bool *pages)
{
	u64 compressed = host_compressed_bytes();
	struct chunk old = *chunk;
	struct yield yield = {};
	size_t i;

	old.entries = xcalloc(chunk->nr, sizeof(u64));
	for (i = 0; i < chunk->nr; i++) {
		old.entries[i] = chunk->entries[i];
		yield.asked += pages[i] ? page_size : 0;
	}

	advise_pages(chunk, pages, MADV_PAGEOUT);
	keep_unmapped(&old, chunk, pages);
	yield.cached = drop_cached(&old, pages) * page_size;

	/* The guest may have asked for some of them meanwhile. */
	yield.unmapped = keep_unmapped(&old, chunk, pages) * page_size;
	yield.gained = excess(yield.unmapped,
			      yield.cached + excess(host_compressed_bytes(), compressed));
	free(old.entries);
	return yield;
}
