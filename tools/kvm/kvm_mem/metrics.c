// SPDX-License-Identifier: GPL-2.0-only
/* kvm_mem metrics: the rows of a fleet in Prometheus's text format. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aging.h"
#include "commands.h"
#include "metrics.h"
#include "options.h"
#include "report.h"
#include "status.h"
#include "wss.h"

static void print_heading(FILE *out, const char *key, const char *help)
{
	fprintf(out, "# HELP kvm_mem_%s %s.\n# TYPE kvm_mem_%s %s\n", key, help, key,
		strstr(key, "_total") ? "counter" : "gauge");
}

static void print_host_metric(FILE *out, const char *key, const char *help, u64 value)
{
	print_heading(out, key, help);
	fprintf(out, "kvm_mem_%s %llu\n", key, (unsigned long long)value);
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
static void print_figure(FILE *out, enum figure_id id, struct vm *vms)
{
	const struct figure *figure = &figures[id];
	bool any = false;
	struct vm *vm;

	for_each_vm(vm, vms) {
		const struct cell *cell = &vm->row.cells[id];

		if (cell->state != CELL_KNOWN)
			continue;

		if (!any)
			print_heading(out, figure->key, figure->help);
		any = true;

		fprintf(out, "kvm_mem_%s{pid=\"%d\",name=\"", figure->key, vm->pid);
		print_label(out, vm->name);
		if (figure->unit == REAL)
			fprintf(out, "\"} %.3f\n", cell->real);
		else
			fprintf(out, "\"} %llu\n", (unsigned long long)cell->integer);
	}
}

static void print_metrics(FILE *out, struct fleet *fleet, const u64 *shortfall)
{
	int i;

	print_host_metric(out, "batched_aging", "Whether MGLRU ages guests in batches",
			  !aging_advice());
	if (shortfall)
		print_host_metric(out, "shortfall_bytes", "What the host lacks of --available",
				  *shortfall);
	for (i = 0; i < NR_FIGURES; i++)
		print_figure(out, i, fleet->vms);
}

/* None, "-", or a link such as /dev/stdout. */
static bool is_stdout(const char *path)
{
	struct stat link, file, out;

	if (!path || !strcmp(path, "-"))
		return true;
	return !lstat(path, &link) && S_ISLNK(link.st_mode) && !stat(path, &file) &&
	       !fstat(STDOUT_FILENO, &out) && file.st_dev == out.st_dev &&
	       file.st_ino == out.st_ino;
}

/* Create the file that is to replace @path, or say why not. Free *@temporary. */
static FILE *create_beside(const char *path, char **temporary)
{
	const char *problem = NULL;
	struct stat old;
	char *shown;
	int fd;

	/* node_exporter reads only the names that end in ".prom". */
	*temporary = xasprintf("%s.XXXXXX", path);

	if (!*path)
		problem = "the file's name is empty";
	else if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		problem = S_ISLNK(old.st_mode) ? "it is a symbolic link, so name its target" :
						 "it is not a regular file";

	fd = problem ? -1 : mkstemp(*temporary);
	if (fd >= 0)
		return fdopen(fd, "w");

	problem = problem ?: strerror(errno);
	shown = printable(path);
	warnx("cannot write %s: %s", shown, problem);
	free(shown);
	return NULL;
}

/* Fail before a long window, and not after it. */
void metrics_require(const char *path)
{
	char *temporary;
	FILE *out;

	if (is_stdout(path))
		return;

	out = create_beside(path, &temporary);
	if (!out)
		exit(1);
	fclose(out);
	unlink(temporary);
	free(temporary);
}

/* A reader of @path sees either all of the old figures or all of the new. */
bool metrics_write(struct fleet *fleet, const u64 *shortfall, const char *path)
{
	char *temporary, *shown;
	bool written = false;
	FILE *out;

	if (is_stdout(path)) {
		print_metrics(stdout, fleet, shortfall);
		report_flush();
		return true;
	}

	out = create_beside(path, &temporary);
	if (out) {
		print_metrics(out, fleet, shortfall);
		written = !fchmod(fileno(out), 0644) && !ferror(out);
		written = !fclose(out) && written && !rename(temporary, path);
	}

	if (out && !written) {
		shown = printable(path);
		warn("cannot write %s", shown);
		unlink(temporary);
		free(shown);
	}
	free(temporary);
	return written;
}

int cmd_metrics(int argc, const char **argv)
{
	struct fleet fleet = {};
	const char *path = NULL;
	double seconds = 0;
	bool coarse = false;
	const struct option options[] = {
		OPT_STRING('o', "output", &path, "file", "replace this file, in one step"),
		OPT_SECONDS('s', "seconds", &seconds, "also measure working sets, for so long"),
		OPT_COARSE(&coarse),
		OPT_END()
	};
	struct vm *vm;

	fleet_parse(&fleet, argc, argv, options, "kvm_mem metrics [<options>] [<vm>...]");
	metrics_require(path);
	fleet_find(&fleet);
	if (seconds)
		wss_measure(&fleet, seconds, coarse);
	if (fleet.incomplete && seconds)
		warnx("not all VMs were measured: 'kvm_mem wss' says why");

	for_each_vm(vm, fleet.vms)
		status_report(vm);
	if (!metrics_write(&fleet, NULL, path))
		fleet.incomplete = true;
	return fleet_finish(&fleet);
}
