// SPDX-License-Identifier: GPL-2.0-only
/*
 * One run of a workload of make bench, in a memcg that the caller has made.
 * tools/lab/bench/workloads.py says what each workload asks of it.
 */
#include <fcntl.h>
#include <getopt.h>
#include <linux/sizes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "kvm_util.h"
#include "lru_gen_util.h"
#include "../lib/child.h"
#include "../lib/host.h"
#include "../lib/huge.h"
#include "../lib/meter.h"
#include "../lib/room.h"

#define IO_PERIOD_US		200
#define IO_BLOCKS		16
#define REPORT_SECONDS		2
#define REPORT_MIB		128
#define REPORT_MAX_PASSES	16
#define SETTLE_NS		(100 * 1000 * 1000)
#define STATS_PERIOD_US		10000
#define SHRINK_TRIES		8
#define SHRINK_STEPS		4
#define WARM_ROUNDS		12

static const char *memcg, *prepare, *warm, *work, *disk;
static long limit;
static bool host_is_short;
static char **program;
static struct child *guests;
static int nr_guests = 1;
static unsigned long seed;

static bool stop_io;
static u64 worst_io;

static double ms_since(u64 start)
{
	return (host_now() - start) / 1e6;
}

/*
 * Make room first. Far above its limit, a memcg has all its threads in reclaim
 * at once, and one that is preempted there can starve the others into an OOM kill.
 */
static void set_limit(long bytes)
{
	long excess;
	int i;

	for (i = 0; i < SHRINK_TRIES; i++) {
		excess = cg_read_long(memcg, "memory.current") - bytes;
		if (excess <= 0)
			break;
		cg_write_numeric(memcg, "memory.reclaim", excess);
	}
	room_set_max(memcg, bytes / getpagesize());
}

/*
 * Most runs are over before the kernel would do this by itself. The classic LRU
 * would balance its lists by statistics older than the run, and OOM-kill the guest.
 */
static void *flush_stats(void *unused)
{
	for (;;) {
		room_flush_stats(memcg);
		usleep(STATS_PERIOD_US);
	}
	return NULL;
}

static void boot(struct child *guest)
{
	child_start(guest, memcg, program);
	child_answer(guest);
}

static void ask(struct child *guest, const char *command)
{
	child_ask(guest, command, seed * nr_guests + (guest - guests));
}

/* All guests work at once. Return the last one's figures. */
static const char *ask_all(const char *command)
{
	const char *figures = "";
	int i;

	for (i = 0; i < nr_guests; i++)
		ask(&guests[i], command);
	for (i = 0; i < nr_guests; i++)
		figures = child_answer(&guests[i]);
	return figures;
}

/*
 * The room shrinks in steps while the guests work. A limit that came at once
 * would evict pages of which none is aged. They then work twice as long again,
 * as reclaim takes that long to reach the last of their huge pages.
 */
static void warm_up(void)
{
	long step = (cg_read_long(memcg, "memory.current") - limit) / SHRINK_STEPS;
	int round;

	TEST_ASSERT(step > 0, "The guests fit within the limit");
	for (round = 1; round <= WARM_ROUNDS; round++) {
		if (round <= SHRINK_STEPS && host_is_short)
			room_take_from_host(NULL, step / getpagesize());
		else if (round <= SHRINK_STEPS)
			set_limit(limit + (SHRINK_STEPS - round) * step);
		ask_all(strdup_printf("%s %d", warm, round));
	}
}

/* The guests get ready at ease and warm up. Only the work that follows is measured. */
static void run_work(void)
{
	const char *figures;
	u64 start;
	int i;

	for (i = 0; i < nr_guests; i++)
		boot(&guests[i]);

	meter_stop();
	if (prepare)
		ask_all(prepare);
	warm_up();
	meter_restart();

	start = host_now();
	figures = ask_all(work);
	printf("bench: time_ms=%.3f%s", ms_since(start), figures);
}

