// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check that a guest reads and writes the host's view of its memory as a radix
 * guest, an HPT guest and an L2, also after the host has replaced the pages or
 * switched the guest's MMU.
 */
#include <sys/mman.h>

#include "guest_modes.h"
#include "hpt.h"
#include "kselftest.h"
#include "kvm_util.h"
#include "nested.h"
#include "processor.h"
#include "ucall_common.h"

#define TEST_SLOT	1
#define TEST_GPA	BIT_ULL(32)
#define TEST_GVA	0xc0000000ULL
/* More than one leaf table's worth, whatever the page size. */
#define TEST_SIZE	(4 << 20)

static void guest_code(u64 page_size)
{
	u64 offset;

	for (;;) {
		for (offset = 0; offset < TEST_SIZE; offset += page_size) {
			u64 *word = (u64 *)(TEST_GVA + offset);

			WRITE_ONCE(*word, ~READ_ONCE(*word));
		}
		GUEST_SYNC(0);
	}
}

static struct kvm_vcpu *create_vcpu(enum vm_guest_mode mode)
{
	u64 pages = TEST_SIZE / vm_guest_mode_params[mode].page_size;
	struct kvm_vcpu *vcpu;
	struct kvm_vm *vm;

	vm = __vm_create_shape_with_one_vcpu(VM_SHAPE(mode), &vcpu, pages, guest_code);
	vm_userspace_mem_region_add(vm, VM_MEM_SRC_ANONYMOUS, TEST_GPA, TEST_SLOT, pages, 0);
	virt_map(vm, TEST_GVA, TEST_GPA, pages);
	vcpu_args_set(vcpu, 1, (u64)vm->page_size);

	return vcpu;
}

static void check_one_pass(struct kvm_vcpu *vcpu)
{
	void *mem = addr_gpa2hva(vcpu->vm, TEST_GPA);
	u64 offset, seed = kvm_random_u64(&kvm_rng);
	struct ucall uc;

	for (offset = 0; offset < TEST_SIZE; offset += vcpu->vm->page_size)
		*(u64 *)(mem + offset) = seed + offset;

	vcpu_run(vcpu);
	if (get_ucall(vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
	TEST_ASSERT_EQ(uc.cmd, UCALL_SYNC);

	for (offset = 0; offset < TEST_SIZE; offset += vcpu->vm->page_size)
		TEST_ASSERT_EQ(*(u64 *)(mem + offset), ~(seed + offset));
}

static void check_memory(struct kvm_vcpu *vcpu)
{
	check_one_pass(vcpu);

	/* A mapping that KVM failed to drop would now lead to the old page. */
	kvm_madvise(addr_gpa2hva(vcpu->vm, TEST_GPA), TEST_SIZE, MADV_DONTNEED);
	check_one_pass(vcpu);
}

/* Hides the radix tree, so that only another kind of translation can work. */
static void check_memory_without_radix(struct kvm_vcpu *vcpu)
{
	u64 *entry = addr_gpa2hva(vcpu->vm, vcpu->vm->arch.process_table);
	u64 tree = *entry;

	*entry = 0;
	check_memory(vcpu);
	*entry = tree;
}

static void test_radix(enum vm_guest_mode mode)
{
	struct kvm_vcpu *vcpu = create_vcpu(mode);

	check_memory(vcpu);

	kvm_vm_free(vcpu->vm);
	ksft_test_result_pass("radix, %s\n", vm_guest_mode_string(mode));
}

static void test_hpt(enum vm_guest_mode mode)
{
	struct kvm_vcpu *vcpu;
	int i;

	if (!kvm_has_hpt() || vm_guest_mode_params[mode].page_size > getpagesize()) {
		ksft_test_result_skip("HPT, %s: %s\n", vm_guest_mode_string(mode),
				      kvm_has_hpt() ? "larger than the host's" :
						      "no KVM_CAP_PPC_MMU_HASH_V3");
		return;
	}

	vcpu = create_vcpu(mode);
	for (i = 0; i < 2; i++) {
		vm_switch_to_hpt(vcpu->vm);
		check_memory_without_radix(vcpu);

		vm_switch_to_radix(vcpu->vm);
		check_memory(vcpu);
	}

	kvm_vm_free(vcpu->vm);
	ksft_test_result_pass("HPT, %s\n", vm_guest_mode_string(mode));
}

static void test_nested(enum vm_guest_mode mode)
{
	struct kvm_vcpu *vcpu;

	if (!kvm_has_nested_hv() || vm_guest_mode_params[mode].page_size < getpagesize()) {
		ksft_test_result_skip("nested, %s: %s\n", vm_guest_mode_string(mode),
				      kvm_has_nested_hv() ? "smaller than the host's" :
							    "no KVM_CAP_PPC_NESTED_HV");
		return;
	}

	vcpu = create_vcpu(mode);
	vm_enable_nested(vcpu->vm);

	/*
	 * Give L2 the test memory at an address where L1 has none, so that the
	 * guest code can only succeed in L2.
	 */
	for (u64 offset = 0; offset < TEST_SIZE; offset += vcpu->vm->page_size) {
		gpa_t l2_gpa = TEST_GPA + TEST_SIZE + offset;

		radix_map_page(vcpu->vm, &vcpu->vm->stage2_mmu, l2_gpa, TEST_GPA + offset);
		virt_pg_map(vcpu->vm, TEST_GVA + offset, l2_gpa);
	}

	vcpu_move_to_l2(vcpu);
	check_memory(vcpu);

	kvm_vm_free(vcpu->vm);
	ksft_test_result_pass("nested, %s\n", vm_guest_mode_string(mode));
}

int main(void)
{
	const enum vm_guest_mode modes[] = { VM_MODE_P52V52_4K, VM_MODE_P52V52_64K };
	int i;

	TEST_REQUIRE(kvm_has_cap(KVM_CAP_PPC_MMU_RADIX));

	ksft_print_header();
	ksft_set_plan(3 * ARRAY_SIZE(modes));

	for (i = 0; i < ARRAY_SIZE(modes); i++) {
		test_radix(modes[i]);
		test_hpt(modes[i]);
		test_nested(modes[i]);
	}

	ksft_finished();
}
