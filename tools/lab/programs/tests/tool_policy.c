// SPDX-License-Identifier: GPL-2.0-only
/* What kvm_mem decides over time, what it says of it, and how it gets on with others. */
#include <fcntl.h>
#include <linux/sizes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "page_util.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "../lib/scenario.h"
#include "lib/tool_guest.h"

#define WSS		"wss --json --seconds 0.5"
#define RECLAIM		"reclaim --json --idle 0.5"
#define NO_BACKOFF	" --max-refaults 100 --max-pressure 100"

#define SECOND		1000000000UL

static struct tool tool, other;

static void expect_quarters(struct tool *run, int quarters)
{
	double percent = 100.0 * tool_sum(run, "working_set_bytes") / (guest.size / 4 * quarters);

	TEST_ASSERT(percent >= 95 && percent <= 110, "The working set is wrong: %s", run->output);
}

static void expect_resident(int in, int out)
{
	TEST_ASSERT(guest_resident(in) >= 95 && (!out || guest_resident(out) <= 10),
		    "The groups are %.0f, %.0f, %.0f and %.0f%% resident: %s", guest_resident(1),
		    guest_resident(2), guest_resident(4), guest_resident(8), tool.output);
}

/* The value of this VM's metric in @run's output. */
static double metric(struct tool *run, const char *name)
{
	char *line = strdup_printf("\nkvm_mem_%s{", name);

	tool_expect(run, line);
	return atof(strstr(strstr(run->output, line), "} ") + 2);
}

static void test_dry_run(const void *unused)
{
	guest_start(0);
	tool_start(&tool, KVM_MEM(RECLAIM " --once --dry-run"));
	guest_window(&tool, 1);
	TEST_ASSERT(tool_sum(&tool, "reclaimed_bytes") >= guest.size * 7 / 10 &&
		    guest_resident(ALL_GROUPS) == 100, "The dry run is wrong: %s", tool.output);
}

static void test_rate(const void *unused)
{
	u64 start;

	guest_start(0);
	start = host_now();
	tool_run(&tool, 0, KVM_MEM("reclaim --idle 0.1 --once --rate %zu"), guest.size / 3);
	TEST_ASSERT(host_now() - start >= 3 * SECOND && guest_resident(ALL_GROUPS) <= 10,
		    "Reclaim was too fast: %s", tool.output);

	start = host_now();
	tool_run(&tool, 0, KVM_MEM("restore --rate %zu"), guest.size / 3);
	TEST_ASSERT(host_now() - start >= 2.7 * SECOND && guest_resident(ALL_GROUPS) == 100,
		    "The restore was too fast: %s", tool.output);
}

/* What the guest uses while a slow sweep is under way must stay. */
static void test_fresh(const void *unused)
{
	long before;

	guest_start(0);
	tool_start(&tool, KVM_MEM("reclaim --idle 0.1 --once" NO_BACKOFF " --rate %zu"),
		   guest.size / 4);
	/* The first half goes at once, and the rate limit then holds it up. */
	while (guest_resident(ALL_GROUPS) > 51)
		usleep(20 * 1000);

	guest_read_watched(&tool, ALL_GROUPS);
	before = knob_vmstat("pswpin");
	tool_finish(&tool);
	guest_read(ALL_GROUPS);
	TEST_ASSERT(knob_vmstat("pswpin") - before < guest.nr_pages / 100,
		    "Pages in use were taken: %s", tool.output);
}

static void test_kept(const void *unused)
{
	size_t offset;
	int status;

	guest_start(GUEST_SHMEM);
	TEST_ASSERT(!mlock(guest.mem, guest.size / 4), "mlock() failed");

	/* A backend maps the second quarter. It is not a VM for having inherited one. */
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (offset = guest.size / 4; offset < guest.size / 2; offset += getpagesize())
			READ_ONCE(guest.mem[offset]);
		raise(SIGSTOP);
	}
	waitpid(-1, &status, WUNTRACED);

	tool_run(&tool, 0, "kvm_mem reclaim --idle 0.2 --once");
	tool_expect(&tool, "locked in RAM");
	tool_expect(&tool, "shared with another process");

	tool_run(&tool, 0, "kvm_mem --json");
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), getpid());
	TEST_ASSERT(guest_resident(ALL_GROUPS) >= 50 && guest_resident(ALL_GROUPS) <= 55,
		    "%.1f%% of the memory is left", guest_resident(ALL_GROUPS));
	guest_read(ALL_GROUPS);
}

