// SPDX-License-Identifier: GPL-2.0-only
#include <fnmatch.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "kvm_util.h"

#define LOCKLESS_PATH	"/sys/module/kvm/parameters/lockless_aging"
#define THP_PATH	"/sys/kernel/mm/transparent_hugepage"

#define SKIP_REASON_LEN	256

struct aging_case {
	void (*fn)(const void *arg);
	const void *arg;
	char *name;
};

struct setting {
	char *path;
	char *old;
	struct setting *next;
};

struct aging_memcg aging_memcgs[AGING_NR_MEMCGS];

static struct aging_case *cases;
static int nr_cases;

static struct setting *settings;
static unsigned int supported_features;
static char cgroup_root[PATH_MAX];
static bool enabled_controller;

static pid_t runner;
static sig_atomic_t child, interrupted;
static char *skip_reason;

static void write_setting(const char *path, char *value)
{
	ssize_t ret = write_text(path, value, strlen(value));

	TEST_ASSERT(ret == strlen(value), "Failed to write '%s' to %s: %zd",
		    value, path, ret);
}

/* Save and set whichever files match @pattern, if there are any. */
static void override_settings(const char *pattern, char *value)
{
	char buf[256], *choice;
	struct setting *s;
	glob_t files;
	size_t i;

	if (glob(pattern, 0, NULL, &files))
		return;

	for (i = 0; i < files.gl_pathc; i++) {
		TEST_ASSERT(read_text(files.gl_pathv[i], buf, sizeof(buf)) > 0,
			    "Failed to read %s", files.gl_pathv[i]);

		/* A file that lists choices has the current one in brackets. */
		choice = strchr(buf, '[');
		choice = choice ? choice + 1 : buf;

		s = malloc(sizeof(*s));
		TEST_ASSERT(s, "Out of memory");
		s->path = strdup(files.gl_pathv[i]);
		s->old = strndup(choice, strcspn(choice, "]\n"));
		s->next = settings;
		settings = s;

		write_setting(s->path, value);
	}
	globfree(&files);
}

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
	struct setting *s;

	if (getpid() != runner)
		return;

	destroy_memcgs();
	if (enabled_controller)
		cg_write(cgroup_root, "cgroup.subtree_control", "-memory");

	for (s = settings; s; s = s->next) {
		if (write_text(s->path, s->old, strlen(s->old)) < 0)
			ksft_print_msg("Failed to restore %s to '%s'\n", s->path, s->old);
	}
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
	char buf[32];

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
	override_settings("/proc/sys/kernel/numa_balancing", "0");
	override_settings("/proc/sys/vm/compaction_proactiveness", "0");

	override_settings(THP_PATH "/hugepages-*/enabled", "madvise");
	override_settings(THP_PATH "/hugepages-*/shmem_enabled", "advise");
	override_settings(LOCKLESS_PATH, "Y");
	override_settings(LRU_GEN_ENABLED_PATH, "y");

	TEST_ASSERT(read_text(LRU_GEN_ENABLED_PATH, buf, sizeof(buf)) > 0,
		    "Failed to read " LRU_GEN_ENABLED_PATH);
	supported_features = strtoul(buf, NULL, 16);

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

void aging_run_cases(const char *filter)
{
	int i, nr = 0;

	for (i = 0; i < nr_cases; i++) {
		if (!fnmatch(filter, cases[i].name, 0))
			cases[nr++] = cases[i];
	}

	ksft_print_header();
	if (!nr)
		ksft_exit_fail_msg("No case matches '%s'\n", filter);

	prepare_system();
	ksft_set_plan(nr);
	ksft_print_msg("MGLRU features 0x%04x, page size %d\n", supported_features, getpagesize());

	for (i = 0; i < nr && !interrupted; i++)
		run_case(&cases[i]);

	if (interrupted)
		ksft_exit_fail_msg("Interrupted\n");
	ksft_finished();
}

void aging_skip(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(skip_reason, SKIP_REASON_LEN, fmt, ap);
	va_end(ap);

	exit(KSFT_SKIP);
}

unsigned int aging_supported_features(void)
{
	return supported_features;
}

void aging_set_features(unsigned int features)
{
	char buf[16];

	snprintf(buf, sizeof(buf), "%u", features);
	write_setting(LRU_GEN_ENABLED_PATH, buf);
}

bool aging_has_lockless_param(void)
{
	return !access(LOCKLESS_PATH, F_OK);
}

bool aging_lockless_allowed(void)
{
	return !aging_has_lockless_param() || get_kvm_param_bool("lockless_aging");
}

void aging_set_lockless(bool on)
{
	write_setting(LOCKLESS_PATH, on ? "Y" : "N");
}
