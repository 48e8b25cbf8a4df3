// SPDX-License-Identifier: GPL-2.0-only
/* Page out what a VM has left idle, and give it huge pages where it is busy. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kvm_mem.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE	25
#endif

/* The most periods that a VM's memory must be idle for, after backing off. */
#define MAX_PATIENCE	16

/* The rest of swap is left to the kernel, which would otherwise have to kill. */
#define MAX_SWAP_USE	0.9

/* One pass over one VM. */
struct sweep {
	const struct policy *policy;
	double asked, reclaimed, collapsed;
	bool strained;
};

/* The time by which the rate limit allows all that has been done. */
static double paid_until;

static double swap_room(double *total)
{
	char *info = read_file(AT_FDCWD, "/proc/meminfo", NULL);
	double unused = find_number(info, "\nSwapFree:") * 1024;

	*total = find_number(info, "\nSwapTotal:") * 1024;
	free(info);
	return unused - *total * (1 - MAX_SWAP_USE);
}

void reclaim_require(const struct policy *policy)
{
	double total;

	swap_room(&total);
	if (!total && !policy->dry_run)
		errx(1, "the host has no swap to page memory out to");
	if (policy->collapse && !huge_page_size)
		errx(1, "--collapse needs a kernel with CONFIG_TRANSPARENT_HUGEPAGE");
}

static void pay(const struct policy *policy, double start, double bytes)
{
	paid_until = fmax(paid_until, start) + bytes / policy->rate;
	sleep_until(paid_until);
}

/* A mapping can change at any time, and some kinds take no advice. */
static bool advise(struct vm *vm, struct chunk *chunk, size_t first, size_t nr, int advice)
{
	struct iovec range = { (void *)(unsigned long)(chunk->start + first * page_size),
			       nr * page_size };

	if (syscall(SYS_process_madvise, vm->pidfd, &range, 1, advice, 0) >= 0)
		return true;

	if (errno == EPERM || errno == EACCES)
		err(1, "cannot act on the memory of process %d", vm->pid);
	return false;
}

/* A huge page can only be taken back whole, so nearly all of it must be in use. */
static bool deserves_huge_page(struct chunk *chunk, size_t first, size_t nr)
{
	size_t i, used = 0;

	for (i = first; i < first + nr; i++) {
		if (chunk->states[i] == PAGE_ABSENT)
			return false;
		used += chunk->states[i] == PAGE_USED;
	}
	return used >= nr - nr / 8 && !window_is_huge(chunk, first);
}

static double collapse(struct vm *vm, struct chunk *chunk, bool dry_run)
{
	size_t nr = huge_page_size / page_size;
	size_t first = -(chunk->start / page_size) % nr;
	double bytes = 0;

	for (; first + nr <= chunk->nr; first += nr) {
		if (!deserves_huge_page(chunk, first, nr))
			continue;

		if (dry_run || advise(vm, chunk, first, nr, MADV_COLLAPSE)) {
			memset(chunk->states + first, PAGE_USED, nr);
			bytes += huge_page_size;
		}
	}
	return bytes;
}

/* Returns the bytes that it has asked for. */
static double page_out(struct vm *vm, struct chunk *chunk, bool dry_run)
{
	size_t first, end, nr = 0;

	for (first = 0; first < chunk->nr; first = end + 1) {
		for (end = first; end < chunk->nr && chunk->states[end] == PAGE_COLD; end++)
			;
		if (end > first && !dry_run)
			advise(vm, chunk, first, end - first, MADV_PAGEOUT);
		nr += end - first;
	}
	return (double)nr * page_size;
}

/*
 * KVM's asynchronous page faults are counted for a worker and not for the VM,
 * but its swap shrinks. That in turn is hidden while the kernel pages it out.
 * @shrunk is what else is known to have left swap since vm->strain was read.
 */
