/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_LIMIT_H
#define KVM_MEM_LIMIT_H

#include "memory.h"

/* How many more bytes can go or come, and what stops the rest. */
struct limit {
	u64 room;
	char reason[512];
};

#define NO_LIMIT	((struct limit) { UNLIMITED })

void __printf(3, 4) limit_to(struct limit *limit, u64 room, const char *fmt, ...);
void limit_if_hidden(struct limit *limit, struct vm *vm);
struct limit limit_on_swap(struct vm *vm);
struct limit limit_on_growth(struct vm *vm);
struct limit limit_on_taking(struct vm *vm, const struct memory *memory);
void limit_pretend_taken(struct vm *vm, u64 bytes);
void limit_stop_pretending(void);
bool swap_is_half_full(struct vm *vm);

#endif /* KVM_MEM_LIMIT_H */
