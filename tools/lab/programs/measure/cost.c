// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cost of aging, of reclaim, of the other readers of accessed bits and of
 * guest page faults, in nanoseconds a page. Under QEMU's "-icount
 * shift=0,sleep=off" with one CPU, a nanosecond is an instruction.
 *
 * One range of anonymous memory has a memcg of its own. Its owner is a guest
 * with one vCPU or the process itself, and both run the same code on it. A page
 * is always a base page. So THP's figures are small, and what a pass spends on
 * this program's own mappings is a large part of them.
 *
 * Aging is one forced pass, by debugfs' lru_gen, after the owner has written to
 * every page or to none. The first passes over new memory are given apart.
 *
 * Reclaim is the writes to memory.reclaim, for each page that pagemap shows as
 * evicted. The memory first idles, and then every third folio is hot. In each
 * step the owner writes to its hot folios, and a 32nd of the memory is
 * reclaimed. The base's surcharge for a guest depends on how much aging is left
 * to reclaim, and is much smaller just after a table walk.
 *
 * A page fault is the guest's first write to a page that the host already has.
 *
 * A run prints no figure unless the memory has the page size that was asked for,
 * a hot pass finds every page young and an idle one at most 1%, reclaim evicts
 * 90% of its request, no write is lost, and KVM's statistics show the path that
 * was asked for.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../lib/crowd.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "../lib/peer.h"
#include "../lib/workload.h"
#include "lib/layout.h"

#define DEFAULT_PAGES		8192

#define RECLAIM_IDLE_PASSES	4
#define RECLAIM_HOT_PERIOD	3
#define RECLAIM_STEPS		16
#define RECLAIM_WARMUP_STEPS	4
#define RECLAIM_FRACTION	32

#define READER_TRIES		4
#define LAYOUT_PASSES		3

static bool verbose;
static int nr_owners = 1;
static struct share hot_share;
static u64 *pagemaps;	/* before a step of reclaim, then after it */

/*
 * Sleep until just after a timer tick. Deferred work gets done meanwhile, and
 * whether a tick falls into a short measurement is no longer left to chance.
 */
static void settle(void)
{
	u64 tick = host_tick();

	host_sleep_until((host_now() / tick + 2) * tick + tick / 8);
}

static long touch_all(struct workload *w)
{
	switch_to_peer();
	workload_touch(w, 1);
	return w->nr_pages;
}

static long touch_hot(struct workload *w)
{
	switch_to_peer();
	return workload_touch_share(w, hot_share);
}

static long first_touch(struct workload *w)
{
	u64 start;

	settle();
	start = host_now();
	workload_touch(w, 1);
	return host_now() - start;
}

static double aging_pass(struct workload *w, crowd_fn *touch, bool check)
{
	long hot = touch ? crowd_sum(w, touch) : 0;
	long total = nr_owners * w->nr_pages;
	u64 elapsed;
	long young;

	settle();
	elapsed = host_age(w->memcg);
	young = host_pages_found_young(w->memcg);
	if (verbose)
		printf("# %s pass: %lu ns, %ld pages young\n",
		       hot ? "hot" : "idle", elapsed, young);

	/* The memcg also holds a few pages of this program's own. */
	TEST_ASSERT(!check || (young >= hot && (hot == total || young <= hot + total / 100)),
		    "%ld pages were found young, and %ld of %ld are hot", young, hot, total);

	return (double)elapsed / total;
}

/*
 * Passes come in rounds of three. The first promotes every folio. The second
 * is the page table walk alone. The third also retires the generation whose
 * list holds the folios, and moves each of them: it is a whole pass.
 */
static void aging_round(struct workload *w, crowd_fn *touch, double *walk, double *whole)
{
	aging_pass(w, touch_all, true);
	*walk = aging_pass(w, touch, true);
	*whole = aging_pass(w, touch, true);
}

static void measure_aging(struct workload *w, char *result, size_t size)
{
	double idle, idle_walk, hot, hot_walk, first, second, third;

	/* The first round is not checked: a folio is promoted only on its second sighting. */
	first = aging_pass(w, touch_all, false);
	second = aging_pass(w, touch_all, false);
	third = aging_pass(w, touch_all, false);

	aging_round(w, touch_hot, &hot_walk, &hot);
	aging_round(w, NULL, &idle_walk, &idle);

	snprintf(result, size,
		 " idle=%.3f hot=%.3f idle_walk=%.3f hot_walk=%.3f first_pass=%.3f first_round=%.3f",
		 idle, hot, idle_walk, hot_walk, first, (first + second + third) / 3);
}

struct reclaim_totals {
	u64 elapsed;
	long evicted;
	long hot_evicted;
	long scanned;
	long refilled;
};

