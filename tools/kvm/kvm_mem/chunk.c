// SPDX-License-Identifier: GPL-2.0-only
/* Walk over the pages of a VM's process, a chunk at a time. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <uapi/linux/fs.h>
#include <unistd.h>

#include "chunk.h"

#define KPAGEFLAGS	"/proc/kpageflags"

static int flags_fd;

/* Without the capability, as in a container, pagemap says that every frame is 0. */
void chunks_require(void)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	u64 entry = 0;

	if (pread(pagemap, &entry, sizeof(entry),
		  (unsigned long)&entry / page_size * sizeof(entry)) < 0)
		err(1, "cannot read /proc/self/pagemap");
	if (!(entry & PM_PFN))
		errx(1, "finding a VM's pages takes CAP_SYS_ADMIN");
	close(pagemap);

	flags_fd = open(KPAGEFLAGS, O_RDONLY | O_CLOEXEC);
	if (flags_fd < 0)
		err(1, "cannot open " KPAGEFLAGS);
}

/* Frames past the end of memory have no flags. */
void page_flags_read(u64 pfn, size_t nr, u64 *flags)
{
	ssize_t n = pread(flags_fd, flags, nr * sizeof(*flags), pfn * sizeof(*flags));

	if (n < 0)
		err(1, "cannot read " KPAGEFLAGS);
	memset((char *)flags + n, 0, nr * sizeof(*flags) - n);
}

bool page_has_flag(u64 pfn, int flag)
{
	u64 flags;

	page_flags_read(pfn, 1, &flags);
	return flags & BIT_ULL(flag);
}

/* Fill in the entries. Returns false if the VM is gone. */
bool chunk_read(struct chunk *chunk)
{
	size_t size = chunk->nr * sizeof(u64);

	return pread(chunk->pagemap, chunk->entries, size,
		     chunk->start / page_size * sizeof(u64)) == (ssize_t)size;
}

/* Whether the pages from @first on are one huge page. No smaller folio has a tail there. */
bool chunk_is_huge(const struct chunk *chunk, size_t first)
{
	u64 pfn = chunk_pfn(chunk, first);
	size_t i;

	if (!chunk_fits_huge(chunk, first) || pfn % huge_pages)
		return false;

	for (i = 0; i < huge_pages; i++) {
		if ((chunk->entries[first + i] & (PM_PRESENT | PM_PFN)) != (PM_PRESENT | (pfn + i)))
			return false;
	}
	return page_has_flag(pfn + huge_pages / 2, KPF_COMPOUND_TAIL);
}

static bool is_empty(const struct chunk *chunk)
{
	size_t i;

	for (i = 0; i < chunk->nr; i++) {
		if (chunk->entries[i] & (PM_PRESENT | PM_SWAPPED))
			return false;
	}
	return true;
}

/* The next address that has a page. Linux before 6.7 cannot tell, and so gets @start. */
static u64 next_in_page_tables(int pagemap, u64 start, u64 end)
{
	struct page_region found;
	struct pm_scan_arg scan = {
		.size = sizeof(scan),
		.start = start,
		.end = end,
		.vec = (unsigned long)&found,
		.vec_len = 1,
		.max_pages = 1,
		.category_anyof_mask = PAGE_IS_PRESENT | PAGE_IS_SWAPPED,
		.return_mask = PAGE_IS_PRESENT,
	};
	int nr = ioctl(pagemap, PAGEMAP_SCAN, &scan);

	if (nr < 0)
		return start;
	return nr ? found.start : end;
}

/* The first address from @start on that has data or a hole, as @whence says, or the end. */
static u64 seek_in_file(const struct mapping *mapping, int file, u64 start, int whence)
{
	off_t offset = lseek(file, start - mapping->start + mapping->offset, whence);

	if (offset < 0)
		return mapping->end;
	return min_t(u64, round_up(offset, page_size) - mapping->offset + mapping->start,
		     mapping->end);
}

/* A page of tmpfs leaves no trace in the page tables when it is swapped out. */
static void add_swapped(struct chunk *chunk, const struct mapping *mapping, int file, u64 *hole)
{
	u64 address = chunk->start, end = address + chunk->nr * page_size;
	u64 *entry;

	for (; address < end; address += page_size) {
		if (address >= *hole) {
			address = seek_in_file(mapping, file, address, SEEK_DATA);
			if (address >= end)
				return;
			*hole = seek_in_file(mapping, file, address, SEEK_HOLE);
		}

		entry = &chunk->entries[(address - chunk->start) / page_size];
		if (!(*entry & PM_PRESENT))
			*entry = PM_SWAPPED;
	}
}

static int open_pagemap(struct vm *vm)
{
	int pagemap = openat(vm->thread, "pagemap", O_RDONLY | O_CLOEXEC);

	if (pagemap < 0 && errno != ESRCH && errno != ENOENT && vm_alive(vm))
		err(1, "cannot read the page tables of process %d", vm->pid);
	return pagemap;
}

/* VMMs reserve vast ranges that they never use, so skip what follows an empty chunk. */
static bool walk(struct chunk *chunk, const struct mapping *mapping, int file, chunk_fn *fn,
		 void *arg)
{
	u64 next = mapping->start, hole = 0;

	while (mapping->accessible && next < mapping->end) {
		chunk->start = max_t(u64, mapping->start,
				     round_down(next, (u64)block_pages() * page_size));
		chunk->nr = min_t(u64, (mapping->end - chunk->start) / page_size,
				  block_pages() - chunk_offset(chunk));
		next = chunk->start + chunk->nr * page_size;

		if (!chunk_read(chunk))
			return false;
		if (file >= 0)
			add_swapped(chunk, mapping, file, &hole);

		if (!is_empty(chunk)) {
			if (!fn(chunk, arg))
				return false;
		} else if (file >= 0) {
			next = seek_in_file(mapping, file, next, SEEK_DATA);
		} else if (next < mapping->end) {
			next = next_in_page_tables(chunk->pagemap, next, mapping->end);
		}
	}
	return true;
}

static bool walk_all(struct vm *vm, const struct mapping *mappings, size_t nr, int file,
		     chunk_fn *fn, void *arg)
{
	struct chunk chunk = {
		.vm = vm,
		.pagemap = open_pagemap(vm),
		.entries = xcalloc(block_pages(), sizeof(*chunk.entries)),
		.states = xcalloc(block_pages(), sizeof(*chunk.states)),
	};
	bool more = chunk.pagemap >= 0;
	size_t i;

	for (i = 0; more && i < nr; i++)
		more = walk(&chunk, &mappings[i], file, fn, arg);

	free(chunk.states);
	free(chunk.entries);
	close(chunk.pagemap);
	return more;
}

/* Call @fn for each chunk that has a page, for as long as the VM is there. */
void chunks_walk(struct vm *vm, chunk_fn *fn, void *arg)
{
	struct mapping *mappings;
	size_t nr = mappings_read(vm, false, &mappings);

	walk_all(vm, mappings, nr, -1, fn, arg);
	free(mappings);
}

/* The same for one mapping. Unless @file is -1, all its data counts as present or swapped. */
bool chunks_walk_mapping(struct vm *vm, const struct mapping *mapping, int file, chunk_fn *fn,
			 void *arg)
{
	return walk_all(vm, mapping, 1, file, fn, arg);
}
