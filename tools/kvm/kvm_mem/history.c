// SPDX-License-Identifier: GPL-2.0-only
/*
 * How long each page has been idle, and whether it has come back before. This goes
 * by virtual address, so it outlasts swapping, and takes two bytes a page.
 *
 * A page that is used after an idle time is expected back, as a nightly job's are,
 * until it has stayed idle for two to four times as long. Pages rank by these, in
 * this order:
 *
 * 1. Those that are not expected back go first.
 * 2. The longer a page has been idle, the sooner it goes.
 * 3. A page among others that are as idle goes before one whose neighbours are in
 *    use. That tells dead memory from a cache's rarely used entries, and leaves
 *    huge pages whole while others can be taken whole.
 */
#include <linux/bitops.h>
#include <search.h>
#include <stdlib.h>

#include "history.h"
#include "watch.h"
#include "window.h"

#define AGE_BITS	11
#define MAX_AGE		((1U << AGE_BITS) - 1)
#define NR_AGE_CLASSES	(2 * AGE_BITS)

/* For so many rounds, a huge page that has proved dense is not looked into again. */
#define DENSE_ROUNDS	16

/* The sizes of a page's neighbourhoods, in pages. */
static const size_t neighbourhoods[] = { 32, 512 };

#define NR_CALMS	(ARRAY_SIZE(neighbourhoods) + 1)

struct page_history {
	/* 0 if it was never seen, 1 if it was used in the last round, and so on. */
	u16 age:AGE_BITS;
	/* Unless 0, it has come back at an age of less than 1 << gap. */
	u16 gap:4;
	u16 taken:1;
};

struct block {
	u64 number;
	unsigned int round;		/* that the ages are for */
	unsigned int *dense_until;	/* a round, for each huge page */
	struct page_history pages[];
};

static int compare_blocks(const void *a, const void *b)
{
	const struct block *first = a, *second = b;

	return (first->number > second->number) - (first->number < second->number);
}

static void grow_older(struct block *block, unsigned int rounds)
{
	struct page_history *page;

	for (page = block->pages; rounds && page < block->pages + block_pages(); page++) {
		if (page->age)
			page->age = min(page->age + rounds, MAX_AGE);
	}
}

/* A block that has no resident page is not visited, and catches up later. */
static struct block *get_block(struct history *history, const struct chunk *chunk)
{
	struct block key = { chunk_block(chunk) }, *block;
	struct block **found = tfind(&key, &history->blocks, compare_blocks);

	if (found) {
		block = *found;
		grow_older(block, history->round - block->round);
	} else {
		block = xcalloc(1, sizeof(*block) + block_pages() * sizeof(*block->pages));
		block->number = key.number;
		block->dense_until = xcalloc(huge_pages ? block_pages() / huge_pages : 1,
					     sizeof(*block->dense_until));
		tsearch(block, &history->blocks, compare_blocks);
	}

	block->round = history->round;
	return block;
}

static bool is_expected(const struct page_history *page)
{
	return page->gap && page->age <= 1U << page->gap && page->age < MAX_AGE;
}

/* Its age already counts this round. */
static void note_use(struct page_history *page)
{
	if (page->age > 2)
		page->gap = max_t(int, page->gap, fls(page->age - 2) + 1);
	page->age = 1;
}

static unsigned int youngest(const struct page_history *pages, size_t nr)
{
	unsigned int age = MAX_AGE;

	for (; nr--; pages++) {
		if (pages->age && pages->age < age)
			age = pages->age;
	}
	return age;
}

/* Before the pages themselves take in this round's states. */
static void update_huge_page(struct block *block, const struct chunk *chunk, size_t first)
{
	size_t i, used = 0, offset = chunk_offset(chunk) + first;
	unsigned int age = youngest(block->pages + offset, huge_pages);

	for (i = 0; i < huge_pages; i++) {
		used += chunk->states[first + i] == PAGE_USED;

		/* Without a watch, it is only known that the huge page has come back. */
		if (chunk->states[first + i] == PAGE_MAYBE_USED && block->pages[offset + i].age)
			block->pages[offset + i].age = age;
	}

	if (is_dense(used))
		block->dense_until[offset / huge_pages] = block->round + DENSE_ROUNDS;
}

