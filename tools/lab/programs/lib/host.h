/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_HOST_H
#define LAB_HOST_H

#include "test_util.h"

/* Both settings are put back when the program exits. */
void host_set_lru_gen(const char *mask);
void host_set_lockless_aging(const char *value);
unsigned int host_lru_gen(void);
bool host_walks_page_tables(void);

u64 host_now(void);
u64 host_timed_write(const char *path, const char *text);

u64 host_age(const char *memcg);
long host_pages_found_young(const char *memcg);
u64 host_reclaim(const char *memcg, size_t bytes);

#endif /* LAB_HOST_H */
