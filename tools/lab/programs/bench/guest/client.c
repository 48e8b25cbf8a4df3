// SPDX-License-Identifier: GPL-2.0-only
/*
 * A memcached client on libmemcached, with Zipf-distributed keys. It checks
 * every value that it reads.
 *
 *   client SEED ITEMS BYTES           store every item
 *   client SEED ITEMS BYTES REQUESTS ROUND
 *                                     nine gets to a set; print the latencies
 *
 * Each round draws other keys, from the same order of popularity.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "data.h"
#include "libmemcached.h"

#define SERVER		"--SERVER=127.0.0.1 --TCP-NODELAY --POLL-TIMEOUT=600000"
#define CONNECT_TRIES	600

static struct memcached_st *server;
static size_t nr_items, item_size;
static uint64_t seed;
static char *value;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void connect_to_server(void)
{
	int tries;

	for (tries = 0; tries < CONNECT_TRIES; tries++) {
		server = memcached(SERVER, strlen(SERVER));
		if (!server)
			errx(1, "libmemcached refuses '%s'", SERVER);
		if (!memcached_version(server))
			return;
		memcached_free(server);
		usleep(100000);
	}
	errx(1, "memcached does not answer");
}

/* Return the nanoseconds that the request took. */
static uint64_t request(size_t item, int store)
{
	char key[32], *found = NULL;
	size_t key_length = sprintf(key, "%zu", item), length = 0;
	uint64_t elapsed;
	uint32_t flags;
	int error;

	fill(value, item_size, seed * nr_items + item);
	elapsed = now();
	if (store)
		error = memcached_set(server, key, key_length, value, item_size, 0, 0);
	else
		found = memcached_get(server, key, key_length, &length, &flags, &error);
	elapsed = now() - elapsed;

	if (error)
		errx(1, "item %zu: libmemcached's error %d", item, error);
	if (!store && (length != item_size || memcmp(found, value, item_size)))
		errx(1, "item %zu has the wrong value", item);
	free(found);
	return elapsed;
}

static int compare(const void *a, const void *b)
{
	return (*(uint64_t *)a > *(uint64_t *)b) - (*(uint64_t *)a < *(uint64_t *)b);
}

static void measure(size_t count, size_t round)
{
	uint64_t *times = allocate(count, sizeof(*times)), state = seed, elapsed;
	struct zipf keys;
	size_t i;

	zipf_init(&keys, nr_items, &state);
	state ^= round << 32;
	elapsed = now();
	for (i = 0; i < count; i++)
		times[i] = request(zipf_next(&keys, &state), i % 10 == 9);
	elapsed = now() - elapsed;

	qsort(times, count, sizeof(*times), compare);
	printf(" ops_per_s=%.1f p50_us=%.2f p99_us=%.2f p999_us=%.2f", count * 1e9 / elapsed,
	       times[count / 2] / 1e3, times[count * 99 / 100] / 1e3,
	       times[count * 999 / 1000] / 1e3);
}

int main(int argc, char *argv[])
{
	size_t item;

	if (argc != 4 && argc != 6)
		errx(1, "usage: client SEED ITEMS BYTES [REQUESTS ROUND]");
	seed = atol(argv[1]);
	nr_items = atol(argv[2]);
	item_size = atol(argv[3]) & ~7UL;
	value = allocate(1, item_size);

	connect_to_server();
	if (argc == 6) {
		measure(atol(argv[4]), atol(argv[5]));
	} else {
		for (item = 0; item < nr_items; item++)
			request(item, 1);
	}
	return 0;
}
