// SPDX-License-Identifier: GPL-2.0-only
/*
 * When reclaim watches a guest's huge pages, and what comes of it.
 * lib/huge_guest.c describes the guest, and what makes its memory short.
 *
 * verdict/    Partly used huge pages are split, and dense ones are mapped huge again.
 * spared/     Nothing is watched or split where that is of no use, or is turned off.
 * after/      Watches end with the pressure, and khugepaged then rebuilds huge pages.
 * writes/     No write is lost while something else changes a watched guest.
 * migration/  Nor while it moves to another NUMA node.
 *
 * The host has to count instructions, so that its clock leaps over a minute's sleep.
 * The cases run one thing at a time: stress has the races.
 */
#include <fcntl.h>
#include <linux/bitmap.h>
#include <linux/mempolicy.h>
#include <linux/mman.h>
#include <linux/sizes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "../lib/block.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "../lib/peer.h"
#include "../lib/room.h"
#include "../lib/scenario.h"
#include "../lib/trace.h"
#include "lib/huge_guest.h"

#define KHUGEPAGED	KNOB_THP "khugepaged/"

/* To wait for something, and to see that something does not happen. */
#define MAX_ROUNDS	100
#define QUIET_ROUNDS	16
#define MINUTE		60

struct huge_case {
	const char *name;
	void (*run)(struct huge_guest *g);
	struct huge_guest guest;
};

static struct huge_counters counters_at_start;

static struct huge_counters rise(void)
{
	return huge_counters_since(counters_at_start);
}

static void start_under_pressure(struct huge_guest *g)
{
	huge_guest_start(g);
	limit_memory(g);
}

static void run_until(struct huge_guest *g, bool (*done)(struct huge_guest *g), const char *what)
{
	int round;

	for (round = 0; !done(g); round++) {
		TEST_ASSERT(round < MAX_ROUNDS, "After %d rounds, not yet %s", round, what);
		run_round(g);
	}
}

static bool both_kinds_are_watched(struct huge_guest *g)
{
	return count_kind(g, DENSE, HUGE_WATCHED) && count_kind(g, PARTLY_USED, HUGE_WATCHED);
}

static void start_and_be_watched(struct huge_guest *g)
{
	start_under_pressure(g);
	run_until(g, both_kinds_are_watched, "both kinds of huge page are watched");
}

/*
 * When all memory is young, reclaim can evict a huge page that it has not judged.
 * That happens where a huge page is smaller than one batch of reclaim.
 */
static int spare_huge_pages(void)
{
	return huge_page_pages() < 512 ? NR_OF_EACH_KIND / 2 : 0;
}

static bool all_are_judged(struct huge_guest *g)
{
	int dense = NR_OF_EACH_KIND - spare_huge_pages();

	TEST_ASSERT(rise().split <= count_kind(g, PARTLY_USED, HUGE_SPLIT) &&
		    count_kind(g, DENSE, HUGE_SPLIT) <= spare_huge_pages(),
		    "A dense huge page was split");

	return count_kind(g, PARTLY_USED, HUGE_SPLIT) == NR_OF_EACH_KIND &&
	       count_kind(g, DENSE, HUGE_MAPPED) >= dense && rise().keep >= dense;
}

static void run_until_judged(struct huge_guest *g)
{
	run_until(g, all_are_judged, "all partly used huge pages are split, and all dense ones kept");
	TEST_ASSERT(rise().split >= NR_OF_EACH_KIND, "Only %ld splits were counted", rise().split);
}

static void check_contents(struct huge_guest *g)
{
	lift_limit();
	check_from_owner(g);
	check_from_host(g);
}

static void check_watches_end(struct huge_guest *g)
{
	struct huge_counters all;

	lift_limit();
	sleep(MINUTE);
	TEST_ASSERT(!count_all(g, HUGE_WATCHED), "A huge page is watched after a minute");

	all = huge_counters_read();
	TEST_ASSERT(all.start == all.keep + all.split + all.cancel,
		    "The counters say that %ld huge pages are watched",
		    all.start - all.keep - all.split - all.cancel);
}