/* Another kvm_mem marks the pages after the guest's only use of them. */
static void test_peers(const void *unused)
{
	guest_start(0);
	tool_start(&other, KVM_MEM(WSS));
	tool_pause(&other);
	guest_read(3);

	tool_start(&tool, KVM_MEM(WSS));
	guest_window(&tool, 1);
	expect_quarters(&tool, 1);

	tool_resume(&other);
	tool_finish(&other);
	expect_quarters(&other, 2);
}

static void test_other_run(const void *unused)
{
	guest_start(0);
	tool_start(&tool, KVM_MEM(RECLAIM " --once"));
	tool_pause(&tool);
	guest_read(1);

	TEST_ASSERT(!mount("none", "/run", "tmpfs", 0, NULL), "mount() failed");
	tool_start(&other, KVM_MEM("wss --seconds 0.1"));
	tool_finish(&other);
	TEST_ASSERT(!umount("/run"), "umount() failed");

	tool_resume(&tool);
	tool_finish(&tool);
	expect_resident(1, 0xe);
	tool_expect(&other, "not measured: a kvm_mem with another /run");
	TEST_ASSERT_EQ(other.status, 1);
}

static void test_back_off(const void *unused)
{
	int rounds;

	guest_start(0);
	tool_start(&tool, KVM_MEM(RECLAIM " --max-pressure 100"));
	guest_round(&tool, 1);
	expect_resident(1, 0xe);

	guest_round(&tool, 3);
	tool_expect(&tool, "paged back in");
	expect_quarters(&tool, 2);

	/* The figures of a round that it sits out are that round's. */
	guest_round(&tool, 1);
	tool_expect(&tool, "backing off: waiting");
	expect_quarters(&tool, 1);
	expect_resident(3, 0xc);

	tool_pause(&tool);
	tool_run(&other, 0, KVM_MEM("metrics"));
	TEST_ASSERT_EQ((int)metric(&other, "backing_off"), 1);
	tool_run(&other, 0, KVM_MEM("status"));
	tool_expect(&other, "reclaim is backing off");
	guest_read(1);
	tool_resume(&tool);
	tool_read_line(&tool);

	/* Once the guest is calm, that memory goes after all. */
	for (rounds = 0; rounds < 4 && guest_resident(2) > 10; rounds++)
		guest_round(&tool, 1);
	expect_resident(1, 0xe);
	tool_kill(&tool);
}

/* Swap shrinks when a balloon frees what is in it, but nothing is paged in. */
static void test_discard(const void *unused)
{
	guest_start(0);
	tool_start(&tool, KVM_MEM(RECLAIM));
	guest_round(&tool, 1);

	tool_pause(&tool);
	kvm_madvise(guest.mem + guest.size / 2, guest.size / 2, MADV_DONTNEED);
	tool_resume(&tool);
	tool_read_line(&tool);
	tool_refute(&tool, "backing off");
	tool_kill(&tool);
}

/* Another memcg waits for memory, and so the host has pressure. */
static void test_foreign_pressure(const void *unused)
{
	char *hog;
	int status;

	guest_start(0);
	TEST_ASSERT(!cg_enter_current("/sys/fs/cgroup"), "Cannot leave the memcg");
	tool_start(&tool, KVM_MEM(RECLAIM " --max-pressure 0.01"));
	tool_pause(&tool);

	knob_write(cg_name(aging_memcgs[1].path, "memory.max"), "%d", SZ_4M);
	hog = strdup_printf("echo $$ >%s/cgroup.procs; dd if=/dev/zero of=/dev/null bs=16M count=1 2>&-",
			    aging_memcgs[1].path);
	status = system(hog);
	tool_run(&other, 0, "cat /proc/pressure/memory");
	TEST_ASSERT(!status && atol(strstr(other.output, "total=") + 6) > 1000,
		    "The host has no pressure: %s", other.output);

	tool_resume(&tool);
	tool_read_line(&tool);
	tool_refute(&tool, "backing off");
	tool_kill(&tool);
}

static void test_thrashing(const void *unused)
{
	guest_start(0);
	tool_run(&tool, 0, KVM_MEM("metrics --seconds 0.1"));
	TEST_ASSERT(!metric(&tool, "thrashing") && !metric(&tool, "page_ins_total") &&
		    metric(&tool, "reclaimable_bytes"), "It is healthy: %s", tool.output);

	knob_write(cg_name(aging_memcgs[0].path, "memory.max"), "%zu", guest.size / 4 * 3);
	tool_start(&tool, KVM_MEM("metrics --seconds 0.5"));
	guest_window(&tool, ALL_GROUPS);
	TEST_ASSERT(metric(&tool, "thrashing") && !metric(&tool, "reclaimable_bytes") &&
		    metric(&tool, "page_ins_total") >= guest.nr_pages / 5 &&
		    metric(&tool, "stalled_seconds_total"), "It is thrashing: %s", tool.output);
}

