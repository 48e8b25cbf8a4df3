// SPDX-License-Identifier: GPL-2.0-only
/* What /proc says of a VM's memory. */
#include <stdlib.h>
#include <string.h>

#include "memory.h"

static u64 find_huge(const char *text)
{
	return find_kib(text, "AnonHugePages:") + find_kib(text, "ShmemPmdMapped:") +
	       find_kib(text, "FilePmdMapped:");
}

static void parse_detail(struct mapping *mapping, const char *line)
{
	mapping->resident += find_kib(line, "Rss:");
	mapping->huge += find_huge(line);
	if (find_number(line, "THPeligible:"))
		mapping->may_be_huge = true;

	if (!strncmp(line, "VmFlags:", 8)) {
		mapping->locked = strstr(line, " lo ");
		mapping->asks_for_huge = strstr(line, " hg ");
	}
}

/* Returns their number. The @details cost a walk of the page tables. */
size_t mappings_read(struct vm *vm, bool details, struct mapping **mappings)
{
	char *text = read_file(vm->thread, details ? "smaps" : "maps", NULL);
	char *rest = text, *line, access[5];
	unsigned long long offset;
	unsigned long start, end;
	size_t nr = 0;

	*mappings = NULL;
	while ((line = strsep(&rest, "\n"))) {
		if (sscanf(line, "%lx-%lx %4s %llx", &start, &end, access, &offset) == 4) {
			*mappings = xreallocarray(*mappings, nr + 1, sizeof(**mappings));
			(*mappings)[nr++] = (struct mapping) {
				.start = start,
				.end = end,
				.offset = offset,
				.accessible = strncmp(access, "---", 3),
				.shared = access[3] == 's',
			};
		} else if (nr) {
			parse_detail(&(*mappings)[nr - 1], line);
		}
	}
	free(text);
	return nr;
}

/* VFIO counts what it pins as locked, although no mapping is. */
static u64 locked_elsewhere(struct vm *vm, u64 locked)
{
	struct mapping *mappings = NULL;
	size_t i, nr = locked ? mappings_read(vm, true, &mappings) : 0;

	for (i = 0; i < nr; i++) {
		if (mappings[i].locked)
			locked = excess(locked, mappings[i].end - mappings[i].start);
	}
	free(mappings);
	return locked;
}

/* Unlike memory_report(), this walks no page tables. */
u64 memory_resident(struct vm *vm)
{
	char *status = read_file(vm->thread, "status", NULL);
	u64 resident = find_kib(status, "\nVmRSS:");

	free(status);
	return resident;
}

/* Put the sizes into the VM's row, and return those that decisions rest on. */
struct memory memory_report(struct vm *vm)
{
	char *status = read_file(vm->thread, "status", NULL);
	char *sum = read_file(vm->thread, "smaps_rollup", NULL);
	struct row *row = &vm->row;
	struct memory memory = {
		.resident = find_kib(sum, "\nRss:"),
		.swapped = find_kib(sum, "\nSwap:"),
		.huge = find_huge(sum),
		.of_files = find_kib(status, "\nRssFile:"),
		.pinned = find_kib(status, "\nVmPin:") +
			  locked_elsewhere(vm, find_kib(status, "\nVmLck:")),
	};

	vm->gone |= !status || !sum || !*sum;

	row_set(row, RESIDENT, memory.resident);
	row_set(row, SWAPPED, memory.swapped);
	row_set(row, HUGE, memory.huge);
	row_set(row, SHARED, find_kib(sum, "\nShared_Clean:") + find_kib(sum, "\nShared_Dirty:"));
	row_set(row, LOCKED, find_kib(sum, "\nLocked:"));
	row_set(row, PINNED, memory.pinned);
	row_set(row, HUGETLB, find_kib(sum, "\nShared_Hugetlb:") +
			      find_kib(sum, "\nPrivate_Hugetlb:"));
	free(sum);
	free(status);
	return memory;
}
