// SPDX-License-Identifier: GPL-2.0-only
/* What kvm_mem measures and takes, in a guest with a known hot quarter. */
#include <linux/sizes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "page_util.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "../lib/tool.h"
#include "lib/scenario.h"

#define WSS		"kvm_mem wss --json --seconds 1 $PPID"
#define RECLAIM		"kvm_mem reclaim --json --idle 1 $PPID"

enum { THP = 1, SHMEM = 2, AGING = 4, CLASSIC = 8 };

static struct aging_vm *vm;
static struct tool tool, other;
static char *mem;
static size_t size;
static int nr_pages, folio_pages = 1;

/* The guest reads the folios whose number, modulo 4, is a bit of this. */
static atomic_int hot_mask = 1;
static atomic_long laps;

static bool is_hot(int page, int mask)
{
	return mask >> page / folio_pages % 4 & 1;
}

static void *run_guest(void *unused)
{
	int page, mask;

	for (;; laps++) {
		mask = hot_mask;
		for (page = 0; page < nr_pages; page++) {
			if (is_hot(page, mask))
				aging_vcpu_access(vm->vcpus, AGING_GPA_BASE + (u64)page * getpagesize(),
						  1, 1);
		}
		aging_vcpu_sync(vm->vcpus);
		usleep(100 * 1000);
	}
	return NULL;
}

static void use(int mask)
{
	long until = laps + 2;

	hot_mask = mask;
	while (laps < until)
		usleep(10 * 1000);
}

/* Of the pages that @mask selects, in percent. */
static double resident(int mask)
{
	u64 *entries = calloc(nr_pages, sizeof(*entries));
	int page, all = 0, present = 0;

	TEST_ASSERT(entries, "Out of memory");
	pagemap_read(mem, nr_pages, entries);
	for (page = 0; page < nr_pages; page++) {
		all += is_hot(page, mask);
		present += is_hot(page, mask) && (entries[page] & PAGEMAP_PRESENT);
	}
	free(entries);
	return 100.0 * present / all;
}

/*
 * Without a table walk, MGLRU reads accessed bits only when it evicts. It must
 * stop while there are cold pages, or it would take hot ones itself.
 */
static void *run_aging(void *unused)
{
	for (;;) {
		if (host_walks_page_tables())
			host_age(aging_memcgs[0].path);
		else if (resident(0xe) > 50)
			aging_reclaim(0, 8);
		usleep(50 * 1000);
	}
	return NULL;
}

static void start(long flags)
{
	size_t align = thp_configured() ? get_trans_hugepagesz() : getpagesize();
	pthread_t thread;

	aging_require_swap();
	if (flags & CLASSIC)
		aging_set_features(0);

	/* This process's own pages, and a batch in reclaim, must be within the tolerance. */
	size = max_t(size_t, SZ_32M, (flags & AGING ? 4096L : 2048L) * getpagesize());
	nr_pages = size / getpagesize();
	AGING_REQUIRE(align <= size / 16, "needs huge pages of at most %zu MiB", size >> 24);

	/* kvm_mem works on aligned pieces of 4096 pages. */
	mem = align_ptr_up(map_memory(2 * size, flags & SHMEM), size);
	vm = create_vm(mem, size, 1);
	if (flags & THP) {
		kvm_madvise(mem, size, MADV_HUGEPAGE);
		/* Before 6.13, a write that follows a read gets a base page. */
		kvm_madvise(mem, size, MADV_POPULATE_WRITE);
		folio_pages = align / getpagesize();
	}

	access_pages(vm, 0, nr_pages, 0, 1);
	/* Take the last few pages out of this CPU's LRU batch. */
	kvm_madvise(mem, size, MADV_COLD);
	TEST_ASSERT(!pthread_create(&thread, NULL, run_guest, NULL), "pthread_create() failed");
	use(1);

	if (flags & AGING)
		TEST_ASSERT(!pthread_create(&thread, NULL, run_aging, NULL), "pthread_create() failed");
}

static long page_ins(void)
{
	return knob_vmstat("pswpin");
}

static void expect_quarters(struct tool *run, int quarters)
{
	double percent = 100.0 * tool_sum(run, "working_set_bytes") / (size / 4 * quarters);

	ksft_print_msg("The working set is %.1f%% of the hot memory\n", percent);
	TEST_ASSERT(percent >= 95 && percent <= 110, "The working set is wrong: %s", run->output);
}

static void test_quarter(const void *flags)
{
	double cold, hot;

	start((long)flags);
	tool_run(&tool, 0, WSS);
	expect_quarters(&tool, 1);

	hot = -page_ins();
	tool_run(&tool, 0, RECLAIM " --once");
	use(1);
	cold = resident(0xe);
	hot = 100 * (hot + page_ins()) / (nr_pages / 4);

	ksft_print_msg("%.1f%% of the cold memory is resident, and %.1f%% of the hot was paged in\n",
		       cold, hot);
	TEST_ASSERT(cold <= 10 && hot <= 1, "The wrong pages were taken: %s", tool.output);
	use(0xf);
}

static void test_dry_run(const void *unused)
{
	start(0);
	tool_run(&tool, 0, RECLAIM " --once --dry-run");
	TEST_ASSERT(tool_sum(&tool, "reclaimed_bytes") >= size * 7 / 10 && resident(0xf) == 100,
		    "The dry run is wrong: %s", tool.output);
}