/* Take in this round's states. Returns how many pages that were taken have come back. */
size_t history_update(struct history *history, const struct chunk *chunk)
{
	struct block *block = get_block(history, chunk);
	struct page_history *page = block->pages + chunk_offset(chunk);
	size_t i, returned = 0;

	for_each_huge_range(i, chunk)
		update_huge_page(block, chunk, i);

	for (i = 0; i < chunk->nr; i++, page++) {
		if (chunk->states[i] == PAGE_ABSENT)
			continue;

		if (!is_idle(chunk->states[i])) {
			returned += page->taken;
			note_use(page);
		} else if (!page->age) {
			page->age = 2;
		} else if (!is_expected(page)) {
			page->gap = 0;
		}
		page->taken = false;
	}
	return returned;
}

/* Whether a huge page was in use in the last round, or is new, and may not be dense. */
bool history_is_unclear(struct history *history, const struct chunk *chunk, size_t first)
{
	struct block *block = get_block(history, chunk);
	size_t i, offset = chunk_offset(chunk) + first;

	if (block->dense_until[offset / huge_pages] > history->round)
		return false;

	for (i = offset; i < offset + huge_pages; i++) {
		if (block->pages[i].age <= 1)
			return true;
	}
	return false;
}

/* Two classes to each power of two. */
static unsigned int age_class(unsigned int idle_rounds)
{
	int order = fls(idle_rounds) - 1;

	return order < 2 ? idle_rounds : 2 * order + (idle_rounds >> (order - 1) & 1);
}

static void favour_the_calm(const struct block *block, const struct chunk *chunk, size_t size,
			    u8 *ranks)
{
	size_t i, offset = chunk_offset(chunk);
	unsigned int age = 0;

	for (i = 0; i < chunk->nr; i++) {
		if (!i || !((offset + i) % size))
			age = youngest(block->pages + round_down(offset + i, size), size);
		if (ranks[i] && block->pages[offset + i].age <= age)
			ranks[i]++;
	}
}

void history_rank(struct history *history, const struct chunk *chunk, struct eligible eligible,
		  u8 *ranks)
{
	const struct block *block = get_block(history, chunk);
	const struct page_history *page = block->pages + chunk_offset(chunk);
	size_t i;

	BUILD_BUG_ON(NR_RANKS != 2 * NR_AGE_CLASSES * NR_CALMS);

	for (i = 0; i < chunk->nr; i++, page++) {
		if (!(chunk->entries[i] & PM_PRESENT) || page->taken ||
		    page->age <= eligible.rounds || (is_expected(page) && !eligible.expected))
			ranks[i] = 0;
		else
			ranks[i] = NR_CALMS * (age_class(page->age - 1) +
					       (is_expected(page) ? 0 : NR_AGE_CLASSES));
	}

	for (i = 0; i < ARRAY_SIZE(neighbourhoods); i++)
		favour_the_calm(block, chunk, neighbourhoods[i], ranks);
}

/* Returns the rounds for which all of the @pages have been idle. */
unsigned int history_set_taken(struct history *history, const struct chunk *chunk,
			       const bool *pages)
{
	struct page_history *page = get_block(history, chunk)->pages + chunk_offset(chunk);
	unsigned int age = MAX_AGE;
	size_t i;

	for (i = 0; i < chunk->nr; i++, page++) {
		if (pages[i]) {
			page->taken = true;
			age = min_t(unsigned int, age, page->age);
		}
	}
	return age - 1;
}

static void free_block(void *block)
{
	free(((struct block *)block)->dense_until);
	free(block);
}

void history_clear(struct history *history)
{
	tdestroy(history->blocks, free_block);
	history->blocks = NULL;
}