static void check_cold_pages_are_gone(struct huge_guest *g)
{
	long used = huge_page_pages() * g->used_sixteenths / 16, resident;
	int i;

	for (i = 0; i < QUIET_ROUNDS / 4; i++)
		run_round(g);
	for (i = 0; i < NR_OF_EACH_KIND; i++) {
		resident = room_resident(huge_page_of_kind(g, PARTLY_USED, i), huge_page_pages());
		TEST_ASSERT(resident <= 2 * used, "%ld pages are resident, and %ld are used",
			    resident, used);
	}
}

/*
 * A split must not evict what the guest uses, which the next round would bring back unnoticed.
 * But a reclaim that wants more than a split frees can come round to the used pages too.
 */
static bool judged_without_loss(struct huge_guest *g)
{
	size_t page, used = 0, resident = 0;
	static size_t lost;

	for (page = 0; page < g->nr_pages; page++) {
		if (page_is_used(g, page) && page / huge_page_pages() % 2 == PARTLY_USED) {
			used++;
			resident += room_resident(g->mem + page * getpagesize(), 1);
		}
	}
	if (resident < used * 7 / 8)
		lost += used - resident;
	TEST_ASSERT(lost <= spare_huge_pages() * used / NR_OF_EACH_KIND,
		    "Only %zu of %zu used pages are resident", resident, used);
	return all_are_judged(g);
}

static void split_and_keep(struct huge_guest *g)
{
	start_and_be_watched(g);
	check_kvm_mappings(g);
	run_until(g, judged_without_loss, "all huge pages are split or kept");
	run_until_judged(g);
	check_kvm_mappings(g);
	check_cold_pages_are_gone(g);
	check_contents(g);
}

static void split_and_keep_in_classic_lru(struct huge_guest *g)
{
	aging_set_features(aging_supported_features() & ~LRU_GEN_ENABLED);
	split_and_keep(g);
}

static void split_and_keep_by_memory_reclaim(struct huge_guest *g)
{
	const char *memcg = aging_memcgs[0].path;
	long room;
	int round;

	huge_guest_start(g);
	room = prepare_churn(g);
	for (round = 0; !all_are_judged(g); round++) {
		TEST_ASSERT(round < MAX_ROUNDS, "Not all huge pages were split or kept");
		run_round(g);
		room_reclaim_to(memcg, room);
	}
	check_kvm_mappings(g);
	check_contents(g);
}

static void tracepoint(struct huge_guest *g)
{
	struct huge_counters counted;

	trace_create_for_all();
	trace_event("huge_memory/mm_thp_watch", NULL);
	trace_on();
	start_under_pressure(g);
	run_until_judged(g);
	check_watches_end(g);

	counted = rise();
	TEST_ASSERT_EQ(trace_count(), counted.start + counted.keep + counted.split + counted.cancel);
}

static void check_untouched(struct huge_guest *g)
{
	TEST_ASSERT(!rise().start, "%ld watches began", rise().start);
	TEST_ASSERT(count_all(g, HUGE_MAPPED) == NR_HUGE_PAGES, "A huge page was lost");
	if (g->vm)
		check_kvm_mappings(g);
}

static void no_pressure(struct huge_guest *g)
{
	int round;

	huge_guest_start(g);
	for (round = 0; round < QUIET_ROUNDS; round++) {
		run_round(g);
		aging_age(0);
		sleep(1);
		check_untouched(g);
	}
}

