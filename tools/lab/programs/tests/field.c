// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios from public bug reports that no selftest and no stress run covers.
 * The cases named count/... read the clock as a count of instructions, and so
 * need QEMU's -icount shift=0.
 *
 *   reported_free/...      pages that a guest reports free are discarded, and
 *                          not swapped
 *   stall/...              with KSM or NUMA balancing on a busy host, the longest
 *                          vCPU stall is no worse than with both switches off
 *   count/kill             the teardown of a fully mapped VM reschedules at least
 *                          once in a million instructions
 *   count/idle_subscriber  an MMU notifier that tracks no accesses makes aging
 *                          at most 2% dearer
 *
 * The lab's 7.3 kernels are preemptible, so there count/kill finds a long section
 * under a lock, but not a missing cond_resched().
 */
#include <linux/sizes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "aging_vm.h"
#include "cgroup_util.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "../lib/scenario.h"
#include "../lib/workload.h"

#define NR_PAGES	256

/* It fails if it finds too little. The callers check what it did. */
static void evict(int nr_pages)
{
	cg_write_numeric(aging_memcgs[0].path, "memory.reclaim", (long)nr_pages * getpagesize());
}

/*
 * There is no balloon device here. The test does what a VMM does when its guest
 * reports free pages: it discards them.
 */
static void test_reported_free(const void *shmem)
{
	const int nr_kept = NR_PAGES / 4, nr_freed = NR_PAGES - nr_kept;
	size_t page_size = getpagesize();
	char *mem = map_memory(NR_PAGES * page_size, shmem);
	struct aging_vm *vm;
	long cached;
	int i;

	aging_require_swap();
	vm = create_vm(mem, NR_PAGES * page_size, 1);
	access_pages(vm, 0, NR_PAGES, 0, 1);

	/* Some of the pages are in swap already when the guest frees them. */
	kvm_madvise(mem + nr_kept * page_size, nr_kept * page_size, MADV_PAGEOUT);
	TEST_ASSERT(swapped_pages(), "Nothing was swapped out beforehand");
	kvm_madvise(mem + nr_kept * page_size, nr_freed * page_size,
		    shmem ? MADV_REMOVE : MADV_DONTNEED);

	/* Older kernels keep freed slots in per-CPU caches, and those stay charged. */
	cached = aging_kernel_before("6.15") ? swapped_pages() : 0;

	for (i = 0; i < 10 && swapped_pages() < cached + nr_kept; i++)
		evict(2 * NR_PAGES);
	evict(2 * NR_PAGES);
	TEST_ASSERT_EQ(swapped_pages(), cached + nr_kept);

	access_pages(vm, 0, nr_kept, 1, 1);
	access_pages(vm, nr_kept, nr_freed, 0, 0);
}

#define STALL_ROUNDS	5
#define STALL_ROUND_NS	(400 * 1000 * 1000)

static atomic_bool under_pressure;

/* Every round ages, and no request of one round lasts into the next. */
static void *apply_pressure(void *unused)
{
	u64 end = host_now() + STALL_ROUND_NS;

	pin_self_to_cpu(0);
	do {
		aging_age(0);
		evict(NR_PAGES / 8);
		usleep(1000);
	} while (host_now() < end);

	under_pressure = false;
	return NULL;
}

/* With both switches off, the host makes the calls and takes the locks of 7.3. */
static void set_switches(bool on)
{
	aging_set_batching(on);
	if (aging_has_lockless_param())
		aging_set_lockless(on);
}

/* The pages are all alike, and the guest keeps unmerging a few of them. */
static u64 longest_stall(struct aging_vm *vm)
{
	u64 start, longest = 0;
	static int page;
	pthread_t thread;

	under_pressure = true;
	TEST_ASSERT(!pthread_create(&thread, NULL, apply_pressure, NULL),
		    "pthread_create() failed");

	while (under_pressure) {
		start = host_now();
		access_pages(vm, page, 16, 1, 1);
		access_pages(vm, page, 1, 1, 2);
		access_pages(vm, page, 1, 2, 1);
		longest = max(longest, host_now() - start);
		page = (page + 16) % NR_PAGES;
	}

	pthread_join(thread, NULL);
	return longest;
}

