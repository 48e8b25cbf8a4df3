/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTEST_KVM_UTIL_ARCH_H
#define SELFTEST_KVM_UTIL_ARCH_H

#include "kvm_util_types.h"

struct kvm_mmu_arch {};

struct kvm_vm_arch {
	gpa_t process_table;
	/* Only for a VM that runs nested guests. */
	gpa_t partition_table;

	/* The unused part of the last page that was allocated for tables. */
	gpa_t table_next;
	gpa_t table_end;
};

#endif /* SELFTEST_KVM_UTIL_ARCH_H */
