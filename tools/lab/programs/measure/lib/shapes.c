// SPDX-License-Identifier: GPL-2.0-only
/*
 * The shapes of make harm's workloads: who uses which memory, in what order.
 * "The size" is the trial's number of pages, and "the room" is its limit.
 *
 * A shape that has a steady state leaves the first third of its work uncounted.
 * No shape forces an aging pass, or knows which kernel it runs on.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "../../lib/knob.h"
#include "accesses.h"
#include "shapes.h"

#define GROWTH_STEPS		16
#define SQUEEZE_FRACTION	32
#define CHURN_PASSES		4
#define CHUNK_PAGES		16
#define NAMES_PER_PAGE		4
/* Two tenants that run at the same time change places after this many accesses. */
#define TIME_SLICE		256

/* The trial's pattern over some pages. It starts again when it has run out. */
struct picks {
	struct accesses trace;
	size_t next;
	int write_percent;
};

static size_t below(size_t limit)
{
	return lrand48() % limit;
}

static struct picks create_picks(const struct trial *trial, size_t nr_pages)
{
	return (struct picks) {
		.trace = accesses_create(trial->pattern, nr_pages, trial->seed),
		.write_percent = trial->write_percent,
	};
}

static size_t pick_page(struct picks *picks)
{
	return picks->trace.pages[picks->next++ % picks->trace.length];
}

static enum tenant_use pick_use(struct picks *picks)
{
	return below(100) < picks->write_percent ? USE_WRITE : USE_READ;
}

static void use_picks(struct tenant *t, struct picks *picks, size_t count)
{
	while (count--)
		tenant_use(t, pick_page(picks), pick_use(picks));
	tenant_sync(t);
}

static void use_range(struct tenant *t, size_t first, size_t end, enum tenant_use use)
{
	while (first < end)
		tenant_use(t, first++, use);
	tenant_sync(t);
}

/* Call this before each of @total steps. */
static void count_after_warm_up(size_t step, size_t total)
{
	if (step == total / 3)
		trial_count();
}

static void advise_random(struct workload *w, long unused)
{
	kvm_madvise(w->mem, w->nr_pages * w->page_size, MADV_RANDOM);
}

static void check_huge_pages(struct workload *w, long unused)
{
	TEST_ASSERT_EQ(workload_thp_bytes(), w->nr_pages * w->page_size);
}

static struct tenant *start_in(const char *memcg, const struct trial *trial, size_t nr_pages)
{
	struct tenant *t = tenant_start((struct tenant_plan) {
		memcg, nr_pages, trial->owner, trial->backing, trial->thp
	});

	if (trial->madv_random)
		tenant_call(t, advise_random, 0);
	return t;
}

/* The trial's kind of tenant, which has written to all of its memory in order. */
static struct tenant *start_filled_in(const char *memcg, const struct trial *trial,
				      size_t nr_pages)
{
	struct tenant *t = start_in(memcg, trial, nr_pages);

	use_range(t, 0, nr_pages, USE_WRITE);
	if (trial->thp)
		tenant_call(t, check_huge_pages, 0);
	return t;
}

static struct tenant *start_filled(const struct trial *trial, size_t nr_pages)
{
	return start_filled_in(trial_memcg(), trial, nr_pages);
}

static struct tenant *start_process(const char *memcg, size_t nr_pages)
{
	return tenant_start((struct tenant_plan) { memcg, nr_pages, OWNER_PROCESS });
}

static void replay_picks(const struct trial *trial, struct tenant *t, struct picks *picks)
{
	int lap;

	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		use_picks(t, picks, trial->nr_pages);
	}
}

/* One tenant follows the pattern. */
static void replay(const struct trial *trial)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *t;

	if (trial->backing == BACKING_FILE) {
		trial_ignore_sleeps();
		trial_create_file(trial->nr_pages, trial->nr_pages, false);
		t = start_in(trial_memcg(), trial, trial->nr_pages);
		use_range(t, 0, trial->nr_pages, USE_READ);
	} else {
		t = start_filled(trial, trial->nr_pages);
	}
	trial_limit(trial->nr_pages);
	replay_picks(trial, t, &picks);
}

/* The same, but every other page is page cache, and is only read. */
static void half_cache(const struct trial *trial)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	size_t half = (trial->nr_pages + 1) / 2, page, i;
	struct tenant *t;
	int lap;

	trial_create_file(half, half, false);
	t = start_filled(trial, half);
	for (page = 0; page < half; page++)
		tenant_use_file(t, page, USE_READ);
	tenant_sync(t);
	trial_limit(trial->nr_pages);

	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		for (i = 0; i < trial->nr_pages; i++) {
			page = pick_page(&picks);
			if (page % 2)
				tenant_use_file(t, page / 2, USE_READ);
			else
				tenant_use(t, page / 2, pick_use(&picks));
		}
		tenant_sync(t);
	}
}

