// SPDX-License-Identifier: GPL-2.0-only
/* Each kind of memory that VMMs give a guest is either aged correctly, or left alone. */
#include <fcntl.h>
#include <linux/sizes.h>
#include <sys/mman.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "page_util.h"
#include "../lib/async.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "../lib/scenario.h"

#define STEPS		14
#define WARM_UP		4
#define HUGETLB_POOL	"/proc/sys/vm/nr_hugepages"

/* A quarter is made of whole folios, however large. */
static size_t size;
static int nr_pages;

static char *map_shared(int fd)
{
	TEST_ASSERT(fd >= 0, "Cannot create the memory");
	return kvm_mmap(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
}

static int resize(int fd)
{
	kvm_ftruncate(fd, size);
	return fd;
}

static int to_backend[2], from_backend[2];

/* A vhost-user backend has a mapping of its own. This one reads the second quarter. */
static void start_backend(int fd)
{
	char *mem, byte;
	int page;

	TEST_ASSERT(!pipe(to_backend) && !pipe(from_backend), "pipe() failed");
	if (fork()) {
		close(from_backend[1]);
		return;
	}

	close(to_backend[1]);
	mem = map_shared(fd);
	TEST_ASSERT(!cg_enter_current(aging_memcgs[0].path), "Cannot enter the memcg");

	while (read(to_backend[0], &byte, 1) == 1) {
		/* This flushes the process's TLB. */
		knob_write("/proc/self/clear_refs", "4");
		for (page = nr_pages / 4; page < nr_pages / 2; page++)
			TEST_ASSERT_EQ(READ_ONCE(*(u64 *)(mem + (size_t)page * getpagesize())), 1);
		TEST_ASSERT_EQ(write(from_backend[1], &byte, 1), 1);
	}
	_exit(0);
}

static void run_backend(void)
{
	char byte = 0;

	TEST_ASSERT(write(to_backend[1], &byte, 1) == 1 && read(from_backend[0], &byte, 1) == 1,
		    "The backend has died");
}

static int count_absent(char *mem, int first, int nr)
{
	u64 *entries = calloc(nr, sizeof(*entries));
	int i, absent = 0;

	TEST_ASSERT(entries, "Out of memory");
	pagemap_read(mem + (size_t)first * getpagesize(), nr, entries);
	for (i = 0; i < nr; i++)
		absent += !(entries[i] & PAGEMAP_PRESENT);
	free(entries);
	return absent;
}

/* The guest uses the first quarter, and the backend, if there is one, the second. */
static void check_aged(char *mem, bool backend, const char *lru)
{
	int step, nr_hot = nr_pages / (backend ? 2 : 4), hot = 0, cold = 0;
	struct aging_vm *vm;

	aging_require_swap();
	if (!strcmp(lru, "classic"))
		aging_set_features(0);

	vm = create_vm(mem, size, 1);
	TEST_ASSERT(!munlock(vm->scratch, getpagesize()), "munlock() failed");
	access_pages(vm, 0, nr_pages, 0, 1);
	TEST_ASSERT(!msync(mem, size, MS_SYNC), "msync() failed");

	for (step = 0; step < STEPS && count_absent(mem, 0, nr_pages) < nr_pages * 2 / 5; step++) {
		aging_vm_flush_tlb(vm);
		access_pages(vm, 0, nr_pages / 4, 1, 1);
		if (backend)
			run_backend();

		/* At first, all pages have been used alike. */
		if (step == WARM_UP) {
			hot = 0;
			cold = -count_absent(mem, nr_hot, nr_pages - nr_hot);
		}

		hot -= count_absent(mem, 0, nr_hot);
		host_flush_stats(aging_memcgs[0].path);
		cg_write_numeric(aging_memcgs[0].path, "memory.reclaim", size / 32);
		hot += count_absent(mem, 0, nr_hot);
	}
	cold += count_absent(mem, nr_hot, nr_pages - nr_hot);

	ksft_print_msg("Evicted %d cold and %d hot pages\n", cold, hot);
	TEST_ASSERT(step > WARM_UP && cold >= nr_pages / 16, "Too few evictions to tell");
	TEST_ASSERT(hot * 100 <= hot + cold, "Hot pages are over 1%% of evictions");
	access_pages(vm, 0, nr_pages, 1, 2);
}

static void test_memfd(const void *lru)
{
	int fd = resize(memfd_create("guest", 0));

	start_backend(fd);
	check_aged(map_shared(fd), true, lru);
}

static void test_file(const void *lru)
{
	int fd = open("/mnt", O_TMPFILE | O_RDWR, 0600);

	AGING_REQUIRE(fd >= 0, "needs a disk at /mnt");
	check_aged(map_shared(resize(fd)), false, lru);
}

/* Drop all of the guest's memory, and return how many pages had to be written. */
static long swap_out(char *mem)
{
	const char *memcg = aging_memcgs[0].path;
	long written = -knob_vmstat("pswpout");
	int tries;

	kvm_madvise(mem, size, MADV_PAGEOUT);
	for (tries = 0; cg_read_long(memcg, "memory.current") > size / 8; tries++) {
		TEST_ASSERT(tries < 600, "The pages stay in the swap cache");
		cg_write_numeric(memcg, "memory.reclaim", size);
		usleep(100 * 1000);
	}
	return written + knob_vmstat("pswpout");
}

/* A page that the guest only reads back is not written again, but one that it then writes is. */
static void test_read_back(const void *unused)
{
	char *mem = map_memory(size, false);
	struct aging_vm *vm = create_vm(mem, size, 1);
	long written;

	aging_require_swap();
	async_faults_allow(vm->vcpus[0].vcpu);
	access_pages(vm, 0, nr_pages, 0, 1);
	swap_out(mem);

	if (!async_faults_excuse())
		async_faults_start();
	access_pages(vm, 0, nr_pages, 1, 1);
	TEST_ASSERT(async_faults_excuse() || async_faults_count(), "No page fault was asynchronous");
	written = swap_out(mem);
	TEST_ASSERT(written <= nr_pages / 100, "%ld of %d pages were written again", written,
		    nr_pages);

	access_pages(vm, 0, nr_pages, 1, 2);
	swap_out(mem);
	access_pages(vm, 0, nr_pages, 2, 2);
}

/* Under either LRU, reclaim takes no page. */
static void check_left_alone(struct aging_vm *vm, char *mem)
{
	const char *memcg = aging_memcgs[0].path;
	long page;
	int classic;

	access_pages(vm, 0, nr_pages, 0, 1);
	for (page = 0; page < nr_pages; page++)
		TEST_ASSERT_EQ(READ_ONCE(*(u64 *)(mem + page * getpagesize())), 1);

	for (classic = 0; classic < 2; classic++) {
		aging_age(0);
		aging_age(0);
		if (classic)
			aging_set_features(0);

		host_flush_stats(memcg);
		cg_write_numeric(memcg, "memory.reclaim", size);
		madvise(mem, size, MADV_PAGEOUT);
		TEST_ASSERT(!count_absent(mem, 0, nr_pages), "Pages were evicted");
	}
	access_pages(vm, 0, nr_pages, 1, 2);
}

static void test_locked(const void *unused)
{
	char *mem = map_memory(size, false);
	struct aging_vm *vm = create_vm(mem, size, 1);

	TEST_ASSERT(!mlock(mem, size), "mlock() failed");
	check_left_alone(vm, mem);
}

static void test_hugetlbfs(const void *unused)
{
	size_t huge = knob_read_key("/proc/meminfo", "Hugepagesize:") * 1024;
	char *mem;

	AGING_REQUIRE(huge && huge <= size, "needs huge pages of at most %zu MiB", size >> 20);
	knob_set(HUGETLB_POOL, strdup_printf("%zu", size / huge));
	mem = map_shared(resize(memfd_create("guest", MFD_HUGETLB)));
	check_left_alone(create_vm(mem, size, 1), mem);
}

#ifndef __powerpc64__
static void test_guest_memfd(const void *unused)
{
	u64 flags = GUEST_MEMFD_FLAG_MMAP | GUEST_MEMFD_FLAG_INIT_SHARED;
	struct aging_vm *vm;
	char *mem;
	int fd;

	AGING_REQUIRE((kvm_check_cap(KVM_CAP_GUEST_MEMFD_FLAGS) & flags) == flags,
		      "KVM has no guest_memfd that can be mapped");

	/* This memslot only makes the guest map the addresses. */
	vm = create_vm(map_memory(size, false), size, 1);
	aging_vm_delete_slot(vm, 0);

	fd = vm_create_guest_memfd(vm->vm, size, flags);
	mem = map_shared(fd);
	vm_set_user_memory_region2(vm->vm, AGING_FIRST_SLOT, KVM_MEM_GUEST_MEMFD, AGING_GPA_BASE,
				   size, mem, fd, 0);
	check_left_alone(vm, mem);
}
#endif

int main(int argc, char *argv[])
{
	static const char * const lrus[] = { "mglru", "classic" };
	int i;

	size = max_t(size_t, SZ_16M, 2048L * getpagesize());
	nr_pages = size / getpagesize();

	for (i = 0; i < ARRAY_SIZE(lrus); i++) {
		aging_add_case(test_memfd, lrus[i], "aged/memory/memfd/%s", lrus[i]);
		aging_add_case(test_file, lrus[i], "aged/file/%s", lrus[i]);
	}
	aging_add_case(test_read_back, NULL, "read_back");
	aging_add_case(test_locked, NULL, "left_alone/memory/locked");
	aging_add_case(test_hugetlbfs, NULL, "left_alone/memory/hugetlbfs");
#ifndef __powerpc64__
	aging_add_case(test_guest_memfd, NULL, "left_alone/memory/guest_memfd");
#endif
	aging_main(argc, argv);
}
