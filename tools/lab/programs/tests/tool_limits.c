// SPDX-License-Identifier: GPL-2.0-only
/* That kvm_mem keeps to the limits of cgroups and of the host, and what the host gains. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "../lib/knob.h"
#include "lib/tool_guest.h"

#define RECLAIM		"reclaim --json --idle 0.2 --once"

static struct tool tool;
static char *parent;
static pid_t twin;

static void leave_child_memcg(void)
{
	cg_enter_current("/sys/fs/cgroup");
	cg_destroy(aging_memcgs[0].path);
}

/* The guest's memcg is then a child of @parent, as a libvirt scope is of machine.slice. */
static void nest_memcg(void)
{
	parent = aging_memcgs[0].path;
	aging_memcgs[0].path = cg_name(parent, "vm");
	TEST_ASSERT(!cg_write(parent, "cgroup.subtree_control", "+memory") &&
		    !cg_create(aging_memcgs[0].path), "Cannot create a memcg");
	atexit(leave_child_memcg);
}

static void start_nested(long flags)
{
	nest_memcg();
	guest_start(flags);
}

static void stop_twin(void)
{
	kill(twin, SIGKILL);
	waitpid(twin, NULL, 0);
}

/* Two such guests, in the same memcg. */
static void start_twins(void)
{
	int status;

	nest_memcg();
	twin = fork();
	guest_start(0);
	if (!twin)
		raise(SIGSTOP);

	atexit(stop_twin);
	TEST_ASSERT(waitpid(twin, &status, WUNTRACED) == twin && WIFSTOPPED(status),
		    "The second VMM has failed");
}

static void set_limit(const char *memcg, const char *file, long bytes)
{
	knob_write(cg_name(memcg, file), "%ld", bytes);
}

static long current_bytes(void)
{
	return cg_read_long(aging_memcgs[0].path, "memory.current");
}

struct protection {
	const char *file;
	bool on_parent;
	long flags;
};