/* A tenant first touches its pages in no order, and all but the room is evicted. */
static void evict(const struct trial *trial)
{
	struct tenant *t = start_in(trial_memcg(), trial, trial->nr_pages);
	u32 *order = accesses_shuffle(trial->nr_pages, trial->seed);
	size_t i;

	for (i = 0; i < trial->nr_pages; i++)
		tenant_use(t, order[i], USE_WRITE);
	tenant_sync(t);

	trial_count();
	trial_reclaim(trial->nr_pages * (100 - trial->room_percent) / 100);
}

/* In each lap a tenant writes to all of its memory, and a 32nd of that is reclaimed. */
static void squeeze(const struct trial *trial)
{
	struct tenant *t = start_filled(trial, trial->nr_pages);
	int lap;

	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		use_range(t, 0, trial->nr_pages, USE_WRITE);
		trial_reclaim(trial->nr_pages / SQUEEZE_FRACTION);
	}
}

/* A pool of half the size is in use, beside a file of twice the size that has the pattern. */
static void database(const struct trial *trial)
{
	size_t pool = trial->nr_pages / 2, file = trial->nr_pages * 2, i;
	struct picks picks = create_picks(trial, file);
	struct tenant *t;
	int lap;

	trial_ignore_sleeps();
	trial_create_file(file, file, false);
	t = start_filled(trial, pool);
	trial_limit(pool);

	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		for (i = 0; i < trial->nr_pages; i++) {
			tenant_use_file(t, pick_page(&picks), pick_use(&picks));
			tenant_use(t, below(pool), USE_WRITE);
		}
		tenant_sync(t);
	}
}

/* A heap of a third of the size is idle, beside a file of 80%. All of it is counted. */
static void idle_heap(const struct trial *trial)
{
	size_t heap = trial->nr_pages / 3, file = trial->nr_pages * 4 / 5, i;
	struct picks picks = create_picks(trial, file);
	struct tenant *t;

	trial_create_file(file, file, false);
	t = start_filled(trial, heap);
	trial_limit(heap);

	trial_count();
	for (i = 0; i < trial->laps * trial->nr_pages; i++)
		tenant_use_file(t, pick_page(&picks), pick_use(&picks));
	tenant_sync(t);
}

/* Beside an idle tenant, a process grows to 75% of the size, and uses all that it has. */
static void growing(const struct trial *trial)
{
	size_t heap = trial->nr_pages * 3 / 4;
	struct tenant *t;
	int step;

	start_filled(trial, trial->nr_pages);
	t = start_process(trial_memcg(), heap);
	trial_limit(trial->nr_pages);

	trial_count();
	for (step = 1; step <= GROWTH_STEPS; step++)
		use_range(t, 0, heap * step / GROWTH_STEPS, USE_WRITE);
}

/* In each lap the first eighth of a heap is churned, and a collector traverses all of it. */
static void collected(const struct trial *trial)
{
	struct tenant *t = start_filled(trial, trial->nr_pages);
	int lap, pass;

	trial_limit(trial->nr_pages);
	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		for (pass = 0; pass < CHURN_PASSES; pass++)
			use_range(t, 0, trial->nr_pages / 8, USE_WRITE);
		use_range(t, 0, trial->nr_pages, USE_WRITE);
	}
}

static void log_dirty_pages(struct workload *w, long unused)
{
	TEST_ASSERT(w->vm, "Only a guest has a dirty log");
	vm_mem_region_set_flags(w->vm, WORKLOAD_SLOT, KVM_MEM_LOG_DIRTY_PAGES);
}

static void read_smaps(struct workload *w, long times)
{
	while (times--)
		knob_read_key("/proc/self/smaps_rollup", "Referenced:");
}

/* An idle guest has dirty logging on, and its VMM's smaps_rollup is read once a lap. */
static void monitor(const struct trial *trial)
{
	struct tenant *t = start_filled(trial, trial->nr_pages);

	tenant_call(t, log_dirty_pages, 0);
	trial_count();
	tenant_call(t, read_smaps, trial->laps);
}

/* A server follows the pattern. In each lap it forks a child, which reads all its memory. */
static void forked_save(const struct trial *trial)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *server = start_filled(trial, trial->nr_pages), *saver;
	size_t page;
	int lap;

	trial_limit(trial->nr_pages);
	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		use_picks(server, &picks, trial->nr_pages);

		saver = tenant_fork(server);
		for (page = 0; page < trial->nr_pages; page += TIME_SLICE) {
			use_range(saver, page, min(page + TIME_SLICE, trial->nr_pages), USE_READ);
			use_picks(server, &picks, TIME_SLICE);
		}
		tenant_exit(saver);
	}
}

