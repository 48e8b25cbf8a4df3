/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_COLLAPSE_H
#define KVM_MEM_COLLAPSE_H

#include "vm.h"

void collapse_dense(struct vm *vm);

#endif /* KVM_MEM_COLLAPSE_H */
