/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_CROWD_H
#define LAB_CROWD_H

#include "workload.h"

#define CROWD_MAX	64

typedef long crowd_fn(struct workload *w);

void crowd_create(struct workload *w, int nr_owners);
long crowd_sum(struct workload *w, crowd_fn *fn);
void crowd_destroy(struct workload *w);

#endif /* LAB_CROWD_H */
