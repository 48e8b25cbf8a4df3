// SPDX-License-Identifier: GPL-2.0-only
/* The state of a guest's huge pages: whole or split, and watched or mapped huge. */
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "huge.h"
#include "knob.h"
#include "page_util.h"

/* In /proc/kpageflags, and not among the flags that the kernel's headers export. */
#define KPF_WATCHED	43

#define MIN_FREE_KBYTES	"/proc/sys/vm/min_free_kbytes"

size_t huge_page_pages(void)
{
	static size_t nr_pages;

	if (!nr_pages)
		nr_pages = get_trans_hugepagesz() / getpagesize();
	return nr_pages;
}

void huge_enable(void)
{
	long min_free = knob_read(MIN_FREE_KBYTES);

	__TEST_REQUIRE(thp_configured(), "This host has no transparent huge pages");
	knob_set(KNOB_THP "enabled", "madvise");
	knob_set(KNOB_THP "shmem_enabled", "advise");

	/* A small host boots without THP, and would now keep a twentieth of its memory free. */
	knob_write(MIN_FREE_KBYTES, "%ld", min_free);
}

static bool pmd_maps(const char *addr)
{
	int fd = open_path_or_exit("/proc/self/pagemap", O_RDONLY), nr_regions;
	struct page_region region;
	struct pm_scan_arg scan = {
		.size = sizeof(scan),
		.start = (unsigned long)addr,
		.end = (unsigned long)addr + getpagesize(),
		.vec = (unsigned long)&region,
		.vec_len = 1,
		.category_mask = PAGE_IS_PRESENT | PAGE_IS_HUGE,
		.return_mask = PAGE_IS_HUGE,
	};

	nr_regions = ioctl(fd, PAGEMAP_SCAN, &scan);
	TEST_ASSERT(nr_regions >= 0, "PAGEMAP_SCAN failed");
	close(fd);
	return nr_regions;
}

enum huge_state huge_state_of(const char *addr)
{
	u64 entry;

	if (!pmd_maps(addr))
		return HUGE_SPLIT;

	pagemap_read(addr, 1, &entry);
	return page_has_flag(entry, KPF_WATCHED) ? HUGE_WATCHED : HUGE_MAPPED;
}

long huge_count(const char *mem, size_t size, enum huge_state state)
{
	long count = 0;
	size_t offset;

	for (offset = 0; offset < size; offset += huge_page_pages() * getpagesize()) {
		if (huge_state_of(mem + offset) == state)
			count++;
	}
	return count;
}

long huge_kvm_mappings(struct kvm_vm *vm)
{
#ifdef __powerpc64__
	const char *name = "num_2M_pages";
#else
	const char *name = "pages_2m";
#endif
	char dir[64];

	snprintf(dir, sizeof(dir), "/sys/kernel/debug/kvm/%d-%d", getpid(), vm->fd);
	return cg_read_long(dir, name);
}

void huge_watch(int fd, const char *addr)
{
	u64 entry, pfn, word;

	pagemap_read(addr, 1, &entry);
	if (!(entry & PAGEMAP_PRESENT))
		return;

	pfn = entry & PAGEMAP_PFN_MASK;
	word = BIT_ULL(pfn % 64);
	TEST_ASSERT(pwrite(fd, &word, sizeof(word), pfn / 64 * sizeof(word)) == sizeof(word),
		    "Cannot write to %s", HUGE_WATCH_PATH);
}

bool huge_kernel_watches(void)
{
	FILE *file = fopen("/proc/vmstat", "r");
	bool found = false;
	char key[64];

	TEST_ASSERT(file, "Cannot open /proc/vmstat");
	while (!found && fscanf(file, "%63s %*d", key) == 1)
		found = !strcmp(key, "thp_watch_start");
	fclose(file);
	return found;
}

struct huge_counters huge_counters_read(void)
{
	return (struct huge_counters) {
		.start = knob_vmstat("thp_watch_start"),
		.keep = knob_vmstat("thp_watch_keep"),
		.split = knob_vmstat("thp_watch_split"),
		.cancel = knob_vmstat("thp_watch_cancel"),
	};
}

struct huge_counters huge_counters_since(struct huge_counters before)
{
	struct huge_counters now = huge_counters_read();

	return (struct huge_counters) {
		.start = now.start - before.start,
		.keep = now.keep - before.keep,
		.split = now.split - before.split,
		.cancel = now.cancel - before.cancel,
	};
}