/* Use the huge pages, and read through a file that is four times too large. */
static void stream_page_cache(struct huge_guest *g, int passes)
{
	size_t nr_pages = 4 * churn_room(), i;
	long refaults = knob_vmstat("workingset_refault_file");
	int device = block_add_zram(nr_pages * getpagesize());
	int fd = open_path_or_exit(strdup_printf("/dev/zram%d", device), O_RDONLY);
	char byte;

	room_set_max(aging_memcgs[0].path, charged_pages() + churn_room());
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	for (i = 0; i < passes * nr_pages; i++) {
		if (!(i % churn_step()))
			use_huge_pages(g);
		TEST_ASSERT_EQ(pread(fd, &byte, 1, i % nr_pages * getpagesize()), 1);
	}
	close(fd);
	block_remove_zram(device);

	knob_write("/proc/sys/vm/stat_refresh", "1");
	TEST_ASSERT(passes == 1 || knob_vmstat("workingset_refault_file") > refaults,
		    "The file fitted");
}

static void beside_page_cache(struct huge_guest *g)
{
	huge_guest_start(g);
	/* Without its walk, MGLRU itself gives up huge pages for a file that is read again. */
	stream_page_cache(g, aging_supported_features() & LRU_GEN_MM_WALK ? 2 : 1);
	check_untouched(g);
}

static pid_t start_idle_guest(void)
{
	struct huge_guest idle = {};
	pid_t pid = fork();
	int status;

	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		huge_guest_start(&idle);
		raise(SIGSTOP);
		_exit(KSFT_FAIL);
	}
	TEST_ASSERT(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status),
		    "The idle guest did not start");
	return pid;
}

static void beside_idle_guest(struct huge_guest *g)
{
	const char *memcg = aging_memcgs[0].path;
	pid_t idle = start_idle_guest();
	long pages;
	int i;

	huge_guest_start(g);
	/* Reclaim cannot tell who is idle before it has aged both. */
	for (i = 0; i < 4; i++) {
		use_huge_pages(g);
		aging_age(0);
	}

	pages = charged_pages();
	for (i = 1; i <= NR_HUGE_PAGES / 2; i++) {
		room_set_max(memcg, pages - i * huge_page_pages());
		use_huge_pages(g);
		sleep(1);
		check_untouched(g);
	}
	TEST_ASSERT(swapped_pages() >= huge_page_pages(), "The idle guest gave up nothing");

	kill(idle, SIGKILL);
	waitpid(idle, NULL, 0);
}

/* Page in many times what begins a watch, and see that none begins. */
static void check_never_watched(struct huge_guest *g)
{
	long enough = host_page_ins() + QUIET_ROUNDS * churn_step();
	int round;

	limit_memory(g);
	for (round = 0; host_page_ins() < enough; round++) {
		TEST_ASSERT(round < MAX_ROUNDS, "Memory is not short");
		run_round(g);
		TEST_ASSERT(!count_all(g, HUGE_WATCHED), "A huge page is watched");
	}
	TEST_ASSERT(!rise().start, "%ld watches began", rise().start);
}

static void never_watched(struct huge_guest *g)
{
	huge_guest_start(g);
	check_never_watched(g);
}

static void switched_off(struct huge_guest *g)
{
	aging_set_batching(false);
	never_watched(g);
}

static void locked_memory(struct huge_guest *g)
{
	huge_guest_start(g);
	TEST_ASSERT(!mlock(g->mem, NR_HUGE_PAGES * SZ_2M), "mlock() failed");
	check_never_watched(g);
	check_untouched(g);
}

static void vmm_memory(struct huge_guest *g)
{
	char *own;
	int round;

	huge_guest_start(g);
	own = align_ptr_up(map_memory(2 * SZ_2M, false), SZ_2M);
	kvm_madvise(own, SZ_2M, MADV_HUGEPAGE);
	WRITE_ONCE(*own, 1);
	limit_memory(g);

	for (round = 0; !all_are_judged(g); round++) {
		TEST_ASSERT(round < MAX_ROUNDS, "Not all huge pages were split or kept");
		run_round(g);
		WRITE_ONCE(*own, 1);
		TEST_ASSERT(huge_state_of(own) == HUGE_MAPPED,
			    "A huge page outside of the memslots was watched or split");
	}
}

