// SPDX-License-Identifier: GPL-2.0-only
/* The rows of a fleet, as a table for people or as JSON for programs. */
#include <err.h>
#include <json.h>
#include <stdlib.h>
#include <time.h>

#include "aging.h"
#include "report.h"

#define COLUMN_WIDTH	11

bool report_as_json;

static void print_cell(const struct row *row, enum figure_id figure)
{
	const struct cell *cell = &row->cells[figure];

	if (cell->state == CELL_EMPTY)
		printf(" %*s", COLUMN_WIDTH, "-");
	else if (cell->state == CELL_UNKNOWN)
		printf(" %*s", COLUMN_WIDTH, "unknown");
	else if (figures[figure].unit == FLAG)
		printf(" %*s", COLUMN_WIDTH, cell->integer ? "yes" : "no");
	else if (figures[figure].unit == REAL)
		printf(" %*.1f", COLUMN_WIDTH, cell->real);
	else
		printf(" %*s", COLUMN_WIDTH, format_size(cell->integer).text);
}

/* Every process shares some of its libraries, so only a twentieth of it is worth a line. */
static void print_notes(struct vm *vm)
{
	static const struct {
		enum figure_id figure;
		const char *cause;
	} kept[] = {
		{ SHARED, "shared with another process" },
		{ LOCKED, "locked in RAM" },
		{ PINNED, "pinned for a device" },
		{ HUGETLB, "in hugetlb pages, which cannot be swapped" },
	};
	size_t i;
	int note;

	for (i = 0; i < ARRAY_SIZE(kept); i++) {
		u64 bytes = vm->row.cells[kept[i].figure].integer;

		if (bytes > vm->row.cells[RESIDENT].integer / 20)
			printf("%d: cannot take %s: %s\n", vm->pid, format_size(bytes).text,
			       kept[i].cause);
	}

	for (note = 0; note < vm->row.nr_notes; note++)
		printf("%d: %s\n", vm->pid, vm->row.notes[note]);
}

/* The name comes last, as there is no telling how wide it is on a terminal. */
static void print_table(struct fleet *fleet, const enum figure_id *columns, int nr_columns)
{
	struct vm *vm;
	char *name;
	int i;

	if (!vm_skip_gone(fleet->vms)) {
		if (fleet->excluded.nr)
			puts("No VM is running that is not excluded.");
		else if (fleet->wanted.nr)
			puts("The VMs that were named have ended.");
		else
			puts("No VM is running.");
		return;
	}

	printf("%7s", "PID");
	for (i = 0; i < nr_columns; i++)
		printf(" %*s", COLUMN_WIDTH, figures[columns[i]].heading);
	printf("  NAME\n");

	for_each_vm(vm, fleet->vms) {
		printf("%7d", vm->pid);
		for (i = 0; i < nr_columns; i++)
			print_cell(&vm->row, columns[i]);
		name = printable(vm->name);
		printf("  %s\n", name);
		free(name);
	}

	for_each_vm(vm, fleet->vms)
		print_notes(vm);
}

static json_object *json_cell(const struct row *row, enum figure_id figure)
{
	const struct cell *cell = &row->cells[figure];
	char text[32];

	if (cell->state == CELL_UNKNOWN)
		return NULL;
	if (figures[figure].unit == FLAG)
		return json_object_new_boolean(cell->integer);
	if (figures[figure].unit != REAL)
		return json_object_new_int64(cell->integer);

	snprintf(text, sizeof(text), "%.2f", cell->real);
	return json_object_new_double_s(cell->real, text);
}

static json_object *json_vm(struct vm *vm)
{
	json_object *object = json_object_new_object(), *notes = json_object_new_array();
	int i;

	json_object_object_add(object, "pid", json_object_new_int(vm->pid));
	json_object_object_add(object, "name", json_object_new_string(vm->name));

	for (i = 0; i < NR_FIGURES; i++) {
		if (vm->row.cells[i].state != CELL_EMPTY)
			json_object_object_add(object, figures[i].key, json_cell(&vm->row, i));
	}

	for (i = 0; i < vm->row.nr_notes; i++)
		json_object_array_add(notes, json_object_new_string(vm->row.notes[i]));
	json_object_object_add(object, "notes", notes);
	return object;
}

/* One line, so that a command that goes on can print many. */
static void print_json(struct fleet *fleet)
{
	json_object *root = json_object_new_object(), *list = json_object_new_array();
	const char *advice = aging_advice();
	struct vm *vm;

	json_object_object_add(root, "timestamp", json_object_new_int64(time(NULL)));
	json_object_object_add(root, "batched_aging", json_object_new_boolean(!advice));
	json_object_object_add(root, "advice", advice ? json_object_new_string(advice) : NULL);
	for_each_vm(vm, fleet->vms)
		json_object_array_add(list, json_vm(vm));
	json_object_object_add(root, "vms", list);

	puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}

void report_flush(void)
{
	if (fflush(stdout))
		err(1, "cannot write the output");
}

/* A VM that has exited meanwhile is left out. */
void report(struct fleet *fleet, const enum figure_id *columns, int nr_columns)
{
	struct vm *vm;

	for_each_vm(vm, fleet->vms)
		vm_alive(vm);

	if (report_as_json)
		print_json(fleet);
	else
		print_table(fleet, columns, nr_columns);
	report_flush();
}
