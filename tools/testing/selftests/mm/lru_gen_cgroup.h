/* SPDX-License-Identifier: GPL-2.0 */
/* Run a workload in a cgroup of its own, under chosen features of MGLRU. */
#ifndef SELFTEST_MM_LRU_GEN_CGROUP_H
#define SELFTEST_MM_LRU_GEN_CGROUP_H

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "kselftest.h"

#define LRU_GEN_ENABLED		"/sys/kernel/mm/lru_gen/enabled"
#define LRU_GEN_CORE		0x1
#define LRU_GEN_MM_WALK		0x2

#define CLEAR_SOFT_DIRTY	4

static char cgroup[PATH_MAX - NAME_MAX];
static size_t page_size;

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

static inline void flush_tlb(void)
{
	/*
	 * Aging flushes no TLB, and a TLB hit sets no accessed bit. Clearing
	 * the soft-dirty bits flushes it, and leaves the accessed bits alone.
	 */
	if (!write_long("/proc/self/clear_refs", CLEAR_SOFT_DIRTY))
		ksft_exit_fail_perror("clear_refs");
}

static char *populate(size_t nr_pages)
{
	char *mem = mmap(NULL, nr_pages * page_size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mem == MAP_FAILED)
		ksft_exit_fail_perror("mmap");
	madvise(mem, nr_pages * page_size, MADV_NOHUGEPAGE);

	for (size_t i = 0; i < nr_pages; i++)
		mem[i * page_size] = 1;
	return mem;
}

/* Has a child run @workload, which fills in the @size bytes of @result. */
static bool run_in_cgroup(long caps, void (*workload)(const void *arg, void *result),
			  const void *arg, void *result, size_t size)
{
	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	long old_caps = read_long(LRU_GEN_ENABLED, "");
	int status = -1;
	pid_t pid;

	if (shared == MAP_FAILED || mkdir(cgroup, 0755))
		ksft_exit_fail_perror("setup");

	fflush(stdout);
	pid = write_long(LRU_GEN_ENABLED, caps) ? fork() : -1;
	if (!pid) {
		if (!write_long(cgroup_file("cgroup.procs"), getpid()))
			ksft_exit_fail_perror("cgroup.procs");
		workload(arg, shared);
		_exit(0);
	}
	if (pid > 0)
		waitpid(pid, &status, 0);
	rmdir(cgroup);

	memcpy(result, shared, size);
	munmap(shared, size);
	return write_long(LRU_GEN_ENABLED, old_caps) && !status;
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

	snprintf(cgroup, sizeof(cgroup), "%s/lru_gen.%d", mnt->mnt_dir, getpid());
	endmntent(mounts);

	if (mkdir(cgroup, 0755))
		ksft_exit_skip("can't create %s: %s\n", cgroup, strerror(errno));
	has_memory = !access(cgroup_file("memory.reclaim"), W_OK);
	rmdir(cgroup);

	if (!has_memory)
		ksft_exit_skip("the memory controller is not enabled\n");
}

/* Skips unless a workload of @nr_pages can run. */
static void require_lru_gen(size_t nr_pages)
{
	struct sysinfo info;

	page_size = getpagesize();

	if (access(LRU_GEN_ENABLED, W_OK))
		ksft_exit_skip("needs CONFIG_LRU_GEN and root\n");
	if (sysinfo(&info) || (double)info.freeswap * info.mem_unit < nr_pages * page_size)
		ksft_exit_skip("needs %zu MiB of free swap\n", nr_pages * page_size >> 20);
	find_cgroup();
}

#endif /* SELFTEST_MM_LRU_GEN_CGROUP_H */
