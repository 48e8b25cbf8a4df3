/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_TENANT_H
#define LAB_TENANT_H

#include "../../lib/workload.h"

/* The exit status of a tenant that found a page with the wrong contents, and of its caller. */
#define TENANT_LOST_WRITE	77

enum tenant_backing {
	BACKING_ANON,
	BACKING_SHMEM,
	BACKING_FILE,		/* a shared mapping of the file */
};

enum tenant_use {
	USE_READ,
	USE_WRITE,
	USE_OVERWRITE,		/* whatever the page held, as after MADV_FREE */
};

struct tenant_plan {
	const char *memcg;
	size_t nr_pages;
	enum workload_owner owner;
	enum tenant_backing backing;
	bool thp;
};

struct tenant;

/* Give all later tenants a file: the first @nr_pages of the block device @fd, not cached. */
void tenants_create_file(int fd, size_t nr_pages, size_t nr_filled);

/* Its memory starts out untouched. */
struct tenant *tenant_start(struct tenant_plan plan);

/* A child of the process @parent, with a copy-on-write snapshot of its memory. */
struct tenant *tenant_fork(struct tenant *parent);

/* These queue an access. It has been made by the time that tenant_sync() returns. */
void tenant_use(struct tenant *t, size_t page, enum tenant_use use);
void tenant_use_file(struct tenant *t, size_t page, enum tenant_use use);
void tenant_sync(struct tenant *t);

/* Have the tenant's process read these pages, even if they are a guest's. */
void tenant_read_as_vmm(struct tenant *t, size_t first, size_t end);

/* Have the tenant's process call @fn. */
void tenant_call(struct tenant *t, void (*fn)(struct workload *w, long arg), long arg);

/* Leave @page out of the last check: the kernel may discard it. */
void tenant_forget(struct tenant *t, size_t page);

void tenant_exit(struct tenant *t);

/* Check every page of the tenants that are left and what they wrote to the file, and end them. */
void tenants_finish(void);

#endif /* LAB_TENANT_H */
