// SPDX-License-Identifier: GPL-2.0-only
/*
 * powerpc-specific extensions to memstress.c.
 */
#include "kvm_util.h"
#include "memstress.h"
#include "nested.h"

u64 memstress_nested_pages(int nr_vcpus)
{
	/*
	 * Each vCPU needs a second stack and a page for L2's state.  Slot 0
	 * grows by only two pages for every PTES_PER_MIN_PAGE returned here.
	 */
	return nr_vcpus * (DEFAULT_STACK_PGS + 1) * PTES_PER_MIN_PAGE / 2;
}

void memstress_setup_nested(struct kvm_vm *vm, int nr_vcpus, struct kvm_vcpu *vcpus[])
{
	int i;

	TEST_REQUIRE(kvm_has_nested_hv());

	vm_enable_nested(vm);
	for (i = 0; i < nr_vcpus; i++)
		vcpu_move_to_l2(vcpus[i]);
}
