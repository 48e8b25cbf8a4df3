// SPDX-License-Identifier: GPL-2.0
/*
 * Check that MGLRU tells hot pages from use-once pages when it finds accessed
 * bits only through the rmap, as it does without a hardware accessed bit.
 *
 * Needs root, swap, and cgroup v2 with the memory controller.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "kselftest.h"

#define LRU_GEN_ENABLED	"/sys/kernel/mm/lru_gen/enabled"
#define LRU_GEN_CORE	0x1

#define NR_PAGES	3072
#define HOT_STRIDE	3
#define NR_COLD		(NR_PAGES - NR_PAGES / HOT_STRIDE)
#define STEP_PAGES	(NR_PAGES / 32)
#define NR_STEPS	16
/* While all pages are young, no LRU can tell which of them will stay so. */
#define WARMUP_STEPS	4

#define PM_PRESENT	(1ULL << 63)
#define CLEAR_SOFT_DIRTY 4

static const struct scenario {
	const char *name;
	/* The cold pages are used once, rather than not at all. */
	bool use_once;
	/* Unlike direct reclaim, memory.reclaim promotes without the LRU lock. */
	bool proactive;
} scenarios[] = {
	{ "idle, memory.reclaim", false, true },
	{ "idle, memory.high", false, false },
	{ "use-once, memory.reclaim", true, true },
	{ "use-once, memory.high", true, false },
};

/* Filled in by the child, which runs in a cgroup of its own. */
struct outcome {
	long hot_evicted;
	long cold_evicted;
	long cold_left;
	long scanned;
};

static char cgroup[PATH_MAX - NAME_MAX];
static size_t page_size;
static char *mem;

static bool write_long(const char *path, long val)
{
	int fd = open(path, O_WRONLY);
	bool ok = fd >= 0 && dprintf(fd, "%ld", val) > 0;

	if (fd >= 0)
		close(fd);
	return ok;
}

static const char *cgroup_file(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroup, name);
	return path;
}

/* Returns the number after @key at the start of a line of @path, or -1. */
static long read_long(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	char line[128];
	long val = -1;

	if (!file)
		return -1;

	while (val < 0 && fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key)))
			val = strtol(line + strlen(key), NULL, 0);
	}

	fclose(file);
	return val;
}

static long memory_stat(const char *key)
{
	long val = read_long(cgroup_file("memory.stat"), key);

	if (val < 0)
		ksft_exit_fail_msg("no '%s' in memory.stat\n", key);
	return val;
}

static bool is_hot(int page)
{
	return page % HOT_STRIDE == 0;
}

static void touch(bool hot)
{
	/*
	 * Aging flushes no TLB, and a TLB hit sets no accessed bit. Clearing
	 * the soft-dirty bits flushes it, and leaves the accessed bits alone.
	 */
	if (!write_long("/proc/self/clear_refs", CLEAR_SOFT_DIRTY))
		ksft_exit_fail_perror("clear_refs");

	for (int i = 0; i < NR_PAGES; i++) {
		if (is_hot(i) == hot)
			mem[i * page_size]++;
	}
}

static long count_present(bool hot)
{
	static uint64_t entries[NR_PAGES];
	int fd = open("/proc/self/pagemap", O_RDONLY);
	long nr = 0;

	if (pread(fd, entries, sizeof(entries),
		  (uintptr_t)mem / page_size * sizeof(entries[0])) != sizeof(entries))
		ksft_exit_fail_perror("pagemap");
	close(fd);

	for (int i = 0; i < NR_PAGES; i++)
		nr += is_hot(i) == hot && (entries[i] & PM_PRESENT);
	return nr;
}

/* Takes one step's worth of pages, which should bring the usage down to @limit. */
static void take_step(bool proactive, long limit)
{
	bool ok;

	/* Falling short is no error here: the counts will show it. */
	if (proactive)
		ok = write_long(cgroup_file("memory.reclaim"), STEP_PAGES * page_size) ||
		     errno == EAGAIN;
	else
		ok = write_long(cgroup_file("memory.high"), limit) &&
		     write_long(cgroup_file("memory.high"), LONG_MAX);
	if (!ok)
		ksft_exit_fail_perror("reclaim");
}

