// SPDX-License-Identifier: GPL-2.0-only
/* Seeded traces of page accesses, and what an exact LRU makes of them. */
#include <linux/kernel.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../lib/huge.h"
#include "accesses.h"

#define ACCESSES_PER_PAGE	12

/* A pattern returns the rank of access @i, among @n pages. */
typedef size_t pattern_fn(size_t i, size_t n);

static unsigned short state[3];
static size_t length;		/* of the trace that is being made */
static double *weights;		/* of the ranks up to each one, for zipf() */

static void *allocate(size_t count, size_t size)
{
	void *array = calloc(count, size);

	TEST_ASSERT(array, "Out of memory");
	return array;
}

static size_t below(size_t limit)
{
	return erand48(state) * limit;
}

/* The page of rank r has weight 1/r. */
static size_t zipf(size_t i, size_t n)
{
	double weight = erand48(state) * weights[n - 1];
	size_t low = 0, high = n - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (weights[middle] < weight)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t uniform(size_t i, size_t n)
{
	return below(n);
}

/* 90% go evenly to 40% of memory, and the rest evenly to the remainder. */
static size_t hotset(size_t i, size_t n)
{
	size_t hot = n * 2 / 5;

	return below(10) ? below(hot) : hot + below(n - hot);
}

/* A window of 40%, which moves on by 20% in each of six phases. */
static size_t shift(size_t i, size_t n)
{
	size_t phase = i * 6 / length;

	return (phase * n / 5 + below(n * 2 / 5)) % n;
}

/* 60% of memory in order, over and over: an exact LRU's worst case. */
static size_t loop(size_t i, size_t n)
{
	return i % (n * 3 / 5);
}

/* Three in four go to 30% of memory, and the fourth sweeps the rest in order. */
static size_t scan(size_t i, size_t n)
{
	size_t hot = n * 3 / 10;

	return i % 4 ? below(hot) : hot + i / 4 % (n - hot);
}

/* Zipf's ranks move on by one page in 24 accesses. */
static size_t drift(size_t i, size_t n)
{
	return (zipf(i, n) + n - i / 24) % n;
}

/* A window of 40% that moves on by one page in 8 accesses. */
static size_t slide(size_t i, size_t n)
{
	return (i / 8 + below(n * 2 / 5)) % n;
}

/* Two sets of 35% take turns, in eight phases. */
static size_t turns(size_t i, size_t n)
{
	size_t phase = i * 8 / length;

	return phase % 2 * n / 2 + below(n * 7 / 20);
}

/* Half go to 20% of memory. The others sweep the rest twice, a sixth of memory apart. */
static size_t twice(size_t i, size_t n)
{
	size_t hot = n / 5;

	return i % 2 ? below(hot) : hot + (i / 4 + (i % 4 ? n / 6 : 0)) % (n - hot);
}

static const struct {
	const char *name;
	pattern_fn *rank;
} patterns[] = {
	{ "zipf", zipf }, { "hotset", hotset }, { "shift", shift }, { "loop", loop },
	{ "scan", scan }, { "drift", drift }, { "slide", slide }, { "turns", turns },
	{ "twice", twice }, { "uniform", uniform },
};

u32 *accesses_shuffle(size_t nr_pages, int seed)
{
	u32 *pages = allocate(nr_pages, sizeof(*pages));
	size_t i, other;

	state[2] = seed;
	state[1] = seed >> 16;
	for (i = 0; i < nr_pages; i++) {
		other = below(i + 1);
		pages[i] = pages[other];
		pages[other] = i;
	}
	return pages;
}

/* Ranks are shuffled over the pages, so that neighbours say nothing of each other. */
static struct accesses generate(pattern_fn *rank, size_t n, int seed)
{
	struct accesses a = { .length = length, .nr_pages = n };
	u32 *page_of = accesses_shuffle(n, seed);
	size_t i;

	weights = allocate(n, sizeof(*weights));
	for (i = 0; i < n; i++)
		weights[i] = (i ? weights[i - 1] : 0) + 1.0 / (i + 1);

	a.pages = allocate(a.length, sizeof(*a.pages));
	for (i = 0; i < a.length; i++)
		a.pages[i] = page_of[rank(i, n)];

	free(weights);
	free(page_of);
	return a;
}

/*
 * Of four huge pages, one is all in use, two have a scattered tenth in use, and
 * one has none. The seed says which. One access in a hundred goes anywhere.
 */
static struct accesses generate_mixed(size_t n, int seed)
{
	size_t per_huge_page = huge_page_pages(), nr_huge_pages = n / per_huge_page;
	struct accesses a = { .length = length, .nr_pages = n };
	u32 *rank_of = accesses_shuffle(nr_huge_pages, seed);
	u32 *hot = allocate(n, sizeof(*hot));
	size_t nr_hot = 0, huge_page, i;

	TEST_ASSERT(nr_huge_pages >= 4, "'mixed' needs at least four huge pages");
	a.dense = allocate(nr_huge_pages, sizeof(*a.dense));
	for (huge_page = 0; huge_page < nr_huge_pages; huge_page++) {
		size_t in_use[] = { per_huge_page, per_huge_page / 10, per_huge_page / 10, 0 };
		size_t left = in_use[rank_of[huge_page] % 4];

		a.dense[huge_page] = left == per_huge_page;
		for (i = 0; i < per_huge_page; i++) {
			if (below(per_huge_page - i) < left) {
				hot[nr_hot++] = huge_page * per_huge_page + i;
				left--;
			}
		}
	}

	a.pages = allocate(a.length, sizeof(*a.pages));
	for (i = 0; i < a.length; i++)
		a.pages[i] = below(100) ? hot[below(nr_hot)] : below(n);

	free(hot);
	free(rank_of);
	return a;
}

static struct accesses load(const char *path)
{
	FILE *file = fopen(path, "r");
	struct accesses a = {};
	size_t i;
	u32 page;

	TEST_ASSERT(file, "Cannot open %s", path);
	while (fscanf(file, "%u", &page) == 1)
		a.length++;
	TEST_ASSERT(feof(file) && a.length, "Entry %zu of %s is no page number",
		    a.length + 1, path);

	rewind(file);
	a.pages = allocate(a.length, sizeof(*a.pages));
	for (i = 0; i < a.length && fscanf(file, "%u", &a.pages[i]) == 1; i++)
		a.nr_pages = max(a.nr_pages, (size_t)a.pages[i] + 1);

	fclose(file);
	return a;
}

static struct accesses create(const char *name, size_t nr_pages, int seed, int per_page)
{
	int i;

	length = nr_pages * per_page;
	if (!strcmp(name, "mixed"))
		return generate_mixed(nr_pages, seed);

	for (i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (!strcmp(name, patterns[i].name))
			return generate(patterns[i].rank, nr_pages, seed);
	}

	TEST_ASSERT(name[0] == '/', "'%s' is neither a pattern nor an absolute path", name);
	return load(name);
}

struct accesses accesses_create(const char *name, size_t nr_pages, int seed)
{
	return create(name, nr_pages, seed, ACCESSES_PER_PAGE);
}

struct accesses accesses_create_long(const char *name, size_t nr_pages, int seed, int per_page)
{
	struct accesses once = create(name, nr_pages, seed, per_page), a = once;
	size_t i;

	a.length = max(once.length, once.nr_pages * per_page);
	a.pages = allocate(a.length, sizeof(*a.pages));
	for (i = 0; i < a.length; i++)
		a.pages[i] = once.pages[i % once.length];
	free(once.pages);
	return a;
}

static u32 page_at(const struct accesses *a, size_t time)
{
	return time < a->nr_pages ? time : a->pages[time - a->nr_pages];
}

/* The pages in the LRU are those that were last accessed at or after @oldest. */
long accesses_lru_misses(const struct accesses *a, size_t room, size_t from)
{
	long *last = allocate(a->nr_pages, sizeof(*last));
	long time, oldest = 0, misses = 0;
	size_t held = 0;

	memset(last, -1, a->nr_pages * sizeof(*last));
	for (time = 0; time < a->nr_pages + a->length; time++) {
		u32 page = page_at(a, time);

		if (last[page] < oldest) {
			misses += time >= a->nr_pages + from;
			held++;
		}
		last[page] = time;

		for (; held > room; oldest++)
			held -= last[page_at(a, oldest)] == oldest;
	}

	free(last);
	return misses;
}
