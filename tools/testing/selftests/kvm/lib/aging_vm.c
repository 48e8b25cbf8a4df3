// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sizes.h>
#include <sys/mman.h>

#include "aging_runner.h"
#include "aging_vm.h"
#include "cgroup_util.h"
#include "processor.h"
#include "ucall_common.h"

#ifdef __x86_64__
#include "svm_util.h"
#include "vmx.h"
#endif
#ifdef __aarch64__
#include "nested.h"
#endif
#ifdef __powerpc64__
#include "hpt.h"
#include "nested.h"
#include "radix.h"
#endif

#define QUEUE_LEN	256

struct aging_queue {
	u64 *scratch;
	u64 len;
	bool repeat;
	u64 nr_passes;
	struct {
		u64 *addr;
		u64 old;
		u64 new;
	} ops[QUEUE_LEN];
};

/* Not an argument, as a vCPU's arguments go to L1. */
static struct aging_queue *guest_queues[AGING_MAX_VCPUS];

static void guest_pass(struct aging_queue *queue, u64 pass)
{
	u64 i, val, old, new;

	for (i = 0; i < READ_ONCE(queue->len); i++) {
		old = queue->ops[i].old + pass;
		new = queue->ops[i].new + pass;

		val = READ_ONCE(*queue->ops[i].addr);
		__GUEST_ASSERT(val == old, "Read 0x%lx at %p, expected 0x%lx",
			       val, queue->ops[i].addr, old);
		if (new != old)
			WRITE_ONCE(*queue->ops[i].addr, new);
	}
}

static void guest_code(int vcpu_id)
{
	struct aging_queue *queue = guest_queues[vcpu_id];
	u64 pass;

	for (;;) {
		READ_ONCE(*queue->scratch);

#ifdef __x86_64__
		/* Bochs takes no host interrupt while the guest has its own off. */
		if (READ_ONCE(queue->repeat))
			sti();
#endif
		pass = 0;
		do {
			guest_pass(queue, pass);
			WRITE_ONCE(queue->nr_passes, ++pass);
		} while (READ_ONCE(queue->repeat));
		GUEST_SYNC(0);
	}
}

void aging_vm_set_slot(struct aging_vm *vm, int i, u32 flags)
{
	struct aging_slot *slot = &vm->slots[i];

	vm_set_user_memory_region(vm->vm, AGING_FIRST_SLOT + i, flags, slot->gpa, slot->size,
				  slot->hva);
}

#ifdef __x86_64__

static void l2_guest_code(void)
{
	guest_code(1);
}

static void l1_guest_code(void *data)
{
	if (this_cpu_has(X86_FEATURE_VMX)) {
		GUEST_ASSERT(prepare_for_vmx_operation(data));
		GUEST_ASSERT(load_vmcs(data));
		prepare_vmcs(data, l2_guest_code);
		GUEST_ASSERT(!vmlaunch());
	} else {
		struct svm_test_data *svm = data;

		generic_svm_setup(svm, l2_guest_code);
		run_guest(svm->vmcb, svm->vmcb_gpa);
	}
	GUEST_FAIL("L2 exited to L1");
}

bool aging_vm_supported(enum aging_vm_type type)
{
	if (type == AGING_VM_NESTED)
		return kvm_cpu_has(X86_FEATURE_SVM) || kvm_cpu_has(X86_FEATURE_VMX);

	return type == AGING_VM_PLAIN;
}

/* The shadow MMU maps a huge page only where the guest does. */
static void arch_map(struct aging_vm *vm, gpa_t gpa, size_t size)
{
	struct kvm_vm *kvm = vm->vm;
	gpa_t addr;

	for (addr = align_down(gpa, SZ_2M); addr < gpa + size; addr += SZ_2M) {
		if (sparsebit_is_set(kvm->vpages_mapped, addr >> kvm->page_shift))
			continue;

		virt_map_level(kvm, addr, addr, SZ_2M, PG_LEVEL_2M);
	}
}

static void arch_start(struct aging_vm *vm)
{
	struct kvm_vcpu *vcpu = vm->vcpus[1].vcpu;
	gpa_t end = AGING_GPA_BASE;
	gva_t data;
	int i;

	if (vm->type != AGING_VM_NESTED)
		return;

	/* Without TDP, L2 runs on L1's page tables. */
	if (kvm_cpu_has_tdp()) {
		for (i = 0; i < vm->nr_slots; i++)
			end = max(end, vm->slots[i].gpa + vm->slots[i].size);

		vm_enable_tdp(vm->vm);
		tdp_identity_map_1g(vm->vm, 0, align_up(end, SZ_1G));
	}

	if (kvm_cpu_has(X86_FEATURE_VMX))
		vcpu_alloc_vmx(vm->vm, &data);
	else
		vcpu_alloc_svm(vm->vm, &data);

	vcpu_arch_set_entry_point(vcpu, l1_guest_code);
	vcpu_args_set(vcpu, 1, data);
}

