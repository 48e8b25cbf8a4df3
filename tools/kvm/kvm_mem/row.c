// SPDX-License-Identifier: GPL-2.0-only
/* The figures that can be reported of a VM, and their names. */
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "row.h"

const struct figure figures[NR_FIGURES] = {
	[RESIDENT] = { "resident_bytes", "RESIDENT", "Memory in RAM, without hugetlb" },
	[SWAPPED] = { "swapped_bytes", "SWAPPED", "Memory in swap" },
	[HUGE] = { "huge_bytes", "HUGE", "Resident memory in transparent huge pages" },
	[SHARED] = { "shared_bytes", NULL, "Memory that is shared with another process" },
	[LOCKED] = { "locked_bytes", NULL, "Memory that is locked in RAM" },
	[PINNED] = { "pinned_bytes", NULL, "Memory that is pinned for a device" },
	[HUGETLB] = { "hugetlb_bytes", NULL, "Memory in hugetlb pages, which cannot be swapped" },
	[LOCKLESS] = { "lockless", "LOCKLESS", "Whether it is aged without mmu_lock", FLAG },
	[AGING_BATCH] = { "mean_aging_batch_pages", "BATCH", "Pages in an aging request", REAL },
	[EVICTION_BATCH] = { "mean_eviction_batch_pages", NULL, "Pages evicted at once", REAL },
	[SWAP_LIMITED] = { "swap_limited", NULL, "Whether it has nearly run out of swap", FLAG },
	[PAGE_INS] = { "page_ins_total", NULL, "Pages that its cgroup has swapped in", COUNT },
	[STALLED] = { "stalled_seconds_total", NULL, "Time that it has waited for memory", REAL },
	[SECONDS] = { "window_seconds", "SECONDS", "How long its use was watched", REAL },
	[USED] = { "working_set_bytes", "USED", "Resident memory that was used in that time" },
	[UPPER_BOUND] = { "working_set_is_upper_bound", NULL, "Whether huge pages blur it", FLAG },
	[MERGED_USED] = { "merged_used_bytes", NULL, "KSM pages that it or another process used" },
	[IDLE] = { "idle_bytes", "IDLE", "Resident memory that was not used" },
	[RECLAIMABLE] = { "reclaimable_bytes", "RECLAIMABLE", "Idle memory that can be paged out" },
	[THRASHING] = { "thrashing", NULL, "Whether it was paged both in and out", FLAG },
	[RECLAIMED] = { "reclaimed_bytes", "RECLAIMED", "Memory that the host got in this round" },
	[COLLAPSED] = { "collapsed_bytes", "COLLAPSED", "Memory that got huge pages back" },
	[RECLAIMED_TOTAL] = { "reclaimed_bytes_total", NULL, "Memory that the host has got" },
	[BACKING_OFF] = { "backing_off", NULL, "Whether reclaim is backing off from it", FLAG },
	[RESTORED] = { "restored_bytes", "RESTORED", "Memory that was brought back" },
	[RESTORED_TOTAL] = { "restored_bytes_total", NULL, "Memory that restore has brought back" },
	[HELD] = { "held", NULL, "Whether it is left alone after a restore", FLAG },
};

void row_set(struct row *row, enum figure_id figure, u64 value)
{
	row->cells[figure] = (struct cell) { CELL_KNOWN, .integer = value };
}

void row_set_real(struct row *row, enum figure_id figure, double value)
{
	row->cells[figure] = (struct cell) { CELL_KNOWN, .real = value };
}

void row_set_unknown(struct row *row, enum figure_id figure)
{
	row->cells[figure].state = CELL_UNKNOWN;
}

/* A note can quote what a user has chosen, such as a cgroup's name. */
void row_note(struct row *row, const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	if (vasprintf(&text, fmt, ap) < 0)
		errx(1, "out of memory");
	va_end(ap);

	row->notes = xreallocarray(row->notes, row->nr_notes + 1, sizeof(*row->notes));
	row->notes[row->nr_notes++] = printable(text);
	free(text);
}

void row_clear(struct row *row)
{
	while (row->nr_notes)
		free(row->notes[--row->nr_notes]);
	free(row->notes);
	memset(row, 0, sizeof(*row));
}
