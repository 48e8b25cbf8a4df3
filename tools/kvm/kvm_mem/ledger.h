/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_LEDGER_H
#define KVM_MEM_LEDGER_H

#include "vm.h"

/* What reclaim and restore have done to a VM. The times are those of now(). */
struct ledger {
	u64 vm_started;
	u64 reclaimed, restored;	/* bytes */
	double backing_off_until;
	double held_until;
};

struct ledger ledger_read(struct vm *vm);
int ledger_begin(struct vm *vm, struct ledger *ledger);
void ledger_commit(int fd, const struct ledger *ledger);
void ledger_report(struct vm *vm);

#endif /* KVM_MEM_LEDGER_H */
