/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_LAYOUT_H
#define LAB_LAYOUT_H

#include "kvm_util.h"

/*
 * A guest whose memslots are spread evenly over its memory, and overlap if they
 * add up to more. One page in every @period is present.
 */
struct layout {
	size_t nr_pages;
	size_t nr_slots;
	size_t slot_pages;
	size_t period;
};

struct kvm_vcpu *layout_create(const struct layout *layout);

/* Write to each present page through each memslot that has it. */
void layout_touch(struct kvm_vcpu *vcpu);

#endif /* LAB_LAYOUT_H */