/* Page cache keeps up the pressure, as more of the guest's pages would be an OOM kill. */
static void check_no_split_without_swap(struct huge_guest *g)
{
	long whole;

	TEST_ASSERT(!cg_write(aging_memcgs[0].path, "memory.swap.max", "0"), "Cannot limit swap");
	whole = NR_HUGE_PAGES - count_all(g, HUGE_SPLIT);
	stream_page_cache(g, 2);
	TEST_ASSERT(NR_HUGE_PAGES - count_all(g, HUGE_SPLIT) == whole, "A huge page was split");
	check_contents(g);
}

static void no_swap(struct huge_guest *g)
{
	huge_guest_start(g);
	check_no_split_without_swap(g);
}

static void swap_runs_out(struct huge_guest *g)
{
	start_and_be_watched(g);
	check_no_split_without_swap(g);
}

static void watches_end(struct huge_guest *g)
{
	start_and_be_watched(g);
	check_watches_end(g);
	TEST_ASSERT(rise().cancel, "No cancellation was counted");
	check_kvm_mappings(g);
	check_contents(g);
}

static void switched_off_meanwhile(struct huge_guest *g)
{
	int i;

	start_and_be_watched(g);
	aging_set_batching(false);
	for (i = 0; i < 2; i++) {
		run_round(g);
		sleep(1);
	}
	TEST_ASSERT(!count_all(g, HUGE_WATCHED), "A huge page is still watched");
	TEST_ASSERT(!rise().split, "A huge page was split");
	check_contents(g);
}

/* It scans without a pause, and swaps in however much a huge page lacks. */
static void start_eager_khugepaged(void)
{
	knob_set(KHUGEPAGED "max_ptes_swap", strdup_printf("%zu", huge_page_pages() - 1));
	knob_set(KHUGEPAGED "alloc_sleep_millisecs", "10");
	knob_set(KHUGEPAGED "scan_sleep_millisecs", "10");
}

/* khugepaged collapses only a range of which half is in use, so the case has more than that. */
static void khugepaged_waits_and_rebuilds(struct huge_guest *g)
{
	long scans;
	int i;

	start_eager_khugepaged();
	start_under_pressure(g);
	run_until_judged(g);

	scans = knob_read(KHUGEPAGED "full_scans");
	for (i = 0; i < QUIET_ROUNDS; i++) {
		run_round(g);
		usleep(20 * 1000);
		TEST_ASSERT(count_kind(g, PARTLY_USED, HUGE_SPLIT) == NR_OF_EACH_KIND,
			    "khugepaged undid a split under pressure");
	}
	TEST_ASSERT(knob_read(KHUGEPAGED "full_scans") > scans, "khugepaged did not run");

	lift_limit();
	knob_write(KHUGEPAGED "scan_sleep_millisecs", "1000");
	for (i = 0; count_all(g, HUGE_MAPPED) < NR_HUGE_PAGES; i++) {
		TEST_ASSERT(i < 2 * MINUTE, "khugepaged did not rebuild the huge pages");
		use_huge_pages(g);
		sleep(1);
	}
	check_kvm_mappings(g);
	check_contents(g);
}

static void check_dirty_log(struct huge_guest *g)
{
	unsigned long *log = bitmap_zalloc(g->nr_pages);
	size_t page;

	kvm_vm_get_dirty_log(g->vm->vm, AGING_FIRST_SLOT, log);
	for (page = 0; DIRTY_LOG_IS_EXACT && page < g->nr_pages; page++)
		TEST_ASSERT(!page_is_used(g, page) || test_bit(page, log),
			    "The dirty log misses page %zu", page);
	free(log);
}

/* Each round writes to every used page, so each log must have them all. */
static bool logged_and_judged(struct huge_guest *g)
{
	check_dirty_log(g);
	return all_are_judged(g);
}

