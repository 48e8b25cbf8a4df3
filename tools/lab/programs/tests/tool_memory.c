// SPDX-License-Identifier: GPL-2.0-only
/* What kvm_mem measures, takes and restores, in a guest with a known hot quarter. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "../lib/host.h"
#include "../lib/knob.h"
#include "lib/tool_guest.h"

/* Beside the guest's flags. */
enum { AGING = 0x100, CLASSIC = 0x200 };

#define THP_ENABLED	"/sys/kernel/mm/transparent_hugepage/hugepages-*/enabled"

static struct tool tool;
static atomic_bool done;

/*
 * Aging follows the guest at once, or kvm_mem could find the accessed bits first.
 *
 * Without a table walk, MGLRU reads accessed bits only when it evicts. It must
 * stop while there are cold pages, or it would take hot ones itself.
 */
static void *use_and_age(void *unused)
{
	while (!done) {
		guest_read(1);
		if (host_walks_page_tables())
			host_age(aging_memcgs[0].path);
		else if (guest_resident(0xe) > 50)
			aging_reclaim(0, 8);
		usleep(100 * 1000);
	}
	return NULL;
}

/* While the guest uses its first quarter. */
static void run(long flags, const char *command)
{
	pthread_t thread;

	if (!(flags & AGING)) {
		tool_start(&tool, "%s", command);
		guest_window(&tool, 1);
		return;
	}

	done = false;
	TEST_ASSERT(!pthread_create(&thread, NULL, use_and_age, NULL), "pthread_create() failed");
	tool_run(&tool, 0, "%s", command);
	done = true;
	pthread_join(thread, NULL);
}

static void test_quarter(const void *arg)
{
	long flags = (long)arg;
	double used, cold, hot;

	if (flags & CLASSIC)
		aging_set_features(0);
	guest_start(flags | (flags & AGING ? GUEST_LARGE : 0));

	run(flags, KVM_MEM("wss --json --seconds 1"));
	used = 100.0 * tool_sum(&tool, "working_set_bytes") / (guest.size / 4);
	ksft_print_msg("The working set is %.1f%% of the hot memory\n", used);
	TEST_ASSERT(used >= 95 && used <= 110, "The working set is wrong: %s", tool.output);

	hot = -knob_vmstat("pswpin");
	run(flags, KVM_MEM("reclaim --json --idle 1 --once"));
	guest_read(1);
	cold = guest_resident(0xe);
	hot = 100 * (hot + knob_vmstat("pswpin")) / guest_count(1);

	ksft_print_msg("%.1f%% of the cold memory is resident, and %.1f%% of the hot was paged in\n",
		       cold, hot);
	TEST_ASSERT(cold <= 10 && hot <= 1, "The wrong pages were taken: %s", tool.output);
	guest_read(ALL_GROUPS);
}

static void test_collapse(const void *unused)
{
	guest_start(GUEST_THP);
	TEST_ASSERT_EQ((int)guest_huge(ALL_GROUPS), 100);

	/* This stops khugepaged, but not MADV_COLLAPSE. */
	knob_set_matching(THP_ENABLED, "never");
	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);
	guest_read(7);
	TEST_ASSERT_EQ((int)guest_huge(ALL_GROUPS), 0);

	tool_run(&tool, 0, KVM_MEM("status"));
	tool_expect(&tool, "swapping has split its huge pages");

	/* A page that waits in a CPU's LRU batch cannot be marked, and reads as used. */
	tool_start(&tool, KVM_MEM("reclaim --json --idle 0.5 --once --collapse"));
	guest_window(&tool, 7);
	TEST_ASSERT(tool_sum(&tool, "collapsed_bytes") == guest.size / 4 * 3 && !guest_resident(8),
		    "The wrong memory was collapsed: %s", tool.output);

	tool_run(&tool, 0, KVM_MEM("status --json"));
	TEST_ASSERT_EQ(tool_sum(&tool, "huge_bytes"), guest.size / 4 * 3);
	tool_refute(&tool, "swapping has split");
	guest_read(ALL_GROUPS);
}

/* The last group is given up, as by a balloon, and must not come back. */
static void test_restore(const void *arg)
{
	long flags = (long)arg, page_ins;
	size_t folio_size, offset;
	double huge;

	guest_start(flags);
	kvm_madvise(guest.mem, guest.size, MADV_PAGEOUT);
	guest_read(1);

	folio_size = (size_t)guest.folio_pages * getpagesize();
	for (offset = 3 * folio_size; offset < guest.size; offset += 4 * folio_size)
		kvm_madvise(guest.mem + offset, folio_size,
			    flags & GUEST_SHMEM ? MADV_REMOVE : MADV_DONTNEED);

	tool_run(&tool, 0, KVM_MEM("restore --json"));
	TEST_ASSERT(guest_resident(7) == 100 && !guest_resident(8) &&
		    tool_sum(&tool, "restored_bytes") <= guest.size / 100 * 51,
		    "The wrong memory was restored: %s", tool.output);
	TEST_ASSERT(tool_sum(&tool, "restored_bytes") >= guest.size / 100 * 45,
		    "Too little was counted: %s", tool.output);

	page_ins = -knob_vmstat("pswpin");
	guest_read(7);
	page_ins += knob_vmstat("pswpin");
	huge = guest_huge(7);

	ksft_print_msg("The guest paged in %ld of %d pages, and is %.0f%% huge\n", page_ins,
		       guest_count(7), huge);
	TEST_ASSERT(page_ins <= guest_count(7) / 100, "It was not all back: %s", tool.output);
	TEST_ASSERT(flags & GUEST_THP ? huge >= 90 : !huge, "Wrong page size: %s", tool.output);
}

int main(int argc, char *argv[])
{
	static const struct {
		const char *name;
		long flags;
	} kinds[] = {
		{ "base", 0 }, { "aging", AGING }, { "classic", CLASSIC }, { "shmem", GUEST_SHMEM },
		{ "thp", GUEST_THP }, { "thp_aging", GUEST_THP | AGING },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++)
		aging_add_case(test_quarter, (void *)kinds[i].flags, "memory/%s", kinds[i].name);
	aging_add_case(test_collapse, NULL, "memory/collapse");
	aging_add_case(test_restore, (void *)GUEST_THP, "restore/thp");
	aging_add_case(test_restore, (void *)GUEST_SHMEM, "restore/shmem");
	aging_main(argc, argv);
}
