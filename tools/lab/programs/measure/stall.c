// SPDX-License-Identifier: GPL-2.0-only
/*
 * What aging or eviction does to a faulting vCPU. The vCPU has CPU 0 and faults
 * its memory in, over and over. CPU 1 ages or evicts the same memory.
 *
 * Aging runs without a pause, so this is its worst case: by forced passes where
 * MGLRU walks page tables, and by idle page tracking elsewhere. Eviction is
 * paced by the faults, or the faster kernel would evict more and be charged
 * for it.
 *
 * The guest times each fault with its own counter. In further sweeps, the
 * lock:contention_begin and _end tracepoints give the vCPU's wait for mmu_lock,
 * which includes some of the tracing's cost.
 */
#include <getopt.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../lib/host.h"
#include "../lib/trace.h"
#include "../lib/workload.h"
#include "cgroup_util.h"
#include "processor.h"
#include "ucall_common.h"

#define DEFAULT_PAGES	2048
#define DEFAULT_SWEEPS	10
/* Evict this many pages for so many faults: the same work on any kernel. */
#define EVICT_PAGES	256
#define EVICT_PERIOD	1024

static size_t guest_nr_pages, guest_page_size, guest_nr_faults;
static unsigned long nr_passes;
static bool evicting, stop_aging;

/* A clock that guest and host can both read without a trap. */
static u64 read_counter(void)
{
	u64 ticks;

#if defined(__aarch64__)
	asm volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
#elif defined(__powerpc64__)
	asm volatile("isync; mftb %0; isync" : "=r"(ticks) : : "memory");
#else
	ticks = rdtsc();
#endif
	return ticks;
}

/* Leave in each page the time that its first store took. */
static void guest_time_faults(void)
{
	struct page_head *head;
	size_t page;
	u64 start;

	for (;;) {
		for (page = 0; page < guest_nr_pages; page++) {
			head = (void *)(WORKLOAD_GUEST_ADDR + page * guest_page_size);
			start = read_counter();
			WRITE_ONCE(head->scratch, 0);
			WRITE_ONCE(head->scratch, read_counter() - start);
			WRITE_ONCE(guest_nr_faults, guest_nr_faults + 1);
		}
		GUEST_SYNC(0);
	}
}

static void *age_forever(void *data)
{
	bool walk = host_walks_page_tables();
	struct workload *w = data;
	size_t *nr_faults = addr_gva2hva(w->vm, (gva_t)&guest_nr_faults);
	size_t first = READ_ONCE(*nr_faults);

	pin_self_to_cpu(1);
	while (!READ_ONCE(stop_aging)) {
		if (evicting && READ_ONCE(*nr_faults) < first + nr_passes * EVICT_PERIOD) {
			usleep(500);
			continue;
		}

		if (evicting)
			cg_write_numeric(w->memcg, "memory.reclaim", EVICT_PAGES * w->page_size);
		else if (walk)
			host_age(w->memcg);
		else
			workload_mark_idle(w);
		WRITE_ONCE(nr_passes, nr_passes + 1);
	}

	return NULL;
}

/*
 * Create the VM, and return the address of its mmu_lock, by which alone the
 * contention tracepoints know a lock. It is the first member of struct kvm,
 * and that is the first thing that KVM_CREATE_VM allocates.
 */
static u64 create_and_find_mmu_lock(struct workload *w)
{
	char line[512], *ptr = NULL;
	FILE *trace;

	trace_set("options/hash-ptr", "0");
	trace_event("kmem/kmalloc", NULL);
	trace_on();
	workload_create(w);
	trace_off();
	trace_set("events/enable", "0");

	trace = trace_consume();
	while (!ptr && fgets(line, sizeof(line), trace)) {
		if (strstr(line, "call_site=kvm_arch_alloc_vm+") ||
		    strstr(line, "call_site=kvm_create_vm") ||
		    strstr(line, "call_site=kvm_dev_ioctl+"))
			ptr = strstr(line, " ptr=");
	}
	fclose(trace);

	TEST_ASSERT(ptr, "The allocation of struct kvm was not traced");
	return strtoull(ptr + strlen(" ptr="), NULL, 16);
}

/* Drop KVM's mappings and keep the host's, so that a fault is KVM's alone. */
static void unmap_guest(struct workload *w)
{
	size_t size = w->nr_pages * w->page_size;

	TEST_ASSERT(!mprotect(w->mem, size, PROT_READ) &&
		    !mprotect(w->mem, size, PROT_READ | PROT_WRITE), "mprotect() failed");
}

static int compare_u64(const void *a, const void *b)
{
	return (*(u64 *)a > *(u64 *)b) - (*(u64 *)a < *(u64 *)b);
}

/* Fill @ticks with the time of every access, in ascending order. */
static void time_sweeps(struct workload *w, int sweeps, bool fault, u64 *ticks)
{
	size_t page, n = 0;

	while (sweeps--) {
		if (fault)
			unmap_guest(w);
		workload_run_guest(w);
		for (page = 0; page < w->nr_pages; page++)
			ticks[n++] = page_head(w, page)->scratch;
	}

	qsort(ticks, n, sizeof(*ticks), compare_u64);
}

