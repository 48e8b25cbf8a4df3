// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check that a memslot that holds only part of a host huge page gives the guest
 * only that part, and that one that holds all of it is still mapped huge.
 */
#include <linux/mman.h>
#include <linux/sizes.h>
#include <sys/mman.h>

#include "kselftest.h"
#include "kvm_util.h"
#include "processor.h"
#include "ucall_common.h"

#define TEST_GPA	BIT_ULL(32)
#define HUGE_SIZE	SZ_2M

enum { HUGE_SLOT = 1, HEAD_SLOT, TAIL_SLOT };
enum { HUGE_BYTE = 1, OTHER_BYTE };

static void guest_code(u64 start, u64 end, u64 page_size)
{
	u8 *mem = (u8 *)TEST_GPA;
	u64 offset;

	/* Fault on the huge page first, while its neighbours are unmapped. */
	GUEST_ASSERT_EQ(READ_ONCE(mem[start]), HUGE_BYTE);

	for (offset = 0; offset < HUGE_SIZE; offset += page_size)
		GUEST_ASSERT_EQ(READ_ONCE(mem[offset]),
				offset >= start && offset < end ? HUGE_BYTE : OTHER_BYTE);

	GUEST_DONE();
}

static void add_slot(struct kvm_vm *vm, u32 slot, u8 *mem, u64 start, u64 end)
{
	if (start != end)
		vm_set_user_memory_region(vm, slot, 0, TEST_GPA + start, end - start,
					  mem + start);
}

/* The guest gets the huge page from @start to @end, and @other around that. */
static void test_slot(const char *name, u8 *huge, u8 *other, u64 start, u64 end)
{
	struct kvm_vcpu *vcpu;
	struct kvm_vm *vm;
	struct ucall uc;

	vm = vm_create_with_one_vcpu(&vcpu, guest_code);
	add_slot(vm, HEAD_SLOT, other, 0, start);
	add_slot(vm, HUGE_SLOT, huge, start, end);
	add_slot(vm, TAIL_SLOT, other, end, HUGE_SIZE);
	virt_map(vm, TEST_GPA, TEST_GPA, HUGE_SIZE / vm->page_size);
	vcpu_args_set(vcpu, 3, start, end, (u64)vm->page_size);

	vcpu_run(vcpu);
	if (get_ucall(vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
	TEST_ASSERT_EQ(uc.cmd, UCALL_DONE);
	TEST_ASSERT_EQ(vm_get_stat(vm, num_2M_pages), end - start == HUGE_SIZE);

	kvm_vm_free(vm);
	ksft_test_result_pass("%s\n", name);
}

/* A slot past the end of the radix tree would find the leaves of those below. */
static void test_limit(u8 *mem)
{
	u64 page = getpagesize(), last = BIT_ULL(52) - page;
	struct kvm_vm *vm = vm_create_barebones();
	bool refused;

	refused = __vm_set_user_memory_region(vm, 0, 0, last, 2 * page, mem) && errno == EINVAL;
	if (refused) {
		vm_set_user_memory_region(vm, 0, 0, last, page, mem);
		refused = __vm_set_user_memory_region(vm, 0, 0, last + page, page, mem) &&
			  errno == EINVAL;
	}

	kvm_vm_free(vm);
	ksft_test_result(refused, "no slot is made or moved past 2^52\n");
}

static u8 *alloc_filled(u8 byte)
{
	u8 *mem = kvm_mmap(2 * HUGE_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1);

	mem = align_ptr_up(mem, HUGE_SIZE);
	kvm_madvise(mem, HUGE_SIZE, byte == HUGE_BYTE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	return memset(mem, byte, HUGE_SIZE);
}

int main(void)
{
	u64 page = getpagesize();
	u8 *huge, *other;

	TEST_REQUIRE(kvm_has_cap(KVM_CAP_PPC_MMU_RADIX));
	TEST_REQUIRE(thp_configured());

	huge = alloc_filled(HUGE_BYTE);
	other = alloc_filled(OTHER_BYTE);
	__TEST_REQUIRE(!madvise(huge, HUGE_SIZE, MADV_COLLAPSE), "No huge page is available");

	ksft_print_header();
	ksft_set_plan(5);

	test_slot("all of a huge page", huge, other, 0, HUGE_SIZE);
	test_slot("all but its first page", huge, other, page, HUGE_SIZE);
	test_slot("all but its last page", huge, other, 0, HUGE_SIZE - page);
	test_slot("one page in its middle", huge, other, HUGE_SIZE / 2, HUGE_SIZE / 2 + page);
	test_limit(other);

	ksft_finished();
}
