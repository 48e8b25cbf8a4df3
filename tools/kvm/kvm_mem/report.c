// SPDX-License-Identifier: GPL-2.0-only
/* The figures, as a table for people and in formats for programs. */
#include <err.h>
#include <fcntl.h>
#include <json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kvm_mem.h"

#define COLUMN_WIDTH	11

enum unit { BYTES, NUMBER, FLAG };

static const struct {
	const char *key, *heading, *help;
	enum unit unit;
} figures[NR_FIGURES] = {
	[RESIDENT] = { "resident_bytes", "RESIDENT", "Memory in RAM, without hugetlb" },
	[SWAPPED] = { "swapped_bytes", "SWAPPED", "Memory in swap" },
	[HUGE] = { "huge_bytes", "HUGE", "Resident memory in transparent huge pages" },
	[SHARED] = { "shared_bytes", NULL, "shared with another process" },
	[LOCKED] = { "locked_bytes", NULL, "locked in RAM" },
	[PINNED] = { "pinned_bytes", NULL, "pinned for a device" },
	[HUGETLB] = { "hugetlb_bytes", NULL, "in hugetlb pages, which cannot be swapped" },
	[LOCKLESS] = { "lockless", "LOCKLESS", "Whether it is aged without mmu_lock", FLAG },
	[AGING_BATCH] = { "mean_aging_batch_pages", "BATCH", "Pages in an aging request", NUMBER },
	[EVICTION_BATCH] = { "mean_eviction_batch_pages", NULL, "Pages evicted at once", NUMBER },
	[SECONDS] = { "window_seconds", "SECONDS", "How long its use was watched", NUMBER },
	[USED] = { "working_set_bytes", "USED", "Resident memory that was used in that time" },
	[IDLE] = { "idle_bytes", "IDLE", "Resident memory that was not" },
	[RECLAIMABLE] = { "reclaimable_bytes", "RECLAIMABLE", "Idle memory that can be paged out" },
	[RECLAIMED] = { "reclaimed_bytes", "RECLAIMED", "Memory that was paged out" },
	[COLLAPSED] = { "collapsed_bytes", "COLLAPSED", "Memory that got huge pages back" },
};

static bool is_unreclaimable(enum figure_id figure)
{
	return figure >= SHARED && figure <= HUGETLB;
}

static const char *format(enum figure_id figure, double value)
{
	static const char units[] = "KMGTP";
	static char text[32];
	int i;

	if (isnan(value))
		return "unknown";
	if (figures[figure].unit == FLAG)
		return value ? "yes" : "no";

	for (i = 0; figures[figure].unit == BYTES && value >= 1024 && units[i]; i++)
		value /= 1024;
	snprintf(text, sizeof(text), "%.*f%.*s", value ? 1 : 0, value, !!i, &units[i ? i - 1 : 0]);
	return text;
}

static void print_notes(struct vm *vm)
{
	int i;

	for (i = 0; i < NR_FIGURES; i++) {
		if (vm->notes[i])
			printf("%d: %s\n", vm->pid, vm->notes[i]);

		/* Every process shares some of its libraries. */
		if (is_unreclaimable(i) && vm->figures[i] > vm->figures[RESIDENT] / 20)
			printf("%d: cannot take %s: %s\n", vm->pid, format(i, vm->figures[i]),
			       figures[i].help);
	}
}

/* The name comes last, as there is no telling how wide it is on a terminal. */
void report_table(struct vm *vms, const enum figure_id *columns, int nr_columns)
{
	bool any = false;
	struct vm *vm;
	char *name;
	int i;

	for_each_vm(vm, vms) {
		if (!any) {
			printf("%7s", "PID");
			for (i = 0; i < nr_columns; i++)
				printf(" %*s", COLUMN_WIDTH, figures[columns[i]].heading);
			printf("  NAME\n");
		}
		any = true;

		printf("%7d", vm->pid);
		for (i = 0; i < nr_columns; i++)
			printf(" %*s", COLUMN_WIDTH, vm->have[columns[i]] ?
			       format(columns[i], vm->figures[columns[i]]) : "-");
		name = printable(vm->name);
		printf("  %s\n", name);
		free(name);
	}

	if (!any)
		printf("No VM is running.\n");
	for_each_vm(vm, vms)
		print_notes(vm);
}

