// SPDX-License-Identifier: GPL-2.0-only
/*
 * KVM waits for a swap disk in a worker, whose major faults are not the VMM's. A
 * memory cgroup counts them all, so go by that if the VM has one. The host's own
 * stalls say nothing about one VM, and are not used.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "memcg.h"
#include "memory.h"
#include "pressure.h"

struct pressure pressure_read(struct vm *vm)
{
	struct pressure pressure = { .time = now() };
	struct memcg memcg;
	char *text;

	pressure.of_memcg = memcg_find(vm, &memcg);
	if (!pressure.of_memcg) {
		pressure.page_ins = vm_stat(vm, STAT_MAJOR_FAULTS);
		pressure.resident = memory_resident(vm);

		text = read_file(AT_FDCWD, "/proc/vmstat", NULL);
		pressure.evictions = find_number(text, "\npgsteal_anon ");
		free(text);
		return pressure;
	}

	pressure.resident = memcg_number(&memcg, "memory.current", 0);
	text = memcg_read(&memcg, "memory.stat");
	pressure.page_ins = find_number(text, "\nworkingset_refault_anon ");
	pressure.evictions = find_number(text, "\npgsteal ");
	free(text);

	text = memcg_read(&memcg, "memory.pressure");
	pressure.has_stalls = text;
	pressure.stalled = find_number(text, "total=") / 1e6;
	free(text);
	return pressure;
}

struct pressure pressure_report(struct vm *vm)
{
	struct pressure pressure = pressure_read(vm);

	row_set(&vm->row, PAGE_INS, pressure.page_ins);
	if (pressure.has_stalls)
		row_set_real(&vm->row, STALLED, pressure.stalled);
	else
		row_set_unknown(&vm->row, STALLED);
	return pressure;
}

/* By how much the time and the counters have risen. */
struct pressure pressure_since(struct vm *vm, const struct pressure *then)
{
	struct pressure change = pressure_read(vm);

	change.time -= then->time;
	change.page_ins = excess(change.page_ins, then->page_ins);
	change.evictions = excess(change.evictions, then->evictions);
	change.stalled -= then->stalled;
	return change;
}

/* The share of the resident memory that was paged in, within at most @period seconds. */
double pressure_page_in_percent(const struct pressure *change, double period)
{
	double percent = 100.0 * change->page_ins * page_size / (change->resident ?: 1);

	return change->time > period ? percent * period / change->time : percent;
}
