// SPDX-License-Identifier: GPL-2.0-only
#include "kvm_util.h"
#include "page_util.h"

bool __pagemap_read(int fd, const void *addr, size_t nr, u64 *entries)
{
	off_t offset = (unsigned long)addr / getpagesize() * sizeof(u64);

	return pread(fd, entries, nr * sizeof(u64), offset) == nr * sizeof(u64);
}

void pagemap_read(const void *addr, size_t nr, u64 *entries)
{
	int fd = open_path_or_exit("/proc/self/pagemap", O_RDONLY);

	TEST_ASSERT(__pagemap_read(fd, addr, nr, entries), "Failed to read pagemap");
	close(fd);
}

bool page_has_flag(u64 entry, int flag)
{
	off_t offset = (entry & PAGEMAP_PFN_MASK) * sizeof(u64);
	static int fd = -1;
	u64 flags;

	if (!(entry & PAGEMAP_PRESENT))
		return false;

	if (fd < 0)
		fd = open_path_or_exit("/proc/kpageflags", O_RDONLY);
	TEST_ASSERT_EQ(pread(fd, &flags, sizeof(flags), offset), sizeof(flags));
	return flags & BIT_ULL(flag);
}

/* Make one access for each run of pages that share a word of the bitmap. */
static size_t access_idle_bitmap(const u64 *entries, size_t nr, bool mark)
{
	size_t i, nr_present = 0;
	static int fd = -1;
	u64 pfn, bits = 0;
	ssize_t ret;

	if (fd < 0)
		fd = open_path_or_exit(PAGE_IDLE_PATH, O_RDWR);

	for (i = 0; i < nr; i++) {
		if (!(entries[i] & PAGEMAP_PRESENT))
			continue;

		nr_present++;
		pfn = entries[i] & PAGEMAP_PFN_MASK;
		bits |= BIT_ULL(pfn % 64);
		if (i + 1 < nr && (entries[i + 1] & PAGEMAP_PRESENT) &&
		    (entries[i + 1] & PAGEMAP_PFN_MASK) / 64 == pfn / 64)
			continue;

		/* The bitmap's last word, if partial, takes effect but counts as 0 bytes. */
		if (mark)
			ret = pwrite(fd, &bits, sizeof(bits), pfn / 64 * sizeof(bits));
		else
			ret = pread(fd, &bits, sizeof(bits), pfn / 64 * sizeof(bits));
		TEST_ASSERT(ret >= 0, "Failed to access " PAGE_IDLE_PATH);
		bits = 0;
	}
	return nr_present;
}

size_t pages_mark_idle(const u64 *entries, size_t nr)
{
	return access_idle_bitmap(entries, nr, true);
}

size_t pages_update_idle(const u64 *entries, size_t nr)
{
	return access_idle_bitmap(entries, nr, false);
}
