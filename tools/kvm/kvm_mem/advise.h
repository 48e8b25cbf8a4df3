/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_ADVISE_H
#define KVM_MEM_ADVISE_H

#include <sys/mman.h>

#include "chunk.h"

bool advise_collapse(const struct chunk *chunk, size_t first);
void advise_pages(const struct chunk *chunk, const bool *pages, int advice);
void touch_pages(const struct chunk *chunk, const bool *pages);

#endif /* KVM_MEM_ADVISE_H */
