// SPDX-License-Identifier: GPL-2.0-only
/* How kvm_mem looks inside a guest's huge pages, through /proc/kpagewatch. */
#include <pthread.h>
#include <sys/mman.h>

#include "../lib/huge.h"
#include "../lib/knob.h"
#include "lib/tool_guest.h"

#define WSS		"wss --json --seconds 0.5"
#define RECLAIM		"reclaim --json --idle 0.5"

/* The groups. STRAY is the one access in a hundred that goes anywhere. */
enum { DENSE, SCATTERED, STRAY, COLD };

#define HOT		(BIT(DENSE) | BIT(SCATTERED))
#define USED		(HOT | BIT(STRAY))

static struct tool tool, other;

/* One huge page in four is all in use, two have a scattered tenth in use, and one has none. */
static void start_mixed(long flags)
{
	struct kvm_random_state random = new_kvm_random_state(1);
	int page, i, strays;

	huge_enable();
	guest_start(GUEST_THP | flags);
	TEST_ASSERT_EQ((int)guest_huge(ALL_GROUPS), 100);

	for (page = 0; page < guest.nr_pages; page++) {
		if (guest.groups[page] == 0)
			guest.groups[page] = DENSE;
		else if (guest.groups[page] != 3 && kvm_random_u32(&random) % 100 < 10)
			guest.groups[page] = SCATTERED;
		else
			guest.groups[page] = COLD;
	}

	strays = guest_count(HOT) / 100;
	for (i = 0; i < strays; i++) {
		page = kvm_random_u32(&random) % guest.nr_pages;
		if (guest.groups[page] == COLD)
			guest.groups[page] = STRAY;
	}
}

static long nr_watched(void)
{
	return huge_count(guest.mem, guest.size, HUGE_WATCHED);
}

static void expect_true_figure(struct tool *run)
{
	double percent = 100.0 * tool_sum(run, "working_set_bytes") / getpagesize() /
			 guest_count(USED);

	ksft_print_msg("The working set is %.1f%% of the truth\n", percent);
	TEST_ASSERT(percent >= 90 && percent <= 125, "The working set is wrong: %s", run->output);
	tool_expect(run, "\"working_set_is_upper_bound\":false");
}

static void expect_cold_taken(void)
{
	double cold = guest_resident(BIT(COLD)), hot = -knob_vmstat("pswpin");
	double dense = guest_huge(BIT(DENSE));

	guest_read(HOT);
	hot = 100 * (hot + knob_vmstat("pswpin")) / guest_count(HOT);
	ksft_print_msg("%.1f%% of the cold memory is resident, %.1f%% of the hot was paged in, and %.0f%% of the dense huge pages are whole\n",
		       cold, hot, dense);
	TEST_ASSERT(cold <= 15 && hot <= 1 && dense >= 90, "The wrong pages were taken: %s",
		    tool.output);
}

static void expect_restored(void)
{
	long page_ins;

	tool_run(&tool, 0, KVM_MEM("restore"));
	page_ins = -knob_vmstat("pswpin");
	guest_read(ALL_GROUPS);
	page_ins += knob_vmstat("pswpin");

	ksft_print_msg("Once restored, it paged in %ld of %d pages, and is %.0f%% huge\n", page_ins,
		       guest.nr_pages, guest_huge(ALL_GROUPS));
	TEST_ASSERT(page_ins <= guest.nr_pages / 100 && guest_huge(ALL_GROUPS) >= 90,
		    "It is not as it was: %s", tool.output);
}

static void test_mixed(const void *flags)
{
	start_mixed((long)flags);
	tool_start(&tool, KVM_MEM(WSS));
	guest_window(&tool, USED);
	expect_true_figure(&tool);
	TEST_ASSERT(guest_huge(ALL_GROUPS) == 100 && !nr_watched(),
		    "Measuring has left a trace");

	tool_start(&tool, KVM_MEM(RECLAIM " --once"));
	guest_window(&tool, USED);
	expect_cold_taken();
	expect_restored();
}

static void test_killed(const void *unused)
{
	start_mixed(0);
	tool_start(&tool, KVM_MEM("wss --seconds 100"));
	tool_pause(&tool);
	TEST_ASSERT_EQ(nr_watched(), guest.nr_pages / guest.folio_pages);

	tool_kill(&tool);
	TEST_ASSERT(guest_huge(ALL_GROUPS) == 100 && !nr_watched(),
		    "Measuring has left a trace");
}

