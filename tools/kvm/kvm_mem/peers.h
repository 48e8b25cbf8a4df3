/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_PEERS_H
#define KVM_MEM_PEERS_H

#include "vm.h"

/* The inboxes of the others who watch a VM. */
struct peers {
	int *fds;
	int nr;
};

void peers_lock(void);
void peers_unlock(void);
bool peers_can_reach(struct vm *vm);
int peers_join(struct vm *vm);
void peers_leave(struct vm *vm, int inbox);
struct peers peers_open(struct vm *vm);
void peers_close(struct peers *peers);
void peers_tell(const struct peers *peers, u64 first, const unsigned long *used, size_t nr);
void peers_ask(int inbox, u64 first, unsigned long *used, size_t nr);

#endif /* KVM_MEM_PEERS_H */
