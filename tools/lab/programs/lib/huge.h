/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_HUGE_H
#define LAB_HUGE_H

#include "kvm_util.h"

#define HUGE_WATCH_PATH	"/proc/kpagewatch"

/* What backs an aligned range of a huge page's size. */
enum huge_state {
	HUGE_SPLIT,	/* anything but a THP that one PMD maps */
	HUGE_WATCHED,	/* such a THP, which KVM maps in base pages */
	HUGE_MAPPED,	/* such a THP, which KVM may map huge */
};

/* The kernel's counters of watched huge pages. All read as 0 if it has none. */
struct huge_counters {
	long start;
	long keep;
	long split;
	long cancel;
};

/* The number of base pages in a huge page. */
size_t huge_page_pages(void);

/* Give THPs to anon and shmem memory that asks for them, until this process exits. */
void huge_enable(void);

enum huge_state huge_state_of(const char *addr);

/* How many of the huge pages in @size bytes at @mem are in @state. */
long huge_count(const char *mem, size_t size, enum huge_state state);

/* KVM's own count of @vm's huge mappings, or -1 where it keeps none. */
long huge_kvm_mappings(struct kvm_vm *vm);

/* Watch the huge page that holds @addr, by an open HUGE_WATCH_PATH. The kernel may decline. */
void huge_watch(int fd, const char *addr);

bool huge_kernel_watches(void);
struct huge_counters huge_counters_read(void);
struct huge_counters huge_counters_since(struct huge_counters before);

#endif /* LAB_HUGE_H */