/* Unmapping any page that the guest has used flushes the whole VM. */
void aging_vm_flush_tlb(struct aging_vm *vm)
{
	kvm_madvise(vm->scratch, getpagesize(), MADV_DONTNEED);
}

static bool arch_needs_lock(struct aging_vm *vm)
{
	return false;
}

#else /* !__x86_64__ */

/* Guest pages can be smaller than host pages, of which only the start is used. */
static void arch_map(struct aging_vm *vm, gpa_t gpa, size_t size)
{
	gpa_t addr;

	for (addr = gpa; addr < gpa + size; addr += max_t(u64, getpagesize(), vm->vm->page_size))
		virt_map(vm->vm, addr, addr, 1);
}

#endif

#ifdef __aarch64__

bool aging_vm_supported(enum aging_vm_type type)
{
	if (type == AGING_VM_EL2)
		return kvm_has_cap(KVM_CAP_ARM_EL2);

	if (type == AGING_VM_NESTED)
		return kvm_can_run_l2();

	return type == AGING_VM_PLAIN;
}

/* L2 finds the memslots at other addresses than L1, so that a mix-up shows. */
static void arch_start(struct aging_vm *vm)
{
	struct aging_vcpu *l2 = &vm->vcpus[1];
	struct aging_slot *slot;

	if (vm->type != AGING_VM_NESTED)
		return;

	l2->offset = 16 * AGING_GPA_BASE;
	vm_enable_nested(vm->vm);

	for (slot = vm->slots; slot < vm->slots + vm->nr_slots; slot++) {
		arch_map(vm, slot->gpa + l2->offset, slot->size);
		nested_map(vm->vm, slot->gpa + l2->offset, slot->gpa, slot->size);
	}

	vcpu_move_to_l2(l2->vcpu);
}

/* Dirty logging starts by write-protecting a memslot and flushing its range. */
void aging_vm_flush_tlb(struct aging_vm *vm)
{
	int i;

	for (i = 0; i < vm->nr_slots; i++) {
		aging_vm_set_slot(vm, i, KVM_MEM_LOG_DIRTY_PAGES);
		aging_vm_set_slot(vm, i, 0);
	}
}

/* All VMs of a pKVM host do.  Probing with a protected VM would taint the kernel. */
static bool arch_needs_lock(struct aging_vm *vm)
{
	char cmdline[4096];

	if (vm->type == AGING_VM_NESTED)
		return true;

	TEST_ASSERT(read_text("/proc/cmdline", cmdline, sizeof(cmdline)) > 0,
		    "Failed to read /proc/cmdline");

	return strstr(cmdline, "kvm-arm.mode=protected") ||
	       strstr(cmdline, "kvm_arm.mode=protected");
}

#endif

#ifdef __powerpc64__

bool aging_vm_supported(enum aging_vm_type type)
{
	if (type == AGING_VM_NESTED)
		return kvm_has_nested_hv();

	if (type == AGING_VM_HPT)
		return kvm_has_hpt();

	return type == AGING_VM_PLAIN;
}

static void arch_start(struct aging_vm *vm)
{
	struct aging_slot *slot;
	gpa_t gpa;

	if (vm->type == AGING_VM_HPT)
		vm_switch_to_hpt(vm->vm);

	if (vm->type != AGING_VM_NESTED)
		return;

	/* This maps only the memslots that the library has made itself. */
	vm_enable_nested(vm->vm);

	for (slot = vm->slots; slot < vm->slots + vm->nr_slots; slot++) {
		for (gpa = slot->gpa; gpa < slot->gpa + slot->size; gpa += vm->vm->page_size)
			radix_map_page(vm->vm, &vm->vm->stage2_mmu, gpa, gpa);
	}

	vcpu_move_to_l2(vm->vcpus[1].vcpu);
}

/*
 * Setting the MMU mode that a VM already has rewrites its partition table
 * entry, which flushes the LPID.  KVM flushes by itself when it ages an HPTE
 * or an L2's PTE.
 */
void aging_vm_flush_tlb(struct aging_vm *vm)
{
	if (vm->type != AGING_VM_HPT)
		vm_switch_to_radix(vm->vm);
}

static bool arch_needs_lock(struct aging_vm *vm)
{
	return vm->type != AGING_VM_PLAIN;
}

#endif

struct aging_vm *aging_vm_create(enum aging_vm_type type)
{
	struct aging_vm *vm = calloc(1, sizeof(*vm));
	struct kvm_vcpu *vcpus[AGING_MAX_VCPUS];
	struct userspace_mem_region *slot0;
	gva_t scratch, queue;
	int i;

	TEST_ASSERT(vm, "Out of memory");
	AGING_REQUIRE(aging_vm_supported(type), "KVM cannot run %s guests here",
		      type == AGING_VM_HPT ? "HPT" : "nested");

#ifdef __aarch64__
	/* The library gives EL2 to every VM that can have it, unless told not to. */
	setenv("NV", type == AGING_VM_PLAIN ? "0" : "1", true);
#endif

	vm->type = type;
	vm->nr_vcpus = type == AGING_VM_NESTED ? 2 : 1;

