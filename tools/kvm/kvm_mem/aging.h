/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_AGING_H
#define KVM_MEM_AGING_H

#include "vm.h"

bool aging_has_series(void);
const char *aging_advice(void);
void aging_report(struct vm *vm);

#endif /* KVM_MEM_AGING_H */
