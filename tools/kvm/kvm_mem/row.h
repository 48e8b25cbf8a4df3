/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_ROW_H
#define KVM_MEM_ROW_H

#include "util.h"

enum figure_id {
	RESIDENT,
	SWAPPED,
	HUGE,
	SHARED,
	LOCKED,
	PINNED,
	HUGETLB,
	LOCKLESS,
	AGING_BATCH,
	EVICTION_BATCH,
	SWAP_LIMITED,
	PAGE_INS,
	STALLED,
	SECONDS,
	USED,
	UPPER_BOUND,
	MERGED_USED,
	IDLE,
	RECLAIMABLE,
	THRASHING,
	RECLAIMED,
	COLLAPSED,
	RECLAIMED_TOTAL,
	BACKING_OFF,
	RESTORED,
	RESTORED_TOTAL,
	HELD,
	NR_FIGURES
};

struct figure {
	const char *key, *heading, *help;
	enum { BYTES, COUNT, FLAG, REAL } unit;
};

extern const struct figure figures[NR_FIGURES];

struct cell {
	/* A figure that was looked for and not found is unknown. */
	enum { CELL_EMPTY, CELL_UNKNOWN, CELL_KNOWN } state;
	union {
		u64 integer;
		double real;
	};
};

/* What is to be reported of one VM. */
struct row {
	struct cell cells[NR_FIGURES];
	char **notes;
	int nr_notes;
};

void row_set(struct row *row, enum figure_id figure, u64 value);
void row_set_real(struct row *row, enum figure_id figure, double value);
void row_set_unknown(struct row *row, enum figure_id figure);
void __printf(2, 3) row_note(struct row *row, const char *fmt, ...);
void row_clear(struct row *row);

#endif /* KVM_MEM_ROW_H */
