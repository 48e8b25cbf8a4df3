// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replay a trace in memory of which only a part fits, and count the page-ins
 * beside those of an exact LRU that has the same mean room.
 *
 * 1. The owner touches each page once. memory.reclaim brings its memcg down to
 *    the room, and memory.max holds it there.
 * 2. It increments a word in each page of the trace. The first third warms up.
 * 3. Over the rest, the host counts page-ins and samples the resident pages.
 * 4. An exact LRU is simulated on the same trace, with the first touches, so
 *    that it starts full.
 * 5. The words are checked.
 *
 * Another process runs between bursts, and memory.stat is read there: the
 * classic LRU balances its lists by statistics that are otherwise 2 s old.
 *
 * Under kswapd there is no limit, and the rest of the host's memory is locked.
 * The room then differs by a few percent from run to run, so compare the kernels
 * with each other and not with the exact LRU.
 *
 * Huge pages need a method of their own, -H, with THP on or off. A limit that is
 * set at once would evict half of them before any is used, and a short run hides
 * the steady state. So the room shrinks in four steps during the first sixth of
 * a trace that is three times as long.
 */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ucall_common.h"
#include "../lib/host.h"
#include "../lib/peer.h"
#include "../lib/room.h"
#include "../lib/workload.h"
#include "lib/accesses.h"
#include "lib/evictions.h"
#include "lib/reach.h"

#define DEFAULT_PAGES	4096

/* For -H. */
#define MIN_HUGE_PAGES		24
#define HUGE_ACCESSES_PER_PAGE	36
#define SHRINK_STEPS		4

/* An access that hits the emulator's TLB sets no accessed bit: empty it this often. */
#define BURST		512
#define ROOM_SAMPLES	64
/* The accesses of the trace for each page of the stream. */
#define STREAM_PERIOD	4

enum backing { ANON, SHMEM, MMAP, READ, MIXED, NONE };

/* What keeps the memory within its room. */
enum pressure { MEMORY_MAX, KSWAPD, MEMORY_RECLAIM };

static const char * const backing_names[] = { "anon", "shmem", "mmap", "read", "mixed" };

static struct {
	char *mem;
	size_t page_size;
	bool write;
	int length;
	u32 pages[BURST];
} burst;

static enum backing backing, stream = NONE;
static enum pressure pressure;
static bool stream_loops, huge_method;
static struct accesses trace;
static int disk = -1;
static char *disk_map, *new_memory;

static void access_pages(void)
{
	int i;

	for (i = 0; i < burst.length; i++) {
		struct page_head *head = (void *)(burst.mem + burst.pages[i] * burst.page_size);
		u64 nr_touches = READ_ONCE(head->nr_touches);

		if (burst.write)
			WRITE_ONCE(head->nr_touches, nr_touches + 1);
	}
}

static void guest_code(void)
{
	for (;;) {
		access_pages();
		GUEST_SYNC(0);
	}
}

static void read_from_disk(size_t page)
{
	struct page_head head;

	TEST_ASSERT(pread(disk, &head, sizeof(head), page * getpagesize()) == sizeof(head),
		    "Cannot read page %zu of the disk", page);
}

/* Access @pages, or else each page in turn, from number @first to a burst's end or @end. */
static void run_burst(struct workload *w, const u32 *pages, size_t first, size_t end)
{
	size_t i;

	switch_to_peer();
	burst.length = 0;
	for (i = first; i < min(first + BURST, end); i++) {
		size_t page = pages ? pages[i] : i;

		if (backing == READ)
			read_from_disk(page);
		else if (backing != MIXED)
			burst.pages[burst.length++] = page;
		else if (page % 2)
			read_from_disk(page / 2);
		else
			burst.pages[burst.length++] = page / 2;
	}

	if (w->vm) {
		sync_global_to_guest(w->vm, burst);
		workload_run_guest(w);
	} else {
		access_pages();
	}
	if (burst.write)
		w->nr_touches += burst.length;
}

static void touch_all(struct workload *w)
{
	size_t page;

	for (page = 0; page < trace.nr_pages; page += BURST)
		run_burst(w, NULL, page, trace.nr_pages);
}

/* The stream lies behind the pages of the trace: on the disk, or in memory not yet touched. */
static void run_stream(size_t time)
{
	size_t i;

	for (i = time / STREAM_PERIOD; i < (time + BURST) / STREAM_PERIOD; i++) {
		size_t page = trace.nr_pages + (stream_loops ? i % trace.nr_pages : i);

		if (stream == READ)
			read_from_disk(page);
		else if (stream == ANON)
			new_memory[page * burst.page_size] = 1;
		else
			READ_ONCE(disk_map[page * burst.page_size]);
	}
}

static long resident(struct workload *w)
{
	return room_resident(w->mem, w->nr_pages) +
	       (backing == MIXED ? room_resident(disk_map, w->nr_pages) : 0);
}

