/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_KNOB_H
#define LAB_KNOB_H

#include "knob_util.h"

#define KNOB_KSM		"/sys/kernel/mm/ksm/"
#define KNOB_THP		"/sys/kernel/mm/transparent_hugepage/"
#define KNOB_LAB		"/sys/module/lab/parameters/"

long knob_vmstat(const char *key);

/* The process that calls these puts the old values back when it exits. */
void knob_start_ksm(void);
void knob_start_numa_balancing(void);
void knob_allow_failed_allocations(void);

/* Fail the calling thread's @n'th allocation from now, and see if there was one. */
void knob_fail_nth(int n);
bool knob_failed(void);

#endif /* LAB_KNOB_H */
