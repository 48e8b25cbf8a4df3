/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Memory with a known layout and a known set of hot pages.  A page is a host
 * page, and is named by its index.
 */
#ifndef SELFTEST_KVM_AGING_MEM_H
#define SELFTEST_KVM_AGING_MEM_H

#include "aging_runner.h"
#include "aging_vm.h"
#include "page_util.h"

#define AGING_MAX_VMS	2

struct aging_page {
	/* Set before aging_mem_populate(), alike for all pages of a folio. */
	u8 order;
	u8 memcg;

	/* Whether the next aging_touch_hot() or check accesses this page. */
	bool hot;

	bool evicted;
	u32 nr_writes;
};

struct aging_mem {
	char *base;
	bool shmem;
	int nr_pages;
	struct aging_page *pages;
	u64 *pagemap;	/* as of the last aging_mem_read_pagemap() */

	/* With no VM, the process makes the accesses. */
	struct aging_vm *vms[AGING_MAX_VMS];
	int nr_vms;

	/* Picks which vCPU and memslot reach a page, where there are several. */
	struct kvm_random_state rng;
	struct aging_stats stats[AGING_MAX_VMS];
};

static inline int folio_pages(struct aging_mem *mem, int i)
{
	return 1 << mem->pages[i].order;
}

#define for_each_page(mem, i) \
	for (i = 0; i < (mem)->nr_pages; i++)

#define for_each_folio(mem, i) \
	for (i = 0; i < (mem)->nr_pages; i += folio_pages(mem, i))

/* The number of pages that one of the host's PTE tables maps. */
int aging_table_pages(void);

/* Map @nr_pages, so that page number @lead is the first of a PTE table. */
struct aging_mem *aging_mem_create(int nr_pages, int lead, bool shmem);

struct aging_vm *aging_mem_add_vm(struct aging_mem *mem, enum aging_vm_type type);

/*
 * Give @vm a memslot of @nr pages from page @first on.  With a @shift of zero,
 * guest and host addresses are aligned alike, and KVM can map huge pages.
 * Otherwise, the memslot is @shift pages higher in the guest.
 */
void aging_mem_add_slot(struct aging_mem *mem, struct aging_vm *vm, int first, int nr, int shift);

/* Start the VMs.  Call once, after adding all memslots. */
void aging_mem_start(struct aging_mem *mem);

/*
 * Replace the memory with new folios, and have every vCPU write to every page
 * through every memslot.  Skips if the folios' sizes cannot be had.
 */
void aging_mem_populate(struct aging_mem *mem);

/* Make a VMA of its own of @nr pages from page @first on, before populating. */
void aging_mem_split_vma(struct aging_mem *mem, int first, int nr);

/* Check the contents of all pages, evicted or not, from guest and host. */
void aging_mem_verify(struct aging_mem *mem);

int aging_mem_nr_memcgs(struct aging_mem *mem);
void aging_mem_read_pagemap(struct aging_mem *mem);

/* Sum smaps' "Referenced" over the VMAs of @mem, in pages. */
long aging_mem_referenced(struct aging_mem *mem);

/* Reset the folios' flags and generations, with MADV_COLD. */
void aging_mem_deactivate(struct aging_mem *mem);

/* Clear all accessed bits and all that MGLRU knows of earlier accesses. */
void aging_mem_cool(struct aging_mem *mem);

/* Set PG_referenced, and no accessed bit, for each resident folio below a PMD's size. */
void aging_mem_mark_accessed(struct aging_mem *mem);

void aging_flush_tlbs(struct aging_mem *mem);

/* Read each hot page once.  A page that no memslot covers stops being hot. */
void aging_touch_hot(struct aging_mem *mem);

/* Update ->evicted of all pages. */
void aging_find_evicted(struct aging_mem *mem);

#endif /* SELFTEST_KVM_AGING_MEM_H */
