/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A guest that accesses the pages that it is told to and no others, and all
 * that the page aging tests need to know about each architecture.
 */
#ifndef SELFTEST_KVM_AGING_VM_H
#define SELFTEST_KVM_AGING_VM_H

#include "kvm_util.h"

/* Memslots go above this address, which the guest maps one to one. */
#define AGING_GPA_BASE		BIT_ULL(32)

#define AGING_FIRST_SLOT	1
#define AGING_MAX_SLOTS		256
#define AGING_MAX_VCPUS		2

enum aging_vm_type {
	AGING_VM_PLAIN,
	AGING_VM_NESTED,	/* vCPU 0 runs in L1 and vCPU 1 in L2 */
	AGING_VM_HPT,		/* powerpc's hashed page table */
	AGING_VM_EL2,		/* arm64 with a virtual EL2, but no L2 */
	NR_AGING_VM_TYPES
};

struct aging_slot {
	gpa_t gpa;
	void *hva;
	size_t size;
};

struct aging_vcpu {
	struct kvm_vcpu *vcpu;
	struct aging_queue *queue;
	u64 offset;	/* from a gpa to the address at which this vCPU has it */
};

struct aging_vm {
	struct kvm_vm *vm;
	enum aging_vm_type type;
	struct aging_vcpu vcpus[AGING_MAX_VCPUS];
	int nr_vcpus;
	struct aging_slot slots[AGING_MAX_SLOTS];
	int nr_slots;
	void *scratch;
};

struct aging_stats {
	u64 lockless;
	u64 locked;
	u64 pages;
};

bool aging_vm_supported(enum aging_vm_type type);

/* Create a VM, add its memslots, then start it.  Skips if @type is unsupported. */
struct aging_vm *aging_vm_create(enum aging_vm_type type);
void aging_vm_add_slot(struct aging_vm *vm, gpa_t gpa, void *hva, size_t size);
void aging_vm_start(struct aging_vm *vm);
void aging_vm_set_slot(struct aging_vm *vm, int slot, u32 flags);
void aging_vm_delete_slot(struct aging_vm *vm, int slot);
void aging_vm_free(struct aging_vm *vm);

/*
 * Have the guest check that the word at @gpa, the start of a host page, is
 * @old, and write @new if that differs.  The access has been made by the time
 * that aging_vcpu_sync() returns.
 */
void aging_vcpu_access(struct aging_vcpu *vcpu, gpa_t gpa, u64 old, u64 new);
void aging_vcpu_sync(struct aging_vcpu *vcpu);

/*
 * While this is on, aging_vcpu_sync() has the guest go over its accesses again
 * and again without an exit, with values that are one higher in each pass.
 */
void aging_vcpu_repeat(struct aging_vcpu *vcpu, bool repeat);
u64 aging_vcpu_nr_passes(struct aging_vcpu *vcpu);

/*
 * Aging flushes no TLB, and an access that hits in the TLB sets no accessed
 * bit.  Flush, but keep KVM's mappings good for reading: the fault that brings
 * a mapping back marks the folio accessed, whatever aging would have found.
 */
void aging_vm_flush_tlb(struct aging_vm *vm);

/* Whether aging makes the next access take such a fault all the same. */
bool aging_vm_faults_after_aging(struct aging_vm *vm);

bool aging_vm_has_stat(struct aging_vm *vm, const char *name);

/* Returns false if KVM has no aging statistics. */
bool aging_vm_read_stats(struct aging_vm *vm, struct aging_stats *stats);

/* Whether KVM should need mmu_lock to age @vm, as things are set now. */
bool aging_vm_needs_lock(struct aging_vm *vm);

#endif /* SELFTEST_KVM_AGING_VM_H */