static void test_rate(const void *unused)
{
	u64 time;

	start(0);
	time = host_now();
	tool_run(&tool, 0, RECLAIM " --once --rate %zuK", size / 8 / 1024);
	time = host_now() - time;

	/* One second of watching, and six for three quarters. */
	TEST_ASSERT(time >= 6500000000UL && resident(0xe) <= 10, "It took %lu ns: %s", time,
		    tool.output);
}

/* What the guest uses while a slow sweep is under way must stay. */
static void test_fresh(const void *unused)
{
	long before;

	start(0);
	tool_start(&tool, RECLAIM " --once --max-refaults 100 --max-pressure 100 --rate %zuK",
		   size / 16 / 1024);
	/* The first half goes at once, and the rate limit then holds it up. */
	while (resident(0xe) > 51)
		usleep(50 * 1000);
	usleep(200 * 1000);

	use(0xf);
	before = page_ins();
	tool_finish(&tool);
	use(0xf);
	TEST_ASSERT(page_ins() - before < nr_pages / 100, "Pages in use were taken: %s",
		    tool.output);
}

/* Another kvm_mem marks the pages after the guest's only use of them. */
static void test_peers(const void *unused)
{
	start(0);
	tool_start(&other, "kvm_mem wss --json --seconds 6 $PPID");
	while (system("ls /run/kvm_mem/$PPID.* >/dev/null 2>&1"))
		usleep(100 * 1000);
	sleep(1);

	use(3);
	use(1);
	tool_run(&tool, 0, WSS);
	expect_quarters(&tool, 1);

	tool_finish(&other);
	expect_quarters(&other, 2);
}

static void test_back_off(const void *unused)
{
	char line[4096];
	FILE *rounds;

	start(0);
	tool_start(&tool, "exec " RECLAIM " --max-pressure 100");
	rounds = tool.pipe;

	TEST_ASSERT(fgets(line, sizeof(line), rounds) && resident(0xe) <= 10, "Nothing was taken");
	usleep(300 * 1000);
	use(3);
	use(1);

	do {
		TEST_ASSERT(fgets(line, sizeof(line), rounds), "It has stopped");
	} while (!strstr(line, "paged back in") && resident(2) > 50);
	TEST_ASSERT(resident(2) > 99, "It did not back off: %s", line);

	/* Once the guest is calm, that memory goes after all. */
	while (resident(2) > 10)
		TEST_ASSERT(fgets(line, sizeof(line), rounds), "It has stopped");
	TEST_ASSERT(!system("killall -9 kvm_mem"), "Cannot stop it");
	tool_finish(&tool);
}

static long huge_percent(void)
{
	tool_run(&tool, 0, "kvm_mem status --json $PPID");
	return 100 * tool_sum(&tool, "huge_bytes") / size;
}

static void test_collapse(const void *unused)
{
	start(THP);
	TEST_ASSERT_EQ(huge_percent(), 100);

	/* This stops khugepaged, but not MADV_COLLAPSE. */
	knob_set_matching("/sys/kernel/mm/transparent_hugepage/hugepages-*/enabled", "never");
	use(0);
	kvm_madvise(mem, size, MADV_PAGEOUT);
	use(7);
	TEST_ASSERT_EQ(huge_percent(), 0);

	tool_run(&tool, 0, RECLAIM " --once --collapse");
	TEST_ASSERT(tool_sum(&tool, "collapsed_bytes") == size / 4 * 3 && !resident(8),
		    "The wrong memory was collapsed: %s", tool.output);
	TEST_ASSERT_EQ(huge_percent(), 75);
	use(0xf);
}

static void test_kept(const void *unused)
{
	size_t offset;

	start(SHMEM);
	TEST_ASSERT(!mlock(mem, size / 4), "mlock() failed");

	/* A backend maps the second quarter. It is not a VM for having inherited one. */
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (offset = size / 4; offset < size / 2; offset += getpagesize())
			READ_ONCE(mem[offset]);
		pause();
	}
	sleep(1);

	tool_run(&tool, 0, "kvm_mem reclaim --idle 1 --once");
	tool_expect(&tool, "locked in RAM");
	tool_expect(&tool, "shared with another process");

	tool_run(&tool, 0, "kvm_mem --json");
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), getpid());
	TEST_ASSERT(resident(0xe) >= 50 && resident(0xe) <= 55, "%.1f%% of the cold memory is left",
		    resident(0xe));
	use(0xf);
}

int main(int argc, char *argv[])
{
	static const struct {
		const char *name;
		long flags;
	} kinds[] = {
		{ "base", 0 }, { "aging", AGING }, { "classic", CLASSIC }, { "shmem", SHMEM },
		{ "thp", THP }, { "thp_aging", THP | AGING },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++)
		aging_add_case(test_quarter, (void *)kinds[i].flags, "memory/%s", kinds[i].name);
	aging_add_case(test_collapse, NULL, "memory/collapse");
	aging_add_case(test_dry_run, NULL, "policy/dry_run");
	aging_add_case(test_rate, NULL, "policy/rate");
	aging_add_case(test_fresh, NULL, "policy/fresh");
	aging_add_case(test_back_off, NULL, "policy/back_off");
	aging_add_case(test_kept, NULL, "policy/kept");
	aging_add_case(test_peers, NULL, "policy/peers");
	aging_main(argc, argv);
}