static long begin_step(struct workload *w)
{
	touch_hot(w);
	pagemap_read(w->mem, w->nr_pages, pagemaps);
	return 0;
}

static long count_evicted(struct workload *w, struct share among)
{
	u64 *before = pagemaps, *after = pagemaps + w->nr_pages;
	long count = 0;
	size_t page;

	for (page = 0; page < w->nr_pages; page++) {
		if ((before[page] & PAGEMAP_PRESENT) && (after[page] & PAGEMAP_SWAPPED))
			count += workload_page_is_hot(w, page, among);
	}

	return count;
}

/* Return the number of pages that the step evicted. */
static long end_step(struct workload *w)
{
	pagemap_read(w->mem, w->nr_pages, pagemaps + w->nr_pages);
	return count_evicted(w, (struct share) { 1, 1 });
}

static long count_hot_evicted(struct workload *w)
{
	return count_evicted(w, hot_share);
}

/* Linux 6.12 has no pgscan_proactive. */
static long pages_scanned(void)
{
	return knob_vmstat("pgscan_anon") + knob_vmstat("pgscan_file");
}

static void reclaim_step(struct workload *w, size_t pages, struct reclaim_totals *t)
{
	crowd_sum(w, begin_step);

	/* Nothing else reclaims on this host, so its counters are the memcg's. */
	knob_write("/proc/sys/vm/stat_refresh", "1");
	t->scanned -= pages_scanned();
	t->refilled -= knob_vmstat("pgrefill");

	settle();
	t->elapsed += host_reclaim(w->memcg, pages * w->page_size / RECLAIM_FRACTION);

	knob_write("/proc/sys/vm/stat_refresh", "1");
	t->scanned += pages_scanned();
	t->refilled += knob_vmstat("pgrefill");

	t->evicted += crowd_sum(w, end_step);
	t->hot_evicted += crowd_sum(w, count_hot_evicted);
}

