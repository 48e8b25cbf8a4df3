// SPDX-License-Identifier: GPL-2.0-only
/*
 * Guests write and check seeded patterns while the host ages and reclaims their
 * memory without a pause, and everything else that can change that memory, or
 * KVM's view of it, races with both.
 *
 * This process starts the others, replaces the VMMs as they end, and judges the
 * run. The seed fixes each process's choices, but not how they interleave.
 *
 * One CPU ages and reclaims, by MGLRU's walk, idle page tracking and memory.reclaim.
 * The other runs two VMs at a time, on anonymous, huge, shared and mergeable memory.
 * names[] lists the partners, and find_excuse() says what each needs.
 *
 * A run fails on a wrong byte, on a partner that never had a turn, and on a leak.
 * Afterwards no VM may be left. The VMMs' memcg may hold no anonymous memory,
 * swap, page tables or vmalloc memory, and next to no unreclaimable slab. On
 * powerpc, KVM's page table caches must be empty.
 */
#include <getopt.h>
#include <glob.h>
#include <linux/sizes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "aging_vm.h"
#include "cgroup_util.h"
#include "../lib/async.h"
#include "../lib/host.h"
#include "../lib/huge.h"
#include "../lib/knob.h"
#include "lib/race.h"

/* On x86, QEMU can corrupt the exit of a guest that runs on CPU 0: see docs/losses.md. */
#define AGING_CPU		0
#define GUEST_CPU		1

/* A slow host gets this much longer for every partner to have had a turn. */
#define OVERTIME_SECONDS	120
/* With KASAN, one watch of a huge page of 32 MiB takes up to 20 seconds. */
#define LONG_OVERTIME_SECONDS	420
#define SETTLE_SECONDS		30
#define PROGRESS_SECONDS	60
#define VMS_PER_UNLOAD		6

static const char * const names[RACE_NR_EVENTS] = {
	[RACE_GUEST_CHECK]	= "guest_checks",
	[RACE_AGE_WALK]		= "aging_walks",
	[RACE_AGE_IDLE]		= "marked_idle",
	[RACE_KVM_AGING]	= "kvm_requests",
	[RACE_SWAP_OUT]		= "swapped_out",
	[RACE_ASYNC_FAULT]	= "async_faults",
	[RACE_DELAY]		= "delays",
	[RACE_SLOT_ADD]		= "slot_add",
	[RACE_SLOT_MOVE]	= "slot_move",
	[RACE_SLOT_DELETE]	= "slot_delete",
	[RACE_DIRTY_LOG_ON]	= "dirty_log_on",
	[RACE_DIRTY_LOG_OFF]	= "dirty_log_off",
	[RACE_COLLAPSE]		= "collapse",
	[RACE_SPLIT]		= "split",
	[RACE_WATCH]		= "thp_watch",
	[RACE_WATCH_KEEP]	= "thp_watch_keep",
	[RACE_WATCH_SPLIT]	= "thp_watch_split",
	[RACE_KPAGEWATCH]	= "kpagewatch",
	[RACE_DONTNEED]		= "dontneed",
	[RACE_PUNCH_HOLE]	= "punch_hole",
	[RACE_MREMAP]		= "mremap",
	[RACE_MIGRATE]		= "migrate",
	[RACE_NUMA_BALANCING]	= "numa_balancing",
	[RACE_COMPACT]		= "compact",
	[RACE_KSM]		= "ksm",
	[RACE_VM_KILL]		= "vm_kill",
	[RACE_VM_CLOSE]		= "vm_close",
	[RACE_NESTED]		= "nested",
	[RACE_MMU_SWITCH]	= "mmu_switch",
	[RACE_FLIP_BATCHING]	= "flip_batching",
	[RACE_FLIP_LOCKLESS]	= "flip_lockless",
	[RACE_CLASSIC_LRU]	= "classic_lru",
	[RACE_MODULE_UNLOAD]	= "module_unload",
	[RACE_FAILED_ALLOC]	= "failed_alloc",
};

static bool selected[RACE_NR_EVENTS];
static const char *excuses[RACE_NR_EVENTS];
static const char *reload_command;
static struct kvm_random_state rng;
static unsigned int nr_vms;

static size_t huge_page_size(void)
{
	return thp_configured() && get_trans_hugepagesz() <= SZ_32M ? get_trans_hugepagesz() : 0;
}

