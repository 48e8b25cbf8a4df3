/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_HOST_H
#define LAB_HOST_H

#include "test_util.h"

unsigned int host_lru_gen(void);
bool host_walks_page_tables(void);

u64 host_now(void);
u64 host_tick(void);
void host_sleep_until(u64 ns);

u64 host_age(const char *memcg);
long host_pages_found_young(const char *memcg);
void host_flush_stats(const char *memcg);
long host_page_ins(void);
u64 host_reclaim(const char *memcg, size_t bytes);

#endif /* LAB_HOST_H */