/* The groups fall idle one after another, from the last, while the host has enough. */
static void test_longest_idle(const void *unused)
{
	long available;

	guest_start(0);
	host_drain_free_pages();
	available = host_available();

	tool_start(&tool, KVM_MEM(RECLAIM " --available %ld --floor %zu"), available - SZ_8M,
		   guest.size / 4 * 3);
	guest_round(&tool, 7);
	guest_round(&tool, 3);
	guest_round(&tool, 1);
	expect_resident(ALL_GROUPS, 0);

	tool_pause(&tool);
	tool_run(&other, 0, "echo $$ >/sys/fs/cgroup/cgroup.procs; fallocate -l %zu /tmp/hog", guest.size);
	tool_resume(&tool);
	tool_read_line(&tool);
	unlink("/tmp/hog");

	TEST_ASSERT(guest_resident(3) == 100 && guest_resident(4) > 50 && guest_resident(8) <= 5,
		    "Not the longest idle were taken: %s", tool.output);
	tool_kill(&tool);
}

/* The second group is a nightly job's. After one run, the third must go in its place. */
static void test_learns(const void *unused)
{
	int i;

	guest_start(0);
	tool_run(&tool, 0, KVM_MEM("status --json"));
	tool_start(&tool, KVM_MEM(RECLAIM NO_BACKOFF " --available 100%% --floor %zu"),
		   tool_sum(&tool, "resident_bytes") - guest.size / 4);
	for (i = 0; i < 3; i++)
		guest_round(&tool, 0xd);
	expect_resident(0xd, 2);

	guest_round(&tool, ALL_GROUPS);
	for (i = 0; i < 3; i++)
		guest_round(&tool, 0x9);
	expect_resident(0xb, 4);
	tool_kill(&tool);
}

static void test_hold(const void *unused)
{
	guest_start(0);
	tool_start(&tool, KVM_MEM(RECLAIM));
	guest_round(&tool, 1);

	tool_pause(&tool);
	tool_run(&other, 0, KVM_MEM("restore"));
	tool_resume(&tool);
	tool_read_line(&tool);
	guest_round(&tool, 1);
	tool_expect(&tool, "it was restored, and is left alone");
	expect_resident(ALL_GROUPS, 0);

	tool_pause(&tool);
	tool_run(&other, 0, KVM_MEM("metrics"));
	TEST_ASSERT(metric(&other, "held") &&
		    metric(&other, "restored_bytes_total") >= guest.size * 7 / 10 &&
		    metric(&other, "reclaimed_bytes_total") >= guest.size * 7 / 10,
		    "The counters are wrong: %s", other.output);

	tool_run(&other, 0, KVM_MEM("restore --hold 0"));
	guest_read(1);
	tool_resume(&tool);
	tool_read_line(&tool);
	expect_resident(1, 0xe);
	tool_kill(&tool);
}

static void test_progress(const void *unused)
{
	char progress[256] = "";
	int terminal;

	mkdir("/dev/pts", 0755);
	TEST_ASSERT(!mount("none", "/dev/pts", "devpts", 0, NULL), "mount() failed");
	terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
	TEST_ASSERT(terminal >= 0 && !unlockpt(terminal), "There is no terminal");

	guest_start(0);
	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);
	tool_run(&tool, 0, KVM_MEM("restore 2>%s"), ptsname(terminal));
	TEST_ASSERT(read(terminal, progress, sizeof(progress) - 1) > 0 &&
		    strstr(progress, "M restored: "), "No progress is shown: %s", progress);

	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);
	tool_run(&tool, 0, KVM_MEM("restore"));
	tool_refute(&tool, "\r");
	umount2("/dev/pts", MNT_DETACH);
}

/* As the service runs it. A reason to do nothing is given once. */
static void test_log(const void *unused)
{
	char *line, *rest = other.output;

	guest_start(0);
	tool_start(&tool, KVM_MEM("reclaim --log --idle 0.3 --available 100%% --floor 50%% --metrics /tmp/log.prom"));
	tool_read_line(&tool);
	tool_expect(&tool, strdup_printf("VM %d (tool_policy): took ", getpid()));
	tool_expect(&tool, "as the host was ");

	do {
		tool_read_line(&tool);
	} while (!strstr(tool.output, "took nothing"));
	tool_expect(&tool, "it is at its floor");
	sleep(1);
	tool_kill(&tool);
	tool_refute(&tool, "took nothing");

	tool_run(&other, 0, "cat /tmp/log.prom");
	tool_expect(&other, "\nkvm_mem_shortfall_bytes ");
	TEST_ASSERT(metric(&other, "reclaimed_bytes_total") >= guest.size * 4 / 10,
		    "Too little is counted: %s", other.output);

	/* For promtool. */
	while ((line = strsep(&rest, "\n")) && *line)
		ksft_print_msg("metrics: %s\n", line);
}

