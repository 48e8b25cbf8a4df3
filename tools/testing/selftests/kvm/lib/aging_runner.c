// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "kvm_util.h"

#define THP_PATH	"/sys/kernel/mm/transparent_hugepage"

#define SKIP_REASON_LEN	256

/* Eviction leaves this many of the youngest generations alone. */
#define MIN_NR_GENS	2

struct aging_case {
	void (*fn)(const void *arg);
	const void *arg;
	char *name;
};

struct aging_memcg aging_memcgs[AGING_NR_MEMCGS];

static struct aging_case *cases;
static int nr_cases;

static unsigned int supported_features;
static char cgroup_root[PATH_MAX];
static bool enabled_controller;

static pid_t runner;
static sig_atomic_t child, interrupted;
static char *skip_reason;

static void destroy_memcgs(void)
{
	struct aging_memcg *memcg;

	for (memcg = aging_memcgs; memcg < aging_memcgs + AGING_NR_MEMCGS; memcg++) {
		if (memcg->path && cg_destroy(memcg->path))
			ksft_print_msg("Failed to remove %s\n", memcg->path);
		free(memcg->name);
		free(memcg->path);
		memset(memcg, 0, sizeof(*memcg));
	}
}

static void create_memcgs(int case_nr)
{
	int i;

	for (i = 0; i < AGING_NR_MEMCGS; i++) {
		struct aging_memcg *memcg = &aging_memcgs[i];

		/* debugfs goes on listing a removed memcg, so never reuse a name. */
		memcg->name = strdup_printf("kvm_aging_%d_%d_%d", runner, case_nr, i);
		memcg->path = cg_name(cgroup_root, memcg->name);
		TEST_ASSERT(!cg_create(memcg->path), "Failed to create %s", memcg->path);
	}
}

static void restore_system(void)
{
	if (getpid() != runner)
		return;

	destroy_memcgs();
	if (enabled_controller)
		cg_write(cgroup_root, "cgroup.subtree_control", "-memory");
}

static void handle_interrupt(int sig)
{
	interrupted = 1;
	if (child > 0)
		kill(child, SIGKILL);
}

static void set_interrupt_handler(void (*handler)(int))
{
	signal(SIGHUP, handler);
	signal(SIGINT, handler);
	signal(SIGPIPE, handler);
	signal(SIGTERM, handler);
}

static void prepare_system(void)
{
	close(open_kvm_dev_path_or_exit());
	__TEST_REQUIRE(!access(LRU_GEN_ENABLED_PATH, W_OK) && !access(LRU_GEN_DEBUGFS, W_OK),
		       "Needs root, CONFIG_LRU_GEN and debugfs");
	__TEST_REQUIRE(!cg_find_unified_root(cgroup_root, sizeof(cgroup_root), NULL) &&
		       !cg_read_strstr(cgroup_root, "cgroup.controllers", "memory"),
		       "Needs the memory controller of cgroup v2");

	runner = getpid();
	atexit(restore_system);
	set_interrupt_handler(handle_interrupt);

	if (cg_read_strstr(cgroup_root, "cgroup.subtree_control", "memory")) {
		TEST_ASSERT(!cg_write(cgroup_root, "cgroup.subtree_control", "+memory"),
			    "Failed to enable the memory controller");
		enabled_controller = true;
	}

	/* These two unmap pages, and the fault that follows is an access. */
	knob_set_matching(KNOB_NUMA_BALANCING, "0");
	knob_set_matching("/proc/sys/vm/compaction_proactiveness", "0");

	knob_set_matching(THP_PATH "/hugepages-*/enabled", "madvise");
	knob_set_matching(THP_PATH "/hugepages-*/shmem_enabled", "advise");
	knob_set_matching(KNOB_LOCKLESS_AGING, "Y");
	knob_set(LRU_GEN_ENABLED_PATH, "y");
	supported_features = knob_read(LRU_GEN_ENABLED_PATH);

	skip_reason = kvm_mmap(SKIP_REASON_LEN, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1);
}

static void run_case(const struct aging_case *c)
{
	int status;

	create_memcgs(c - cases);
	aging_set_features(supported_features);
	if (aging_has_lockless_param())
		aging_set_lockless(true);
	skip_reason[0] = '\0';

	child = fork();
	TEST_ASSERT(child >= 0, "fork() failed");
	if (!child) {
		set_interrupt_handler(SIG_DFL);
		c->fn(c->arg);
		exit(KSFT_PASS);
	}
	TEST_ASSERT(waitpid(child, &status, 0) == child, "waitpid() failed");
	child = 0;
	destroy_memcgs();

	if (skip_reason[0])
		ksft_test_result_code(KSFT_SKIP, c->name, "%s", skip_reason);
	else
		ksft_test_result(!status, "%s\n", c->name);
}

