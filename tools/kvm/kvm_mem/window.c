// SPDX-License-Identifier: GPL-2.0-only
/* Which of a VM's pages it uses between two points in time. */
#include <err.h>
#include <linux/bitops.h>
#include <stdlib.h>
#include <string.h>

#include "aging.h"
#include "frames.h"
#include "peers.h"
#include "watch.h"
#include "window.h"

/* Of all VMs that have a window. */
static struct frames all_frames;
/* To and from peers: a bit for each page of a block. */
static unsigned long *used_bits;

void window_require(void)
{
	frames_require();
	chunks_require();
	used_bits = xcalloc(block_pages() / 8, 1);

	if (aging_has_series())
		return;

	warnx("this kernel seems to lack the series, so measuring calls KVM for each page");
	warnx("outside x86 that takes mmu_lock; and MGLRU can make used pages look idle");
}

static bool add_frames(struct chunk *chunk, void *arg)
{
	size_t i;

	for (i = 0; i < chunk->nr; i++) {
		if (chunk->entries[i] & PM_PRESENT)
			frames_add(&all_frames, chunk_pfn(chunk, i));
	}
	return true;
}

static struct vm *skip_unmeasured(struct vm *vm)
{
	while (vm && (vm->gone || !vm->window))
		vm = vm->next;
	return vm;
}

#define for_each_measured_vm(vm, list) \
	for (vm = skip_unmeasured(list); vm; vm = skip_unmeasured(vm->next))

static void collect_frames(struct vm *vms)
{
	struct vm *vm;

	frames_clear(&all_frames);
	for_each_measured_vm(vm, vms)
		chunks_walk(vm, add_frames, NULL);
}

static enum page_state state_of(u64 entry, struct frames *frames)
{
	if (!(entry & PM_PRESENT))
		return PAGE_ABSENT;

	switch (frame_state(frames, entry & PM_PFN)) {
	case FRAME_UNTRACKED:
		return PAGE_ABSENT;
	case FRAME_USED_LARGE:
		return PAGE_MAYBE_USED;
	case FRAME_USED_MERGED:
		/* Linux 6.12 sets KPF_KSM for every anonymous page. */
		return entry & PM_EXCLUSIVE ? PAGE_USED : PAGE_MERGED;
	case FRAME_IDLE:
		return entry & PM_EXCLUSIVE ? PAGE_COLD : PAGE_KEPT;
	case FRAME_IDLE_KEPT:
		return PAGE_KEPT;
	default:
		/* A frame that is not in the set has been mapped since that was made. */
		return PAGE_USED;
	}
}

/* Add the uses that a peer's marking has wiped out. */
static void ask_peers(struct chunk *chunk)
{
	size_t i, offset = chunk_offset(chunk);

	peers_ask(chunk->vm->window->inbox, chunk_block(chunk) * block_pages(), used_bits,
		  block_pages());
	for (i = 0; i < chunk->nr; i++) {
		if (test_bit(offset + i, used_bits) && is_idle(chunk->states[i]))
			chunk->states[i] = PAGE_USED;
	}

	/* A peer tells of whole folios. */
	for_each_huge_range(i, chunk) {
		if (test_bit(offset + i, used_bits) && chunk_is_huge(chunk, i))
			memset(chunk->states + i, PAGE_MAYBE_USED, huge_pages);
	}
}

static void classify(struct chunk *chunk, struct frames *frames)
{
	size_t i;

	for (i = 0; i < chunk->nr; i++)
		chunk->states[i] = state_of(chunk->entries[i], frames);
	ask_peers(chunk);
	watch_refine(chunk->vm->window->watch, chunk);
}

static bool tell_peers(struct chunk *chunk, void *peers)
{
	size_t i, offset = chunk_offset(chunk);

	memset(used_bits, 0, block_pages() / 8);
	for (i = 0; i < chunk->nr; i++) {
		if (is_used(state_of(chunk->entries[i], &all_frames)))
			__set_bit(offset + i, used_bits);
	}

	peers_tell(peers, chunk_block(chunk) * block_pages(), used_bits, block_pages());
	return true;
}

