/* SPDX-License-Identifier: GPL-2.0-only */
/* The ABI of libmemcached.so.11. Its headers would need a package an architecture. */
#ifndef GUEST_LIBMEMCACHED_H
#define GUEST_LIBMEMCACHED_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct memcached_st;
struct memcached_st *memcached(const char *options, size_t length);
void memcached_free(struct memcached_st *server);
int memcached_version(struct memcached_st *server);
int memcached_set(struct memcached_st *server, const char *key, size_t key_length,
		  const char *value, size_t length, time_t expiry, uint32_t flags);
char *memcached_get(struct memcached_st *server, const char *key, size_t key_length,
		    size_t *length, uint32_t *flags, int *error);

#endif /* GUEST_LIBMEMCACHED_H */
