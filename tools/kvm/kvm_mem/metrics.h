/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_METRICS_H
#define KVM_MEM_METRICS_H

#include "fleet.h"

void metrics_require(const char *path);
bool metrics_write(struct fleet *fleet, const u64 *shortfall, const char *path);

#endif /* KVM_MEM_METRICS_H */