void aging_add_case(void (*fn)(const void *arg), const void *arg, const char *name_fmt, ...)
{
	struct aging_case *c;
	va_list ap;

	cases = realloc(cases, (nr_cases + 1) * sizeof(*cases));
	TEST_ASSERT(cases, "Out of memory");

	c = &cases[nr_cases++];
	c->fn = fn;
	c->arg = arg;

	va_start(ap, name_fmt);
	TEST_ASSERT(vasprintf(&c->name, name_fmt, ap) > 0, "Out of memory");
	va_end(ap);
}

static bool is_selected(const char *name, const char * const *globs)
{
	bool has_includes = false, included = false;

	for (; *globs; globs++) {
		if (**globs != '!') {
			has_includes = true;
			included |= !fnmatch(*globs, name, 0);
		} else if (!fnmatch(*globs + 1, name, 0)) {
			return false;
		}
	}
	return included || !has_includes;
}

static void __noreturn run_selected(const char * const *globs)
{
	int i, nr = 0;

	for (i = 0; i < nr_cases; i++) {
		if (is_selected(cases[i].name, globs))
			cases[nr++] = cases[i];
	}

	ksft_print_header();
	if (!nr)
		ksft_exit_fail_msg("No case matches the globs\n");

	prepare_system();
	ksft_set_plan(nr);
	ksft_print_msg("MGLRU features 0x%04x, page size %d\n", supported_features, getpagesize());

	for (i = 0; i < nr && !interrupted; i++)
		run_case(&cases[i]);

	if (interrupted)
		ksft_exit_fail_msg("Interrupted\n");
	ksft_finished();
}

void aging_run_cases(const char *filter)
{
	const char * const globs[] = { filter, NULL };

	run_selected(globs);
}

void aging_main(int argc, char *argv[])
{
	if (argc > 1 && argv[1][0] == '-') {
		printf("usage: %s [GLOB]... [!GLOB]...\n"
		       "Runs the cases whose names match any GLOB, e.g. '%s', or all of them,\n"
		       "except for those that match a !GLOB.\n",
		       argv[0], cases[0].name);
		exit(strcmp(argv[1], "-h") ? KSFT_FAIL : KSFT_PASS);
	}

	run_selected((const char * const *)argv + 1);
}

void aging_skip(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(skip_reason, SKIP_REASON_LEN, fmt, ap);
	va_end(ap);

	exit(KSFT_SKIP);
}

void aging_require_swap(void)
{
	AGING_REQUIRE(knob_read_key("/proc/meminfo", "SwapFree:") * 1024 >= 4096L * getpagesize(),
		      "needs 4096 pages of free swap");
}

unsigned int aging_supported_features(void)
{
	return supported_features;
}

void aging_set_features(unsigned int features)
{
	knob_write(LRU_GEN_ENABLED_PATH, "%u", features);
}

void aging_set_batching(bool on)
{
	aging_set_features(supported_features & ~(on ? 0 : LRU_GEN_SECONDARY_MMU));
}

bool aging_has_lockless_param(void)
{
	return knob_exists(KNOB_LOCKLESS_AGING);
}

bool aging_lockless_allowed(void)
{
	return !aging_has_lockless_param() || get_kvm_param_bool("lockless_aging");
}

void aging_set_lockless(bool on)
{
	knob_write(KNOB_LOCKLESS_AGING, "%s", on ? "Y" : "N");
}

/* A memcg's aging and eviction see the accesses of its own processes only. */
static void enter_memcg(int memcg)
{
	static int current_memcg = -1;

	if (memcg != current_memcg)
		TEST_ASSERT(!cg_enter_current(aging_memcgs[memcg].path), "Failed to enter memcg");
	current_memcg = memcg;
}

void aging_age(int memcg)
{
	struct memcg_stats stats;

	enter_memcg(memcg);
	lru_gen_do_aging(&stats, aging_memcgs[memcg].name);
}

void aging_evict(int memcg)
{
	struct memcg_stats stats;
	struct node_stats *node;

	enter_memcg(memcg);
	lru_gen_read_memcg_stats(&stats, aging_memcgs[memcg].name);

	for (node = stats.nodes; node < stats.nodes + stats.nr_nodes; node++)
		knob_write(LRU_GEN_DEBUGFS, "- %lu %d %d max", stats.memcg_id, node->node,
			   node->gens[node->nr_gens - 1].gen - MIN_NR_GENS);
}

void aging_reclaim(int memcg, int nr_pages)
{
	char buf[64];
	int ret;

	snprintf(buf, sizeof(buf), "%lu swappiness=max", (u64)nr_pages * getpagesize());
	ret = cg_write(aging_memcgs[memcg].path, "memory.reclaim", buf);
	TEST_ASSERT(!ret || ret == -EAGAIN, "memory.reclaim failed: %d", ret);
}
