// SPDX-License-Identifier: GPL-2.0-only
/*
 * How far a VM's memory may shrink or grow.
 *
 * MADV_PAGEOUT ignores memory.min and memory.low, and splits a huge page before it
 * finds that there is no swap for it. So all of that has to be checked beforehand.
 */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "limit.h"
#include "memcg.h"

/* The rest of swap is left to the kernel, which would otherwise have to kill. */
#define MAX_SWAP_PERCENT	90

/* The pages that a memcg charges ahead for each CPU. */
#define CHARGE_BATCH		64

static const char * const swap_files[] = { "memory.swap.max", "memory.swap.high" };

/* What a dry run has taken from a memcg, or from the host, whose name is "". */
static struct pretence {
	struct pretence *next;
	char *name;
	u64 bytes;
} *pretences;

static struct pretence *find_pretence(const char *name)
{
	struct pretence *pretence = pretences;

	while (pretence && strcmp(pretence->name, name))
		pretence = pretence->next;
	return pretence;
}

static u64 pretended(const char *name)
{
	struct pretence *pretence = find_pretence(name);

	return pretence ? pretence->bytes : 0;
}

static void add_pretence(const char *name, u64 bytes)
{
	struct pretence *pretence = find_pretence(name);

	if (!pretence) {
		pretence = xcalloc(1, sizeof(*pretence));
		pretence->name = xasprintf("%s", name);
		pretence->next = pretences;
		pretences = pretence;
	}
	pretence->bytes += bytes;
}

/* Count @bytes of @vm as swapped out, so that no other VM is promised the same room. */
void limit_pretend_taken(struct vm *vm, u64 bytes)
{
	struct memcg memcg;

	add_pretence("", bytes);
	for_each_memcg(&memcg, vm)
		add_pretence(memcg.name, bytes);
}

void limit_stop_pretending(void)
{
	struct pretence *pretence;

	while ((pretence = pretences)) {
		pretences = pretence->next;
		free(pretence->name);
		free(pretence);
	}
}

/* Lower @limit to @room, for this reason, unless it is as low already. */
void limit_to(struct limit *limit, u64 room, const char *fmt, ...)
{
	va_list ap;

	if (room >= limit->room)
		return;

	limit->room = room;
	va_start(ap, fmt);
	vsnprintf(limit->reason, sizeof(limit->reason), fmt, ap);
	va_end(ap);
}

static u64 swap_room(u64 size, u64 used)
{
	return size == UNLIMITED ? UNLIMITED : excess(size / 100 * MAX_SWAP_PERCENT, used);
}

struct limit limit_on_swap(struct vm *vm)
{
	struct host_memory host = host_memory();
	struct limit limit = NO_LIMIT;
	struct memcg memcg;
	u64 size, used;
	size_t i;

	host.swap_used += pretended("");
	if (!host.swap_total)
		limit_to(&limit, 0, "the host has no swap");
	limit_to(&limit, swap_room(host.swap_total, host.swap_used),
		 "the last %d%% of the host's swap is left free", 100 - MAX_SWAP_PERCENT);

	for_each_memcg(&memcg, vm) {
		used = memcg_number(&memcg, "memory.swap.current", 0);
		used += pretended(memcg.name);
		for (i = 0; i < ARRAY_SIZE(swap_files); i++) {
			size = memcg_number(&memcg, swap_files[i], UNLIMITED);
			limit_to(&limit, swap_room(size, used), "%s of %s is %s", swap_files[i],
				 memcg.name, format_size(size).text);
		}
	}
	return limit;
}

/* How far memory.current can be from the truth, and move by page tables alone. */
static u64 slack(u64 size)
{
	return CHARGE_BATCH * page_size * sysconf(_SC_NPROCESSORS_ONLN) + size / 128;
}

struct limit limit_on_growth(struct vm *vm)
{
	static const char * const files[] = { "memory.max", "memory.high" };
	struct limit limit = NO_LIMIT;
	struct memcg memcg;
	u64 size, used;
	size_t i;

	for_each_memcg(&memcg, vm) {
		used = memcg_number(&memcg, "memory.current", 0);
		for (i = 0; i < ARRAY_SIZE(files); i++) {
			size = memcg_number(&memcg, files[i], UNLIMITED);
			if (size != UNLIMITED)
				limit_to(&limit, excess(size, used + slack(size)), "%s of %s is %s",
					 files[i], memcg.name, format_size(size).text);
		}
	}
	return limit;
}

/* Pages that were written to swap and are mapped by nobody are still charged. */
static u64 charged_and_in_use(const struct memcg *memcg)
{
	char *stat = memcg_read(memcg, "memory.stat");
	u64 listed = find_number(stat, "\nactive_anon ") + find_number(stat, "\ninactive_anon ") +
		     find_number(stat, "\nunevictable ");
	u64 owned = find_number(stat, "anon ") + find_number(stat, "\nshmem ");
	u64 written_out = min(excess(listed, owned), find_number(stat, "\nswapcached "));

	free(stat);
	return excess(memcg_number(memcg, "memory.current", 0), written_out);
}

static void keep_protected(struct limit *limit, const struct memcg *memcg, const char *file)
{
	u64 above, size = memcg_number(memcg, file, 0);

	if (!size)
		return;

	above = excess(charged_and_in_use(memcg), size);
	above = excess(above, pretended(memcg->name));
	limit_to(limit, excess(above, slack(size)), "%s of %s protects its memory", file,
		 memcg->name);
}

void limit_if_hidden(struct limit *limit, struct vm *vm)
{
	if (memcg_is_hidden(vm))
		limit_to(limit, 0, "its cgroups, and so its limits, cannot be seen from here");
}

struct limit limit_on_taking(struct vm *vm, const struct memory *memory)
{
	struct limit limit = limit_on_swap(vm);
	struct memcg memcg;

	limit_if_hidden(&limit, vm);
	if (vm->tid != vm->pid)
		limit_to(&limit, 0, "its main thread has exited, which process_madvise() needs");

	/* Nothing tells which pages are pinned. With a device, all of the guest's are. */
	if (memory->pinned > memory->resident / 2)
		limit_to(&limit, 0, "it is pinned for a device");

	for_each_memcg(&memcg, vm) {
		keep_protected(&limit, &memcg, "memory.min");
		keep_protected(&limit, &memcg, "memory.low");
	}
	return limit;
}

/* The kernel then gives up a page's copy in swap as soon as the page is mapped again. */
bool swap_is_half_full(struct vm *vm)
{
	struct host_memory host = host_memory();
	struct memcg memcg;
	size_t i;

	for_each_memcg(&memcg, vm) {
		for (i = 0; i < ARRAY_SIZE(swap_files); i++) {
			if (memcg_number(&memcg, "memory.swap.current", 0) >=
			    memcg_number(&memcg, swap_files[i], UNLIMITED) / 2)
				return true;
		}
	}
	return host.swap_used >= host.swap_total / 2;
}
