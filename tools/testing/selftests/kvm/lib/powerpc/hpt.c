// SPDX-License-Identifier: GPL-2.0-only
/*
 * Guests with a hashed page table (HPT).  The host loads the SLB and the HPT
 * the way it would after a migration, so the guest needs no MMU code.  All
 * addresses lie in one 1T segment.
 */
#include <endian.h>
#include <linux/bitops.h>
#include <linux/sizes.h>

#include "hpt.h"
#include "kvm_util.h"

#define SEGMENT_SHIFT		40
#define SEGMENT_VSID		1ULL

#define SLB_ESID_VALID		BIT_ULL(27)
#define SLB_VSID_1T		BIT_ULL(62)
#define SLB_VSID_SHIFT		24
#define SLB_VSID_64K		0x110

/* KVM's interface uses the HPTE format of ISA 2.07, on every CPU. */
#define HPTE_V_1T		BIT_ULL(62)
#define HPTE_V_AVA_SHIFT	7
#define HPTE_V_LARGE		BIT_ULL(2)
#define HPTE_V_VALID		BIT_ULL(0)
#define HPTE_R_64K		BIT_ULL(12)
#define HPTE_R_REFERENCED	BIT_ULL(8)
#define HPTE_R_CHANGED		BIT_ULL(7)
#define HPTE_R_COHERENT		BIT_ULL(4)

/* An HPTE omits the low bits of the virtual address; the hash implies them. */
#define AVA_SHIFT		23

#define HPT_MIN_ORDER		18
#define GROUP_ORDER		7
#define HPTES_PER_GROUP		8

struct hpt {
	int fd;
	u64 nr_groups;
	u8 *nr_used;
};

static void hpt_map_page(struct kvm_vm *vm, struct hpt *hpt, gva_t gva)
{
	u64 hash = SEGMENT_VSID ^ (SEGMENT_VSID << 25) ^ (gva >> vm->page_shift);
	u64 ava = ((SEGMENT_VSID << SEGMENT_SHIFT) | gva) >> AVA_SHIFT;
	u64 group = hash % hpt->nr_groups;
	bool large = vm->page_size == SZ_64K;
	struct {
		struct kvm_get_htab_header header;
		u64 v, r;
	} entry = {};

	TEST_ASSERT(gva < BIT_ULL(SEGMENT_SHIFT), "gva 0x%lx is outside the segment", gva);

	/* KVM takes the last entry of each group for real mode's mappings. */
	TEST_ASSERT(hpt->nr_used[group] < HPTES_PER_GROUP - 1,
		    "No room in the HPT for gva 0x%lx", gva);

	entry.header.index = group * HPTES_PER_GROUP + hpt->nr_used[group]++;
	entry.header.n_valid = 1;
	entry.v = htobe64(HPTE_V_1T | (ava << HPTE_V_AVA_SHIFT) | HPTE_V_VALID |
			  (large ? HPTE_V_LARGE : 0));
	entry.r = htobe64(addr_gva2gpa(vm, gva) | HPTE_R_REFERENCED | HPTE_R_CHANGED |
			  HPTE_R_COHERENT | (large ? HPTE_R_64K : 0));

	test_write(hpt->fd, &entry, sizeof(entry));
}

static void vcpu_load_slb(struct kvm_vcpu *vcpu)
{
	struct kvm_sregs sregs = {};

	vcpu_sregs_get(vcpu, &sregs);

	memset(&sregs.u.s.ppc64, 0, sizeof(sregs.u.s.ppc64));
	sregs.u.s.ppc64.slb[0].slbe = SLB_ESID_VALID;
	sregs.u.s.ppc64.slb[0].slbv = SLB_VSID_1T | (SEGMENT_VSID << SLB_VSID_SHIFT) |
				      (vcpu->vm->page_size == SZ_64K ? SLB_VSID_64K : 0);

	vcpu_sregs_set(vcpu, &sregs);
}

void vm_switch_to_hpt(struct kvm_vm *vm)
{
	struct kvm_get_htab_fd htab = { .flags = KVM_GET_HTAB_WRITE };
	struct kvm_ppc_mmuv3_cfg cfg = {};
	sparsebit_idx_t page;
	struct kvm_vcpu *vcpu;
	struct hpt hpt;
	u32 order;

	TEST_ASSERT(vm->page_size <= getpagesize(),
		    "An HPT guest's pages can't be larger than the host's");

	vm_ioctl(vm, KVM_PPC_CONFIGURE_V3_MMU, &cfg);

	/* With a group for each page, a contiguous range never collides with itself. */
	order = max_t(u32, HPT_MIN_ORDER,
		      GROUP_ORDER + fls64(sparsebit_num_set(vm->vpages_mapped)));
	vm_ioctl(vm, KVM_PPC_ALLOCATE_HTAB, &order);

	hpt.nr_groups = BIT_ULL(order - GROUP_ORDER);
	hpt.nr_used = calloc(hpt.nr_groups, sizeof(*hpt.nr_used));
	TEST_ASSERT(hpt.nr_used, "Insufficient Memory");

	hpt.fd = __vm_ioctl(vm, KVM_PPC_GET_HTAB_FD, &htab);
	TEST_ASSERT(hpt.fd >= 0, KVM_IOCTL_ERROR(KVM_PPC_GET_HTAB_FD, hpt.fd));

	page = sparsebit_first_set(vm->vpages_mapped);
	do {
		hpt_map_page(vm, &hpt, page << vm->page_shift);
		page = sparsebit_next_set(vm->vpages_mapped, page);
	} while (page);

	kvm_close(hpt.fd);
	free(hpt.nr_used);

	list_for_each_entry(vcpu, &vm->vcpus, list)
		vcpu_load_slb(vcpu);
}
