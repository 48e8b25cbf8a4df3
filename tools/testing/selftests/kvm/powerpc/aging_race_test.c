// SPDX-License-Identifier: GPL-2.0-only
/*
 * Age a guest's memory without pause while KVM frees the radix tables that map
 * it, and while the VM stops being one that can be aged without mmu_lock.  Best
 * run with several CPUs, on a kernel that detects use after free.
 */
#include <fcntl.h>
#include <linux/mman.h>
#include <linux/sizes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "hpt.h"
#include "kselftest.h"
#include "kvm_util.h"
#include "nested.h"
#include "page_util.h"
#include "processor.h"
#include "ucall_common.h"

#define TEST_SLOT	1
#define TEST_GPA	BIT_ULL(32)
#define HUGE_SIZE	SZ_2M
#define NR_HUGE		4
#define TEST_SIZE	(NR_HUGE * HUGE_SIZE)

static int iterations = 50;

static struct kvm_vcpu *vcpu;
static struct kvm_vm *vm;
static u64 nr_passes;
static void *mem;

static atomic_ulong nr_agings;
static atomic_bool done;

static void guest_code(u64 page_size)
{
	u64 offset;

	for (;;) {
		for (offset = 0; offset < TEST_SIZE; offset += page_size) {
			u64 *word = (u64 *)(TEST_GPA + offset);

			WRITE_ONCE(*word, READ_ONCE(*word) + 1);
		}
		GUEST_SYNC(0);
	}
}

static void *age_memory(void *unused)
{
	int pagemap = open_path_or_exit("/proc/self/pagemap", O_RDONLY);
	u64 i, entry;

	for (i = 0; !done; i = (i + 1) % NR_HUGE) {
		TEST_ASSERT(__pagemap_read(pagemap, mem + i * HUGE_SIZE, 1, &entry),
			    "Failed to read pagemap");
		pages_mark_idle(&entry, 1);
		nr_agings++;
	}

	return NULL;
}

static void set_slot_flags(u32 flags)
{
	vm_mem_region_set_flags(vm, TEST_SLOT, flags);
}

static void run_guest(void)
{
	struct ucall uc;
	u64 offset;

	vcpu_run(vcpu);
	TEST_ASSERT_EQ(get_ucall(vcpu, &uc), UCALL_SYNC);

	nr_passes++;
	for (offset = 0; offset < TEST_SIZE; offset += vm->page_size)
		TEST_ASSERT_EQ(*(u64 *)(mem + offset), nr_passes);
}

static void wait_for_aging(void)
{
	unsigned long target = nr_agings + 2 * NR_HUGE;

	while (nr_agings < target)
		usleep(100);
}

static void assert_aging_path(bool lockless)
{
	u64 nr_lockless, nr_locked;

	/* Let a request that chose its path earlier finish. */
	wait_for_aging();

	nr_lockless = vm_get_stat(vm, aging_lockless);
	nr_locked = vm_get_stat(vm, aging_locked);
	wait_for_aging();
	TEST_ASSERT_EQ(vm_get_stat(vm, aging_lockless) != nr_lockless, lockless);
	TEST_ASSERT_EQ(vm_get_stat(vm, aging_locked) != nr_locked, !lockless);
}

/* Dirty logging makes KVM use tables, which its end replaces by huge leaves. */
static void collapse_tables(void)
{
	u64 nr_huge;

	set_slot_flags(KVM_MEM_LOG_DIRTY_PAGES);
	run_guest();
	nr_huge = vm_get_stat(vm, num_2M_pages);

	set_slot_flags(0);
	run_guest();
	TEST_ASSERT(vm_get_stat(vm, num_2M_pages) >= nr_huge + NR_HUGE,
		    "The guest's memory was not mapped huge");
}

static void test_collapse(void)
{
	for (int i = 0; i < iterations; i++)
		collapse_tables();

	assert_aging_path(true);
}

static void test_mmu_switch(void)
{
	for (int i = 0; i < iterations; i++) {
		run_guest();
		vm_switch_to_hpt(vm);
		run_guest();
		assert_aging_path(false);

		vm_switch_to_radix(vm);
		assert_aging_path(true);
	}
}

static void test_enable_nested(void)
{
	assert_aging_path(true);
	vm_enable_nested(vm);
	vcpu_move_to_l2(vcpu);

	for (int i = 0; i < iterations; i++)
		collapse_tables();

	assert_aging_path(false);
}

static void create_vm(void)
{
	u64 pages = TEST_SIZE / getpagesize();

	vm = __vm_create_with_one_vcpu(&vcpu, pages, guest_code);
	vm_userspace_mem_region_add(vm, VM_MEM_SRC_ANONYMOUS_THP, TEST_GPA, TEST_SLOT, pages, 0);
	virt_map(vm, TEST_GPA, TEST_GPA, pages);
	vcpu_args_set(vcpu, 1, (u64)vm->page_size);

	mem = memset(addr_gpa2hva(vm, TEST_GPA), 0, TEST_SIZE);
	__TEST_REQUIRE(!madvise(mem, TEST_SIZE, MADV_COLLAPSE), "No huge pages are available");
	nr_passes = 0;
}

static void run_test(const char *name, void (*test)(void), bool supported)
{
	pthread_t thread;

	if (!supported) {
		ksft_test_result_skip("%s: KVM lacks the capability\n", name);
		return;
	}

	create_vm();
	done = false;
	TEST_ASSERT(!pthread_create(&thread, NULL, age_memory, NULL), "No thread");
	wait_for_aging();

	test();

	done = true;
	pthread_join(thread, NULL);
	kvm_vm_free(vm);
	ksft_test_result_pass("%s\n", name);
}

int main(int argc, char *argv[])
{
	int opt;

	while ((opt = getopt(argc, argv, "i:")) != -1) {
		if (opt != 'i') {
			printf("usage: %s [-i iterations]\n", argv[0]);
			return KSFT_FAIL;
		}
		iterations = atoi_positive("Number of iterations", optarg);
	}

	TEST_REQUIRE(kvm_has_cap(KVM_CAP_PPC_MMU_RADIX));
	TEST_REQUIRE(thp_configured());
	TEST_REQUIRE(!access(PAGE_IDLE_PATH, W_OK));
	TEST_REQUIRE(get_kvm_param_bool("lockless_aging"));

	ksft_print_header();
	ksft_set_plan(3);

	run_test("tables become huge leaves", test_collapse, true);
	run_test("the MMU is switched", test_mmu_switch, kvm_has_hpt());
	run_test("nested HV is enabled", test_enable_nested, kvm_has_nested_hv());

	ksft_finished();
}
