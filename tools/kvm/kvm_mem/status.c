// SPDX-License-Identifier: GPL-2.0-only
/* kvm_mem status: what the kernel says of each VM, and what would help it. */
#include <stdlib.h>
#include <subcmd/parse-options.h>

#include "aging.h"
#include "commands.h"
#include "host.h"
#include "ledger.h"
#include "limit.h"
#include "pressure.h"
#include "report.h"
#include "status.h"

/* A limit is near if less than this part of the VM's memory fits before it. */
#define NEAR_PART	16

static void advise_on_limits(struct vm *vm, const struct memory *memory)
{
	u64 near = (memory->resident + memory->swapped) / NEAR_PART;
	struct limit swap = limit_on_swap(vm), growth = limit_on_growth(vm);
	bool swap_limited = swap.room < near && host_memory().swap_total;

	row_set(&vm->row, SWAP_LIMITED, swap_limited);
	if (swap_limited)
		row_note(&vm->row, "it cannot swap much more, as %s", swap.reason);
	if (growth.room < near && memory->swapped)
		row_note(&vm->row, "it has to swap to grow, as %s", growth.reason);
}

static void advise_on_huge_pages(struct vm *vm, const struct memory *memory, bool has_swapped)
{
	u64 enough = max_t(u64, memory->resident / 4, 4 * huge_pages * page_size), small = 0;
	struct mapping *mappings;
	size_t i, nr;

	if (!huge_pages || excess(memory->resident, memory->huge) < enough)
		return;

	nr = mappings_read(vm, true, &mappings);
	for (i = 0; i < nr; i++) {
		if (mappings[i].asks_for_huge || mappings[i].may_be_huge)
			small += excess(mappings[i].resident, mappings[i].huge);
	}
	free(mappings);

	if (small < enough)
		return;
	if (has_swapped)
		row_note(&vm->row, "%s is in base pages, as swapping has split its huge pages: %s",
			 format_size(small).text, "see restore, and reclaim --collapse");
	else
		row_note(&vm->row, "%s is in base pages, though it asks for huge ones: %s",
			 format_size(small).text, "see /sys/kernel/mm/transparent_hugepage");
}

void status_report(struct vm *vm)
{
	struct pressure pressure;
	struct memory memory;

	/* Reading smaps counts as aging, and would be part of the statistics. */
	aging_report(vm);
	memory = memory_report(vm);
	pressure = pressure_report(vm);
	advise_on_limits(vm, &memory);
	advise_on_huge_pages(vm, &memory, memory.swapped || pressure.page_ins);
	ledger_report(vm);
}

int cmd_status(int argc, const char **argv)
{
	static const enum figure_id columns[] = { RESIDENT, SWAPPED, HUGE, LOCKLESS, AGING_BATCH };
	const struct option options[] = { OPT_JSON, OPT_END() };
	const char *advice = aging_advice();
	struct fleet fleet = {};
	struct vm *vm;

	fleet_parse(&fleet, argc, argv, options, "kvm_mem status [<options>] [<vm>...]");
	fleet_find(&fleet);
	for_each_vm(vm, fleet.vms)
		status_report(vm);

	if (!report_as_json && advice)
		printf("Batched aging is off: %s.\n", advice);
	else if (!report_as_json)
		printf("Batched aging is on.\n");
	report(&fleet, columns, ARRAY_SIZE(columns));
	return fleet_finish(&fleet);
}
