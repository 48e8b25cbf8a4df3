/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_WORKLOAD_H
#define LAB_WORKLOAD_H

#include "kvm_util.h"
#include "page_util.h"

/* Where a guest finds the memory, both virtually and physically. */
#define WORKLOAD_GUEST_ADDR	(1UL << 30)
#define WORKLOAD_SLOT		1

enum workload_owner {
	OWNER_GUEST,
	OWNER_PROCESS,
	OWNER_HPT_GUEST,
	OWNER_NESTED_GUEST,
};

struct workload {
	/* Set by the caller, before workload_create(). */
	enum workload_owner owner;
	bool thp;
	size_t nr_pages;
	void (*guest_code)(void);	/* NULL: serve workload_touch() */
	int fd;				/* 0, or a file to map shared */
	pid_t leader;			/* 0, or whose memcg to share */

	char *mem;
	size_t page_size;
	size_t folio_pages;
	char *memcg;
	struct kvm_vm *vm;		/* NULL for OWNER_PROCESS */
	struct kvm_vcpu *vcpu;
	u64 nr_touches;
};

/* The first @count of every @period folios. */
struct share {
	unsigned int count;
	unsigned int period;
};

/* The start of every page. The tag also keeps zram from skipping the page. */
struct page_head {
	u64 tag;
	u64 nr_touches;
	u64 scratch;			/* for the caller's guest_code */
};

static inline struct page_head *page_head(struct workload *w, size_t page)
{
	return (struct page_head *)(w->mem + page * w->page_size);
}

/* The options that every program takes, for getopt() and for its usage text. */
#define WORKLOAD_OPTIONS "e:l:n:o:t"
extern const char workload_usage[];
bool workload_parse_option(struct workload *w, int opt, const char *arg);

/* The index of @name in the array @names. Exits if it is not there. */
#define workload_parse_name(what, name, names) \
	__workload_parse_name(what, name, names, ARRAY_SIZE(names))
int __workload_parse_name(const char *what, const char *name, const char * const *names, int count);

void workload_map(struct workload *w);
void workload_create(struct workload *w);
void workload_destroy(struct workload *w);
void workload_print(struct workload *w);

void workload_run_guest(struct workload *w);
void workload_touch(struct workload *w, size_t period);
long workload_touch_share(struct workload *w, struct share hot);
bool workload_page_is_hot(struct workload *w, size_t page, struct share hot);
void workload_mark_idle(struct workload *w);
size_t workload_thp_bytes(void);
long workload_vm_stat(struct workload *w, const char *name);

#endif /* LAB_WORKLOAD_H */
