// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sizes.h>
#include <sys/mman.h>

#include "page_util.h"
#include "../../lib/fp.h"
#include "../../lib/knob.h"
#include "../../lib/scenario.h"
#include "tool_guest.h"

struct tool_guest guest;

void guest_start(long flags)
{
	size_t huge_size = thp_configured() ? get_trans_hugepagesz() : getpagesize();
	int page;

	aging_require_swap();

	/* This process's own pages, and a batch in reclaim, must be within the tolerance. */
	guest.size = max_t(size_t, SZ_32M, (flags & GUEST_LARGE ? 4096L : 2048L) * getpagesize());
	guest.nr_pages = guest.size / getpagesize();
	guest.folio_pages = flags & GUEST_THP ? huge_size / getpagesize() : 1;
	AGING_REQUIRE(huge_size <= guest.size / 16, "needs huge pages of at most %zu MiB",
		      guest.size >> 24);

	guest.groups = malloc(guest.nr_pages);
	TEST_ASSERT(guest.groups, "Out of memory");
	for (page = 0; page < guest.nr_pages; page++)
		guest.groups[page] = page / guest.folio_pages % 4;

	/* kvm_mem works on aligned pieces of 4096 pages. */
	guest.mem = align_ptr_up(map_memory(2 * guest.size, flags & GUEST_SHMEM), guest.size);
	guest.vm = create_vm(guest.mem, guest.size, 1);
	if (flags & GUEST_THP) {
		kvm_madvise(guest.mem, guest.size, MADV_HUGEPAGE);
		/* Before 6.13, a write that follows a read gets a base page. */
		kvm_madvise(guest.mem, guest.size, MADV_POPULATE_WRITE);
	}

	access_pages(guest.vm, 0, guest.nr_pages, 0, 1);
	/* Take the last few pages out of this CPU's LRU batch. */
	kvm_madvise(guest.mem, guest.size, MADV_COLD);
}

static bool is_selected(int page, int mask)
{
	return mask >> guest.groups[page] & 1;
}

void guest_read(int mask)
{
	int page;

	clobber_fp_registers();
	for (page = 0; page < guest.nr_pages; page++) {
		if (is_selected(page, mask))
			aging_vcpu_access(guest.vm->vcpus,
					  AGING_GPA_BASE + (u64)page * getpagesize(), 1, 1);
	}
	aging_vcpu_sync(guest.vm->vcpus);
	clobber_fp_registers();
}

void guest_read_watched(struct tool *tool, int mask)
{
	tool_pause(tool);
	guest_read(mask);
	tool_resume(tool);
}

void guest_round(struct tool *tool, int mask)
{
	guest_read_watched(tool, mask);
	tool_read_line(tool);
}

void guest_window(struct tool *tool, int mask)
{
	guest_read_watched(tool, mask);
	tool_finish(tool);
	TEST_ASSERT(!tool->status, "kvm_mem ended with status %d: %s", tool->status, tool->output);
}

int guest_count(int mask)
{
	int page, nr = 0;

	for (page = 0; page < guest.nr_pages; page++)
		nr += is_selected(page, mask);
	return nr;
}

static u64 *read_entries(void)
{
	u64 *entries = calloc(guest.nr_pages, sizeof(*entries));

	TEST_ASSERT(entries, "Out of memory");
	pagemap_read(guest.mem, guest.nr_pages, entries);
	return entries;
}

double guest_resident(int mask)
{
	u64 *entries = read_entries();
	int page, nr = 0;

	for (page = 0; page < guest.nr_pages; page++)
		nr += is_selected(page, mask) && (entries[page] & PAGEMAP_PRESENT);
	free(entries);
	return 100.0 * nr / guest_count(mask);
}

double guest_huge(int mask)
{
	int page, nr = 0, huge_pages = get_trans_hugepagesz() / getpagesize();
	u64 *entries = read_entries();
	bool huge = false;

	for (page = 0; page < guest.nr_pages; page++) {
		/* No smaller folio has a tail in the middle. */
		if (page % huge_pages == 0)
			huge = page_has_flag(entries[page + huge_pages / 2], KPF_COMPOUND_TAIL);
		nr += huge && is_selected(page, mask);
	}
	free(entries);
	return 100.0 * nr / guest_count(mask);
}

long host_available(void)
{
	knob_write("/proc/sys/vm/stat_refresh", "1");
	return knob_read_key("/proc/meminfo", "MemAvailable:") * 1024;
}

/* Each refresh of the statistics frees an eighth of what a CPU has beyond its limit. */
void host_drain_free_pages(void)
{
	int i;

	knob_set("/proc/sys/vm/percpu_pagelist_high_fraction", "1000000");
	for (i = 0; i < 64; i++)
		host_available();
}
