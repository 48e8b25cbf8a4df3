/* SPDX-License-Identifier: GPL-2.0-only */
/* The data that guests work on, and the order in which they use it. */
#ifndef GUEST_DATA_H
#define GUEST_DATA_H

#include <err.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Knuth's MMIX generator, with its good high bits folded into the low ones. */
static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state ^ (*state >> 32);
}

static inline void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

/*
 * Letters that depend on @key alone. Each random word comes eight times, so
 * the host's zram has something to compress and something to store.
 */
static inline void fill(void *buffer, size_t size, uint64_t key)
{
	uint64_t *words = buffer, word = 0;
	size_t i;

	next_random(&key);
	for (i = 0; i < size / sizeof(word); i++) {
		if (!(i % 8))
			word = (next_random(&key) & 0x1f1f1f1f1f1f1f1fULL) | 0x4040404040404040ULL;
		words[i] = word;
	}
}

/* The numbers below @count, shuffled. */
static inline size_t *permutation(size_t count, uint64_t *state)
{
	size_t *order = allocate(count, sizeof(*order)), i, j;

	for (i = 0; i < count; i++) {
		j = next_random(state) % (i + 1);
		order[i] = order[j];
		order[j] = i;
	}
	return order;
}

/* Zipf's law: the n'th most popular of @count things has the weight 1/n. */
struct zipf {
	size_t count, *order;
	uint64_t *sums;
};

static inline void zipf_init(struct zipf *z, size_t count, uint64_t *state)
{
	uint64_t sum = 0;
	size_t i;

	z->count = count;
	z->order = permutation(count, state);
	z->sums = allocate(count, sizeof(*z->sums));
	for (i = 0; i < count; i++) {
		sum += (1ULL << 40) / (i + 1);
		z->sums[i] = sum;
	}
}

static inline size_t zipf_next(const struct zipf *z, uint64_t *state)
{
	uint64_t point = next_random(state) % z->sums[z->count - 1];
	size_t low = 0, high = z->count - 1, middle;

	while (low < high) {
		middle = (low + high) / 2;
		if (z->sums[middle] > point)
			high = middle;
		else
			low = middle + 1;
	}
	return z->order[low];
}

#endif /* GUEST_DATA_H */