/* Add up a VMM's swap, and that of its guest: the mapping that holds the most. */
static void count_swap(pid_t vmm, long *all_kib, long *guest_kib)
{
	FILE *smaps = fopen(strdup_printf("/proc/%d/smaps", vmm), "r");
	long resident = 0, swap, most = 0, swap_of_most = 0;
	char line[PATH_MAX];

	TEST_ASSERT(smaps, "Cannot read the smaps of process %d", vmm);
	while (fgets(line, sizeof(line), smaps)) {
		if (sscanf(line, "Rss: %ld", &resident) == 1 ||
		    sscanf(line, "Swap: %ld", &swap) != 1)
			continue;

		*all_kib += swap;
		if (resident + swap > most) {
			most = resident + swap;
			swap_of_most = swap;
		}
	}
	fclose(smaps);
	*guest_kib += swap_of_most;
}

/* These show whether the guests were large enough, and what is left of their huge pages. */
static void print_memory(void)
{
	long all_kib = 0, guest_kib = 0;
	int i;

	for (i = 0; i < nr_guests; i++)
		count_swap(guests[i].pid, &all_kib, &guest_kib);

	printf(" room_mib=%.1f", (double)cg_read_long(memcg, "memory.current") / SZ_1M);
	printf(" huge_mib=%ld", cg_read_key_long(memcg, "memory.stat", "anon_thp ") / SZ_1M);
	printf(" vmm_swap_percent=%.1f", all_kib ? 100.0 * (all_kib - guest_kib) / all_kib : 0);
	if (huge_kernel_watches())
		printf(" watches=1");
}

static void run_program(void)
{
	u64 start;

	set_limit(limit);
	start = host_now();
	child_start(guests, memcg, program);
	child_finish(guests);
	printf("bench: time_ms=%.3f", ms_since(start));
}

/*
 * A guest reports its free pages in passes, REPORT_SECONDS apart. A pass takes
 * REPORT_MIB or a sixteenth of them, whichever is more, and the first one can
 * start before all are free. The guest's size is QEMU's "-m".
 */
static int idle_seconds(void)
{
	char **arg = program;
	int passes;

	while (*arg && strcmp(*arg, "-m"))
		arg++;
	TEST_ASSERT(arg[0] && arg[1], "%s has no -m MIB", program[0]);

	passes = DIV_ROUND_UP(atoi_positive("The guest's size", arg[1]), REPORT_MIB);
	return min(max(passes, 2), REPORT_MAX_PASSES) * REPORT_SECONDS + 1;
}

/* Add guests, each of which works and then idles, until the host swaps. */
static void run_density(void)
{
	int fit, idle = idle_seconds();
	long held = 0;

	set_limit(limit);
	for (fit = 0;; fit++) {
		TEST_ASSERT(fit < nr_guests, "%d guests did not make the host swap", fit);
		boot(&guests[fit]);
		ask(&guests[fit], work);
		child_answer(&guests[fit]);
		if (cg_read_long(memcg, "memory.swap.peak") > 0)
			break;
		sleep(idle);
		held = cg_read_long(memcg, "memory.current");
	}

	TEST_ASSERT(fit, "Not one guest fits");
	printf("bench: fit=%d held_mib=%.2f", fit, held / 1048576.0 / fit);
}

/* Sleep, write a block, and note how much longer than the sleep that took. */
static void *write_blocks(void *unused)
{
	int fd = open_path_or_exit(disk, O_WRONLY | O_DIRECT);
	struct sched_param priority = { .sched_priority = 1 };
	size_t size = getpagesize();
	char *block = aligned_alloc(size, size);
	u64 due, late, n;

	/* So that only a kernel that cannot be preempted holds this thread up. */
	TEST_ASSERT(!pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority),
		    "Cannot become a real-time thread");
	TEST_ASSERT(block, "Out of memory");
	memset(block, 0, size);

	for (n = 0; !READ_ONCE(stop_io); n++) {
		block[0] = n | 1;
		due = host_now() + IO_PERIOD_US * 1000;
		usleep(IO_PERIOD_US);
		TEST_ASSERT(pwrite(fd, block, size, n % IO_BLOCKS * size) == size,
			    "Cannot write to %s", disk);
		late = host_now() - due;
		if (late > READ_ONCE(worst_io))
			WRITE_ONCE(worst_io, late);
	}

	free(block);
	close(fd);
	return NULL;
}

