/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_SWEEP_H
#define KVM_MEM_SWEEP_H

#include "claim.h"

bool sweep_observe(struct chunk *chunk, void *unused);
bool sweep(struct vm *vms, u64 shortfall);

#endif /* KVM_MEM_SWEEP_H */
