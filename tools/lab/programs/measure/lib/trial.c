// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run one workload in a new memcg, and count what it costs the host. An OOM
 * kill, a lost write or a hang is a result, after which the host is usable.
 *
 * The time is that of the whole host, which has to have one CPU and nothing
 * else to do. It includes kswapd, the flusher and any throttling. The other
 * figures are the whole host's too, as Linux 6.12 keeps few of them by memcg.
 *
 * A disk answers in the real time of the machine, so the waits for it are left
 * out. While a host that counts instructions is idle, its clock leaps from one
 * timer to the next, and reclaim's timeouts would expire before the disk could
 * answer. So a process of the lowest priority keeps the CPU busy, and its time
 * is subtracted. That also drops any other sleep from such a trial's time.
 *
 * The file is a zram device of its own, with no file system.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "../../lib/host.h"
#include "../../lib/knob.h"
#include "../../lib/room.h"
#include "trial.h"

/* By the host's clock. The longest trial takes a few seconds. */
#define HUNG_SECONDS		120
#define MAX_CHILD_MEMCGS	2
#define MAX_FILE_FACTOR		4
#define READ_AHEAD_PAGES	32

/* This outlives the process that runs the shape. */
static struct {
	struct trial_result result;
	char child_memcgs[MAX_CHILD_MEMCGS][PATH_MAX];
	int nr_child_memcgs;
} *shared;

static const struct trial *trial;
static char root[PATH_MAX], *memcg, *swap_device;
static int file_device;
static pid_t spinner;

static long bytes(int percent)
{
	return trial->nr_pages * percent / 100 * getpagesize();
}

static void set_limit(const char *name, long value)
{
	TEST_ASSERT(!cg_write_numeric(memcg, name, value), "Cannot set %s", name);
}

void trial_ignore_sleeps(void)
{
	if (spinner)
		return;

	spinner = fork();
	TEST_ASSERT(spinner >= 0, "fork() failed");
	if (spinner)
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	TEST_ASSERT(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param) {}),
		    "Cannot get the lowest priority");
	for (;;)
		;
}

const char *trial_memcg(void)
{
	return memcg;
}

const char *trial_child_memcg(const char *name)
{
	char *path = shared->child_memcgs[shared->nr_child_memcgs];

	TEST_ASSERT(shared->nr_child_memcgs++ < MAX_CHILD_MEMCGS, "Too many memcgs");
	snprintf(path, PATH_MAX, "%s/%s", memcg, name);
	TEST_ASSERT(!cg_write(memcg, "cgroup.subtree_control", "+memory") && !cg_create(path),
		    "Cannot create %s", path);
	return path;
}

void trial_create_file(size_t nr_pages, size_t nr_filled, bool read_ahead)
{
	knob_write(strdup_printf("/sys/block/zram%d/queue/read_ahead_kb", file_device), "%d",
		   read_ahead ? READ_AHEAD_PAGES * getpagesize() / 1024 : 0);
	tenants_create_file(open_path_or_exit(strdup_printf("/dev/zram%d", file_device),
					      O_RDWR | O_EXCL), nr_pages, nr_filled);
}

void trial_reclaim(long nr_pages)
{
	host_flush_stats(memcg);
	cg_write_numeric(memcg, "memory.reclaim", nr_pages * getpagesize());
}

void trial_limit(size_t nr_resident)
{
	long room = bytes(trial->room_percent);
	long excess = cg_read_long(memcg, "memory.current") - room;

	if (trial->limit == LIMIT_KSWAPD) {
		room_take_from_host(root, (long)nr_resident - room / getpagesize());
		return;
	}

	/* A write to memory.max would kill after a few tries. */
	if (excess > 0)
		trial_reclaim(excess / getpagesize());
	set_limit(trial->limit == LIMIT_HIGH ? "memory.high" : "memory.max", room);
}

static long working_time(void)
{
	struct timespec spun = {};
	clockid_t clock;

	TEST_ASSERT(!spinner ||
		    (!clock_getcpuclockid(spinner, &clock) && !clock_gettime(clock, &spun)),
		    "Cannot read the idle process's clock");
	return host_now() - timespec_to_ns(spun);
}

