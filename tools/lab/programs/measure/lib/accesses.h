/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_ACCESSES_H
#define LAB_ACCESSES_H

#include "test_util.h"

/* A trace: the pages that are accessed, in order. */
struct accesses {
	u32 *pages;
	size_t length;
	size_t nr_pages;
	bool *dense;	/* if the pattern has such: the huge pages that it uses in full */
};

/* @name is that of a pattern, or the absolute path of a file with a page number a line. */
struct accesses accesses_create(const char *name, size_t nr_pages, int seed);

/* The same with @per_page accesses for each page. A file's trace repeats until it has as many. */
struct accesses accesses_create_long(const char *name, size_t nr_pages, int seed, int per_page);

/* Every page once, in no order. */
u32 *accesses_shuffle(size_t nr_pages, int seed);

/*
 * The misses, from access number @from on, of an exact LRU that holds @room
 * pages and has seen every page once, in order, before the trace.
 */
long accesses_lru_misses(const struct accesses *a, size_t room, size_t from);

#endif /* LAB_ACCESSES_H */
