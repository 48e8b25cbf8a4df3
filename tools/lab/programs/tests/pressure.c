// SPDX-License-Identifier: GPL-2.0-only
/* A VM has to outlive a sudden shortage of memory, as long as swap is free. */
#include <fcntl.h>
#include <linux/sizes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "page_util.h"
#include "../lib/host.h"
#include "../lib/scenario.h"

#define CUT_TRIES	24
/* More than the charges that a memcg keeps in stock for a CPU. */
#define CUT_NEEDED	65
#define CUT_POLL_US	10
#define CUT_MISSED	2	/* an exit status: no split was interrupted */

/* Migration entries take swap types from the top, and devices from the bottom. */
#define PAGEMAP_HIGH_SWAP_TYPE	BIT_ULL(4)

static atomic_bool cut_done;

static void *cut_limit(void *unused)
{
	const char *memcg = aging_memcgs[0].path;

	TEST_ASSERT(!cg_write_numeric(memcg, "memory.max",
				      cg_read_long(memcg, "memory.current") * 3 / 10),
		    "Cannot lower memory.max");
	cut_done = true;
	return NULL;
}

/* A huge page is mapped by migration entries while it is being split. */
static bool splitting(int pagemap, char *mem, size_t size, size_t thp_size)
{
	u64 entry;
	char *end;

	for (end = mem + thp_size; end <= mem + size; end += thp_size) {
		TEST_ASSERT(__pagemap_read(pagemap, end - getpagesize(), 1, &entry),
			    "Cannot read pagemap");
		if ((entry & PAGEMAP_SWAPPED) && (entry & PAGEMAP_HIGH_SWAP_TYPE))
			return true;
	}
	return false;
}

/*
 * The writer of memory.max holds the anon_vma lock of all the guest's memory
 * while it splits a huge page. Just then the vCPU's thread preempts it, needs
 * pages, and reclaims. Under QEMU's -icount, no split is too short to hit.
 */
static int run_through_cut(void)
{
	struct sched_param param = { .sched_priority = 1 };
	size_t page_size = getpagesize(), thp_size = get_trans_hugepagesz();
	/* What the writer has isolated, up to 64 pages or a huge one, must fit the limit. */
	size_t size = max(6 * thp_size, 512 * page_size);
	int page, nr_pages = size / page_size, thp_pages = thp_size / page_size;
	size_t whole = size + CUT_NEEDED * page_size;
	char *mem = align_ptr_up(map_memory(whole + thp_size, false), thp_size);
	int pagemap = open_path_or_exit("/proc/self/pagemap", O_RDONLY);
	/* The guest needs the pages that follow its huge pages. */
	struct aging_vm *vm = create_vm(mem, whole, 1);
	bool hit = false;
	pthread_t writer;

	kvm_madvise(mem, size, MADV_HUGEPAGE);
	for (page = 0; page < nr_pages; page++)
		*(u64 *)(mem + page * page_size) = page + 1;
	TEST_ASSERT_EQ(knob_read_key("/proc/self/smaps_rollup", "AnonHugePages:") * 1024, size);

	for (page = 0; page < nr_pages; page += thp_pages)
		access_pages(vm, page, 1, page + 1, page + 1);
	host_flush_stats(aging_memcgs[0].path);

	TEST_ASSERT(!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param),
		    "Cannot become real-time");
	TEST_ASSERT(!pthread_create(&writer, NULL, cut_limit, NULL), "pthread_create() failed");
	while (!cut_done && !hit) {
		usleep(CUT_POLL_US);
		hit = splitting(pagemap, mem, size, thp_size);
	}
	/* The guest's own fault would spin until the split's invalidation has ended. */
	kvm_madvise(mem + size, whole - size, MADV_POPULATE_WRITE);
	param.sched_priority = 0;
	TEST_ASSERT(!sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &param),
		    "Cannot stop being real-time");
	access_pages(vm, nr_pages, CUT_NEEDED, 0, 1);
	pthread_join(writer, NULL);

	TEST_ASSERT(swapped_pages() > nr_pages / 2, "Only %ld pages are in swap", swapped_pages());
	TEST_ASSERT(!cg_write(aging_memcgs[0].path, "memory.max", "max"), "Cannot lift memory.max");
	for (page = 1; page < nr_pages; page += thp_pages / 8)
		access_pages(vm, page, 1, page + 1, page + 1);

	return hit ? 0 : CUT_MISSED;
}