/* Only the guest's runs are traced: unmapping it takes mmu_lock as well. */
static void trace_sweeps(struct workload *w, int sweeps, u64 mmu_lock)
{
	char filter[64];

	snprintf(filter, sizeof(filter), "lock_addr == %#lx", mmu_lock);
	trace_event("lock/contention_begin", filter);
	trace_event("lock/contention_end", filter);

	while (sweeps--) {
		unmap_guest(w);
		trace_on();
		workload_run_guest(w);
		trace_off();
	}
}

/* The seconds before ": EVENT:" in a line of the trace, or -1 for another event. */
static double event_time(char *line, const char *event)
{
	char *p = strstr(line, event);

	if (!p)
		return -1;
	while (p > line && *--p != ' ')
		;
	return atof(p);
}

static void print_waits(void)
{
	double time, begin = -1, total = 0;
	FILE *trace = trace_consume();
	char line[512];
	long waits = 0;

	while (fgets(line, sizeof(line), trace)) {
		time = event_time(line, ": contention_end:");
		if (time >= 0) {
			TEST_ASSERT(begin >= 0, "A wait ended that had not begun");
			total += time - begin;
			waits++;
		}
		begin = event_time(line, ": contention_begin:");
	}
	fclose(trace);

	printf(" waits=%ld wait_us=%.0f", waits, total * 1e6);
}

/* @span_ns and @span_ticks are one interval, and give the counter's rate. */
static void print_fault_times(u64 *ticks, size_t faults, u64 span_ns, u64 span_ticks)
{
	double us_per_tick = span_ns / 1e3 / span_ticks;

	printf(" median_us=%.1f p999_us=%.1f max_us=%.1f", ticks[faults / 2] * us_per_tick,
	       ticks[faults * 999 / 1000] * us_per_tick, ticks[faults - 1] * us_per_tick);
}

static void help(const char *name)
{
	fprintf(stderr, "usage: %s [options]\n%s", name, workload_usage);
	fputs("  -s SWEEPS how often the guest faults all of its memory in\n"
	      "  -E        evict, with memory.reclaim, instead of aging\n", stderr);
	exit(KSFT_FAIL);
}

int main(int argc, char *argv[])
{
	struct workload w = { .nr_pages = DEFAULT_PAGES, .guest_code = guest_time_faults };
	u64 mmu_lock, no_fault, span_ns, span_ticks, *ticks;
	int opt, sweeps = DEFAULT_SWEEPS;
	unsigned long passes;
	pthread_t ager;
	size_t faults;

	while ((opt = getopt(argc, argv, WORKLOAD_OPTIONS "Es:")) != -1) {
		if (opt == 'E')
			evicting = true;
		else if (opt == 's')
			sweeps = atoi_positive("The number of sweeps", optarg);
		else if (!workload_parse_option(&w, opt, optarg))
			help(argv[0]);
	}
	if (optind != argc)
		help(argv[0]);

	__TEST_REQUIRE(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "Two CPUs are needed");
	__TEST_REQUIRE(w.owner != OWNER_PROCESS && !w.thp,
		       "Only a guest on base pages faults on every page");

	faults = sweeps * w.nr_pages;
	ticks = calloc(faults, sizeof(*ticks));
	TEST_ASSERT(ticks, "Out of memory");

	pin_self_to_cpu(0);
	trace_create();
	mmu_lock = create_and_find_mmu_lock(&w);
	guest_nr_pages = w.nr_pages;
	guest_page_size = w.page_size;
	sync_global_to_guest(w.vm, guest_nr_pages);
	sync_global_to_guest(w.vm, guest_page_size);

	workload_run_guest(&w);
	time_sweeps(&w, 1, false, ticks);
	no_fault = ticks[w.nr_pages / 2];

	TEST_ASSERT(!pthread_create(&ager, NULL, age_forever, &w), "pthread_create() failed");
	while (!READ_ONCE(nr_passes))
		usleep(1000);

	/* Tracing slows a wait down, so the faults are timed without it. */
	span_ns = host_now();
	span_ticks = read_counter();
	passes = READ_ONCE(nr_passes);
	time_sweeps(&w, sweeps, true, ticks);
	passes = READ_ONCE(nr_passes) - passes;
	span_ns = host_now() - span_ns;
	span_ticks = read_counter() - span_ticks;

	trace_sweeps(&w, sweeps, mmu_lock);

	WRITE_ONCE(stop_aging, true);
	pthread_join(ager, NULL);

	TEST_ASSERT(ticks[faults / 100] > 2 * no_fault, "The guest did not fault on every page");
	TEST_ASSERT(passes, "Nothing was aged while the guest faulted");

	printf("stall: faults=%zu passes=%lu", faults, passes);
	print_waits();
	print_fault_times(ticks, faults, span_ns, span_ticks);
	workload_print(&w);
	printf("\n");

	workload_destroy(&w);
	return KSFT_PASS;
}