/* A tenant of half the size follows the pattern, while a file of 1.5 times the size is copied. */
static void copy(const struct trial *trial)
{
	size_t heap = trial->nr_pages / 2, file = trial->nr_pages * 3 / 2, page;
	struct picks picks = create_picks(trial, heap);
	struct tenant *t, *copier;

	trial_ignore_sleeps();
	trial_create_file(2 * file, file, true);
	t = start_filled(trial, heap);
	copier = start_process(trial_memcg(), 1);
	trial_limit(heap);
	use_picks(t, &picks, trial->nr_pages);

	trial_count();
	for (page = 0; page < file; page++) {
		tenant_use_file(copier, page, USE_READ);
		tenant_use_file(copier, file + page, USE_WRITE);
		if (!(page % TIME_SLICE))
			use_picks(t, &picks, 2 * TIME_SLICE);
	}
	tenant_sync(copier);
}

/* A server follows the pattern. In each lap a new job fills and reads a quarter of the size. */
static void short_jobs(const struct trial *trial)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *server = start_filled(trial, trial->nr_pages), *job;
	size_t heap = trial->nr_pages / 4;
	int lap;

	trial_limit(trial->nr_pages);
	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		job = start_process(trial_memcg(), heap);
		use_range(job, 0, heap, USE_WRITE);
		use_picks(server, &picks, trial->nr_pages / 2);
		use_range(job, 0, heap, USE_READ);
		tenant_exit(job);
	}
}

static void free_lazily(struct workload *w, long first)
{
	kvm_madvise(page_head(w, first), CHUNK_PAGES * w->page_size, MADV_FREE);
}

/*
 * An allocator picks chunks of its heap at random. It fills one that is free.
 * One that is live it reads or, every other time, reads and gives to MADV_FREE.
 * So two thirds of the heap are live.
 */
static void lazy_free(const struct trial *trial)
{
	size_t nr_chunks = trial->nr_pages / CHUNK_PAGES, steps = trial->laps * nr_chunks;
	struct tenant *t = start_filled(trial, trial->nr_pages);
	bool *is_free = calloc(nr_chunks, sizeof(*is_free));
	size_t step, chunk, first, page;

	TEST_ASSERT(is_free, "Out of memory");
	trial_limit(trial->nr_pages);
	for (step = 0; step < steps; step++) {
		count_after_warm_up(step, steps);
		chunk = below(nr_chunks);
		first = chunk * CHUNK_PAGES;
		for (page = first; page < first + CHUNK_PAGES; page++)
			tenant_use(t, page, is_free[chunk] ? USE_OVERWRITE : USE_READ);

		is_free[chunk] = !is_free[chunk] && below(2);
		if (!is_free[chunk])
			continue;
		tenant_call(t, free_lazily, first);
		for (page = first; page < first + CHUNK_PAGES; page++)
			tenant_forget(t, page);
	}
	tenant_sync(t);
}

/* Two tenants of half the size each follow the pattern, for a lap at a time. */
static void take_turns(const struct trial *trial)
{
	size_t half = trial->nr_pages / 2;
	struct picks picks = create_picks(trial, half);
	struct tenant *tenants[2];
	int lap;

	tenants[0] = start_filled(trial, half);
	tenants[1] = start_filled(trial, half);
	trial_limit(trial->nr_pages);
	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		use_picks(tenants[lap % 2], &picks, 2 * trial->nr_pages);
	}
}

/* A guest follows the pattern. In the first counted lap, its VMM also reads all its memory. */
static void migration(const struct trial *trial)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *t = start_filled(trial, trial->nr_pages);
	size_t page, end;
	int lap;

	trial_limit(trial->nr_pages);
	for (lap = 0; lap < trial->laps; lap++) {
		count_after_warm_up(lap, trial->laps);
		for (page = 0; page < trial->nr_pages; page = end) {
			end = min(page + TIME_SLICE, trial->nr_pages);
			if (lap == trial->laps / 3)
				tenant_read_as_vmm(t, page, end);
			use_picks(t, &picks, end - page);
		}
	}
}

/*
 * A tenant of half the size has 80% of that as its memory.low, and follows the
 * pattern. A process in a sibling memcg writes to as much, at random.
 */
static void protected(const struct trial *trial)
{
	size_t half = trial->nr_pages / 2, steps = trial->laps * half / TIME_SLICE, step, i;
	const char *memcg = trial_child_memcg("protected");
	struct picks picks = create_picks(trial, half);
	struct tenant *t = start_in(memcg, trial, half);
	struct tenant *hog = start_process(trial_child_memcg("hog"), half);

	TEST_ASSERT(!cg_write_numeric(memcg, "memory.low", half * 4 / 5 * getpagesize()),
		    "Cannot set memory.low");
	use_range(t, 0, half, USE_WRITE);
	trial_limit(half);

	for (step = 0; step < steps; step++) {
		count_after_warm_up(step, steps);
		use_picks(t, &picks, TIME_SLICE);
		for (i = 0; i < TIME_SLICE; i++)
			tenant_use(hog, below(half), USE_WRITE);
		tenant_sync(hog);
	}
}