	/* Have room for page tables as if each memslot filled one. */
	vm->vm = __vm_create_with_vcpus(VM_SHAPE_DEFAULT, vm->nr_vcpus,
					AGING_MAX_SLOTS * PTES_PER_MIN_PAGE, guest_code, vcpus);

	/* Keep MGLRU's walk, and so the statistics, off the guest's own memory. */
	slot0 = memslot2region(vm->vm, 0);
	kvm_madvise(slot0->host_mem, slot0->region.memory_size, MADV_RANDOM);

	scratch = vm_alloc_page(vm->vm);
	vm->scratch = addr_gva2hva(vm->vm, scratch);

	for (i = 0; i < vm->nr_vcpus; i++) {
		queue = vm_alloc(vm->vm, sizeof(struct aging_queue), KVM_UTIL_MIN_VADDR);
		guest_queues[i] = (void *)queue;

		vm->vcpus[i].vcpu = vcpus[i];
		vm->vcpus[i].queue = addr_gva2hva(vm->vm, queue);
		vm->vcpus[i].queue->scratch = (void *)scratch;
		vcpu_args_set(vcpus[i], 1, i);
	}
	sync_global_to_guest(vm->vm, guest_queues);

	return vm;
}

void aging_vm_add_slot(struct aging_vm *vm, gpa_t gpa, void *hva, size_t size)
{
	TEST_ASSERT(vm->nr_slots < AGING_MAX_SLOTS, "Too many memslots");

	vm->slots[vm->nr_slots] = (struct aging_slot) { gpa, hva, size };
	aging_vm_set_slot(vm, vm->nr_slots++, 0);
	arch_map(vm, gpa, size);
}

void aging_vm_start(struct aging_vm *vm)
{
	arch_start(vm);
}

void aging_vm_delete_slot(struct aging_vm *vm, int slot)
{
	vm->slots[slot].size = 0;
	aging_vm_set_slot(vm, slot, 0);
}

void aging_vm_free(struct aging_vm *vm)
{
	kvm_vm_free(vm->vm);
	free(vm);
}

void aging_vcpu_access(struct aging_vcpu *vcpu, gpa_t gpa, u64 old, u64 new)
{
	struct aging_queue *queue = vcpu->queue;

	queue->ops[queue->len].addr = (u64 *)(gpa + vcpu->offset);
	queue->ops[queue->len].old = old;
	queue->ops[queue->len].new = new;

	if (++queue->len == QUEUE_LEN)
		aging_vcpu_sync(vcpu);
}

void aging_vcpu_sync(struct aging_vcpu *vcpu)
{
	struct ucall uc;

	if (!vcpu->queue->len)
		return;

	vcpu_run(vcpu->vcpu);

	switch (get_ucall(vcpu->vcpu, &uc)) {
	case UCALL_SYNC:
		break;
	case UCALL_ABORT:
		REPORT_GUEST_ASSERT(uc);
		break;
	default:
		TEST_FAIL("Unexpected exit: %s", exit_reason_str(vcpu->vcpu->run->exit_reason));
	}
	vcpu->queue->len = 0;
}

void aging_vcpu_repeat(struct aging_vcpu *vcpu, bool repeat)
{
	if (repeat)
		vcpu->queue->nr_passes = 0;
	WRITE_ONCE(vcpu->queue->repeat, repeat);
}

u64 aging_vcpu_nr_passes(struct aging_vcpu *vcpu)
{
	return READ_ONCE(vcpu->queue->nr_passes);
}

bool aging_vm_has_stat(struct aging_vm *vm, const char *name)
{
	struct kvm_stats_header header;
	struct kvm_stats_desc *descs;
	bool found = false;
	int i;

	read_stats_header(vm->vm->stats.fd, &header);
	descs = read_stats_descriptors(vm->vm->stats.fd, &header);

	for (i = 0; i < header.num_desc; i++)
		found |= !strcmp(get_stats_descriptor(descs, i, &header)->name, name);

	free(descs);
	return found;
}

bool aging_vm_read_stats(struct aging_vm *vm, struct aging_stats *stats)
{
	if (!aging_vm_has_stat(vm, "aging_pages")) {
		TEST_ASSERT(!(aging_supported_features() & LRU_GEN_SECONDARY_MMU),
			    "MGLRU batches its requests, but KVM does not count them");
		return false;
	}

	stats->lockless = vm_get_stat(vm->vm, aging_lockless);
	stats->locked = vm_get_stat(vm->vm, aging_locked);
	stats->pages = vm_get_stat(vm->vm, aging_pages);
	return true;
}

/* Without A/D bits in EPT, only L1's accesses are restored by the fast path. */
bool aging_vm_faults_after_aging(struct aging_vm *vm)
{
#ifdef __x86_64__
	return vm->type == AGING_VM_NESTED && host_cpu_is_intel &&
	       get_kvm_intel_param_bool("ept") && !get_kvm_intel_param_bool("eptad");
#else
	return false;
#endif
}

bool aging_vm_needs_lock(struct aging_vm *vm)
{
	return !aging_lockless_allowed() || arch_needs_lock(vm);
}