/* KSM merges all of the guest's pages, and one page of a neighbour that reads it. */
static void test_ksm(const void *unused)
{
	char *page = map_memory(getpagesize(), false);

	guest_start(0);
	*(u64 *)page = 1;
	knob_set(KNOB_KSM "max_page_sharing", "100000");
	kvm_madvise(guest.mem, guest.size, MADV_MERGEABLE);
	kvm_madvise(page, getpagesize(), MADV_MERGEABLE);
	knob_set(KNOB_KSM "pages_to_scan", "4096");
	knob_set(KNOB_KSM "run", "1");
	while (knob_read(KNOB_KSM "pages_sharing") < guest.nr_pages)
		usleep(50 * 1000);
	knob_write(KNOB_KSM "run", "0");

	tool_start(&tool, KVM_MEM(WSS));
	tool_pause(&tool);
	knob_write("/proc/self/clear_refs", "4");
	READ_ONCE(*page);
	tool_resume(&tool);
	tool_finish(&tool);

	/* The limit on sharing can be put back only while nothing is merged. */
	munmap(guest.mem, guest.size);
	knob_write(KNOB_KSM "run", "2");

	TEST_ASSERT(tool_sum(&tool, "working_set_bytes") < guest.size / 10 &&
		    tool_sum(&tool, "merged_used_bytes") >= guest.size,
		    "The guest was asleep: %s", tool.output);
	tool_expect(&tool, "that KSM has merged");
}

static u64 time_wss(void)
{
	u64 start = host_now();

	tool_run(&tool, 0, KVM_MEM("wss --json --seconds 0.01"));
	return host_now() - start;
}

static void test_terabyte(const void *unused)
{
	long resident, added;
	char *reserved;

	guest_start(0);
	added = -time_wss();
	resident = tool_sum(&tool, "working_set_bytes") + tool_sum(&tool, "idle_bytes");

	reserved = kvm_mmap(1UL << 40, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	memset(reserved + (1UL << 39) + SZ_4M, 1, SZ_4M);
	added += time_wss();

	ksft_print_msg("An empty terabyte adds %ld ms\n", added / 1000000);
	TEST_ASSERT(added < (long)SECOND, "That is too long");
	TEST_ASSERT(tool_sum(&tool, "working_set_bytes") + tool_sum(&tool, "idle_bytes") >=
		    resident + SZ_4M, "The part that is in use was missed: %s", tool.output);
}

/* A kernel that can look inside huge pages is told not to. */
static void test_upper_bound(const void *unused)
{
	guest_start(GUEST_THP);
	tool_start(&tool, KVM_MEM(WSS "%s"), knob_exists("/proc/kpagewatch") ? " --coarse" : "");
	guest_window(&tool, 1);
	tool_expect(&tool, "\"working_set_is_upper_bound\":true");
	tool_expect(&tool, "USED is an upper bound");
}

int main(int argc, char *argv[])
{
	aging_add_case(test_dry_run, NULL, "policy/dry_run");
	aging_add_case(test_rate, NULL, "policy/rate");
	aging_add_case(test_fresh, NULL, "policy/fresh");
	aging_add_case(test_kept, NULL, "policy/kept");
	aging_add_case(test_longest_idle, NULL, "policy/longest_idle");
	aging_add_case(test_learns, NULL, "policy/learns");
	aging_add_case(test_hold, NULL, "policy/hold");
	aging_add_case(test_back_off, NULL, "strain/back_off");
	aging_add_case(test_discard, NULL, "strain/discard");
	aging_add_case(test_foreign_pressure, NULL, "strain/foreign_pressure");
	aging_add_case(test_thrashing, NULL, "strain/thrashing");
	aging_add_case(test_peers, NULL, "measure/peers");
	aging_add_case(test_other_run, NULL, "measure/other_run");
	aging_add_case(test_ksm, NULL, "measure/ksm");
	aging_add_case(test_terabyte, NULL, "measure/terabyte");
	aging_add_case(test_upper_bound, NULL, "measure/upper_bound");
	aging_add_case(test_progress, NULL, "output/progress");
	aging_add_case(test_log, NULL, "output/log");
	aging_main(argc, argv);
}
