// SPDX-License-Identifier: GPL-2.0-only
/*
 * Nested HV: a minimal L1 hypervisor that runs guest code in an L2, through
 * H_ENTER_NESTED.
 */
#include <endian.h>
#include <linux/sizes.h>

#include "hcall.h"
#include "kvm_util.h"
#include "nested.h"
#include "processor.h"
#include "radix.h"
#include "ucall_common.h"

#define L2_LPID		1

#define HFSCR_VECVSX	BIT_ULL(1)
#define HFSCR_FP	BIT_ULL(0)

/* The arguments of H_ENTER_NESTED, in L1's byte order.  This is version 1. */
struct l2_hv_state {
	u64 version;
	u32 lpid;
	u32 vcpu_token;
	u64 lpcr, pcr, amor, dpdes, hfscr, tb_offset;
	u64 dawr0, dawrx0, ciabr, hdec_expiry;
	u64 purr, spurr, ic, vtb;
	u64 hdar, hdsisr, heir, asdr;
	u64 srr0, srr1, sprg[4], pidr, cfar, ppr;
};

/* The kernel's struct pt_regs, which is longer than the one in its uAPI. */
struct l2_regs {
	u64 gpr[32];
	u64 nip, msr, orig_gpr3, ctr, link, xer, ccr;
	u64 unused[9];
};

struct l2_state {
	struct l2_hv_state hv;
	struct l2_regs regs;
};

static void l1_handle_hcall(struct l2_state *l2)
{
	u64 *gpr = l2->regs.gpr;

	__GUEST_ASSERT(gpr[3] != H_SELFTEST_INTERRUPT,
		       "Unexpected interrupt 0x%lx in L2 (srr0: 0x%lx, srr1: 0x%lx, dar: 0x%lx)",
		       interrupt_vector(l2->regs.nip), gpr[4], gpr[5], gpr[6]);
	GUEST_ASSERT_EQ(gpr[3], H_SELFTEST_UCALL);

	gpr[3] = hcall(H_SELFTEST_UCALL, gpr[4], 0);
}

/*
 * H_ENTER_NESTED doesn't switch floating-point and vector registers.  They stay
 * L2's, so keep this loop too simple for the compiler to want them.
 */
static void l1_guest_code(gpa_t partition_table, struct l2_state *l2, gpa_t l2_gpa)
{
	long ret = hcall(H_SET_PARTITION_TABLE, partition_table, 0);

	GUEST_ASSERT_EQ(ret, H_SUCCESS);

	for (;;) {
		ret = hcall(H_ENTER_NESTED, l2_gpa + offsetof(struct l2_state, hv),
			    l2_gpa + offsetof(struct l2_state, regs));

		switch (ret) {
		case 0:	/* L0 had something to do, e.g. deliver a signal. */
		case VECTOR_EXTERNAL:
		case VECTOR_HV_DECREMENTER:
			break;
		case VECTOR_SYSCALL:
			l1_handle_hcall(l2);
			break;
		default:
			GUEST_FAIL("H_ENTER_NESTED returned 0x%lx (nip: 0x%lx, hdar: 0x%lx)",
				   ret, l2->regs.nip, l2->hv.hdar);
		}
	}
}

void vm_enable_nested(struct kvm_vm *vm)
{
	struct userspace_mem_region *region;
	u64 tree, *entry;
	int bucket;

	TEST_ASSERT(!vm->stage2_mmu.pgd_created, "Nesting is already enabled");
	TEST_ASSERT(vm->page_size >= getpagesize(),
		    "L1 can't map L2 with pages smaller than the host's");

	vm_enable_cap(vm, KVM_CAP_PPC_NESTED_HV, 1);

	tree = radix_create_tree(vm, &vm->stage2_mmu);

	hash_for_each(vm->regions.slot_hash, bucket, region, slot_node) {
		gpa_t gpa = region->region.guest_phys_addr;
		gpa_t end = gpa + region->region.memory_size;

		for (; gpa < end; gpa += vm->page_size)
			radix_map_page(vm, &vm->stage2_mmu, gpa, gpa);
	}

	/* The smallest partition table, whose size is encoded as 0. */
	vm->arch.partition_table = radix_alloc_table(vm, SZ_4K);
	entry = addr_gpa2hva(vm, vm->arch.partition_table);
	entry[2 * L2_LPID] = htobe64(PATE_RADIX | tree);
	entry[2 * L2_LPID + 1] = htobe64(PATE_RADIX | vm->arch.process_table);
}

void vcpu_move_to_l2(struct kvm_vcpu *vcpu)
{
	struct kvm_vm *vm = vcpu->vm;
	struct kvm_regs regs;
	struct l2_state *l2;
	gva_t l2_gva;

	TEST_ASSERT(vm->stage2_mmu.pgd_created, "Call vm_enable_nested() first");

	vcpu_regs_get(vcpu, &regs);

	l2_gva = __vm_alloc_page(vm, MEM_REGION_DATA);
	l2 = addr_gva2hva(vm, l2_gva);
	*l2 = (struct l2_state) {
		.hv = {
			.version = 1,
			.lpid = L2_LPID,
			.vcpu_token = vcpu->id,
			.lpcr = LPCR_ILE,
			.hfscr = HFSCR_VECVSX | HFSCR_FP,
			.hdec_expiry = INT64_MAX,
		},
		.regs = {
			.nip = regs.pc,
			.msr = regs.msr,
			.ctr = regs.ctr,
			.link = regs.lr,
			.xer = regs.xer,
			.ccr = regs.cr,
		},
	};
	memcpy(l2->regs.gpr, regs.gpr, sizeof(regs.gpr));

	/* L2 keeps the vCPU's stack. */
	regs.gpr[1] = vm_alloc_stack(vm);
	vcpu_regs_set(vcpu, &regs);

	vcpu_arch_set_entry_point(vcpu, l1_guest_code);
	vcpu_args_set(vcpu, 3, vm->arch.partition_table, l2_gva, addr_gva2gpa(vm, l2_gva));
}