static void dirty_logging(struct huge_guest *g)
{
	start_and_be_watched(g);
	aging_vm_set_slot(g->vm, 0, KVM_MEM_LOG_DIRTY_PAGES);
	run_round(g);
	run_until(g, logged_and_judged, "all huge pages are split or kept");

	aging_vm_set_slot(g->vm, 0, 0);
	check_kvm_mappings(g);
	check_contents(g);
}

/* KVM rebuilds huge mappings when the logging ends, and must leave out the watched pages. */
static void dirty_logging_ends(struct huge_guest *g)
{
	huge_guest_start(g);
	aging_vm_set_slot(g->vm, 0, KVM_MEM_LOG_DIRTY_PAGES);
	limit_memory(g);
	run_until(g, both_kinds_are_watched, "both kinds of huge page are watched");
	check_dirty_log(g);

	aging_vm_set_slot(g->vm, 0, 0);
	check_kvm_mappings(g);
	run_until_judged(g);
	check_contents(g);
}

/* The child keeps a snapshot of anon memory while the guest writes on, or shares the shmem. */
static void forking(struct huge_guest *g)
{
	int round, status;
	pid_t child;

	start_and_be_watched(g);
	/* Make room for the child, and for the copies of the used pages. */
	lift_limit();
	child = fork();
	TEST_ASSERT(child >= 0, "fork() failed");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		check_from_host(g);
		raise(SIGSTOP);
		if (!g->shmem)
			check_from_host(g);
		_exit(KSFT_PASS);
	}
	TEST_ASSERT(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status),
		    "The child saw other contents");

	use_huge_pages(g);
	limit_memory(g);
	for (round = 0; round < QUIET_ROUNDS; round++)
		run_round(g);

	check_contents(g);
	kill(child, SIGCONT);
	TEST_ASSERT(waitpid(child, &status, 0) == child && !status, "The snapshot changed");
	check_watches_end(g);
}

/* Return how many huge pages are whole on @node afterwards. */
static int move_to_node(struct huge_guest *g, int node)
{
	int i, moved = 0, status;
	void *page;

	for (i = 0; i < NR_HUGE_PAGES; i++) {
		page = g->mem + i * SZ_2M;
		TEST_ASSERT(syscall(__NR_move_pages, 0, 1, &page, &node, &status,
				    MPOL_MF_MOVE_ALL) >= 0, "move_pages() failed");
		if (status == node && huge_state_of(page) != HUGE_SPLIT)
			moved++;
	}
	return moved;
}

static void migration(struct huge_guest *g)
{
	AGING_REQUIRE(knob_exists("/sys/devices/system/node/node1"), "needs two NUMA nodes");

	huge_guest_start(g);
	move_to_node(g, 0);
	limit_memory(g);
	run_until(g, both_kinds_are_watched, "both kinds of huge page are watched");

	TEST_ASSERT(move_to_node(g, 1) >= NR_OF_EACH_KIND, "The huge pages did not move whole");
	check_kvm_mappings(g);
	run_round(g);
	check_watches_end(g);
	check_contents(g);
}

/* Collapsing takes no notice of the pressure, and the new huge pages can be watched again. */
static void collapsing(struct huge_guest *g)
{
	int i;

	start_under_pressure(g);
	run_until_judged(g);

	lift_limit();
	for (i = 0; i < NR_OF_EACH_KIND; i++)
		kvm_madvise(huge_page_of_kind(g, PARTLY_USED, i), SZ_2M, MADV_COLLAPSE);
	check_watches_end(g);
	check_kvm_mappings(g);

	counters_at_start = huge_counters_read();
	limit_memory(g);
	run_until_judged(g);
	check_contents(g);
}

