/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_WSS_H
#define KVM_MEM_WSS_H

#include "fleet.h"
#include "limit.h"

#define OPT_COARSE(v) \
	OPT_BOOLEAN(0, "coarse", v, "do not look inside huge pages that are in use")

struct limit wss_report(struct fleet *fleet, struct vm *vm, const struct memory *memory);
void wss_measure(struct fleet *fleet, double seconds, bool coarse);

#endif /* KVM_MEM_WSS_H */
