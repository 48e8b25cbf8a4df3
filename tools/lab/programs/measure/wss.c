// SPDX-License-Identifier: GPL-2.0-only
/* What kvm_mem costs: its CPU time and its own memory, for VMs of which a quarter is hot. */
#include <getopt.h>
#include <sys/resource.h>

#include "../lib/crowd.h"
#include "../lib/host.h"
#include "../lib/tool.h"

#define SECONDS	20

static struct tool tool;

static long touch_all(struct workload *w)
{
	workload_touch(w, 1);
	return 0;
}

static long touch_quarter(struct workload *w)
{
	workload_touch(w, 4);
	return 0;
}

/* Under -icount, waiting takes no time. */
static void run_tool(struct workload *w, const char *command)
{
	tool_start(&tool, "%s", command);
	sleep(SECONDS / 2);
	crowd_sum(w, touch_quarter);
	tool_finish(&tool);
	TEST_ASSERT(!tool.status, "kvm_mem failed: %s", tool.output);
}

static void show_tables(struct workload *w)
{
	run_tool(w, strdup_printf("kvm_mem wss --seconds %d && echo && kvm_mem", SECONDS));
	fputs(tool.output, stdout);
}

static void measure(struct workload *w)
{
	struct rusage usage;

	run_tool(w, strdup_printf("kvm_mem wss --json --seconds %d & sleep %d; grep VmHWM /proc/$!/status; wait $!",
				  SECONDS, SECONDS - 1));
	tool_expect(&tool, "VmHWM:");
	getrusage(RUSAGE_CHILDREN, &usage);

	printf("wss: cpu_us=%ld peak_kib=%ld resident=%ld used=%ld\n",
	       (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
	       usage.ru_stime.tv_usec, atol(strstr(tool.output, "VmHWM:") + strlen("VmHWM:")),
	       tool_sum(&tool, "resident_bytes") / w->page_size,
	       tool_sum(&tool, "working_set_bytes") / w->page_size);
}

static void help(const char *name)
{
	fprintf(stderr, "usage: %s [options]\n%s", name, workload_usage);
	fputs("  -c COUNT  the number of VMs\n"
	      "  -v        only print kvm_mem's tables\n", stderr);
	exit(KSFT_FAIL);
}

int main(int argc, char *argv[])
{
	struct workload w = { .nr_pages = 4096 };
	int opt, nr_vms = 1;
	bool show = false;

	while ((opt = getopt(argc, argv, WORKLOAD_OPTIONS "c:v")) != -1) {
		if (opt == 'v')
			show = true;
		else if (opt == 'c')
			nr_vms = atoi_positive("The number of VMs", optarg);
		else if (!workload_parse_option(&w, opt, optarg))
			help(argv[0]);
	}
	if (optind != argc)
		help(argv[0]);

	crowd_create(&w, nr_vms);
	crowd_sum(&w, touch_all);

	if (show)
		show_tables(&w);
	else
		measure(&w);

	crowd_destroy(&w);
	return KSFT_PASS;
}
