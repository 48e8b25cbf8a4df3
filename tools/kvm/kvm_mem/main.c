// SPDX-License-Identifier: GPL-2.0-only
/* kvm_mem: see what memory each VM uses, and take back the rest. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <subcmd/parse-options.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kvm_mem.h"

#define MIN_SECONDS	0.01
#define MAX_SECONDS	(30 * 24 * 60 * 60)

static struct host host;
static struct vm *vms;
static bool json;

#define OPT_JSON	OPT_BOOLEAN('j', "json", &json, "print JSON")
#define OPT_NUMBER(s, l, v, a, h, f) \
	OPT_CALLBACK_FLAG(s, l, v, a, h, f, PARSE_OPT_NONEG)

/* Decimal digits, with a fraction or not, and at most one letter of @units. */
static double parse_number(const char *arg, const char *units, const double *scales)
{
	const char *start = arg + strspn(arg, " \t"), *unit;
	size_t length = strspn(start, "0123456789.");
	char *end;
	double value = strtod(start, &end);

	if (!length || end != start + length)
		return -1;

	unit = *end ? strchr(units, *end) : NULL;
	if (unit) {
		value *= scales[unit - units];
		end++;
	}
	return end[strspn(end, " \t\r\n")] ? -1 : value;
}

static int parse_seconds(const struct option *opt, const char *arg, int unset)
{
	double value = parse_number(arg, "smh", (const double[]) { 1, 60, 3600 });

	if (value < MIN_SECONDS || value > MAX_SECONDS)
		errx(1, "--%s takes a number of seconds from %g to %d, not '%s'", opt->long_name,
		     MIN_SECONDS, MAX_SECONDS, printable(arg));
	*(double *)opt->value = value;
	return 0;
}

static int parse_rate(const struct option *opt, const char *arg, int unset)
{
	static const double scales[] = { 1 << 10, 1 << 10, 1 << 20, 1 << 20, 1 << 30, 1 << 30 };
	double value = parse_number(arg, "kKmMgG", scales);

	if (value < 1 << 20 || value > 1e12)
		errx(1, "--%s takes bytes a second from 1M to 900G, such as 100M, not '%s'",
		     opt->long_name, printable(arg));
	*(double *)opt->value = value;
	return 0;
}

static int parse_percent(const struct option *opt, const char *arg, int unset)
{
	double value = parse_number(arg, "%", (const double[]) { 1 });

	if (value < 0 || value > 100)
		errx(1, "--%s takes a percentage from 0 to 100, not '%s'", opt->long_name,
		     printable(arg));
	*(double *)opt->value = value;
	return 0;
}

/* Returns the PIDs and names of the VMs to act on. */
static const char **parse(int argc, const char **argv, const struct option *options,
			  const char *usage)
{
	const char * const usages[] = { usage, NULL };
	struct rlimit files;

	parse_options(argc, argv, options, usages, 0);
	if (geteuid())
		errx(1, "only root can look at the memory of VMs");

	/* Each VM takes a few. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}

	host_read(&host);
	return argv;
}

static void report(const enum figure_id *columns, int nr_columns)
{
	struct vm *vm;

	for_each_vm(vm, vms)
		vm_alive(vm);

	if (json)
		report_json(&host, vms);
	else
		report_table(vms, columns, nr_columns);

	if (fflush(stdout))
		err(1, "cannot write the output");
}

static void read_status(void)
{
	struct vm *vm;

	/* Reading smaps counts as aging, and would be part of the statistics. */
	for_each_vm(vm, vms) {
		status_read_aging(vm);
		status_read_memory(vm);
	}
}

static void cmd_status(int argc, const char **argv)
{
	static const enum figure_id columns[] = { RESIDENT, SWAPPED, HUGE, LOCKLESS, AGING_BATCH };
	const struct option options[] = { OPT_JSON, OPT_END() };

	vms_update(&vms, parse(argc, argv, options, "kvm_mem status [<options>] [<vm>...]"), true);
	read_status();

	if (!json && host.advice)
		printf("Batched aging is off: %s.\n", host.advice);
	else if (!json)
		printf("Batched aging is on.\n");
	report(columns, ARRAY_SIZE(columns));
}

static void require_tracking(void)
{
	window_require();
	if (host.series)
		return;

	warnx("this kernel seems to lack the series, so measuring calls KVM for each page");
	warnx("outside x86 that takes mmu_lock; and MGLRU can make used pages look idle");
}

static void leave_peers(void)
{
	struct vm *vm;

	for (vm = vms; vm; vm = vm->next)
		peers_leave(vm);
}

static void measure(double seconds)
{
	struct vm *vm;

	if (!vms)
		return;

	for_each_vm(vm, vms)
		vm->due = true;
	window_open(vms);
	sleep_until(now() + seconds);
	window_read(vms);
}

