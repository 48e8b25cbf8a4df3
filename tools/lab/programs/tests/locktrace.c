// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check whether aging takes mmu_lock, by lockdep's lock_acquire tracepoint and
 * not by KVM's own word. Prints a line for each way to age a guest.
 */
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#include "../lib/host.h"
#include "../lib/trace.h"
#include "../lib/workload.h"
#include "lru_gen_util.h"

#define NR_BASE_PAGES	128
#define NR_HUGE_PAGES	2
#define RECLAIM_PAGES	8

struct counts {
	long calls;		/* of KVM's young callbacks */
	long flush_calls;	/* those of clear_flush_young() among them */
	long locks;		/* acquisitions of mmu_lock, other than ... */
	long unmap_locks;	/* ... those with an invalidation on the stack */
};

static bool lockless;

/*
 * Each event is followed by its stack. An acquisition counts against aging
 * until a frame shows otherwise, so a poor stack trace cannot hide one.
 */
static struct counts count_events(void)
{
	enum { NONE, CALL, LOCK } unexplained = NONE;
	FILE *trace = trace_consume();
	struct counts c = {};
	char line[512];

	while (fgets(line, sizeof(line), trace)) {
		if (strstr(line, ": lock_acquire:")) {
			unexplained = LOCK;
			c.locks++;
		} else if (strstr(line, ": kvm_age_hva:") || strstr(line, ": kvm_test_age_hva:")) {
			unexplained = CALL;
			c.calls++;
		} else if (unexplained == LOCK && strstr(line, "notifier_invalidate_")) {
			unexplained = NONE;
			c.locks--;
			c.unmap_locks++;
		} else if (unexplained == CALL && strstr(line, "notifier_clear_flush_young")) {
			unexplained = NONE;
			c.flush_calls++;
		}
	}
	fclose(trace);

	return c;
}

static void age_by_walk(struct workload *w)
{
	host_age(w->memcg);
}

static void age_by_reclaim(struct workload *w)
{
	host_reclaim(w->memcg, RECLAIM_PAGES * w->page_size);
}

static struct counts trace_aging(struct workload *w, const char *name,
				 void (*age)(struct workload *w))
{
	long counted = workload_vm_stat(w, "aging_locked");
	struct counts c;

	trace_on();
	age(w);
	trace_off();
	c = count_events();
	counted = workload_vm_stat(w, "aging_locked") - counted;

	printf("locktrace: by=%s calls=%ld flush_calls=%ld locks=%ld unmap_locks=%ld",
	       name, c.calls, c.flush_calls, c.locks, c.unmap_locks);
	workload_print(w);
	printf("\n");

	TEST_ASSERT(c.calls, "No young callback ran");
	TEST_ASSERT(lockless ? !c.locks : c.locks, "Aging took mmu_lock %ld times", c.locks);
	TEST_ASSERT(lockless ? !counted : counted && counted <= c.locks,
		    "aging_locked rose by %ld for %ld acquisitions", counted, c.locks);

	/* Young again, and resident, for the next in turn. */
	workload_touch(w, 1);
	return c;
}

static void help(const char *name)
{
	fprintf(stderr, "usage: %s [options] lockless|locked\n%s", name, workload_usage);
	exit(KSFT_FAIL);
}

int main(int argc, char *argv[])
{
	struct workload w = {};
	struct counts c;
	int opt;

	while ((opt = getopt(argc, argv, WORKLOAD_OPTIONS)) != -1) {
		if (!workload_parse_option(&w, opt, optarg))
			help(argv[0]);
	}
	if (optind != argc - 1 || w.owner == OWNER_PROCESS)
		help(argv[0]);

	lockless = !strcmp(argv[optind], "lockless");
	if (!lockless && strcmp(argv[optind], "locked"))
		help(argv[0]);

	if (!w.nr_pages)
		w.nr_pages = w.thp ? NR_HUGE_PAGES * get_trans_hugepagesz() / getpagesize() :
				     NR_BASE_PAGES;

	workload_create(&w);
	workload_touch(&w, 1);

	/* Only now: the filter runs on every acquisition of every lock. */
	trace_create();
	trace_set("options/stacktrace", "1");
	trace_event("lock/lock_acquire", "name ~ \"*->mmu_lock*\"");
	trace_event("kvm/kvm_age_hva", NULL);
	trace_event("kvm/kvm_test_age_hva", NULL);

	if (host_walks_page_tables())
		trace_aging(&w, "walk", age_by_walk);
	trace_aging(&w, "idle", workload_mark_idle);
	c = trace_aging(&w, "reclaim", age_by_reclaim);

	TEST_ASSERT(c.unmap_locks, "Eviction takes mmu_lock, but the trace did not show it");
	if (w.thp || !(host_lru_gen() & LRU_GEN_ENABLED))
		TEST_ASSERT(c.flush_calls, "clear_flush_young() did not run");

	workload_destroy(&w);
	return KSFT_PASS;
}