/* @nr_pages is 0 for the default. A recorded trace has its own size. */
static void create_trace(const char *name, size_t nr_pages, int seed)
{
	if (!huge_method) {
		trace = accesses_create(name, nr_pages ?: DEFAULT_PAGES, seed);
		return;
	}

	if (!nr_pages)
		nr_pages = max_t(size_t, DEFAULT_PAGES, MIN_HUGE_PAGES * huge_page_pages());
	trace = accesses_create_long(name, nr_pages, seed, HUGE_ACCESSES_PER_PAGE);
	trace.nr_pages = align_up(trace.nr_pages, huge_page_pages());
}

static void create(struct workload *w)
{
	size_t size;

	w->nr_pages = backing == MIXED ? (trace.nr_pages + 1) / 2 : trace.nr_pages;
	size = w->nr_pages * getpagesize();
	if (backing == SHMEM) {
		w->fd = memfd_create("victims", 0);
		TEST_ASSERT(w->fd > 0 && !ftruncate(w->fd, size), "Cannot make a memfd");
	} else if (backing == MMAP || backing == READ) {
		w->fd = disk;
	}
	w->guest_code = guest_code;
	workload_create(w);

	burst.mem = w->vm ? (char *)WORKLOAD_GUEST_ADDR : w->mem;
	burst.page_size = w->page_size;
	burst.write = w->fd != disk;

	/* Page cache starts out clean, and with no history. */
	if (!burst.write) {
		TEST_ASSERT(!fsync(disk), "fsync() failed");
		kvm_madvise(w->mem, size, MADV_DONTNEED);
		TEST_ASSERT(!posix_fadvise(disk, 0, 0, POSIX_FADV_DONTNEED), "fadvise() failed");
	}
	touch_all(w);
}

/* Fork an owner of as much memory, which uses all of it for a few generations and stops. */
static pid_t start_neighbour(struct workload *w)
{
	pid_t pid = fork();
	int i, status;

	if (pid) {
		TEST_ASSERT(pid > 0 && waitpid(pid, &status, WUNTRACED) == pid &&
			    WIFSTOPPED(status), "The neighbour failed");
		return pid;
	}

	create(w);
	for (i = 0; i < 4; i++) {
		if (host_lru_gen())
			host_age(w->memcg);
		touch_all(w);
	}
	raise(SIGSTOP);

	printf(" neighbour=%ld", resident(w));
	fflush(stdout);
	workload_destroy(w);
	_exit(0);
}

static void finish_neighbour(pid_t pid)
{
	int status;

	fflush(stdout);
	kill(pid, SIGCONT);
	TEST_ASSERT(waitpid(pid, &status, 0) == pid && !status, "The neighbour failed");
}

/* Before the burst at @time, take the steps towards @room that are due. */
static void shrink(struct workload *w, size_t time, long room)
{
	long step_pages = (trace.nr_pages - room) / SHRINK_STEPS;
	size_t step_time = trace.length / 6 / SHRINK_STEPS;
	static int steps;

	if (steps < SHRINK_STEPS && time >= (steps + 1) * step_time) {
		steps++;
		if (pressure == KSWAPD)
			room_take_from_host(w->memcg, step_pages);
		else if (pressure == MEMORY_MAX)
			room_set_max(w->memcg, trace.nr_pages - steps * step_pages);
	}
	if (steps && pressure == MEMORY_RECLAIM)
		room_reclaim_to(w->memcg, trace.nr_pages - steps * step_pages);
}

/* The first third warms up. Print the figures of the rest. */
static void replay(struct workload *w, long room)
{
	size_t warm = trace.length / 3 / BURST * BURST, time;
	size_t period = ((trace.length - warm) / BURST / ROOM_SAMPLES + 1) * BURST;
	long resident_sum = 0, samples = 0, page_ins = 0;
	struct reach reach;
	u64 elapsed = 0;

	reach_start(&reach);
	for (time = 0; time < trace.length; time += BURST) {
		u64 start;

		if (time == warm) {
			page_ins = -host_page_ins();
			elapsed = 0;
		}

		start = host_now();
		if (huge_method)
			shrink(w, time, room);
		run_burst(w, trace.pages, time, trace.length);
		if (stream != NONE)
			run_stream(time);
		room_flush_stats(w->memcg);
		elapsed += host_now() - start;

		if (time >= warm && !((time - warm) % period)) {
			resident_sum += resident(w);
			samples++;
			if (huge_method)
				reach_sample(&reach, w, &trace, time, BURST);
		}
	}
	page_ins += host_page_ins();

	room_give_back(w->memcg);
	printf("victims: page_ins=%ld exact=%ld room=%ld time_us=%lu", page_ins,
	       accesses_lru_misses(&trace, resident_sum / samples, warm), resident_sum / samples,
	       elapsed / 1000);
	if (huge_method)
		reach_print(&reach, w, &trace);
}

/* Replay up to access number @end, and count nothing. */
static void warm_up(struct workload *w, size_t end)
{
	size_t time;

	for (time = 0; time < end; time += BURST) {
		run_burst(w, trace.pages, time, trace.length);
		room_flush_stats(w->memcg);
	}
}

