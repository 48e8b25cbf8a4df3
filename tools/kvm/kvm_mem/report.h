/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_REPORT_H
#define KVM_MEM_REPORT_H

#include "fleet.h"

#define OPT_JSON	OPT_BOOLEAN('j', "json", &report_as_json, "print JSON")

extern bool report_as_json;

void report(struct fleet *fleet, const enum figure_id *columns, int nr_columns);
void report_flush(void);

#endif /* KVM_MEM_REPORT_H */
