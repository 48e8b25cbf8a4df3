// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitfield.h>
#include <linux/sizes.h>

#include "nested.h"
#include "processor.h"

/* Three levels, of which the first has 1GiB an entry. */
#define S2_IPA_BITS	39
#define S2_START_LEVEL	1

#define S2_NORMAL_WB	(0xfUL << 2)
#define S2_READ_WRITE	(3UL << 6)
#define S2_LEAF		(PTE_VALID | S2_NORMAL_WB | S2_READ_WRITE | PTE_SHARED | PTE_AF)

static u64 level_size(int level)
{
	return (u64)SZ_4K << 9 * (3 - level);
}

static u64 *find_entry(struct kvm_vm *vm, u64 ipa, int leaf_level)
{
	gpa_t table = vm->stage2_mmu.pgd;
	int level;
	u64 *ptep;

	for (level = S2_START_LEVEL; ; level++) {
		ptep = (u64 *)addr_gpa2hva(vm, table) + ipa / level_size(level) % 512;
		if (level == leaf_level)
			return ptep;

		if (!*ptep)
			*ptep = vm_alloc_page_table(vm) | PMD_TYPE_TABLE | PTE_VALID;
		TEST_ASSERT(*ptep & PMD_TYPE_TABLE, "0x%lx is in a block already", ipa);
		table = *ptep & PTE_ADDR_MASK(12);
	}
}

void nested_map(struct kvm_vm *vm, u64 ipa, gpa_t gpa, size_t size)
{
	u64 done, end = ipa + size;
	int level;

	TEST_ASSERT(end <= BIT_ULL(S2_IPA_BITS), "0x%lx is out of L2's reach", end);

	for (; ipa < end; ipa += done, gpa += done) {
		level = (ipa | gpa) % SZ_2M || end - ipa < SZ_2M ? 3 : 2;
		*find_entry(vm, ipa, level) = gpa | S2_LEAF | (level == 3 ? PTE_TYPE_PAGE : 0);
		done = level_size(level);
	}
}

void vm_enable_nested(struct kvm_vm *vm)
{
	struct userspace_mem_region *region;
	int i;

	TEST_ASSERT_EQ(vm->page_size, SZ_4K);
	vm->stage2_mmu.pgd = vm_alloc_page_table(vm);

	hash_for_each(vm->regions.slot_hash, i, region, slot_node)
		nested_map(vm, region->region.guest_phys_addr, region->region.guest_phys_addr,
			   region->region.memory_size);
	nested_map(vm, vm->ucall_mmio_addr, vm->ucall_mmio_addr, SZ_4K);
}

#define copy_to_el1(vcpu, reg)							\
	vcpu_set_reg(vcpu, KVM_ARM64_SYS_REG(reg), vcpu_get_reg(vcpu, ctxt_reg_alias(vcpu, reg)))

/* L2 never exits to L1, so it is entered as if after a migration, with no L1 code. */
void vcpu_move_to_l2(struct kvm_vcpu *vcpu)
{
	u64 pstate = vcpu_get_reg(vcpu, ARM64_CORE_REG(regs.pstate));

	/* A vCPU that has never been loaded would enter L2 on L1's stage-2. */
	vcpu_run_complete_io(vcpu);

	copy_to_el1(vcpu, SYS_SCTLR_EL1);
	copy_to_el1(vcpu, SYS_CPACR_EL1);
	copy_to_el1(vcpu, SYS_TCR_EL1);
	copy_to_el1(vcpu, SYS_MAIR_EL1);
	copy_to_el1(vcpu, SYS_TTBR0_EL1);
	copy_to_el1(vcpu, SYS_VBAR_EL1);
	vcpu_set_reg(vcpu, ARM64_CORE_REG(sp_el1),
		     vcpu_get_reg(vcpu, ctxt_reg_alias(vcpu, SYS_SP_EL1)));

	vcpu_set_reg(vcpu, KVM_ARM64_SYS_REG(SYS_VTTBR_EL2), vcpu->vm->stage2_mmu.pgd);
	vcpu_set_reg(vcpu, KVM_ARM64_SYS_REG(SYS_VTCR_EL2),
		     TCR_T0SZ(S2_IPA_BITS) | TCR_IRGN0_WBWA | TCR_ORGN0_WBWA | TCR_SH0_INNER |
		     FIELD_PREP(VTCR_EL2_SL0, 2 - S2_START_LEVEL) |
		     FIELD_PREP(VTCR_EL2_PS, ID_AA64MMFR0_EL1_PARANGE_40) | VTCR_EL2_RES1);
	vcpu_set_reg(vcpu, KVM_ARM64_SYS_REG(SYS_HCR_EL2), HCR_EL2_RW | HCR_EL2_E2H | HCR_EL2_VM);
	vcpu_set_reg(vcpu, ARM64_CORE_REG(regs.pstate), (pstate & ~PSR_MODE_MASK) | PSR_MODE_EL1h);
}
