// SPDX-License-Identifier: GPL-2.0-only
/* kvm_mem wss: how much of its memory each VM uses. */
#include "commands.h"
#include "options.h"
#include "report.h"
#include "watch.h"
#include "window.h"
#include "wss.h"

/* A VM thrashes if the kernel takes its pages while this much comes back in a minute. */
#define THRASHING_PERCENT	1

static void report_use(struct vm *vm, const struct memory *memory)
{
	const u64 *bytes = vm->window->bytes;
	u64 used = bytes[PAGE_USED] + bytes[PAGE_MAYBE_USED];
	/* The VMM's own huge pages cannot be looked into, so there are always a few. */
	bool upper_bound = bytes[PAGE_MAYBE_USED] > used / 5;

	row_set_real(&vm->row, SECONDS, vm->window->seconds);
	row_set(&vm->row, USED, used);
	row_set(&vm->row, UPPER_BOUND, upper_bound);
	row_set(&vm->row, MERGED_USED, bytes[PAGE_MERGED]);
	row_set(&vm->row, IDLE, bytes[PAGE_KEPT] + bytes[PAGE_COLD]);

	if (upper_bound)
		row_note(&vm->row, "USED is an upper bound: %s of it is huge pages that %s",
			 format_size(bytes[PAGE_MAYBE_USED]).text,
			 watch_is_possible() ? "were not looked into" :
					       "this kernel cannot look into");
	if (bytes[PAGE_MERGED] > memory->resident / 20)
		row_note(&vm->row, "USED leaves out %s that KSM has merged: %s",
			 format_size(bytes[PAGE_MERGED]).text, "it or a neighbour has used that");
}

static bool is_thrashing(struct vm *vm)
{
	struct pressure change = pressure_since(vm, &vm->window->pressure);

	return change.evictions && pressure_page_in_percent(&change, 60) > THRASHING_PERCENT;
}

/* Put what its window has found into a VM's row. Returns how much may be taken from it. */
struct limit wss_report(struct fleet *fleet, struct vm *vm, const struct memory *memory)
{
	struct limit limit = NO_LIMIT;
	bool thrashing;

	if (!vm->window) {
		fleet->incomplete = true;
		limit_to(&limit, 0, "not measured: %s, or its pidfd is locked",
			 "a kvm_mem with another /run or PID namespace is watching it");
		return limit;
	}

	report_use(vm, memory);
	thrashing = is_thrashing(vm);
	if (thrashing)
		limit_to(&limit, 0, "it is thrashing, and needs more memory");
	else
		limit = limit_on_taking(vm, memory);

	row_set(&vm->row, THRASHING, thrashing);
	row_set(&vm->row, RECLAIMABLE, min(vm->window->bytes[PAGE_COLD], limit.room));
	return limit;
}

void wss_measure(struct fleet *fleet, double seconds, bool coarse)
{
	struct memory memory;
	struct limit limit;
	struct vm *vm;

	window_require();
	if (!fleet->vms)
		return;

	windows_open(fleet->vms);
	for_each_vm(vm, fleet->vms) {
		if (!coarse)
			window_watch(vm, NULL);
	}

	sleep_until(now() + seconds);
	windows_read(fleet->vms, NULL);

	for_each_vm(vm, fleet->vms) {
		memory = memory_report(vm);
		limit = wss_report(fleet, vm, &memory);
		if (!vm->window)
			row_note(&vm->row, "%s", limit.reason);
		else if (!limit.room || limit.room < vm->window->bytes[PAGE_COLD])
			row_note(&vm->row, "RECLAIMABLE is limited, as %s", limit.reason);
		window_close(vm);
	}
}

int cmd_wss(int argc, const char **argv)
{
	static const enum figure_id columns[] = { USED, IDLE, RECLAIMABLE, SWAPPED };
	struct fleet fleet = {};
	double seconds = 10;
	bool coarse = false;
	const struct option options[] = {
		OPT_SECONDS('s', "seconds", &seconds, "how long to watch (default: 10)"),
		OPT_COARSE(&coarse),
		OPT_JSON,
		OPT_END()
	};

	fleet_parse(&fleet, argc, argv, options, "kvm_mem wss [<options>] [<vm>...]");
	fleet_find(&fleet);
	wss_measure(&fleet, seconds, coarse);
	report(&fleet, columns, ARRAY_SIZE(columns));
	return fleet_finish(&fleet);
}
