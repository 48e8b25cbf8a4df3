/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_LOG_H
#define KVM_MEM_LOG_H

#include "claim.h"

void log_round(struct vm *vm, u64 shortfall, const char *reason);

#endif /* KVM_MEM_LOG_H */
