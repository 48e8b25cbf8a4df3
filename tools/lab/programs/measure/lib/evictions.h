/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_EVICTIONS_H
#define LAB_EVICTIONS_H

#include "../../lib/workload.h"

/* These need a kernel with tlbis.patch and holds.patch. */
void evictions_start(struct workload *w);

/* Print what has happened since the start, as " key=value". */
void evictions_print(struct workload *w);

#endif /* LAB_EVICTIONS_H */