static void test_protection(const void *arg)
{
	const struct protection *protection = arg;
	long limit;

	start_nested(protection->flags);
	limit = current_bytes() - guest.size / 3;
	set_limit(protection->on_parent ? parent : aging_memcgs[0].path, protection->file, limit);

	tool_run(&tool, 0, KVM_MEM(RECLAIM " --dry-run"));
	TEST_ASSERT(tool_sum(&tool, "reclaimed_bytes") <= guest.size / 3 &&
		    tool_sum(&tool, "reclaimable_bytes") <= guest.size / 3,
		    "Too much is promised: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM(RECLAIM));
	ksft_print_msg("It is left %ld KiB above the limit\n", (current_bytes() - limit) / 1024);
	TEST_ASSERT(current_bytes() >= limit && guest_resident(ALL_GROUPS) < 80,
		    "%ld is left of %ld: %s", current_bytes(), limit, tool.output);
	tool_expect(&tool, protection->file);
}

/* With room for @arg quarters of the guest. Whatever stays must stay in huge pages. */
static void test_swap_max(const void *arg)
{
	long limit;

	start_nested(GUEST_THP);
	limit = guest.size / 4 * (long)arg;
	set_limit(parent, "memory.swap.max", limit);

	tool_run(&tool, 0, KVM_MEM(RECLAIM " --dry-run"));
	TEST_ASSERT(tool_sum(&tool, "reclaimed_bytes") <= limit &&
		    tool_sum(&tool, "reclaimable_bytes") <= limit,
		    "Too much is promised: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM(RECLAIM));
	tool_run(&tool, 0, KVM_MEM(RECLAIM));
	tool_expect(&tool, "memory.swap.max of ");
	ksft_print_msg("%.1f%% is resident, and %.1f%% huge\n", guest_resident(ALL_GROUPS),
		       guest_huge(ALL_GROUPS));
	TEST_ASSERT(guest_huge(ALL_GROUPS) == guest_resident(ALL_GROUPS) &&
		    (guest_resident(ALL_GROUPS) < 100) == !!limit,
		    "Huge pages were split, or none was taken: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM("status"));
	tool_expect(&tool, "it cannot swap much more, as memory.swap.max");
}

/* The room that a limit leaves is there only once, however many VMs are below it. */
static void test_shared(const void *file)
{
	long before, room;

	start_twins();
	before = current_bytes();
	room = guest.size / 2;
	set_limit(parent, file, strstr(file, "swap") ? room : before - room);

	tool_run(&tool, 0, KVM_MEM(RECLAIM " --dry-run %d"), twin);
	TEST_ASSERT(tool_sum(&tool, "pid") == getpid() + twin &&
		    tool_sum(&tool, "reclaimed_bytes") <= room &&
		    tool_sum(&tool, "reclaimed_bytes") >= room * 8 / 10,
		    "The promise is wrong: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM(RECLAIM " %d"), twin);
	TEST_ASSERT(before - current_bytes() <= room && before - current_bytes() >= room * 7 / 10,
		    "%ld bytes were taken: %s", before - current_bytes(), tool.output);
}

static void test_no_swap(const void *unused)
{
	guest_start(0);
	tool_run(&tool, 0, "swapoff /dev/zram0; kvm_mem " RECLAIM " --dry-run $PPID; swapon /dev/zram0");
	TEST_ASSERT(!tool_sum(&tool, "reclaimed_bytes") && !tool_sum(&tool, "reclaimable_bytes"),
		    "Memory is promised: %s", tool.output);
	tool_expect(&tool, "the host has no swap");
}

/* As in a container that has no view of the host's cgroups. */
static void test_hidden(const void *unused)
{
	guest_start(0);
	tool_run(&tool, 0, "d=/sys/fs/cgroup; mount -t tmpfs none $d; kvm_mem " RECLAIM " $PPID; umount $d");
	tool_expect(&tool, "its limits, cannot be seen");
	TEST_ASSERT_EQ((int)guest_resident(ALL_GROUPS), 100);

	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);
	tool_run(&tool, 1,
		 "d=/sys/fs/cgroup; mount -t tmpfs none $d; kvm_mem restore $PPID; s=$?; umount $d; exit $s");
	tool_expect(&tool, "its limits, cannot be seen");
}

/* One part in @parts of each page does not compress. */
static void add_noise(int parts)
{
	struct kvm_random_state random = new_kvm_random_state(1);
	size_t offset, i;

	for (offset = 0; offset < guest.size; offset += getpagesize()) {
		for (i = sizeof(u64); i < getpagesize() / parts; i += sizeof(u32))
			*(u32 *)(guest.mem + offset + i) = kvm_random_u32(&random);
	}
}

/* Even after a drain, each CPU keeps up to a megabyte of free pages. */
static long available_or_on_cpus(void)
{
	long bytes = host_available(), pages;
	FILE *zones = fopen("/proc/zoneinfo", "r");
	char line[128];

	TEST_ASSERT(zones, "Cannot open /proc/zoneinfo");
	while (fgets(line, sizeof(line), zones)) {
		if (sscanf(line, " count: %ld", &pages) == 1)
			bytes += pages * getpagesize();
	}
	fclose(zones);
	return bytes;
}

static void test_gain(const void *flags)
{
	long rise, reclaimed, page_ins;

	guest_start((long)flags);
	add_noise(3);
	host_drain_free_pages();

	rise = -available_or_on_cpus();
	tool_start(&tool, KVM_MEM("reclaim --json --idle 0.5 --once"));
	guest_window(&tool, 1);
	rise += available_or_on_cpus();
	reclaimed = tool_sum(&tool, "reclaimed_bytes");

	ksft_print_msg("RECLAIMED is %ld KiB, and MemAvailable rose by %ld KiB\n", reclaimed / 1024,
		       rise / 1024);
	TEST_ASSERT(labs(reclaimed - rise) <= rise / 10 && rise >= guest.size / 3,
		    "The host has not gained that: %s", tool.output);

	page_ins = knob_vmstat("pswpin");
	guest_read(1);
	TEST_ASSERT(knob_vmstat("pswpin") - page_ins <= guest_count(1) / 100 &&
		    guest_resident(0xe) <= 10, "The wrong pages were taken: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM("restore"));
	TEST_ASSERT_EQ((int)guest_resident(ALL_GROUPS), 100);
	guest_read(ALL_GROUPS);
}

static void test_incompressible(const void *unused)
{
	guest_start(0);
	add_noise(1);

	tool_run(&tool, 0, KVM_MEM(RECLAIM));
	tool_expect(&tool, "hardly compresses");
	TEST_ASSERT(tool_sum(&tool, "reclaimed_bytes") < guest.size / 32 &&
		    guest_resident(ALL_GROUPS) >= 50, "It has gone on in vain: %s", tool.output);
}

static void test_available(const void *unused)
{
	long goal;

	guest_start(0);
	host_drain_free_pages();

	tool_run(&tool, 0, KVM_MEM(RECLAIM " --available 1%%"));
	tool_expect(&tool, "the host has enough memory available");
	TEST_ASSERT_EQ((int)guest_resident(ALL_GROUPS), 100);

	goal = host_available() + guest.size / 4;
	tool_run(&tool, 0, KVM_MEM(RECLAIM " --available %ld"), goal);
	ksft_print_msg("The host is %ld KiB above its goal\n", (host_available() - goal) / 1024);
	TEST_ASSERT(host_available() >= goal - (long)guest.size / 32 && guest_resident(ALL_GROUPS) >= 60,
		    "%.0f%% is resident: %s", guest_resident(ALL_GROUPS), tool.output);
}

static void test_floor(const void *unused)
{
	long resident;

	guest_start(0);
	tool_run(&tool, 0, KVM_MEM(RECLAIM " --floor %zu"), guest.size / 4 * 3);
	tool_expect(&tool, "it is at its floor");
	resident = tool_sum(&tool, "resident_bytes");
	TEST_ASSERT(resident >= guest.size / 4 * 3 && resident <= guest.size / 100 * 76,
		    "The floor is missed: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM(RECLAIM " --floor 50%%"));
	TEST_ASSERT(labs(tool_sum(&tool, "resident_bytes") - tool_sum(&tool, "swapped_bytes")) <=
		    guest.size / 100, "The floor is missed: %s", tool.output);
}

/* A balloon takes the VM down to its floor while a slow sweep is under way. */
static void test_floor_balloon(const void *unused)
{
	guest_start(0);
	tool_start(&tool, KVM_MEM(RECLAIM " --floor %zu --rate %zu"), guest.size / 4,
		   guest.size / 4);
	/* The first half goes at once, and the rate limit then holds it up. */
	while (guest_resident(ALL_GROUPS) > 51)
		usleep(20 * 1000);

	tool_pause(&tool);
	kvm_madvise(guest.mem + guest.size / 4 * 3, guest.size / 4, MADV_DONTNEED);
	tool_resume(&tool);
	tool_finish(&tool);
	TEST_ASSERT(tool_sum(&tool, "resident_bytes") >= guest.size / 4,
		    "It is below its floor: %s", tool.output);
}

/* What is taken from a file does not go to swap, and must not lower the next round's floor. */
static void test_floor_file(const void *unused)
{
	long zram = knob_read("/sys/class/zram-control/hot_add"), size;
	char *file;
	int fd, i;

	guest_start(0);
	knob_write(strdup_printf("/sys/block/zram%ld/disksize", zram), "%zu", guest.size);
	fd = open(strdup_printf("/dev/zram%ld", zram), O_RDWR);
	file = kvm_mmap(guest.size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd);

	tool_run(&tool, 0, KVM_MEM("status --json"));
	size = tool_sum(&tool, "resident_bytes");
	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);

	tool_start(&tool, KVM_MEM("reclaim --json --idle 0.2 --floor 25%%"));
	for (i = 0; i < 3; i++)
		tool_read_line(&tool);
	size = 100 * tool_sum(&tool, "resident_bytes") / size;
	tool_kill(&tool);

	munmap(file, guest.size);
	close(fd);
	knob_write("/sys/class/zram-control/hot_remove", "%ld", zram);
	TEST_ASSERT(size >= 24 && size <= 27, "%ld%% of it is left", size);
}

static void test_restore_short(const void *unused)
{
	start_nested(0);
	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);

	tool_run(&tool, 1, KVM_MEM("restore --available 100%%"));
	tool_expect(&tool, "stopped short of causing pressure: the host would have less than");
	TEST_ASSERT(guest_resident(ALL_GROUPS) < 1, "Memory has come back: %s", tool.output);

	set_limit(parent, "memory.max", current_bytes() + guest.size / 2);
	tool_run(&tool, 1, KVM_MEM("restore"));
	tool_expect(&tool, "stopped short of causing pressure: memory.max of ");
	TEST_ASSERT(guest_resident(ALL_GROUPS) > 40 && !cg_read_key_long(parent, "memory.events", "max "),
		    "It has met the limit, or stayed far from it: %s", tool.output);

	set_limit(parent, "memory.high", current_bytes());
	tool_run(&tool, 0, KVM_MEM("status"));
	tool_expect(&tool, "it has to swap to grow");
}

int main(int argc, char *argv[])
{
	static const struct protection min = { "memory.min", false, GUEST_THP };
	static const struct protection low = { "memory.low", true };

	aging_add_case(test_protection, &min, "any_swap/min");
	aging_add_case(test_protection, &low, "any_swap/low_above");
	aging_add_case(test_gain, (void *)0, "any_swap/gain");
	aging_add_case(test_gain, (void *)GUEST_THP, "any_swap/gain_thp");
	aging_add_case(test_available, NULL, "any_swap/available");
	aging_add_case(test_swap_max, (void *)0, "zram/swap_forbidden");
	aging_add_case(test_swap_max, (void *)1, "zram/swap_limited");
	aging_add_case(test_shared, "memory.swap.max", "zram/shared_swap");
	aging_add_case(test_shared, "memory.min", "zram/shared_min");
	aging_add_case(test_incompressible, NULL, "zram/incompressible");
	aging_add_case(test_no_swap, NULL, "zram/no_swap");
	aging_add_case(test_hidden, NULL, "zram/hidden");
	aging_add_case(test_floor, NULL, "zram/floor");
	aging_add_case(test_floor_balloon, NULL, "zram/floor_balloon");
	aging_add_case(test_floor_file, NULL, "zram/floor_file");
	aging_add_case(test_restore_short, NULL, "zram/restore_short");
	aging_main(argc, argv);
}