static bool is_strained(struct vm *vm, double shrunk, const struct policy *policy)
{
	const struct strain *then = &vm->strain;
	double refaulted, pressure, time;
	struct strain strain;

	strain_read(vm, &strain);
	time = strain.time - then->time;
	refaulted = fmax(fmax(shrunk, then->anon_swap - strain.anon_swap),
			 (strain.major_faults - then->major_faults) * page_size);
	refaulted *= 100 / fmax(vm->figures[RESIDENT], 1) / fmax(time / policy->idle, 1);
	pressure = 100 * (strain.stalled - then->stalled) / fmax(time, 1);

	if (refaulted > policy->max_refaults)
		vm_note(vm, RECLAIMED, "backing off: %.1f%% of its memory was paged back in",
			refaulted);
	else if (pressure > policy->max_pressure)
		vm_note(vm, RECLAIMED, "backing off: it waited for memory %.1f%% of the time",
			pressure);
	else
		return false;
	return true;
}

static bool sweep_chunk(struct vm *vm, struct chunk *chunk, void *arg)
{
	struct sweep *sweep = arg;
	const struct policy *policy = sweep->policy;
	double start = now(), collapsed = 0, gone = 0, cold, total;
	size_t nr_anon;

	if (policy->collapse)
		collapsed = collapse(vm, chunk, policy->dry_run);
	sweep->collapsed += collapsed;

	cold = vm->figures[RECLAIMABLE] ? page_out(vm, chunk, true) : 0;
	if (policy->dry_run) {
		sweep->reclaimed += cold;
		return true;
	}

	if (cold) {
		sweep->strained = is_strained(vm, 0, policy);
		if (sweep->strained)
			return false;

		if (cold > swap_room(&total)) {
			vm_note(vm, RECLAIMED, "stopped: swap is %.0f%% full", MAX_SWAP_USE * 100);
			return false;
		}

		window_recheck(vm, chunk);
		sweep->asked += page_out(vm, chunk, false);
		gone = (double)window_count_gone(vm, chunk, &nr_anon) * page_size;
		sweep->reclaimed += gone;
		vm->strain.anon_swap += (double)nr_anon * page_size;
	}

	if (gone || collapsed)
		pay(policy, start, gone + collapsed);
	return true;
}

/* Returns false if the VM came under strain meanwhile. */
static bool sweep_vm(struct vm *vm, const struct policy *policy)
{
	struct sweep sweep = { policy };

	strain_read(vm, &vm->strain);
	window_walk(vm, sweep_chunk, &sweep);

	if (policy->dry_run)
		vm_note(vm, RECLAIMED, "dry run: nothing was changed");
	else if (!vm->notes[RECLAIMED] && sweep.reclaimed < sweep.asked / 2)
		vm_note(vm, RECLAIMED,
			"most idle memory stayed: it may be pinned, dirty or over swap.max");

	vm_set(vm, RECLAIMED, sweep.reclaimed);
	if (policy->collapse)
		vm_set(vm, COLLAPSED, sweep.collapsed);
	return !sweep.strained;
}

/* Open a window on each VM that has none. */
void reclaim_start(struct vm *vms)
{
	struct vm *vm;

	for_each_vm(vm, vms) {
		vm->due = !vm->periods;
		if (!vm->strain.time)
			strain_read(vm, &vm->strain);
	}
	window_open(vms);
}

/*
 * Call this once a period. A VM under strain loses no more in that round, and its
 * memory must then be idle for twice as many periods. A calm round halves them.
 */
void reclaim_round(struct vm *vms, const struct policy *policy)
{
	struct vm *vm;
	bool calm;

	for_each_vm(vm, vms) {
		vm->due = ++vm->periods >= vm->patience;
		vm->was_swapped = vm->figures[SWAPPED];
		vm->have[RECLAIMED] = false;
		vm->have[COLLAPSED] = false;
		free(vm->notes[RECLAIMED]);
		vm->notes[RECLAIMED] = NULL;
	}

	window_read(vms);

	for_each_vm(vm, vms) {
		if (!vm->due) {
			vm_note(vm, RECLAIMED, "backing off: waiting for %d periods", vm->patience);
			continue;
		}

		vm_set(vm, RECLAIMED, 0);
		calm = (policy->once ||
			!is_strained(vm, vm->was_swapped - vm->figures[SWAPPED], policy)) &&
		       sweep_vm(vm, policy);
		if (!calm)
			strain_read(vm, &vm->strain);

		vm->patience = calm ? vm->patience / 2 :
				      min(2 * max(vm->patience, 1), MAX_PATIENCE);
		vm->periods = 0;
		status_read_memory(vm);
	}
}