static void run_workload(const struct scenario *scenario, struct outcome *out)
{
	const size_t size = NR_PAGES * page_size;
	long limit;

	if (!write_long(cgroup_file("cgroup.procs"), getpid()))
		ksft_exit_fail_perror("cgroup.procs");

	mem = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mem == MAP_FAILED)
		ksft_exit_fail_perror("mmap");
	madvise(mem, size, MADV_NOHUGEPAGE);

	for (int i = 0; i < NR_PAGES; i++)
		mem[i * page_size] = 1;

	/* Forget the page faults, as a long idle time would. */
	if (madvise(mem, size, MADV_COLD))
		ksft_exit_fail_perror("MADV_COLD");

	if (scenario->use_once)
		touch(false);

	limit = read_long(cgroup_file("memory.current"), "");

	for (int step = 0; step < NR_STEPS; step++) {
		long hot, cold;

		touch(true);
		hot = count_present(true);
		cold = count_present(false);

		limit -= STEP_PAGES * page_size;
		take_step(scenario->proactive, limit);

		if (step >= WARMUP_STEPS) {
			out->hot_evicted += hot - count_present(true);
			out->cold_evicted += cold - count_present(false);
		}
	}

	out->cold_left = count_present(false);
	out->scanned = memory_stat("pgscan ") + memory_stat("pgrefill ");
}

static bool measure(const struct scenario *scenario, long caps, struct outcome *out)
{
	int status = -1;
	pid_t pid;

	if (!write_long(LRU_GEN_ENABLED, caps) || mkdir(cgroup, 0755)) {
		ksft_perror("setup");
		return false;
	}

	fflush(stdout);
	pid = fork();
	if (!pid) {
		memset(out, 0, sizeof(*out));
		run_workload(scenario, out);
		_exit(0);
	}
	if (pid > 0)
		waitpid(pid, &status, 0);
	rmdir(cgroup);

	ksft_print_msg("%s: evicted %ld hot and %ld cold, left %ld of %d cold, scanned %ld\n",
		       caps ? "MGLRU" : "classic LRU", out->hot_evicted, out->cold_evicted,
		       out->cold_left, NR_COLD, out->scanned);
	return !status;
}

static void test_scenario(const struct scenario *scenario, struct outcome *mglru,
			  struct outcome *classic)
{
	bool ran = measure(scenario, LRU_GEN_CORE, mglru) && measure(scenario, 0, classic);

	ksft_test_result(ran && mglru->hot_evicted * 99 <= mglru->cold_evicted,
			 "%s: hot pages stay\n", scenario->name);
	ksft_test_result(ran && NR_COLD - mglru->cold_left >= NR_STEPS * STEP_PAGES * 9 / 10,
			 "%s: cold pages go\n", scenario->name);
	ksft_test_result(ran && mglru->scanned <= classic->scanned * 5 / 4,
			 "%s: scans little more than the classic LRU\n", scenario->name);
}

static void find_cgroup(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	struct mntent *mnt = NULL;
	bool has_memory;

	while (mounts && (mnt = getmntent(mounts)) && strcmp(mnt->mnt_type, "cgroup2"))
		;
	if (!mnt)
		ksft_exit_skip("cgroup v2 is not mounted\n");

	snprintf(cgroup, sizeof(cgroup), "%s/lru_gen_look_around.%d", mnt->mnt_dir, getpid());
	endmntent(mounts);

	if (mkdir(cgroup, 0755))
		ksft_exit_skip("can't create %s: %s\n", cgroup, strerror(errno));
	has_memory = !access(cgroup_file("memory.reclaim"), W_OK);
	rmdir(cgroup);

	if (!has_memory)
		ksft_exit_skip("the memory controller is not enabled\n");
}

int main(void)
{
	long caps = read_long(LRU_GEN_ENABLED, "");
	struct outcome *outcomes;
	struct sysinfo info;

	ksft_print_header();
	page_size = getpagesize();

	if (caps < 0 || access(LRU_GEN_ENABLED, W_OK))
		ksft_exit_skip("needs CONFIG_LRU_GEN and root\n");
	if (sysinfo(&info) || (uint64_t)info.freeswap * info.mem_unit < NR_PAGES * page_size)
		ksft_exit_skip("needs %zu MiB of free swap\n", NR_PAGES * page_size >> 20);
	find_cgroup();

	outcomes = mmap(NULL, 2 * sizeof(*outcomes), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (outcomes == MAP_FAILED)
		ksft_exit_fail_perror("mmap");

	ksft_set_plan(3 * ARRAY_SIZE(scenarios));
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
		test_scenario(&scenarios[i], &outcomes[0], &outcomes[1]);

	if (!write_long(LRU_GEN_ENABLED, caps))
		ksft_exit_fail_perror(LRU_GEN_ENABLED);
	ksft_finished();
}