/*
 * An exit waits for grace periods, which end on a tick. A kernel that finishes
 * the work sooner would only wait longer, unless the kill has a fixed place in
 * the tick. Each seed has its own, spread by the golden ratio.
 */
static u64 time_to_kill(void)
{
	u64 tick = host_tick();

	return (host_now() + SETTLE_NS) / tick * tick + seed * 618 % 1000 * tick / 1000;
}

static long cpu_us(void)
{
	return cg_read_key_long(memcg, "cpu.stat", "usage_usec ");
}

/* Kill a guest that has filled its memory, on the CPU of a thread that does I/O. */
static void run_teardown(void)
{
	pthread_t writer;
	u64 start;
	long cpu;

	pin_self_to_any_cpu();
	boot(guests);
	set_limit(limit);
	ask(guests, work);
	child_answer(guests);

	start = time_to_kill();
	host_sleep_until(start - 2 * IO_BLOCKS * IO_PERIOD_US * 1000);
	TEST_ASSERT(!pthread_create(&writer, NULL, write_blocks, NULL), "pthread_create() failed");
	host_sleep_until(start);
	cpu = cpu_us();
	WRITE_ONCE(worst_io, 0);

	start = host_now();
	child_kill(guests);
	printf("bench: time_ms=%.3f", ms_since(start));

	WRITE_ONCE(stop_io, true);
	pthread_join(writer, NULL);
	printf(" exit_cpu_ms=%.3f stall_ms=%.3f", (cpu_us() - cpu) / 1e3, worst_io / 1e6);
}

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	{ "work", run_work },
	{ "program", run_program },
	{ "density", run_density },
	{ "teardown", run_teardown },
};

static void help(const char *name)
{
	fprintf(stderr,
		"usage: %s -c MEMCG -l LIMIT [options] work|program|density|teardown PROGRAM...\n"
		"  -d DEVICE  teardown: the block device to overwrite\n"
		"  -k         work: set no limit, and lock the rest of the host's memory\n"
		"  -n GUESTS  how many; for density, at most\n"
		"  -p COMMAND what each guest does first, untimed\n"
		"  -s SEED    of the guests' data\n"
		"  -u COMMAND work: what each guest does to warm up, given the number of the round\n"
		"  -w COMMAND what each guest does\n", name);
	exit(KSFT_FAIL);
}

int main(int argc, char *argv[])
{
	pthread_t flusher;
	int opt, shape, i;

	while ((opt = getopt(argc, argv, "+c:d:kl:n:p:s:u:w:")) != -1) {
		if (opt == 'c')
			memcg = optarg;
		else if (opt == 'd')
			disk = optarg;
		else if (opt == 'k')
			host_is_short = true;
		else if (opt == 'l')
			limit = parse_size(optarg);
		else if (opt == 'n')
			nr_guests = atoi_positive("The number of guests", optarg);
		else if (opt == 'p')
			prepare = optarg;
		else if (opt == 's')
			seed = atoi_non_negative("The seed", optarg);
		else if (opt == 'u')
			warm = optarg;
		else if (opt == 'w')
			work = optarg;
		else
			help(argv[0]);
	}
	if (!memcg || !limit || argc - optind < 2)
		help(argv[0]);
	for (shape = 0; strcmp(argv[optind], shapes[shape].name);) {
		if (++shape == ARRAY_SIZE(shapes))
			help(argv[0]);
	}
	if ((!work && shapes[shape].run != run_program) ||
	    (shapes[shape].run == run_work ? !warm : host_is_short) ||
	    (!disk && shapes[shape].run == run_teardown))
		help(argv[0]);

	program = argv + optind + 1;
	guests = calloc(nr_guests, sizeof(*guests));
	TEST_ASSERT(guests, "Out of memory");
	signal(SIGPIPE, SIG_IGN);

	if (!(host_lru_gen() & LRU_GEN_ENABLED))
		TEST_ASSERT(!pthread_create(&flusher, NULL, flush_stats, NULL),
			    "pthread_create() failed");

	meter_start(memcg, host_is_short);
	shapes[shape].run();
	meter_stop();
	if (shapes[shape].run == run_work)
		print_memory();
	for (i = 0; i < nr_guests; i++)
		child_kill(&guests[i]);
	meter_print();
	printf("\n");
	return KSFT_PASS;
}
