// SPDX-License-Identifier: GPL-2.0-only
/* Give huge pages back to the memory that a VM uses. */
#include "advise.h"
#include "claim.h"
#include "collapse.h"
#include "watch.h"
#include "window.h"

static bool deserves_huge_page(struct chunk *chunk, size_t first)
{
	size_t i, used = 0;

	for (i = first; i < first + huge_pages; i++) {
		if (chunk->states[i] == PAGE_ABSENT)
			return false;
		used += is_used(chunk->states[i]);
	}
	return is_dense(used) && !chunk_is_huge(chunk, first);
}

static bool collapse_chunk(struct chunk *chunk, void *arg)
{
	struct claim *claim = chunk->vm->claim;
	double start = now();
	u64 bytes = 0;
	size_t first;

	for_each_huge_range(first, chunk) {
		if (deserves_huge_page(chunk, first) &&
		    (claim->policy->dry_run || advise_collapse(chunk, first)))
			bytes += huge_pages * page_size;
	}

	claim->round.collapsed += bytes;
	if (bytes && !claim->policy->dry_run)
		keep_to_rate(start, bytes, claim->policy->rate);
	return true;
}

void collapse_dense(struct vm *vm)
{
	window_walk(vm, collapse_chunk, NULL);
}