static void expect_unwatched(const char *options)
{
	tool_start(&tool, KVM_MEM(RECLAIM " --once %s"), options);
	tool_pause(&tool);
	TEST_ASSERT(!nr_watched(), "It watches with %s", options);
	tool_kill(&tool);
}

/* A watch has a price, so the service starts none that can lead to nothing. */
static void test_thrift(const void *unused)
{
	start_mixed(0);
	expect_unwatched("--available 1%");
	expect_unwatched("--floor 100%");
	expect_unwatched("--coarse");

	tool_start(&tool, KVM_MEM(RECLAIM));
	guest_round(&tool, USED);
	tool_pause(&tool);
	TEST_ASSERT(guest_huge(BIT(DENSE)) == 100 && !nr_watched(),
		    "Dense huge pages are watched again");
	tool_kill(&tool);
}

/* A second kvm_mem cannot watch the same huge pages, and must not wipe the first one's bits. */
static void test_peers(const void *unused)
{
	start_mixed(0);
	tool_start(&tool, KVM_MEM(RECLAIM " --once"));
	tool_pause(&tool);
	guest_read(USED);

	tool_start(&other, KVM_MEM(WSS));
	guest_window(&other, BIT(DENSE));
	tool_expect(&other, "\"working_set_is_upper_bound\":true");

	tool_resume(&tool);
	tool_finish(&tool);
	expect_true_figure(&tool);
	expect_cold_taken();
}

/* No watch sees the VMM, so a huge page that only the VMM uses has to stay whole. */
static void test_vmm(const void *unused)
{
	start_mixed(0);
	tool_start(&tool, KVM_MEM(RECLAIM " --once"));
	tool_pause(&tool);
	knob_write("/proc/self/clear_refs", "4");
	READ_ONCE(*guest.mem);
	tool_resume(&tool);
	tool_finish(&tool);

	TEST_ASSERT(guest_huge(ALL_GROUPS) == 100.0 * guest.folio_pages / guest.nr_pages,
		    "%.1f%% is left in huge pages: %s", guest_huge(ALL_GROUPS), tool.output);
}

static void *spin(void *unused)
{
	aging_vcpu_sync(guest.vm->vcpus);
	return NULL;
}

/*
 * A vCPU that never exits keeps a few huge pages in its TLB, and sets no accessed bit.
 * An emulator's TLB forgets too soon to show that, so also count the flushes.
 */
static void test_tlb(const void *unused)
{
	size_t offset, huge_size = get_trans_hugepagesz();
	struct huge_counters before = huge_counters_read();
	pthread_t thread;

	start_mixed(0);
	for (offset = 0; offset < 4 * huge_size; offset += huge_size)
		aging_vcpu_access(guest.vm->vcpus, AGING_GPA_BASE + offset, 1, 2);
	aging_vcpu_repeat(guest.vm->vcpus, true);
	TEST_ASSERT(!pthread_create(&thread, NULL, spin, NULL), "pthread_create() failed");
	while (!aging_vcpu_nr_passes(guest.vm->vcpus))
		usleep(10 * 1000);

	tool_run(&tool, 0, KVM_MEM(RECLAIM " --once --coarse --max-refaults 100"));
	aging_vcpu_repeat(guest.vm->vcpus, false);
	pthread_join(thread, NULL);

	TEST_ASSERT(guest_huge(ALL_GROUPS) == 400.0 * huge_size / guest.size,
		    "%.1f%% is left in huge pages: %s", guest_huge(ALL_GROUPS), tool.output);
	TEST_ASSERT_EQ(huge_counters_since(before).start, guest.size / huge_size - 4);
}

int main(int argc, char *argv[])
{
	aging_add_case(test_mixed, (void *)0, "mixed/anon");
	aging_add_case(test_mixed, (void *)GUEST_SHMEM, "mixed/shmem");
	aging_add_case(test_killed, NULL, "killed");
	aging_add_case(test_thrift, NULL, "thrift");
	aging_add_case(test_peers, NULL, "peers");
	aging_add_case(test_vmm, NULL, "vmm");
	aging_add_case(test_tlb, NULL, "tlb");
	aging_main(argc, argv);
}