static void test_cut(const void *unused)
{
	int i, status, kills = 0, misses = 0;
	pid_t pid;

	aging_require_swap();
	AGING_REQUIRE(thp_configured() && get_trans_hugepagesz() <= SZ_2M,
		      "needs transparent huge pages of at most 2 MiB");
	AGING_REQUIRE(wait_for_precise_timers(), "needs high-resolution timers");
	pin_self_to_any_cpu();

	for (i = 0; i < CUT_TRIES; i++) {
		TEST_ASSERT(!cg_write(aging_memcgs[0].path, "memory.max", "max"),
			    "Cannot lift memory.max");
		pid = fork();
		TEST_ASSERT(pid >= 0, "fork() failed");
		if (!pid)
			exit(run_through_cut());

		TEST_ASSERT(waitpid(pid, &status, 0) == pid, "waitpid() failed");
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
			kills++;
		else if (WIFEXITED(status) && WEXITSTATUS(status) == CUT_MISSED)
			misses++;
		else
			TEST_ASSERT(!status, "The VMM failed with status %#x", status);
	}

	ksft_print_msg("%d kills in %d tries, of which %d interrupted no split\n",
		       kills, CUT_TRIES, misses);
	TEST_ASSERT(!kills, "The VM was killed with swap free");
	TEST_ASSERT(misses <= CUT_TRIES / 2, "Too few tries interrupted a split");
}

#define TTL_PATH	"/sys/kernel/mm/lru_gen/min_ttl_ms"
#define TTL_SIZE	SZ_32M
#define TTL_IDLE_S	5

static long host_bytes(const char *key)
{
	return knob_read_key("/proc/meminfo", key) * 1024;
}

/* Its pages cannot be evicted, and fallocate() spends no time on clearing them. */
static int open_ballast(void)
{
	char dir[] = "/tmp/ballast.XXXXXX";
	int fd;

	TEST_ASSERT(mkdtemp(dir) && !mount("ballast", dir, "tmpfs", 0, "noswap,huge=always,size=0"),
		    "Cannot mount a tmpfs");
	fd = open(dir, O_TMPFILE | O_RDWR, 0600);
	TEST_ASSERT(fd >= 0 && !umount2(dir, MNT_DETACH) && !rmdir(dir), "Cannot create a file");
	return fd;
}

static void grow_ballast(int fd, long bytes)
{
	TEST_ASSERT(!fallocate(fd, 0, lseek(fd, 0, SEEK_END), bytes), "Cannot take memory");
}

/* The host needs half of an idle guest's memory. docs/admin.md says to unset the TTL. */
static void test_min_ttl(const void *unused)
{
	int nr_pages = TTL_SIZE / getpagesize(), ballast;
	struct aging_vm *vm;
	long room;

	aging_require_swap();
	AGING_REQUIRE(thp_configured(), "needs transparent huge pages");
	knob_set(TTL_PATH, "0");
	ballast = open_ballast();

	vm = create_vm(map_memory(TTL_SIZE, false), TTL_SIZE, 1);
	access_pages(vm, 0, nr_pages, 0, 1);
	sleep(TTL_IDLE_S);

	room = host_bytes("MemAvailable:") - host_bytes("SReclaimable:");
	grow_ballast(ballast, room + TTL_SIZE / 2);

	/* Other memory may go first. If the guest's never does, the OOM killer ends this. */
	while (swapped_pages() < nr_pages / 2) {
		grow_ballast(ballast, SZ_1M);
		usleep(20 * 1000);
	}
	ksft_print_msg("%ld of %d pages are in swap\n", swapped_pages(), nr_pages);

	close(ballast);
	access_pages(vm, 0, nr_pages, 1, 1);
}

int main(int argc, char *argv[])
{
	aging_add_case(test_cut, NULL, "memory_max/mglru");
	aging_add_case(test_min_ttl, NULL, "min_ttl/unset");
	aging_main(argc, argv);
}