static void cmd_wss(int argc, const char **argv)
{
	static const enum figure_id columns[] = { USED, IDLE, RECLAIMABLE, SWAPPED };
	double seconds = 10;
	const struct option options[] = {
		OPT_NUMBER('s', "seconds", &seconds, "n", "how long to watch (default: 10)",
			   parse_seconds),
		OPT_JSON,
		OPT_END()
	};

	vms_update(&vms, parse(argc, argv, options, "kvm_mem wss [<options>] [<vm>...]"), true);
	require_tracking();
	measure(seconds);
	report(columns, ARRAY_SIZE(columns));
}

static void cmd_reclaim(int argc, const char **argv)
{
	static const enum figure_id columns[] = { USED, IDLE, RECLAIMED, SWAPPED, COLLAPSED };
	struct policy policy = { .rate = 256 << 20, .max_refaults = 1, .max_pressure = 1 };
	const struct option options[] = {
		OPT_NUMBER('i', "idle", &policy.idle, "n", "take what is unused for n seconds",
			   parse_seconds),
		OPT_BOOLEAN('1', "once", &policy.once, "stop after one round"),
		OPT_BOOLEAN('n', "dry-run", &policy.dry_run, "say what would be taken"),
		OPT_BOOLEAN('c', "collapse", &policy.collapse,
			    "give huge pages back to memory that is in use"),
		OPT_NUMBER('r', "rate", &policy.rate, "bytes", "at most, a second (default: 256M)",
			   parse_rate),
		OPT_NUMBER(0, "max-refaults", &policy.max_refaults, "percent",
			   "back off if more of a VM comes back in a round (default: 1)",
			   parse_percent),
		OPT_NUMBER(0, "max-pressure", &policy.max_pressure, "percent",
			   "back off if it waits for memory more of the time (default: 1)",
			   parse_percent),
		OPT_JSON,
		OPT_END()
	};
	const char **wanted = parse(argc, argv, options,
				    "kvm_mem reclaim --idle <n> [<options>] [<vm>...]");

	if (!policy.idle)
		errx(1, "reclaim needs --idle, the seconds for which memory must go unused");

	vms_update(&vms, wanted, true);
	require_tracking();
	reclaim_require(&policy);

	while (vms || (!policy.once && vms_can_return(wanted))) {
		reclaim_start(vms);
		sleep_until(now() + policy.idle);
		reclaim_round(vms, &policy);

		if (vms)
			report(columns, ARRAY_SIZE(columns) - !policy.collapse);
		if (policy.once)
			return;
		vms_update(&vms, wanted, false);
	}

	report(columns, 0);
}

static void cmd_metrics(int argc, const char **argv)
{
	const char *path = NULL;
	double seconds = 0;
	const struct option options[] = {
		OPT_STRING('o', "output", &path, "file", "replace this file, in one step"),
		OPT_NUMBER('s', "seconds", &seconds, "n", "also measure working sets, for so long",
			   parse_seconds),
		OPT_END()
	};

	vms_update(&vms, parse(argc, argv, options, "kvm_mem metrics [<options>] [<vm>...]"), true);
	if (seconds) {
		require_tracking();
		measure(seconds);
	}

	read_status();
	report_metrics(&host, vms, path);
	if (fflush(stdout))
		err(1, "cannot write the output");
}

static const struct command {
	const char *name, *help;
	void (*run)(int argc, const char **argv);
} commands[] = {
	{ "status", "show each VM's memory, and how it is aged (the default)", cmd_status },
	{ "wss", "measure how much memory each VM uses", cmd_wss },
	{ "reclaim", "page out what each VM does not use", cmd_reclaim },
	{ "metrics", "print the figures for Prometheus", cmd_metrics },
	{}
};

static void help(void)
{
	const struct command *command;

	printf("usage: kvm_mem [<command> [<options>] [<vm>...]]\n\n");
	for (command = commands; command->name; command++)
		printf("    %-9s%s\n", command->name, command->help);
	printf("\nA <vm> is a PID or a name; the default is all. See 'kvm_mem <command> -h'.\n");
}

int main(int argc, const char **argv)
{
	const struct command *command = commands;

	page_size = getpagesize();
	atexit(leave_peers);

	if (argc > 1 && (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") ||
			 !strcmp(argv[1], "help"))) {
		help();
		return 0;
	}

	if (argc > 1 && argv[1][0] != '-') {
		while (command->name && strcmp(command->name, argv[1]))
			command++;
		if (!command->name)
			errx(1, "there is no command '%s': see 'kvm_mem --help'",
			     printable(argv[1]));
		argc--;
		argv++;
	}

	command->run(argc, argv);
	return 0;
}