/* Why @event cannot happen on this host, or NULL if it must. */
static const char *find_excuse(enum race_event event)
{
	switch (event) {
	case RACE_AGE_WALK:
		return host_walks_page_tables() ? NULL : "MGLRU walks no page tables on this CPU";
	case RACE_ASYNC_FAULT:
		return async_faults_excuse();
	case RACE_DELAY:
		return knob_exists(KNOB_LAB "one_in") && knob_read(KNOB_LAB "one_in") ?
		       NULL : "the readers' windows are not widened";
	case RACE_COLLAPSE:
	case RACE_SPLIT:
		return huge_page_size() ? NULL : "the host has no huge pages of 32 MiB or less";
	case RACE_WATCH:
	case RACE_WATCH_KEEP:
	case RACE_KPAGEWATCH:
		return huge_kernel_watches() ? find_excuse(RACE_COLLAPSE) :
					       "the kernel watches no huge pages";
	case RACE_WATCH_SPLIT:
		return race->nr_pages * race->page_size < race->region_size ?
		       find_excuse(RACE_WATCH) : "the guest uses all of a huge page";
	case RACE_MIGRATE:
		return knob_exists("/sys/devices/system/node/node1") ?
		       NULL : "the host has one NUMA node";
	case RACE_NUMA_BALANCING:
		return knob_exists(KNOB_NUMA_BALANCING) ? NULL : "the kernel has no NUMA balancing";
	case RACE_NESTED:
		return aging_vm_supported(AGING_VM_NESTED) ?
		       NULL : "KVM runs no nested guest on this host";
	case RACE_MMU_SWITCH:
		return aging_vm_supported(AGING_VM_HPT) ? NULL : "only powerpc has an HPT";
	case RACE_FLIP_BATCHING:
		return host_lru_gen() & LRU_GEN_SECONDARY_MMU ?
		       NULL : "MGLRU has no feature 0x0008";
	case RACE_FLIP_LOCKLESS:
		return knob_exists(KNOB_LOCKLESS_AGING) ? NULL : "KVM has no lockless_aging";
	case RACE_MODULE_UNLOAD:
		return reload_command ? NULL : "KVM is not a module";
	case RACE_FAILED_ALLOC:
		return knob_exists("/proc/self/fail-nth") ? NULL : "the kernel injects no faults";
	default:
		return NULL;
	}
}

/* These are counted by the kernel. A write to a merged page shows that KSM ran. */
static void read_kernel_counts(void)
{
	static const char * const keys[RACE_NR_EVENTS] = {
		[RACE_SWAP_OUT]		= "pswpout",
		[RACE_WATCH_KEEP]	= "thp_watch_keep",
		[RACE_WATCH_SPLIT]	= "thp_watch_split",
		[RACE_NUMA_BALANCING]	= "numa_pte_updates",
		[RACE_KSM]		= "cow_ksm",
	};
	static long first[RACE_NR_EVENTS];
	static bool started;
	long now;
	int i;

	for (i = 0; i < RACE_NR_EVENTS; i++) {
		if (!race->wanted[i] || (!keys[i] && i != RACE_DELAY))
			continue;

		now = keys[i] ? knob_vmstat(keys[i]) : knob_read(KNOB_LAB "delays");
		if (i == RACE_SWAP_OUT)
			now += knob_vmstat("zswpout");
		if (!started)
			first[i] = now;
		race->counts[i] = now - first[i];
	}
	started = true;

	if (race->wanted[RACE_ASYNC_FAULT])
		race->counts[RACE_ASYNC_FAULT] = async_faults_count();
}

static bool everything_ran(void)
{
	int i;

	for (i = 0; i < RACE_NR_EVENTS; i++) {
		if (race->wanted[i] && !race->counts[i])
			return false;
	}
	return true;
}