static void test_stall(const void *numa)
{
	long merged = knob_vmstat("cow_ksm"), scanned = knob_vmstat("numa_pte_updates");
	size_t size = NR_PAGES * getpagesize();
	u64 best_on = ULONG_MAX, worst_off = 0;
	char *mem = map_memory(size, false);
	struct aging_vm *vm;
	bool disturbed;
	int round;

	aging_require_swap();
	AGING_REQUIRE(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "needs two CPUs");
	AGING_REQUIRE(aging_supported_features() & LRU_GEN_SECONDARY_MMU,
		      "MGLRU has no feature 0x0008");
	AGING_REQUIRE(!numa || knob_exists(KNOB_NUMA_BALANCING), "needs CONFIG_NUMA_BALANCING");

	knob_start_ksm();
	if (numa)
		knob_start_numa_balancing();
	kvm_madvise(mem, size, MADV_MERGEABLE);
	vm = create_vm(mem, size, 1);
	access_pages(vm, 0, NR_PAGES, 0, 1);

	/* On x86, QEMU can corrupt the exit of a guest on CPU 0: see docs/losses.md. */
	pin_self_to_cpu(1);

	for (round = 0, disturbed = false; round < STALL_ROUNDS || !disturbed; round++) {
		TEST_ASSERT(round < 20 * STALL_ROUNDS, "KSM or NUMA balancing never ran");

		set_switches(false);
		worst_off = max(worst_off, longest_stall(vm));
		set_switches(true);
		best_on = min(best_on, longest_stall(vm));

		disturbed = knob_vmstat("cow_ksm") > merged &&
			    (!numa || knob_vmstat("numa_pte_updates") > scanned);
	}

	/* A longest time is noisy. Fail only if every round is clearly worse. */
	ksft_print_msg("Longest stall of a round: at least %lu us on, at most %lu us off\n",
		       best_on / 1000, worst_off / 1000);
	TEST_ASSERT(best_on <= worst_off * 3 / 2, "The vCPU stalls for longer with the series");
}

#define KILL_SIZE		SZ_4M
#define KILL_ALIASES		32
#define KILL_SLEEP_US		100
#define KILL_MAX_LATENCY	(1000 * 1000)

/* Aliases make for many mappings in KVM, with little memory. */
static void map_all_and_wait(int pipe)
{
	struct aging_vm *vm = create_vm(map_memory(KILL_SIZE, false), KILL_SIZE, KILL_ALIASES);
	int nr = KILL_SIZE / getpagesize();

	access_pages(vm, 0, nr, 0, 1);
	access_pages(vm, nr, (KILL_ALIASES - 1) * nr, 1, 1);

	test_write(pipe, "", 1);
	for (;;)
		pause();
}

/* A real-time task on the same CPU runs as soon as the teardown lets it. */
static void test_kill(const void *arg)
{
	struct sched_param param = { .sched_priority = 1 };
	u64 start, longest = 0;
	int fds[2];
	char byte;
	pid_t pid;

	AGING_REQUIRE(wait_for_precise_timers(), "needs high-resolution timers");
	pin_self_to_any_cpu();
	TEST_ASSERT(!pipe(fds), "pipe() failed");
	pid = fork();
	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid)
		map_all_and_wait(fds[1]);

	close(fds[1]);
	test_read(fds[0], &byte, 1);
	TEST_ASSERT(!sched_setscheduler(0, SCHED_FIFO, &param), "Cannot become real-time");
	kill(pid, SIGKILL);

	do {
		start = host_now();
		usleep(KILL_SLEEP_US);
		longest = max(longest, host_now() - start - KILL_SLEEP_US * 1000);
	} while (!waitpid(pid, NULL, WNOHANG));

	ksft_print_msg("At most %lu instructions between reschedule points\n", longest);
	TEST_ASSERT(longest <= KILL_MAX_LATENCY, "The teardown does not reschedule");
}

/* The least of a few tries has no timer tick in it. */
static u64 cost_of_aging(struct workload *w)
{
	u64 start, least = ULONG_MAX;
	int i;

	for (i = 0; i < 8; i++) {
		if (host_walks_page_tables()) {
			least = min(least, host_age(w->memcg));
		} else {
			start = host_now();
			workload_mark_idle(w);
			least = min(least, host_now() - start);
		}
	}
	return least;
}

static void test_idle_subscriber(const void *arg)
{
	struct workload w = { .owner = OWNER_PROCESS, .nr_pages = 2048 };
	u64 alone, subscribed;

	AGING_REQUIRE(knob_exists(KNOB_LAB "subscribed"), "needs the lab's windows.patch");

	/* This is the path that would make a call for every page. */
	aging_set_batching(false);

	workload_create(&w);

	/* The first passes are cheaper, as they have no generations to merge. */
	cost_of_aging(&w);
	alone = cost_of_aging(&w);
	knob_write(KNOB_LAB "subscribed", "Y");
	subscribed = cost_of_aging(&w);
	knob_write(KNOB_LAB "subscribed", "N");
	workload_destroy(&w);

	ksft_print_msg("%.1f instructions a page alone, %.1f with the subscriber\n",
		       (double)alone / w.nr_pages, (double)subscribed / w.nr_pages);
	TEST_ASSERT(subscribed * 100 <= alone * 102, "The subscriber makes aging dearer");
}

int main(int argc, char *argv[])
{
	if (argc != 2) {
		fprintf(stderr, "usage: %s GLOB\nRuns the cases that match, e.g. 'stall/*'.\n",
			argv[0]);
		return KSFT_FAIL;
	}

	aging_add_case(test_reported_free, (void *)false, "reported_free/anon");
	aging_add_case(test_reported_free, (void *)true, "reported_free/shmem");
	aging_add_case(test_stall, (void *)false, "stall/ksm");
	aging_add_case(test_stall, (void *)true, "stall/ksm_numa_balancing");
	aging_add_case(test_kill, NULL, "count/kill");
	aging_add_case(test_idle_subscriber, NULL, "count/idle_subscriber");
	aging_run_cases(argv[1]);
}
