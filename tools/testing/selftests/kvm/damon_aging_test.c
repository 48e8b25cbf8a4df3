// SPDX-License-Identifier: GPL-2.0-only
/*
 * DAMON samples a random byte of a region.  Check that it then ages and tests
 * the guest's mappings of the page that holds the byte: all of that page, and
 * nothing of the next.
 */
#include <linux/sizes.h>

#include "aging_check.h"
#include "cgroup_util.h"

#define KDAMONDS	"/sys/kernel/mm/damon/admin/kdamonds"
#define KDAMOND		KDAMONDS "/0"
#define CONTEXT		KDAMOND "/contexts/0"
#define TARGET		CONTEXT "/targets/0"
#define SCHEME		CONTEXT "/schemes/0"

#define SAMPLE_US	5000
#define IDLE_SAMPLES	10
#define MAX_SAMPLES	500

static bool damon_is_ours;

static void set(const char *dir, const char *file, long value)
{
	TEST_ASSERT(!cg_write_numeric(dir, file, value), "Failed to write %s/%s", dir, file);
}

static void remove_kdamond(void)
{
	if (!damon_is_ours)
		return;

	cg_write(KDAMOND, "state", "off");
	cg_write(KDAMONDS, "nr_kdamonds", "0");
}

/* Monitor the first page of @mem, and count the samples that find it accessed. */
static void start_kdamond(struct aging_mem *mem)
{
	int ret;

	set(KDAMONDS, "nr_kdamonds", 1);
	set(KDAMOND, "contexts/nr_contexts", 1);
	AGING_REQUIRE(!cg_read_strstr(CONTEXT, "avail_operations", "fvaddr"),
		      "needs CONFIG_DAMON_VADDR");
	TEST_ASSERT(!cg_write(CONTEXT, "operations", "fvaddr"), "Failed to select fvaddr");
	set(CONTEXT, "monitoring_attrs/intervals/sample_us", SAMPLE_US);
	set(CONTEXT, "monitoring_attrs/intervals/aggr_us", SAMPLE_US);

	set(CONTEXT, "targets/nr_targets", 1);
	set(TARGET, "pid_target", getpid());
	set(TARGET, "regions/nr_regions", 1);
	set(TARGET, "regions/0/start", (long)mem->base);
	set(TARGET, "regions/0/end", (long)mem->base + getpagesize());

	/* A new scheme's action is to keep statistics. */
	set(CONTEXT, "schemes/nr_schemes", 1);
	set(SCHEME, "access_pattern/sz/max", INT_MAX);
	set(SCHEME, "access_pattern/nr_accesses/min", 1);
	set(SCHEME, "access_pattern/nr_accesses/max", INT_MAX);
	set(SCHEME, "access_pattern/age/max", INT_MAX);

	ret = cg_write(KDAMOND, "state", "on");
	AGING_REQUIRE(ret != -EBUSY, "DAMON is in use");
	TEST_ASSERT(!ret, "Failed to start DAMON: %d", ret);
}

/* kdamond serves the command between two samples, so this waits for one. */
static long nr_samples_accessed(void)
{
	int ret;

	/* kdamond may still hold the lock from the last command. */
	while ((ret = cg_write(KDAMOND, "state", "update_schemes_stats")) == -EBUSY)
		usleep(100);

	TEST_ASSERT(!ret, "DAMON has stopped");
	return cg_read_long(SCHEME, "stats/nr_tried");
}

static void expect_idle_samples(void)
{
	int i;

	for (i = 0; i < IDLE_SAMPLES; i++)
		TEST_ASSERT(!nr_samples_accessed(), "DAMON found an idle page accessed");
}

/* Two folios, in a memslot so misaligned that KVM maps them with base pages. */
static struct aging_mem *create_mem(bool thp)
{
	int i, nr = thp ? aging_table_pages() : 1;
	struct aging_mem *mem;

	AGING_REQUIRE(damon_is_ours, "needs CONFIG_DAMON_SYSFS, with no kdamond set up");
	AGING_REQUIRE((u64)nr * getpagesize() <= SZ_32M, "THPs are larger than 32 MiB");

	mem = aging_mem_create(2 * nr, 0, false);
	for (i = 0; i < mem->nr_pages; i++)
		mem->pages[i].order = __builtin_ctz(nr);

	aging_mem_add_slot(mem, aging_mem_add_vm(mem, AGING_VM_PLAIN), 0, mem->nr_pages, 1);
	aging_mem_start(mem);
	aging_mem_populate(mem);
	aging_mem_cool(mem);
	return mem;
}

/* The second folio is hot, and DAMON watches the first. */
static void test_neighbour(const void *thp)
{
	struct aging_mem *mem = create_mem(thp);

	mem->pages[mem->nr_pages / 2].hot = true;
	aging_flush_tlbs(mem);
	aging_touch_hot(mem);

	start_kdamond(mem);
	expect_idle_samples();
	remove_kdamond();

	aging_expect_accessed(mem);
}

/* The guest uses the last page of the first folio, and DAMON watches its first. */
static void test_tail(const void *thp)
{
	struct aging_mem *mem = create_mem(thp);
	int i;

	start_kdamond(mem);
	expect_idle_samples();

	/* An access counts only if it falls within a sample, so keep trying. */
	mem->pages[mem->nr_pages / 2 - 1].hot = true;
	for (i = 0; i < MAX_SAMPLES; i++) {
		usleep(SAMPLE_US / 4);
		aging_flush_tlbs(mem);
		aging_touch_hot(mem);

		if (nr_samples_accessed() > 0)
			return;
	}
	TEST_FAIL("DAMON saw no access in %d samples", MAX_SAMPLES);
}

int main(void)
{
	/* The handler runs after each case, and at the end in case one was killed. */
	damon_is_ours = !cg_read_long(KDAMONDS, "nr_kdamonds");
	atexit(remove_kdamond);

	aging_add_case(test_neighbour, (void *)false, "damon/spares_next_page");
	aging_add_case(test_neighbour, (void *)true, "damon/spares_next_thp");
	aging_add_case(test_tail, (void *)false, "damon/sees_page");
	aging_add_case(test_tail, (void *)true, "damon/sees_thp_tail");
	aging_run_cases("*");
}