static void prepare(void)
{
	char root[PATH_MAX];
	int i;

	race = kvm_mmap(sizeof(*race), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	race->page_size = getpagesize();
	race->region_size = huge_page_size() ?: SZ_4M;
	race->nr_pages = min_t(size_t, RACE_MAX_PAGES, race->region_size / race->page_size);

	/* One more region is mremap()'s, and another is for the alignment. */
	race->regions = align_ptr_up(kvm_mmap((RACE_NR_REGIONS + 2) * race->region_size, PROT_NONE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1), race->region_size);

	__TEST_REQUIRE(!cg_find_unified_root(root, sizeof(root), NULL), "cgroup2 is not mounted");
	race->memcg = cg_name_indexed(root, "stress", getpid());
	TEST_ASSERT(!cg_create(race->memcg), "Cannot create %s", race->memcg);

	knob_set(LRU_GEN_ENABLED_PATH, "y");
	knob_set_matching(KNOB_LOCKLESS_AGING, "Y");

	for (i = 0; i < RACE_NR_EVENTS; i++) {
		excuses[i] = find_excuse(i);
		race->wanted[i] = selected[i] && !excuses[i];
	}

	if (race->wanted[RACE_ASYNC_FAULT])
		async_faults_start();
	if (race_watches())
		huge_enable();
	if (race->wanted[RACE_KSM])
		knob_start_ksm();
	if (race->wanted[RACE_NUMA_BALANCING])
		knob_start_numa_balancing();
	if (race->wanted[RACE_FAILED_ALLOC])
		knob_allow_failed_allocations();
	read_kernel_counts();
}

/* Like fork(), but the child does not outlive a run that fails. */
static pid_t spawn(void)
{
	pid_t pid = fork();

	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static pid_t start_host_side(void (*run)(u32 seed), int cpu)
{
	u32 seed = race_new_seed(&rng);
	pid_t pid = spawn();

	if (pid)
		return pid;

	pin_self_to_cpu(cpu);
	run(seed);
	exit(KSFT_PASS);
}

/* Aging has a CPU to itself, so that a reader is there whenever a partner acts. */
static void start_vmm(struct race_vmm *vmm)
{
	u32 seed = race_new_seed(&rng);
	pid_t pid;

	vmm->running = false;
	vmm->ripe = false;
	nr_vms++;

	pid = spawn();
	if (pid) {
		vmm->pid = pid;
		return;
	}

	pin_self_to_cpu(GUEST_CPU);
	race_run_vmm(vmm, seed, nr_vms);
	exit(KSFT_PASS);
}

static bool has_ended(pid_t pid, int options, int *status)
{
	pid_t ret = waitpid(pid, status, options);

	TEST_ASSERT(ret >= 0, "waitpid() failed");
	return ret;
}

static void check_host_side(pid_t pid, int options)
{
	int status;

	if (has_ended(pid, options, &status))
		TEST_ASSERT(race->stop && !status, "The host's side ended with status %#x", status);
}

/* Kill the VMMs that ask for it, reap those that ended, and count the others. */
static int tend_vmms(void)
{
	struct race_vmm *vmm;
	int status, alive = 0;

	for (vmm = race->vmms; vmm < race->vmms + RACE_NR_VMMS; vmm++) {
		if (!vmm->pid)
			continue;

		if (vmm->ripe)
			kill(vmm->pid, SIGKILL);

		if (!has_ended(vmm->pid, WNOHANG, &status)) {
			alive++;
			continue;
		}

		TEST_ASSERT(status == (vmm->ripe ? SIGKILL : 0), "A VMM ended with status %#x",
			    status);
		race_count(RACE_VM_KILL, vmm->ripe);
		vmm->running = false;
		vmm->pid = 0;
	}
	return alive;
}

static int count_vms(void)
{
	glob_t dirs;
	int nr;

	if (glob("/sys/kernel/debug/kvm/[0-9]*-*", 0, NULL, &dirs))
		return 0;

	nr = dirs.gl_pathc;
	globfree(&dirs);
	return nr;
}

/* The last VM's tables may still be waiting for their grace period. */
static void reload_kvm(void)
{
	int tries;

	/* A dead VM lets go of the module a moment after its process is gone. */
	for (tries = 0; system(reload_command); tries++) {
		TEST_ASSERT(tries < 10, "'%s' failed", reload_command);
		usleep(100 * 1000);
	}
	race_count(RACE_MODULE_UNLOAD, 1);
}

static int seconds_since(u64 start)
{
	return (host_now() - start) / 1000000000;
}

static void run(int seconds)
{
	pid_t ager = start_host_side(race_age, AGING_CPU);
	pid_t disturber = start_host_side(race_disturb, GUEST_CPU);
	int overtime = race->region_size > SZ_4M ? LONG_OVERTIME_SECONDS : OVERTIME_SECONDS;
	unsigned int next_unload = VMS_PER_UNLOAD;
	int i, elapsed, next_progress = PROGRESS_SECONDS;
	u64 start = host_now();
	bool unload;

	while (tend_vmms() || !race->stop) {
		usleep(20 * 1000);
		elapsed = seconds_since(start);

		if (race->stop)
			continue;

		check_host_side(ager, WNOHANG);
		check_host_side(disturber, WNOHANG);

		unload = race->wanted[RACE_MODULE_UNLOAD] && nr_vms >= next_unload;
		if (unload && !tend_vmms()) {
			reload_kvm();
			next_unload = nr_vms + VMS_PER_UNLOAD;
		}
		for (i = 0; i < RACE_NR_VMMS && !unload; i++) {
			if (!race->vmms[i].pid)
				start_vmm(&race->vmms[i]);
		}

		if (elapsed >= next_progress) {
			ksft_print_msg("%d of %d s, %u VMs\n", elapsed, seconds, nr_vms);
			next_progress += PROGRESS_SECONDS;
		}
		if (elapsed >= seconds) {
			read_kernel_counts();
			race->overtime = true;
			/* It keeps dropping the accessed bits that a slow watch is waiting for. */
			if (race->counts[RACE_NUMA_BALANCING])
				knob_write(KNOB_NUMA_BALANCING, "0");
			race->stop = everything_ran() || elapsed >= seconds + overtime;
		}
	}

	check_host_side(ager, 0);
	check_host_side(disturber, 0);
	read_kernel_counts();
	ksft_print_msg("%u VMs in %d s\n", nr_vms, seconds_since(start));
}

/* What the VMMs and their VMs allocate is charged to the memcg, except powerpc's tables. */
static const char *find_leak(long *amount)
{
	static const char * const keys[] = {
		"active_anon", "inactive_anon", "unevictable", "pagetables", "sec_pagetables",
		"vmalloc",
	};
	static const char * const caches[] = {
		"/sys/kernel/slab/kvm-pte", "/sys/kernel/slab/kvm-pmd",
	};
	char path[PATH_MAX];
	long slots;
	int i;

	/* The swap cache and the dentries of /proc are no leak. */
	cg_write(race->memcg, "memory.reclaim", "1G");

	snprintf(path, sizeof(path), "%s/memory.stat", race->memcg);
	for (i = 0; i < ARRAY_SIZE(keys); i++) {
		*amount = knob_read_key(path, keys[i]);
		if (*amount)
			return keys[i];
	}

	/* Each CPU holds back up to a page of this count, and batches what it frees. */
	*amount = knob_read_key(path, "slab_unreclaimable");
	if (*amount > SZ_64K + 2 * race->page_size)
		return "slab_unreclaimable";

	for (i = 0; i < ARRAY_SIZE(caches); i++) {
		if (!knob_exists(caches[i]))
			continue;

		cg_write(caches[i], "shrink", "1");
		*amount = cg_read_long(caches[i], "objects");
		if (*amount)
			return caches[i];
	}

	/* In an older kernel, each CPU holds back up to 64 freed slots. */
	slots = aging_kernel_before("6.15") ? 64 * sysconf(_SC_NPROCESSORS_ONLN) : 0;
	*amount = cg_read_long(race->memcg, "memory.swap.current");
	if (*amount < 0 || *amount > slots * (long)race->page_size)
		return "swap";

	*amount = count_vms();
	return *amount ? "VMs" : NULL;
}

static bool check_leaks(void)
{
	u64 start = host_now();
	const char *leak;
	long amount;

	while ((leak = find_leak(&amount)) && seconds_since(start) < SETTLE_SECONDS)
		usleep(200 * 1000);

	if (leak)
		ksft_print_msg("LEAK: %s is still %ld\n", leak, amount);
	else
		ksft_print_msg("No leak\n");

	cg_destroy(race->memcg);
	return !leak;
}

static void print_counts(void)
{
	int i;

	for (i = 0; i < RACE_NR_EVENTS; i++) {
		if (race->wanted[i])
			ksft_print_msg("%-15s %10lu%s\n", names[i], (unsigned long)race->counts[i],
				       race->counts[i] ? "" : "  NEVER RAN");
		else if (selected[i])
			ksft_print_msg("%-15s %10s  %s\n", names[i], "-", excuses[i]);
	}
}

static void __noreturn help(const char *name)
{
	int i;

	fprintf(stderr,
		"usage: %s [-t SECONDS] [-s SEED] [-p PARTNER,...] [-r COMMAND]\n"
		"  -r  a command that unloads KVM and loads it again\n"
		"  -p  race only with these, of:", name);
	for (i = RACE_FIRST_PARTNER; i < RACE_NR_EVENTS; i++)
		fprintf(stderr, " %s", names[i]);
	fprintf(stderr, "\n");
	exit(KSFT_FAIL);
}

static bool select_partners(char *list)
{
	char *name;
	int i;

	for (i = RACE_FIRST_PARTNER; i < RACE_NR_EVENTS; i++)
		selected[i] = false;

	while ((name = strsep(&list, ","))) {
		for (i = RACE_FIRST_PARTNER; i < RACE_NR_EVENTS && strcmp(name, names[i]); i++)
			;
		if (i == RACE_NR_EVENTS)
			return false;
		selected[i] = true;
	}
	return true;
}

int main(int argc, char *argv[])
{
	int opt, seconds = 10, seed = 1;

	memset(selected, true, sizeof(selected));

	while ((opt = getopt(argc, argv, "p:r:s:t:")) != -1) {
		if (opt == 'r')
			reload_command = optarg;
		else if (opt == 's')
			seed = atoi_positive("The seed", optarg);
		else if (opt == 't')
			seconds = atoi_positive("The number of seconds", optarg);
		else if (opt != 'p' || !select_partners(optarg))
			help(argv[0]);
	}
	if (optind != argc)
		help(argv[0]);

	__TEST_REQUIRE(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "Two CPUs are needed");

	rng = new_kvm_random_state(seed);
	ksft_print_msg("Seed %d\n", seed);

	prepare();
	run(seconds);
	print_counts();

	return check_leaks() && everything_ran() ? KSFT_PASS : KSFT_FAIL;
}