/* Count what it takes to evict: all at once, or by replaying under a limit. */
static void count_evictions(struct workload *w, const char *way, long room)
{
	size_t size = w->nr_pages * w->page_size;

	if (!strcmp(way, "max"))
		room_limit(w->memcg, room);

	evictions_start(w);
	if (!strcmp(way, "reclaim")) {
		host_reclaim(w->memcg, size - room * w->page_size);
	} else if (!strcmp(way, "pageout")) {
		kvm_madvise(w->mem, size - room * w->page_size, MADV_PAGEOUT);
	} else {
		TEST_ASSERT(!strcmp(way, "max"), "There is no way to evict called '%s'", way);
		warm_up(w, trace.length / 3);
	}

	printf("victims:");
	evictions_print(w);
	workload_print(w);
	printf("\n");
	room_give_back(w->memcg);
}

static void help(const char *name)
{
	fprintf(stderr, "usage: %s [options] PATTERN|/FILE\n%s", name, workload_usage);
	fputs("  -r PERCENT  of the memory that fits (default: 50)\n"
	      "  -s SEED     of the pattern\n"
	      "  -b BACKING  anon (default), shmem, or with -d: mmap, read, or mixed, in which\n"
	      "              every other page is anon and the rest are read\n"
	      "  -S BACKING  also stream once over new anon memory or, with -d, by mmap or read\n"
	      "  -L          with -S: loop over as many pages as the trace has\n"
	      "  -w          warm up with a whole replay more\n"
	      "  -d DEVICE   a block device to overwrite\n"
	      "  -k          lock the host's memory, and set no limit\n"
	      "  -H          the method for huge pages, to run with and without -t\n"
	      "  -R          with -H: write to memory.reclaim after each burst, and set no limit\n"
	      "  -i          with -k: share the room with an idle owner of the same size\n"
	      "  -x reclaim|pageout|max  count KVM's flushes instead, with memory.reclaim,\n"
	      "              MADV_PAGEOUT, or a third of the trace under memory.max\n",
	      stderr);
	exit(KSFT_FAIL);
}

int main(int argc, char *argv[])
{
	bool idle = false, settle = false;
	int opt, seed = 1, percent = 50;
	struct workload w = {};
	const char *way = NULL;
	pid_t neighbour = 0;
	long room;

	while ((opt = getopt(argc, argv, WORKLOAD_OPTIONS "b:d:HikLr:Rs:S:wx:")) != -1) {
		if (opt == 'b')
			backing = workload_parse_name("backing", optarg, backing_names);
		else if (opt == 'd')
			disk = open_path_or_exit(optarg, O_RDWR | O_EXCL);
		else if (opt == 'H')
			huge_method = true;
		else if (opt == 'i')
			idle = true;
		else if (opt == 'k')
			pressure = KSWAPD;
		else if (opt == 'L')
			stream_loops = true;
		else if (opt == 'r')
			percent = atoi_positive("The room", optarg);
		else if (opt == 'R')
			pressure = MEMORY_RECLAIM;
		else if (opt == 's')
			seed = atoi_positive("The seed", optarg);
		else if (opt == 'S')
			stream = workload_parse_name("backing", optarg, backing_names);
		else if (opt == 'w')
			settle = true;
		else if (opt == 'x')
			way = optarg;
		else if (!workload_parse_option(&w, opt, optarg))
			help(argv[0]);
	}
	if (optind != argc - 1 || (idle && pressure != KSWAPD) || (way && pressure != MEMORY_MAX) ||
	    (pressure == MEMORY_RECLAIM && !huge_method) ||
	    (huge_method && (idle || settle || way || backing >= MMAP || percent >= 100)) ||
	    stream == SHMEM || stream == MIXED ||
	    (disk < 0 && (backing >= MMAP || stream == MMAP || stream == READ)))
		help(argv[0]);

	if (huge_method)
		huge_enable();
	fork_from_peer();
	create_trace(argv[optind], w.nr_pages, seed);
	/* kswapd would evict the trace itself, and reading it would count as page-ins. */
	TEST_ASSERT(!mlock(trace.pages, trace.length * sizeof(*trace.pages)), "mlock() failed");
	if (disk >= 0)
		disk_map = kvm_mmap(lseek(disk, 0, SEEK_END), PROT_READ, MAP_SHARED, disk);
	if (stream == ANON)
		new_memory = kvm_mmap((trace.nr_pages + trace.length) * getpagesize(),
				      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	if (idle)
		neighbour = start_neighbour(&w);
	create(&w);

	room = trace.nr_pages * percent / 100;
	if (way) {
		count_evictions(&w, way, room);
		workload_destroy(&w);
		return KSFT_PASS;
	}

	if (!huge_method && pressure == KSWAPD)
		room_take_from_host(w.memcg, (idle ? 2 : 1) * trace.nr_pages - room);
	else if (!huge_method)
		room_limit(w.memcg, room);
	if (settle)
		warm_up(&w, trace.length);
	replay(&w, room);
	workload_print(&w);
	if (neighbour)
		finish_neighbour(neighbour);
	printf("\n");

	workload_destroy(&w);
	return KSFT_PASS;
}
