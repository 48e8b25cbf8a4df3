/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_UTIL_H
#define KVM_MEM_UTIL_H

#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define UNLIMITED	((u64)UINT64_MAX)

extern size_t page_size;
/* The pages in a PMD-sized huge page, or 0 on a kernel without THP. */
extern size_t huge_pages;

/* A size as people read it, such as "1.5G". */
struct size_text {
	char text[16];
};

static inline u64 excess(u64 value, u64 over)
{
	return value > over ? value - over : 0;
}

void read_page_sizes(void);
void *xcalloc(size_t nr, size_t size);
void *xreallocarray(void *old, size_t nr, size_t size);
__printf(1, 2) char *xasprintf(const char *fmt, ...);
char *read_file(int dir, const char *path, size_t *length);
bool read_number(int dir, const char *path, u64 *value);
u64 find_number(const char *text, const char *key);
u64 find_kib(const char *text, const char *key);
char *to_utf8(const char *bytes);
char *printable(const char *bytes);
struct size_text format_size(u64 bytes);
double now(void);
void sleep_until(double time);
void keep_to_rate(double start, u64 bytes, u64 bytes_per_second);

#endif /* KVM_MEM_UTIL_H */