static bool has_peers(struct vm *vms)
{
	struct peers peers;
	bool any = false;
	struct vm *vm;

	for_each_measured_vm(vm, vms) {
		peers = peers_open(vm);
		any |= peers.nr;
		peers_close(&peers);
	}
	return any;
}

static void mark_frames(struct vm *vms)
{
	struct peers peers;
	struct vm *vm;

	peers_lock();
	frames_visit(&all_frames, FRAMES_MARK | (has_peers(vms) ? FRAMES_READ : 0));

	for_each_measured_vm(vm, vms) {
		peers = peers_open(vm);
		if (peers.nr)
			chunks_walk(vm, tell_peers, &peers);
		peers_close(&peers);
		vm->window->inbox = peers_join(vm);
	}
	peers_unlock();
}

/* Give each VM a new window, unless that would blind another kvm_mem. */
void windows_open(struct vm *vms)
{
	struct vm *vm;

	for_each_vm(vm, vms) {
		window_close(vm);
		if (!peers_can_reach(vm))
			continue;

		vm->window = xcalloc(1, sizeof(*vm->window));
		vm->window->inbox = -1;
	}

	collect_frames(vms);
	mark_frames(vms);

	for_each_measured_vm(vm, vms) {
		vm->window->opened = now();
		vm->window->pressure = pressure_read(vm);
	}
}

static bool watch_chunk(struct chunk *chunk, void *arg)
{
	watch_filter **filter = arg;
	size_t first;

	for_each_huge_range(first, chunk) {
		if (chunk_is_huge(chunk, first) && (!*filter || (*filter)(chunk, first)))
			watch_add(&chunk->vm->window->watch, chunk, first);
	}
	return true;
}

/* Also look inside the huge pages that @filter picks, or all, if the kernel can. */
void window_watch(struct vm *vm, watch_filter *filter)
{
	if (vm->window && watch_is_possible())
		chunks_walk(vm, watch_chunk, &filter);
}

struct visitor {
	chunk_fn *fn;
	void *arg;
};

static bool visit(struct chunk *chunk, void *arg)
{
	struct visitor *visitor = arg;

	classify(chunk, &all_frames);
	return visitor->fn(chunk, visitor->arg);
}

/* Go over the chunks, with the states that were last read. */
void window_walk(struct vm *vm, chunk_fn *fn, void *arg)
{
	chunks_walk(vm, visit, &(struct visitor) { fn, arg });
}

static bool count_pages(struct chunk *chunk, void *arg)
{
	chunk_fn **observer = arg;
	size_t i;

	for (i = 0; i < chunk->nr; i++)
		chunk->vm->window->bytes[chunk->states[i]] += page_size;
	return !*observer || (*observer)(chunk, NULL);
}

/* Count each VM's pages, and show their states to any @observer. The windows stay open. */
void windows_read(struct vm *vms, chunk_fn *observer)
{
	struct vm *vm;
	double time;

	collect_frames(vms);
	peers_lock();
	time = now();
	frames_visit(&all_frames, FRAMES_READ);
	peers_unlock();

	for_each_measured_vm(vm, vms) {
		vm->window->seconds = time - vm->window->opened;
		window_walk(vm, count_pages, &observer);
	}
}

/* Find the states of these @pages as they are now. The others may read as used. */
void window_recheck(struct chunk *chunk, const bool *pages)
{
	struct frames frames = {};
	size_t i;

	for (i = 0; i < chunk->nr; i++) {
		if (pages[i] && (chunk->entries[i] & PM_PRESENT))
			frames_add(&frames, chunk_pfn(chunk, i));
	}

	peers_lock();
	frames_visit(&frames, FRAMES_READ);
	classify(chunk, &frames);
	peers_unlock();
	frames_clear(&frames);
}

void window_close(struct vm *vm)
{
	if (!vm->window)
		return;

	if (vm->window->inbox >= 0)
		peers_leave(vm, vm->window->inbox);
	watch_end(vm->window->watch);
	free(vm->window);
	vm->window = NULL;
}