/* A process follows the pattern. It then fills a new buffer of 90% of the room, and reads it. */
static void new_buffer(const struct trial *trial)
{
	size_t end = trial->nr_pages + trial->nr_pages * trial->room_percent / 100 * 9 / 10;
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *t = start_in(trial_memcg(), trial, end);

	use_range(t, 0, trial->nr_pages, USE_WRITE);
	trial_limit(trial->nr_pages);
	use_picks(t, &picks, trial->laps * trial->nr_pages);

	trial_count();
	use_range(t, trial->nr_pages, end, USE_WRITE);
	use_range(t, trial->nr_pages, end, USE_READ);
	use_range(t, trial->nr_pages, end, USE_READ);
}

/* Two tenants of the size follow the pattern. Counting starts when one of them falls idle. */
static void falls_idle_in(const struct trial *trial, const char *idle_memcg,
			  const char *busy_memcg)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *idle = start_filled_in(idle_memcg, trial, trial->nr_pages);
	struct tenant *busy = start_filled_in(busy_memcg, trial, trial->nr_pages);
	size_t done;

	trial_limit(2 * trial->nr_pages);
	for (done = 0; done < trial->laps / 3 * trial->nr_pages; done += TIME_SLICE) {
		use_picks(idle, &picks, TIME_SLICE);
		use_picks(busy, &picks, TIME_SLICE);
	}

	trial_count();
	use_picks(busy, &picks, trial->laps * trial->nr_pages);
}

static void falls_idle(const struct trial *trial)
{
	falls_idle_in(trial, trial_memcg(), trial_memcg());
}

/* Each has a memcg of its own, as VMs do under libvirt. */
static void falls_idle_apart(const struct trial *trial)
{
	falls_idle_in(trial, trial_child_memcg("idle"), trial_child_memcg("busy"));
}

/* Two tenants have the size. The first is idle, and the second has followed the pattern. */
static void beside_idle(const struct trial *trial)
{
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *busy;

	start_filled(trial, trial->nr_pages);
	busy = start_filled(trial, trial->nr_pages);
	use_picks(busy, &picks, trial->nr_pages);

	trial_count();
	trial_limit(2 * trial->nr_pages);
	use_picks(busy, &picks, trial->laps * trial->nr_pages);
}

/* sysfs keeps a dentry for a name that it lacks, and charges it to the memcg. */
static void look_up_names(struct workload *w, long nr_names)
{
	char path[64];
	int i;

	for (i = 0; i < TIME_SLICE; i++) {
		snprintf(path, sizeof(path), "/sys/%d.%zu", getpid(), below(nr_names));
		TEST_ASSERT(access(path, F_OK), "%s exists", path);
	}
}

/* A tenant follows the pattern, and as often looks up one of four names for each page. */
static void dentries(const struct trial *trial)
{
	size_t steps = trial->laps * trial->nr_pages / TIME_SLICE, step;
	struct picks picks = create_picks(trial, trial->nr_pages);
	struct tenant *t = start_filled(trial, trial->nr_pages);

	trial_limit(trial->nr_pages);
	for (step = 0; step < steps; step++) {
		count_after_warm_up(step, steps);
		use_picks(t, &picks, TIME_SLICE);
		tenant_call(t, look_up_names, NAMES_PER_PAGE * trial->nr_pages);
	}
}

static const struct {
	const char *name;
	shape_fn *run;
} shapes[] = {
	{ "replay", replay },
	{ "half_cache", half_cache },
	{ "evict", evict },
	{ "squeeze", squeeze },
	{ "database", database },
	{ "idle_heap", idle_heap },
	{ "growing", growing },
	{ "collected", collected },
	{ "monitor", monitor },
	{ "forked_save", forked_save },
	{ "copy", copy },
	{ "short_jobs", short_jobs },
	{ "lazy_free", lazy_free },
	{ "take_turns", take_turns },
	{ "migration", migration },
	{ "protected", protected },
	{ "new_buffer", new_buffer },
	{ "falls_idle", falls_idle },
	{ "falls_idle_apart", falls_idle_apart },
	{ "beside_idle", beside_idle },
	{ "dentries", dentries },
};

shape_fn *shape_find(const char *name)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(shapes); i++) {
		if (!strcmp(name, shapes[i].name))
			return shapes[i].run;
	}

	fprintf(stderr, "unknown shape '%s'\n", name);
	exit(KSFT_FAIL);
}
