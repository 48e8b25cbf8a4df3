// SPDX-License-Identifier: GPL-2.0-only
/*
 * No write to a guest's page is lost, whoever makes it.
 *
 * A page that the guest has only read back from a swap disk is clean, and
 * reclaim drops it without a write. So whatever changes it, be it the guest,
 * its MMU or KVM, has to mark it dirty. Each case has one such writer change a
 * page in that state, evicts the page, and compares what comes back.
 */
#include <linux/sizes.h>
#include <sys/mman.h>
#ifdef __aarch64__
#include <linux/arm-smccc.h>
#endif

#include "aging_runner.h"
#include "processor.h"
#include "ucall_common.h"
#include "../lib/async.h"
#include "../lib/scenario.h"

#define NR_PAGES	16
#define TARGET		1
#define TARGET_GPA	(AGING_GPA_BASE + TARGET * (u64)getpagesize())
/* The guest checks the first word of each page, so KVM's records lie behind it. */
#define RECORD_OFFSET	1024
#define RECORD_GPA	(TARGET_GPA + RECORD_OFFSET)
#define RECORD_SIZE	64

#define LAB_DIRTY	"/sys/module/kernel/parameters/lab_dirty"

struct writer {
	const char *name;
	void (*write)(struct aging_vm *vm);
	/* If set, it is called before the page is first evicted. */
	void (*prepare)(struct aging_vm *vm, char *page);
	enum aging_vm_type type;
};

static struct aging_vcpu *last_vcpu(struct aging_vm *vm)
{
	return &vm->vcpus[vm->nr_vcpus - 1];
}

static void guest_stores(struct aging_vm *vm)
{
	aging_vcpu_access(last_vcpu(vm), TARGET_GPA, 1, 2);
	aging_vcpu_sync(last_vcpu(vm));
}

static void start_dirty_log(struct aging_vm *vm, char *page)
{
	aging_vm_set_slot(vm, 0, KVM_MEM_LOG_DIRTY_PAGES);
}

#if defined(__x86_64__) || defined(__powerpc64__)
/* Enter the guest, and keep it away from the target. */
static void run_guest(struct aging_vm *vm)
{
	access_pages(vm, 0, 1, 1, 1);
}
#endif

#if defined(__x86_64__) || defined(__aarch64__)
#define ENTRY_ADDRESS	GENMASK_ULL(47, 12)
/* The second entry of the target, as a page table, maps this address. */
#define TABLE_GVA	(AGING_GPA_BASE + SZ_1G + SZ_4K)

/* Have the target take the place of the last-level table for TABLE_GVA. */
static void make_page_table(struct aging_vm *vm, char *page)
{
	struct kvm_vm *kvm = vm->vm;
	gpa_t table = kvm->mmu.pgd;
	u64 *parent = NULL, leaf;
	int level;

	AGING_REQUIRE(kvm->page_size == SZ_4K, "needs a guest with pages of 4 KiB");
	virt_map(kvm, TABLE_GVA, AGING_GPA_BASE, 1);

	for (level = kvm->mmu.pgtable_levels - 1; level > 0; level--) {
		parent = (u64 *)addr_gpa2hva(kvm, table) + (TABLE_GVA >> (12 + 9 * level)) % 512;
		table = *parent & ENTRY_ADDRESS;
	}
	leaf = ((u64 *)addr_gpa2hva(kvm, table))[1];
	*parent = (*parent & ~ENTRY_ADDRESS) | TARGET_GPA;

#ifdef __x86_64__
	leaf &= ~(PTE_ACCESSED_MASK(&kvm->mmu) | PTE_DIRTY_MASK(&kvm->mmu));
#else
	AGING_REQUIRE(aging_supported_features() & LRU_GEN_MM_WALK, "the CPU sets no Access Flag");
	leaf &= ~PTE_AF;
	vcpu_set_reg(vm->vcpus[0].vcpu, KVM_ARM64_SYS_REG(SYS_TCR_EL1),
		     vcpu_get_reg(vm->vcpus[0].vcpu, KVM_ARM64_SYS_REG(SYS_TCR_EL1)) | TCR_HA);
#endif
	((u64 *)page)[1] = leaf;
}

static void mmu_sets_accessed_bit(struct aging_vm *vm)
{
	aging_vcpu_access(&vm->vcpus[0], TABLE_GVA, 1, 1);
	aging_vcpu_sync(&vm->vcpus[0]);
}

/* The vCPU does not come back to its queue of accesses. */
static void run_in_guest(struct aging_vm *vm, void (*code)(u64 gpa), u64 gpa)
{
	struct kvm_vcpu *vcpu = vm->vcpus[0].vcpu;

	vcpu_arch_set_entry_point(vcpu, code);
	vcpu_args_set(vcpu, 1, gpa);
	vcpu_run(vcpu);
	TEST_ASSERT_EQ(get_ucall(vcpu, NULL), UCALL_DONE);
}
#endif

#ifdef __x86_64__
static void kvm_writes_clock(struct aging_vm *vm)
{
	vcpu_set_msr(vm->vcpus[0].vcpu, MSR_KVM_SYSTEM_TIME_NEW, RECORD_GPA | KVM_MSR_ENABLED);
	run_guest(vm);
}

static void kvm_writes_wall_clock(struct aging_vm *vm)
{
	vcpu_set_msr(vm->vcpus[0].vcpu, MSR_KVM_WALL_CLOCK_NEW, RECORD_GPA);
}

static void kvm_writes_steal_time(struct aging_vm *vm)
{
	vcpu_set_msr(vm->vcpus[0].vcpu, MSR_KVM_STEAL_TIME, RECORD_GPA | KVM_MSR_ENABLED);
	run_guest(vm);
}

