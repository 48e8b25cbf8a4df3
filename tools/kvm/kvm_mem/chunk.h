/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_CHUNK_H
#define KVM_MEM_CHUNK_H

#include <linux/bits.h>

#include "memory.h"

#define PM_PRESENT	BIT_ULL(63)
#define PM_SWAPPED	BIT_ULL(62)
#define PM_FILE		BIT_ULL(61)
#define PM_EXCLUSIVE	BIT_ULL(56)
#define PM_PFN		GENMASK_ULL(54, 0)

/* The pages of one mapping that lie in one aligned block of addresses. */
struct chunk {
	struct vm *vm;
	int pagemap;
	u64 start;
	size_t nr;
	u64 *entries;		/* of pagemap */
	u8 *states;		/* see window.h */
};

/* Returns false to end the walk. */
typedef bool chunk_fn(struct chunk *chunk, void *arg);

/* The pages in a block. It is a whole number of huge pages. */
static inline size_t block_pages(void)
{
	return max_t(size_t, 4096, huge_pages);
}

static inline u64 chunk_block(const struct chunk *chunk)
{
	return chunk->start / page_size / block_pages();
}

/* The place of its first page in its block. */
static inline size_t chunk_offset(const struct chunk *chunk)
{
	return chunk->start / page_size % block_pages();
}

/* Whether a huge page would fit from page @first on. */
static inline bool chunk_fits_huge(const struct chunk *chunk, size_t first)
{
	return huge_pages && !((chunk_offset(chunk) + first) % huge_pages) &&
	       first + huge_pages <= chunk->nr;
}

/* Each @first at which one would. */
#define for_each_huge_range(first, chunk)					\
	for (first = huge_pages ? -chunk_offset(chunk) % huge_pages : 0;	\
	     chunk_fits_huge(chunk, first); first += huge_pages)

static inline u64 chunk_pfn(const struct chunk *chunk, size_t i)
{
	return chunk->entries[i] & PM_PFN;
}

void chunks_require(void);
void chunks_walk(struct vm *vm, chunk_fn *fn, void *arg);
bool chunks_walk_mapping(struct vm *vm, const struct mapping *mapping, int file, chunk_fn *fn,
			 void *arg);
bool chunk_read(struct chunk *chunk);
bool chunk_is_huge(const struct chunk *chunk, size_t first);
void page_flags_read(u64 pfn, size_t nr, u64 *flags);
bool page_has_flag(u64 pfn, int flag);

#endif /* KVM_MEM_CHUNK_H */
