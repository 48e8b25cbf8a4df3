// SPDX-License-Identifier: GPL-2.0-only
/* Make memory short, for a memcg or for the whole host. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "knob_util.h"
#include "kvm_util.h"
#include "host.h"
#include "room.h"

#define LOCK_PAGES	64

void room_set_max(const char *memcg, long nr_pages)
{
	TEST_ASSERT(!cg_write_numeric(memcg, "memory.max", nr_pages * getpagesize()),
		    "Cannot limit %s", memcg);
}

void room_reclaim_to(const char *memcg, long nr_pages)
{
	long limit = nr_pages * getpagesize(), excess;

	while ((excess = cg_read_long(memcg, "memory.current") - limit) > 0)
		host_reclaim(memcg, excess);
}

void room_limit(const char *memcg, long nr_pages)
{
	room_reclaim_to(memcg, nr_pages);
	room_set_max(memcg, nr_pages);
}

static long pages_until_kswapd_wakes(void)
{
	long pages = 0, value;
	char line[256];
	FILE *file;

	knob_write("/proc/sys/vm/stat_refresh", "1");
	file = fopen("/proc/zoneinfo", "r");
	TEST_ASSERT(file, "Cannot open /proc/zoneinfo");
	while (fgets(line, sizeof(line), file)) {
		/* The per-CPU lists give up their pages once memory is short. */
		if (sscanf(line, " pages free %ld", &value) == 1 ||
		    sscanf(line, " count: %ld", &value) == 1)
			pages += value;
		else if (sscanf(line, " low %ld", &value) == 1)
			pages -= value;
	}
	fclose(file);
	return pages;
}

static struct {
	void *mem;
	size_t size;
} locked[8];
static int nr_locked;

static char root[PATH_MAX];

void room_flush_stats(const char *memcg)
{
	host_flush_stats(root[0] ? root : memcg);
}

static void lock_pages(long nr_pages)
{
	size_t step = LOCK_PAGES * getpagesize(), done;
	int i = nr_locked++;

	TEST_ASSERT(i < ARRAY_SIZE(locked), "The host's memory is taken in too many steps");
	locked[i].size = nr_pages * getpagesize();
	locked[i].mem = kvm_mmap(locked[i].size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1);
	for (done = 0; done < locked[i].size; done += step) {
		TEST_ASSERT(!mlock(locked[i].mem + done, min(step, locked[i].size - done)),
			    "mlock() failed");
		host_flush_stats(root);
	}
}

void room_take_from_host(const char *memcg, long nr_pages)
{
	/* A boost would move the room by a quarter of the guest, at random. */
	knob_set("/proc/sys/vm/watermark_boost_factor", "0");
	TEST_ASSERT(!cg_find_unified_root(root, sizeof(root), NULL) && !cg_enter_current(root),
		    "Cannot enter the root cgroup");

	if (nr_locked) {
		lock_pages(nr_pages);
	} else {
		/* Page tables take room too, so come close first. */
		lock_pages(pages_until_kswapd_wakes() * 9 / 10);
		lock_pages(pages_until_kswapd_wakes() + nr_pages);
	}

	if (memcg)
		TEST_ASSERT(!cg_enter_current(memcg), "Cannot enter %s", memcg);
}

void room_give_back(const char *memcg)
{
	while (nr_locked) {
		nr_locked--;
		kvm_munmap(locked[nr_locked].mem, locked[nr_locked].size);
	}
	TEST_ASSERT(!cg_write(memcg, "memory.max", "max"), "Cannot lift the limit of %s", memcg);
}

long room_resident(char *mem, size_t nr_pages)
{
	size_t page_size = getpagesize(), page, count, i;
	unsigned char in_core[512];
	long resident = 0;

	for (page = 0; page < nr_pages; page += count) {
		count = min(nr_pages - page, sizeof(in_core));
		TEST_ASSERT(!mincore(mem + page * page_size, count * page_size, in_core),
			    "mincore() failed");
		for (i = 0; i < count; i++)
			resident += in_core[i] & 1;
	}
	return resident;
}
