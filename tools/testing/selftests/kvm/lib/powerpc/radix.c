// SPDX-License-Identifier: GPL-2.0-only
/*
 * Radix page tables, in the only geometry that POWER9 and later implement: 52
 * bits, of which the levels translate 13, 9, 9 and then 9 (4K pages) or 5 (64K
 * pages).  All entries are big-endian, whatever the guest's byte order.
 */
#include <endian.h>
#include <linux/sizes.h>

#include "kvm_util.h"
#include "radix.h"

#define RADIX_VA_BITS		52
#define RADIX_ROOT_LEVEL	3
/* RADIX_VA_BITS - 31, in a field that is split in two. */
#define RADIX_TREE_SIZE		((2ULL << 61) | (5ULL << 5))

#define PTE_VALID		BIT_ULL(63)
#define PTE_LEAF		BIT_ULL(62)
#define PTE_ADDR_MASK		GENMASK_ULL(56, 12)
#define PTE_REFERENCED		BIT_ULL(8)
#define PTE_CHANGED		BIT_ULL(7)
#define PTE_RWX			GENMASK_ULL(2, 0)
#define PDE_ADDR_MASK		GENMASK_ULL(59, 8)

/* The lowest address bit that a level translates.  Level 0 holds the leaves. */
static int level_shift(struct kvm_vm *vm, int level)
{
	if (level > RADIX_ROOT_LEVEL)
		return RADIX_VA_BITS;

	return level ? 12 + 9 * level : vm->page_shift;
}

static int level_bits(struct kvm_vm *vm, int level)
{
	return level_shift(vm, level + 1) - level_shift(vm, level);
}

/*
 * Tables share pages: with 64K pages a leaf table has 256 bytes, and a page
 * for each would be far more than __vm_create() sets aside.
 */
gpa_t radix_alloc_table(struct kvm_vm *vm, size_t size)
{
	struct kvm_vm_arch *arch = &vm->arch;
	gpa_t table = align_up(arch->table_next, size);

	if (table + size > arch->table_end) {
		/* Leave room to align a table that is larger than a page. */
		size_t pages = size > vm->page_size ? 2 * size / vm->page_size : 1;

		table = vm_phy_pages_alloc(vm, pages, KVM_GUEST_PAGE_TABLE_MIN_PADDR,
					   vm->memslots[MEM_REGION_PT]);
		arch->table_end = table + pages * vm->page_size;
		table = align_up(table, size);
	}
	arch->table_next = table + size;

	memset(addr_gpa2hva(vm, table), 0, size);
	return table;
}

/* Returns a new table's address and size, as the entry above it holds them. */
static u64 alloc_level(struct kvm_vm *vm, int level)
{
	int bits = level_bits(vm, level);

	return radix_alloc_table(vm, sizeof(u64) << bits) | bits;
}

u64 radix_create_tree(struct kvm_vm *vm, struct kvm_mmu *mmu)
{
	u64 root = alloc_level(vm, RADIX_ROOT_LEVEL);

	mmu->pgd = root & PDE_ADDR_MASK;
	mmu->pgd_created = true;

	return RADIX_TREE_SIZE | root;
}

/* Returns NULL if a table is missing and @alloc is false. */
static u64 *find_pte(struct kvm_vm *vm, struct kvm_mmu *mmu, u64 addr, bool alloc)
{
	gpa_t table = mmu->pgd;
	int level;

	TEST_ASSERT(mmu->pgd_created, "No page tables");
	TEST_ASSERT(addr < BIT_ULL(RADIX_VA_BITS), "Address 0x%lx is too wide", addr);

	for (level = RADIX_ROOT_LEVEL; ; level--) {
		u64 index = (addr >> level_shift(vm, level)) % BIT(level_bits(vm, level));
		u64 *entry = addr_gpa2hva(vm, table + index * sizeof(u64));

		if (!level)
			return entry;

		if (!*entry) {
			if (!alloc)
				return NULL;
			*entry = htobe64(PTE_VALID | alloc_level(vm, level - 1));
		}
		table = be64toh(*entry) & PDE_ADDR_MASK;
	}
}

void radix_map_page(struct kvm_vm *vm, struct kvm_mmu *mmu, u64 addr, gpa_t gpa)
{
	TEST_ASSERT(!(addr % vm->page_size) && !(gpa % vm->page_size),
		    "Mapping of 0x%lx to 0x%lx is not page aligned", addr, gpa);
	TEST_ASSERT((gpa >> vm->page_shift) <= vm->max_gfn,
		    "gpa 0x%lx is beyond max_gfn 0x%lx", gpa, vm->max_gfn);

	/* Preset R and C, as the CPU may raise an interrupt instead of setting them. */
	*find_pte(vm, mmu, addr, true) = htobe64(PTE_VALID | PTE_LEAF | gpa | PTE_RWX |
						 PTE_REFERENCED | PTE_CHANGED);
}

void vm_switch_to_radix(struct kvm_vm *vm)
{
	struct kvm_ppc_mmuv3_cfg cfg = {
		.flags = KVM_PPC_MMUV3_RADIX | KVM_PPC_MMUV3_GTSE,
		.process_table = PATE_RADIX | vm->arch.process_table,
	};

	vm_ioctl(vm, KVM_PPC_CONFIGURE_V3_MMU, &cfg);
}

/* Only quadrant 0 is used, so there is no upper half. */
void vm_populate_gva_bitmap(struct kvm_vm *vm)
{
	sparsebit_set_num(vm->vpages_valid, 0, BIT_ULL(vm->va_bits - vm->page_shift));
}

void virt_arch_pgd_alloc(struct kvm_vm *vm)
{
	u64 tree, *entry;

	if (vm->mmu.pgd_created)
		return;

	tree = radix_create_tree(vm, &vm->mmu);

	/* The smallest process table, whose size is encoded as 0.  vCPUs use PID 0. */
	vm->arch.process_table = radix_alloc_table(vm, SZ_4K);
	entry = addr_gpa2hva(vm, vm->arch.process_table);
	*entry = htobe64(tree);
}

void virt_arch_pg_map(struct kvm_vm *vm, gva_t gva, gpa_t gpa)
{
	radix_map_page(vm, &vm->mmu, gva, gpa);
}

gpa_t addr_arch_gva2gpa(struct kvm_vm *vm, gva_t gva)
{
	u64 *pte = find_pte(vm, &vm->mmu, gva, false);

	TEST_ASSERT(pte && *pte, "No mapping for gva 0x%lx", gva);

	return (be64toh(*pte) & PTE_ADDR_MASK) + gva % vm->page_size;
}

static void dump_table(FILE *stream, struct kvm_vm *vm, u8 indent, gpa_t table,
		       int level, gva_t base)
{
	u64 *entries = addr_gpa2hva(vm, table);
	u64 i;

	for (i = 0; i < BIT(level_bits(vm, level)); i++) {
		gva_t gva = base + (i << level_shift(vm, level));
		u64 entry = be64toh(entries[i]);

		if (!entry)
			continue;

		fprintf(stream, "%*slevel %d, gva 0x%lx: 0x%016lx\n", indent, "",
			level, gva, entry);
		if (level)
			dump_table(stream, vm, indent + 2, entry & PDE_ADDR_MASK,
				   level - 1, gva);
	}
}

void virt_arch_dump(FILE *stream, struct kvm_vm *vm, u8 indent)
{
	if (vm->mmu.pgd_created)
		dump_table(stream, vm, indent, vm->mmu.pgd, RADIX_ROOT_LEVEL, 0);
}
