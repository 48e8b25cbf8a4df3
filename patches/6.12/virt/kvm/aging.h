/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __VIRT_KVM_AGING_H
#define __VIRT_KVM_AGING_H

#include <linux/mmu_notifier.h>

int kvm_mmu_notifier_clear_flush_young(struct mmu_notifier *mn, struct mm_struct *mm,
				       unsigned long start, unsigned long end);
bool kvm_mmu_notifier_test_clear_young(struct mmu_notifier *mn, struct mm_struct *mm,
				       const struct mmu_notifier_young *req);

#endif /* __VIRT_KVM_AGING_H */