static u64 *pagemap_buffer(struct workload *w)
{
	/* Populated before the memcg is entered, to stay out of its reclaim. */
	return kvm_mmap(2 * w->nr_pages * sizeof(u64), PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
}

static void measure_reclaim(struct workload *w, char *result, size_t size)
{
	size_t pages = nr_owners * w->nr_pages;
	long asked = (RECLAIM_STEPS - RECLAIM_WARMUP_STEPS) * pages / RECLAIM_FRACTION;
	struct reclaim_totals t = {};
	int step;

	/*
	 * Start from memory that has been idle for every generation. A page
	 * fault counts as a first sighting, which would hide what reclaim does
	 * with a page that it has not seen in use before.
	 */
	for (step = 0; step < RECLAIM_IDLE_PASSES; step++)
		host_age(w->memcg);

	for (step = 0; step < RECLAIM_STEPS; step++) {
		if (step == RECLAIM_WARMUP_STEPS)
			t = (struct reclaim_totals) {};

		reclaim_step(w, pages, &t);
		if (verbose)
			printf("# step %d, in total: %lu ns, %ld evicted, %ld of them hot\n",
			       step, t.elapsed, t.evicted, t.hot_evicted);
	}

	TEST_ASSERT(t.evicted >= asked * 9 / 10, "%ld pages were evicted, of %ld asked for",
		    t.evicted, asked);
	TEST_ASSERT(t.scanned, "/proc/vmstat counts no scanned pages");

	snprintf(result, size,
		 " reclaim=%.1f evicted=%ld hot_percent=%.2f pgscan=%.3f pgrefill=%.3f",
		 (double)t.elapsed / t.evicted, t.evicted, 100.0 * t.hot_evicted / t.evicted,
		 (double)t.scanned / t.evicted, (double)t.refilled / t.evicted);
}

static void advise_cold(struct workload *w)
{
	kvm_madvise(w->mem, w->nr_pages * w->page_size, MADV_COLD);
}

static void write_clear_refs(struct workload *w)
{
	knob_write("/proc/self/clear_refs", "1");
}

static void read_smaps(struct workload *w)
{
	knob_read_key("/proc/self/smaps_rollup", "Referenced:");
}

/* On hot memory. The least of a few tries has the fewest timer ticks in it. */
static double reader_cost(struct workload *w, void (*reader)(struct workload *w))
{
	u64 start, least = ULONG_MAX;
	int i;

	for (i = 0; i < READER_TRIES; i++) {
		write_clear_refs(w);
		touch_all(w);
		settle();
		start = host_now();
		reader(w);
		least = min(least, host_now() - start);
	}
	return (double)least / w->nr_pages;
}

static void measure_readers(struct workload *w, char *result, size_t size)
{
	double smaps = reader_cost(w, read_smaps);
	double clear = reader_cost(w, write_clear_refs);

	snprintf(result, size, " smaps=%.3f clear_refs=%.3f cold=%.3f",
		 smaps, clear, reader_cost(w, advise_cold));
}

/* The mean of a round of passes, in each of which the guest has run or not. */
static double layout_cost(struct workload *w, struct kvm_vcpu *vcpu, size_t nr_pages)
{
	u64 elapsed = 0;
	int i;

	for (i = 0; i < LAYOUT_PASSES; i++) {
		switch_to_peer();
		if (vcpu)
			layout_touch(vcpu);
		settle();
		elapsed += host_age(w->memcg);
	}
	return (double)elapsed / LAYOUT_PASSES / nr_pages;
}

static void measure_layout(struct workload *w, struct layout *layout)
{
	struct kvm_vcpu *vcpu;
	double hot;

	/* The workload only lends its memcg. */
	layout->nr_pages = w->nr_pages;
	w->nr_pages = 1;
	w->owner = OWNER_PROCESS;
	workload_create(w);
	vcpu = layout_create(layout);

	layout_cost(w, vcpu, layout->nr_pages);
	hot = layout_cost(w, vcpu, layout->nr_pages);
	printf("cost: hot=%.3f idle=%.3f\n", hot, layout_cost(w, NULL, layout->nr_pages));

	kvm_vm_free(vcpu->vm);
	workload_destroy(w);
}

static void help(const char *name)
{
	fprintf(stderr, "usage: %s [options] aging|reclaim|readers|fault\n%s", name, workload_usage);
	fputs("  -c COUNT  that many owners, each with -n pages, in one memcg\n"
	      "  -H N/M    N of every M folios are hot (aging: 1/1, reclaim: 1/3)\n"
	      "  -L SLOTS,PAGES,PERIOD  aging: that many memslots of that many pages, over\n"
	      "            memory of which one page in PERIOD is present\n"
	      "  -v        print every pass and step\n", stderr);
	exit(KSFT_FAIL);
}

static void parse_share(const char *text)
{
	char rest;

	if (sscanf(text, "%u/%u%c", &hot_share.count, &hot_share.period, &rest) != 2 ||
	    (int)hot_share.period <= 0 || hot_share.count > hot_share.period) {
		fprintf(stderr, "-H takes a fraction from 0/1 to 1/1, not '%s'\n", text);
		exit(KSFT_FAIL);
	}
}

static void parse_layout(const char *text, struct layout *l)
{
	char rest;

	if (sscanf(text, "%zu,%zu,%zu%c", &l->nr_slots, &l->slot_pages, &l->period, &rest) != 3 ||
	    !l->nr_slots || !l->slot_pages || !l->period) {
		fprintf(stderr, "-L takes three positive numbers, not '%s'\n", text);
		exit(KSFT_FAIL);
	}
}

int main(int argc, char *argv[])
{
	struct workload w = { .nr_pages = DEFAULT_PAGES };
	struct layout layout = {};
	char result[256] = "";
	u64 fault_ns;
	bool aging, readers;
	int opt;

	while ((opt = getopt(argc, argv, WORKLOAD_OPTIONS "c:H:L:v")) != -1) {
		if (opt == 'c')
			nr_owners = atoi_positive("The number of owners", optarg);
		else if (opt == 'H')
			parse_share(optarg);
		else if (opt == 'L')
			parse_layout(optarg, &layout);
		else if (opt == 'v')
			verbose = true;
		else if (!workload_parse_option(&w, opt, optarg))
			help(argv[0]);
	}
	if (optind != argc - 1)
		help(argv[0]);

	aging = !strcmp(argv[optind], "aging");
	readers = !strcmp(argv[optind], "readers");
	if (aging)
		__TEST_REQUIRE(host_walks_page_tables(), "MGLRU does not walk page tables here");
	else if (!strcmp(argv[optind], "reclaim"))
		pagemaps = pagemap_buffer(&w);
	else if (!readers && strcmp(argv[optind], "fault"))
		help(argv[0]);

	if (!hot_share.period)
		hot_share = (struct share) { 1, aging ? 1 : RECLAIM_HOT_PERIOD };

	fork_from_peer();
	if (aging && layout.nr_slots) {
		measure_layout(&w, &layout);
		return KSFT_PASS;
	}

	crowd_create(&w, nr_owners);
	fault_ns = crowd_sum(&w, first_touch) / nr_owners;

	if (aging)
		measure_aging(&w, result, sizeof(result));
	else if (pagemaps)
		measure_reclaim(&w, result, sizeof(result));
	else if (readers)
		measure_readers(&w, result, sizeof(result));

	printf("cost:%s", result);
	if (w.vm)
		printf(" fault=%.1f", (double)fault_ns / w.nr_pages);
	workload_print(&w);
	printf("\n");

	crowd_destroy(&w);
	return KSFT_PASS;
}
