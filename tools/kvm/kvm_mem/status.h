/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_STATUS_H
#define KVM_MEM_STATUS_H

#include "vm.h"

void status_report(struct vm *vm);

#endif /* KVM_MEM_STATUS_H */