static void kvm_writes_xen_shared_info(struct aging_vm *vm)
{
	struct kvm_xen_hvm_attr attr = {
		.type = KVM_XEN_ATTR_TYPE_SHARED_INFO,
		.u.shared_info.gfn = TARGET_GPA / getpagesize(),
	};

	AGING_REQUIRE(kvm_has_cap(KVM_CAP_XEN_HVM), "KVM has no support for Xen guests");
	vm_ioctl(vm->vm, KVM_XEN_HVM_SET_ATTR, &attr);
}

static void guest_vmsave(u64 gpa)
{
	wrmsr(MSR_EFER, rdmsr(MSR_EFER) | EFER_SVME);
	asm volatile("vmsave %0" : : "a"(gpa) : "memory");
	GUEST_DONE();
}

/* KVM emulates this through kvm_vcpu_map(), as it does for all nested state. */
static void kvm_writes_vmcb(struct aging_vm *vm)
{
	AGING_REQUIRE(kvm_cpu_has(X86_FEATURE_SVM), "needs nested SVM");
	run_in_guest(vm, guest_vmsave, TARGET_GPA);
}
#endif

#ifdef __aarch64__
static void guest_start_steal_time(u64 gpa)
{
	struct arm_smccc_res res;

	smccc_hvc(ARM_SMCCC_HV_PV_TIME_ST, 0, 0, 0, 0, 0, 0, 0, &res);
	GUEST_ASSERT_EQ(res.a0, gpa);
	GUEST_DONE();
}

static void kvm_writes_steal_time(struct aging_vm *vm)
{
	u64 gpa = RECORD_GPA;

	vcpu_device_attr_set(vm->vcpus[0].vcpu, KVM_ARM_VCPU_PVTIME_CTRL, KVM_ARM_VCPU_PVTIME_IPA,
			     &gpa);
	run_in_guest(vm, guest_start_steal_time, gpa);
}

/* KVM starts by zeroing the record. */
static void fill_record(struct aging_vm *vm, char *page)
{
	memset(page + RECORD_OFFSET, 0xa5, RECORD_SIZE);
}
#endif

#ifdef __powerpc64__
/* KVM holds the page for as long as it is registered. */
static void kvm_writes_vpa(struct aging_vm *vm)
{
	vcpu_set_reg(vm->vcpus[0].vcpu, KVM_REG_PPC_VPA_ADDR, RECORD_GPA);
	run_guest(vm);
	vcpu_set_reg(vm->vcpus[0].vcpu, KVM_REG_PPC_VPA_ADDR, 0);
	run_guest(vm);
}
#endif

static const struct writer writers[] = {
	{ "guest", guest_stores },
	{ "guest_with_dirty_log", guest_stores, start_dirty_log },
	{ "nested_guest", guest_stores, .type = AGING_VM_NESTED },
#ifdef __x86_64__
	{ "accessed_bit", mmu_sets_accessed_bit, make_page_table },
	{ "kvmclock", kvm_writes_clock },
	{ "wall_clock", kvm_writes_wall_clock },
	{ "steal_time", kvm_writes_steal_time },
	{ "xen_shared_info", kvm_writes_xen_shared_info },
	{ "vmcb", kvm_writes_vmcb },
#endif
#ifdef __aarch64__
	{ "accessed_bit", mmu_sets_accessed_bit, make_page_table },
	{ "steal_time", kvm_writes_steal_time, fill_record },
#endif
#ifdef __powerpc64__
	{ "hpt_guest", guest_stores, .type = AGING_VM_HPT },
	{ "vpa", kvm_writes_vpa },
#endif
};

/* mincore() also counts a page that is only in the swap cache. */
static void drop_page(char *page)
{
	unsigned char resident = 1;
	int tries;

	for (tries = 0; resident & 1; tries++) {
		TEST_ASSERT(tries < 600, "The page stays in memory");
		kvm_madvise(page, getpagesize(), MADV_PAGEOUT);
		usleep(20 * 1000);
		aging_reclaim(0, NR_PAGES);
		TEST_ASSERT(!mincore(page, getpagesize(), &resident), "mincore() failed");
	}
}

static void test_writer(const void *arg)
{
	static char before[SZ_64K], written[SZ_64K];
	const struct writer *writer = arg;
	size_t page_size = getpagesize();
	char *mem = map_memory(NR_PAGES * page_size, false), *page = mem + TARGET * page_size;
	struct aging_vm *vm = create_vm_of_type(writer->type, mem, NR_PAGES * page_size, 1);

	aging_require_swap();
	/* It would dirty the page that is read back. This process never stores to that. */
	if (knob_exists(LAB_DIRTY))
		knob_set(LAB_DIRTY, "N");

	async_faults_allow(vm->vcpus[0].vcpu);
	access_pages(vm, 0, NR_PAGES, 0, 1);
	if (writer->prepare)
		writer->prepare(vm, page);
	memcpy(before, page, page_size);
	drop_page(page);

	aging_vcpu_access(last_vcpu(vm), TARGET_GPA, 1, 1);
	aging_vcpu_sync(last_vcpu(vm));

	writer->write(vm);
	memcpy(written, page, page_size);
	TEST_ASSERT(memcmp(written, before, page_size), "Nothing was written");

	drop_page(page);
	TEST_ASSERT(!memcmp(page, written, page_size), "The write was lost");
}

int main(int argc, char *argv[])
{
	int i;

	for (i = 0; i < ARRAY_SIZE(writers); i++)
		aging_add_case(test_writer, &writers[i], "%s", writers[i].name);
	aging_main(argc, argv);
}