static json_object *json_figure(enum figure_id figure, double value)
{
	char text[32];

	if (isnan(value))
		return NULL;
	if (figures[figure].unit == FLAG)
		return json_object_new_boolean(value);
	if (figures[figure].unit == BYTES)
		return json_object_new_int64(value);

	snprintf(text, sizeof(text), "%.2f", value);
	return json_object_new_double_s(value, text);
}

static json_object *json_vm(struct vm *vm)
{
	json_object *object = json_object_new_object(), *notes = json_object_new_array();
	int i;

	json_object_object_add(object, "pid", json_object_new_int(vm->pid));
	json_object_object_add(object, "name", json_object_new_string(vm->name));

	for (i = 0; i < NR_FIGURES; i++) {
		if (vm->have[i])
			json_object_object_add(object, figures[i].key,
					       json_figure(i, vm->figures[i]));
		if (vm->notes[i])
			json_object_array_add(notes, json_object_new_string(vm->notes[i]));
	}

	json_object_object_add(object, "notes", notes);
	return object;
}

/* One line, so that a command that goes on can print many. */
void report_json(const struct host *host, struct vm *vms)
{
	json_object *root = json_object_new_object(), *list = json_object_new_array();
	struct vm *vm;

	json_object_object_add(root, "batched_aging", json_object_new_boolean(!host->advice));
	json_object_object_add(root, "advice",
			       host->advice ? json_object_new_string(host->advice) : NULL);
	for_each_vm(vm, vms)
		json_object_array_add(list, json_vm(vm));
	json_object_object_add(root, "vms", list);

	puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}

static void print_label(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\\"\n", *text))
			fputc('\\', out);
		fputc(*text == '\n' ? 'n' : *text, out);
	}
}

/* A figure that is unknown is left out. */
static void print_metric(FILE *out, enum figure_id figure, struct vm *vms)
{
	const char *key = figures[figure].key;
	bool any = false;
	struct vm *vm;

	for_each_vm(vm, vms) {
		if (!vm->have[figure] || isnan(vm->figures[figure]))
			continue;

		if (!any)
			fprintf(out, "# HELP kvm_mem_%s %s%s.\n# TYPE kvm_mem_%s gauge\n", key,
				is_unreclaimable(figure) ? "Memory that is " : "",
				figures[figure].help, key);
		any = true;

		fprintf(out, "kvm_mem_%s{pid=\"%d\",name=\"", key, vm->pid);
		print_label(out, vm->name);
		fprintf(out, "\"} %.*f\n", figures[figure].unit == NUMBER ? 2 : 0,
			vm->figures[figure]);
	}
}

static void print_metrics(FILE *out, const struct host *host, struct vm *vms)
{
	int i;

	fprintf(out, "# HELP kvm_mem_batched_aging Whether MGLRU ages guests in batches.\n"
		"# TYPE kvm_mem_batched_aging gauge\nkvm_mem_batched_aging %d\n", !host->advice);
	for (i = 0; i < NR_FIGURES; i++)
		print_metric(out, i, vms);
}

/* A reader of @path sees either all of the old figures or all of the new. */
void report_metrics(const struct host *host, struct vm *vms, const char *path)
{
	struct stat old;
	char *temporary;
	FILE *out;
	int fd;

	if (!path || !strcmp(path, "-")) {
		print_metrics(stdout, host, vms);
		return;
	}

	if (!stat(path, &old) && !S_ISREG(old.st_mode))
		errx(1, "cannot write %s: it is not a regular file", printable(path));

	/* node_exporter reads only the names that end in ".prom". */
	temporary = xasprintf("%s.XXXXXX", path);
	fd = mkstemp(temporary);
	out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out)
		err(1, "cannot write %s", printable(path));

	print_metrics(out, host, vms);
	if (fchmod(fd, 0644) || ferror(out) || fclose(out) || rename(temporary, path)) {
		warn("cannot write %s", printable(path));
		unlink(temporary);
		exit(1);
	}
	free(temporary);
}
