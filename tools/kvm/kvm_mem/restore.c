// SPDX-License-Identifier: GPL-2.0-only
/*
 * kvm_mem restore: bring a VM's memory back from swap, in huge pages where it can.
 *
 * What the VM never touched, or has given up through a balloon, stays unallocated.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "advise.h"
#include "commands.h"
#include "host.h"
#include "ledger.h"
#include "limit.h"
#include "options.h"
#include "report.h"

/* How much comes back between two looks at the limits, if no huge page is larger. */
#define STEP_BYTES		(2 << 20)
#define PROGRESS_SECONDS	0.2

static struct amount available = { .percent = 10 };
static u64 rate = DEFAULT_RATE;
static double hold = 60 * 60;

/* The restore of one VM. The sizes are in bytes. */
struct job {
	const struct mapping *mapping;
	u64 swapped, restored, collapsed;
	bool stopped;
	double progress_shown;
};

static void show_progress(struct vm *vm, struct job *job)
{
	char *name;

	if (now() < job->progress_shown + PROGRESS_SECONDS || !isatty(STDERR_FILENO))
		return;

	name = printable(vm->name);
	fprintf(stderr, "\r%s of %s restored: %.50s\033[K", format_size(job->restored).text,
		format_size(max(job->swapped, job->restored)).text, name);
	job->progress_shown = now();
	free(name);
}

static bool has_room(struct vm *vm, struct job *job, u64 bytes)
{
	struct host_memory host = host_memory();
	u64 reserve = amount_of(&available, host.total);
	struct limit limit = limit_on_growth(vm);

	limit_if_hidden(&limit, vm);
	limit_to(&limit, excess(host.available, reserve),
		 "the host would have less than %s available", format_size(reserve).text);
	job->stopped = limit.room < bytes;
	if (job->stopped)
		row_note(&vm->row, "stopped short of causing pressure: %s", limit.reason);
	return !job->stopped;
}

/* A collapse would fill holes, and copy shared pages. A split has made some into zero pages. */
static bool can_be_huge(const struct chunk *step)
{
	u64 zero_page = 0;
	bool any_own = false;
	size_t i;

	for (i = 0; i < step->nr; i++) {
		if ((step->entries[i] & (PM_SWAPPED | PM_EXCLUSIVE))) {
			any_own = true;
		} else if (!(step->entries[i] & PM_PRESENT)) {
			return false;
		} else if (chunk_pfn(step, i) != zero_page) {
			zero_page = chunk_pfn(step, i);
			if (!page_has_flag(zero_page, KPF_ZERO_PAGE))
				return false;
		}
	}
	return any_own && !chunk_is_huge(step, 0);
}

/* Returns the bytes that are back. */
static u64 page_in(struct chunk *step, const bool *pages)
{
	u64 bytes = 0;
	size_t i;

	/* Start all the reads before waiting for the first. */
	advise_pages(step, pages, MADV_WILLNEED);
	touch_pages(step, pages);

	if (!chunk_read(step))
		return 0;
	for (i = 0; i < step->nr; i++) {
		if (pages[i] && (step->entries[i] & PM_PRESENT))
			bytes += page_size;
	}
	return bytes;
}

static void restore_step(struct chunk *step, struct job *job, bool *pages)
{
	bool collapse = job->mapping->may_be_huge && chunk_fits_huge(step, 0) && can_be_huge(step);
	u64 swapped = 0, huge = collapse ? huge_pages * page_size : 0;
	double start = now();
	size_t i;

	for (i = 0; i < step->nr; i++) {
		pages[i] = step->entries[i] & PM_SWAPPED;
		swapped += pages[i] ? page_size : 0;
	}

	/* A collapse briefly needs both the old pages and the new. */
	if (!(swapped + huge) || !has_room(step->vm, job, swapped + huge))
		return;

	job->restored += page_in(step, pages);
	if (collapse && advise_collapse(step, 0))
		job->collapsed += huge;

	show_progress(step->vm, job);
	keep_to_rate(start, max(swapped, huge), rate);
}

static bool restore_chunk(struct chunk *chunk, void *arg)
{
	size_t first, size = huge_pages ?: STEP_BYTES / page_size;
	bool *pages = xcalloc(size, sizeof(*pages));
	struct chunk step = *chunk;
	struct job *job = arg;

	for (first = 0; first < chunk->nr && !job->stopped; first += step.nr) {
		step.start = chunk->start + first * page_size;
		step.entries = chunk->entries + first;
		step.nr = min(chunk->nr - first, size - chunk_offset(&step) % size);
		restore_step(&step, job, pages);
	}
	free(pages);
	return !job->stopped;
}

/* The file of a shared mapping of tmpfs, or else -1. Opening a device could disturb it. */
static int open_tmpfs_file(struct vm *vm, const struct mapping *mapping)
{
	char path[64];
	struct statfs fs;
	struct stat file;
	int handle, fd = -1;

	snprintf(path, sizeof(path), "map_files/%lx-%lx", mapping->start, mapping->end);
	handle = mapping->shared ? openat(vm->proc, path, O_PATH | O_CLOEXEC) : -1;
	if (handle < 0)
		return -1;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &file) && S_ISREG(file.st_mode) && !fstatfs(handle, &fs) &&
	    fs.f_type == TMPFS_MAGIC)
		fd = open(path, O_RDONLY | O_CLOEXEC);
	close(handle);
	return fd;
}

static void record(struct vm *vm, u64 restored, double seconds_held)
{
	struct ledger ledger;
	int fd = ledger_begin(vm, &ledger);

	ledger.restored += restored;
	ledger.held_until = now() + seconds_held;
	ledger_commit(fd, &ledger);
}

/* Returns false if it had to stop short. */
static bool restore_vm(struct vm *vm)
{
	struct job job = { .swapped = memory_report(vm).swapped };
	struct mapping *mappings;
	size_t i, nr = mappings_read(vm, true, &mappings);
	int file;

	/* Keep reclaim from undoing it meanwhile. */
	record(vm, 0, hold);

	for (i = 0; i < nr && !job.stopped; i++) {
		job.mapping = &mappings[i];
		file = open_tmpfs_file(vm, job.mapping);
		chunks_walk_mapping(vm, job.mapping, file, restore_chunk, &job);
		if (file >= 0)
			close(file);
	}
	free(mappings);

	if (job.progress_shown)
		fputs("\r\033[K", stderr);
	record(vm, job.restored, hold);

	memory_report(vm);
	row_set(&vm->row, RESTORED, job.restored);
	row_set(&vm->row, COLLAPSED, job.collapsed);
	return !job.stopped;
}

int cmd_restore(int argc, const char **argv)
{
	static const enum figure_id columns[] = { RESTORED, RESIDENT, SWAPPED, HUGE };
	const struct option options[] = {
		OPT_AMOUNT('a', "available", &available,
			   "leave the host this much available (default: 10%)"),
		OPT_SECONDS_OR_0(0, "hold", &hold, "keep reclaim away for so long (default: 1h)"),
		OPT_RATE(&rate),
		OPT_JSON,
		OPT_END()
	};
	struct fleet fleet = {};
	struct vm *vm;

	fleet_parse(&fleet, argc, argv, options, "kvm_mem restore [<options>] <vm>...");
	if (!fleet.wanted.nr)
		errx(1, "restore needs the PID or the name of a VM");
	fleet_find(&fleet);
	chunks_require();

	for_each_vm(vm, fleet.vms) {
		if (!restore_vm(vm))
			fleet.incomplete = true;
	}

	report(&fleet, columns, ARRAY_SIZE(columns));
	return fleet_finish(&fleet);
}