/* The second call leaves the differences. */
static void read_counters(struct trial_result *r)
{
	r->page_ins = host_page_ins() - r->page_ins;
	block_count(swap_device, &r->swap);
}

/* A disk counts a request when it has ended. */
static void wait_for_swap_device(void)
{
	char text[64];
	int reads, writes;

	while (!cg_read(swap_device, "inflight", text, sizeof(text)) &&
	       sscanf(text, "%d %d", &reads, &writes) == 2 && reads + writes)
		usleep(1000);
}

void trial_count(void)
{
	wait_for_swap_device();
	read_counters(&shared->result);
	shared->result.time_ns = working_time();
}

static void __noreturn run_shape(void)
{
	struct trial_result *r = &shared->result;

	alarm(HUNG_SECONDS);
	srand48(trial->seed);
	if (trial->swap_percent)
		set_limit("memory.swap.max", bytes(trial->swap_percent));
	if (!block_is_zram(swap_device))
		trial_ignore_sleeps();

	trial->shape(trial);

	TEST_ASSERT(r->time_ns, "The shape counted nothing");
	r->time_ns = working_time() - r->time_ns;
	wait_for_swap_device();
	read_counters(r);
	r->pages_in_swap = cg_read_long(memcg, "memory.swap.current") / getpagesize();

	room_give_back(memcg);
	set_limit("memory.high", LONG_MAX);
	tenants_finish();
	exit(KSFT_PASS);
}

static void prepare_host(void)
{
	__TEST_REQUIRE(!cg_find_unified_root(root, sizeof(root), NULL), "cgroup2 is not mounted");
	swap_device = block_swap_device();
	pin_self_to_any_cpu();

	knob_set("/proc/sys/vm/swappiness", strdup_printf("%d", trial->swappiness));
	/* A vCPU that polls while it waits for a disk would count as work. */
	knob_set("/sys/module/kvm/parameters/halt_poll_ns", "0");

	memcg = cg_name_indexed(root, "trial", getpid());
	TEST_ASSERT(!cg_create(memcg), "Cannot create %s", memcg);
	file_device = block_add_zram(bytes(100 * MAX_FILE_FACTOR));
}

/* The tenants die with the shape's process, and are then this one's to wait for. */
static void clean_up(void)
{
	while (wait(NULL) > 0)
		;
	block_remove_zram(file_device);
	while (shared->nr_child_memcgs--)
		cg_destroy(shared->child_memcgs[shared->nr_child_memcgs]);
	TEST_ASSERT(!cg_destroy(memcg), "Cannot remove %s", memcg);
}

/* Count the warnings in the rest of the kernel's log, and repeat it from the first one on. */
static void count_warnings(int log, struct trial_result *result)
{
	char record[2048];
	ssize_t length;

	while ((length = read(log, record, sizeof(record) - 1)) > 0) {
		record[length] = '\0';
		if (strstr(record, "WARNING:"))
			result->warnings++;
		if (strstr(record, "page allocation failure"))
			result->failed_allocations++;
		if (result->warnings || result->failed_allocations)
			fprintf(stderr, "# %s", record);
	}
}

struct trial_result trial_run(const struct trial *wanted)
{
	int log = open_path_or_exit("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	long earlier_kills = knob_vmstat("oom_kill");
	struct trial_result result;
	int status;
	pid_t pid;

	trial = wanted;
	shared = kvm_mmap(sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	/* QEMU's radix MMU can miss a store's dirty bit, and kswapd would then drop the result. */
	TEST_ASSERT(!mlock(shared, sizeof(*shared)), "mlock() failed");
	prepare_host();
	lseek(log, 0, SEEK_END);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	fflush(stdout);
	pid = fork();
	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid)
		run_shape();
	TEST_ASSERT(waitpid(pid, &status, 0) == pid, "waitpid() failed");
	clean_up();

	result = shared->result;
	result.oom_kills = knob_vmstat("oom_kill") - earlier_kills;
	count_warnings(log, &result);
	result.lost_write = WIFEXITED(status) && WEXITSTATUS(status) == TENANT_LOST_WRITE;
	result.hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
	TEST_ASSERT(!status || !trial_completed(&result), "The workload ended with status %#x",
		    status);

	close(log);
	kvm_munmap(shared, sizeof(*shared));
	return result;
}