/* KVM forgets its accessed bits with the memslot, so any verdict will do. */
static void memslot_changes(struct huge_guest *g)
{
	size_t size;
	int round;

	start_and_be_watched(g);
	size = g->vm->slots[0].size;
	for (round = 0; round < QUIET_ROUNDS; round++) {
		if (!(round % 4)) {
			aging_vm_delete_slot(g->vm, 0);
			g->vm->slots[0].size = size;
			aging_vm_set_slot(g->vm, 0, 0);
		}
		run_round(g);
	}
	check_kvm_mappings(g);
	check_contents(g);
}

/* One watched huge page is freed, and the guest gets another. One more loses a single page. */
static void discarding(struct huge_guest *g)
{
	int advice = g->shmem ? MADV_REMOVE : MADV_DONTNEED, round;

	start_and_be_watched(g);
	kvm_madvise(g->mem, SZ_2M + getpagesize(), advice);
	memset(g->values, 0, (huge_page_pages() + 1) * sizeof(*g->values));

	for (round = 0; round < QUIET_ROUNDS; round++)
		run_round(g);
	check_watches_end(g);
	check_contents(g);
}

static void vm_is_closed(struct huge_guest *g)
{
	start_and_be_watched(g);
	aging_vm_free(g->vm);
	g->vm = NULL;
	check_watches_end(g);
	check_from_host(g);
}

static const struct huge_case cases[] = {
	{ "verdict/anon", split_and_keep },
	{ "verdict/shmem", split_and_keep, { .shmem = true } },
	{ "verdict/nested", split_and_keep, { .nested = true } },
	{ "verdict/classic_lru", split_and_keep_in_classic_lru },
	{ "verdict/memory_reclaim", split_and_keep_by_memory_reclaim },
	{ "verdict/tracepoint", tracepoint },
	{ "spared/no_pressure", no_pressure },
	{ "spared/page_cache", beside_page_cache },
	{ "spared/idle_guest", beside_idle_guest },
	{ "spared/process", never_watched, { .process = true } },
	{ "spared/vmm_memory", vmm_memory },
	{ "spared/locked_memory", locked_memory },
	{ "spared/switched_off", switched_off },
	{ "spared/no_swap", no_swap },
	{ "spared/swap_runs_out", swap_runs_out },
	{ "after/anon", watches_end },
	{ "after/shmem", watches_end, { .shmem = true } },
	{ "after/vm_is_closed", vm_is_closed },
	{ "after/switched_off", switched_off_meanwhile },
	{ "after/khugepaged", khugepaged_waits_and_rebuilds, { .used_sixteenths = 10 } },
	{ "after/khugepaged_shmem", khugepaged_waits_and_rebuilds,
	  { .used_sixteenths = 10, .shmem = true } },
	{ "writes/anon/dirty_logging", dirty_logging },
	{ "writes/anon/dirty_logging_ends", dirty_logging_ends },
	{ "writes/anon/fork", forking },
	{ "writes/anon/collapse", collapsing },
	{ "writes/anon/discard", discarding },
	{ "writes/anon/memslots", memslot_changes },
	{ "writes/shmem/dirty_logging", dirty_logging, { .shmem = true } },
	{ "writes/shmem/fork", forking, { .shmem = true } },
	{ "writes/shmem/collapse", collapsing, { .shmem = true } },
	{ "writes/shmem/discard", discarding, { .shmem = true } },
	{ "writes/shmem/memslots", memslot_changes, { .shmem = true } },
	{ "writes/nested/memslots", memslot_changes, { .nested = true } },
	{ "migration/anon", migration },
	{ "migration/shmem", migration, { .shmem = true } },
};

static void run_case(const void *arg)
{
	const struct huge_case *c = arg;
	struct huge_guest guest = c->guest;

	TEST_ASSERT(huge_kernel_watches(), "/proc/vmstat has no thp_watch_start");
	fork_from_peer();
	counters_at_start = huge_counters_read();
	c->run(&guest);
}

int main(int argc, char *argv[])
{
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++)
		aging_add_case(run_case, &cases[i], "%s", cases[i].name);
	aging_main(argc, argv);
}
