/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of host pages, each of which is named by its pagemap entry. */
#ifndef SELFTEST_KVM_PAGE_UTIL_H
#define SELFTEST_KVM_PAGE_UTIL_H

#include <linux/bits.h>
#include <linux/kernel-page-flags.h>

#include "test_util.h"

#define PAGE_IDLE_PATH		"/sys/kernel/mm/page_idle/bitmap"

#define PAGEMAP_PRESENT		BIT_ULL(63)
#define PAGEMAP_SWAPPED		BIT_ULL(62)
#define PAGEMAP_PFN_MASK	GENMASK_ULL(54, 0)

/* Read the entries of @nr pages from an open pagemap.  Fails if its process died. */
bool __pagemap_read(int fd, const void *addr, size_t nr, u64 *entries);

/* The same for the calling process. */
void pagemap_read(const void *addr, size_t nr, u64 *entries);

/* Test a KPF_* flag.  A page that is not present has none. */
bool page_has_flag(u64 entry, int flag);

/*
 * Both clear the accessed bits of the pages that are present, one folio at a
 * time, and return the number of those pages.  The first then sets KPF_IDLE.
 * The second clears KPF_IDLE if a bit was set, and may do so to other pages too.
 */
size_t pages_mark_idle(const u64 *entries, size_t nr);
size_t pages_update_idle(const u64 *entries, size_t nr);

#endif /* SELFTEST_KVM_PAGE_UTIL_H */
