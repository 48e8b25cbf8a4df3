// SPDX-License-Identifier: GPL-2.0-only
/* Take the idle pages of all VMs, in the order of their ranks, until the host has enough. */
#include <stdlib.h>
#include <string.h>

#include "sweep.h"
#include "watch.h"
#include "window.h"

/* The least that is taken at once for the host's sake. */
#define MIN_BATCH_PAGES		64

/* How long a vCPU gets to show that it uses a huge page, in seconds. */
#define PROBE_SECONDS		0.02

/* After so much, give up on a VM whose memory takes nearly as much room in zram. */
#define POOR_YIELD_BYTES	(8 << 20)
#define POOR_YIELD_PART		8

struct pass {
	unsigned int least_rank;
	u64 shortfall;
	/* For the pages of a chunk. */
	u8 *ranks;
	bool *pages;
};

/* Without a need, what is expected back stays. */
static void rank(struct chunk *chunk, u8 *ranks)
{
	struct claim *claim = chunk->vm->claim;
	struct eligible eligible = { claim->idle_rounds_needed, claim->policy->available.given };

	history_rank(&claim->history, chunk, eligible, ranks);
}

/* For windows_read(). */
bool sweep_observe(struct chunk *chunk, void *unused)
{
	struct claim *claim = chunk->vm->claim;
	u8 *ranks = xcalloc(chunk->nr, sizeof(*ranks));
	size_t i;

	claim->round.returned += history_update(&claim->history, chunk);
	rank(chunk, ranks);
	for (i = 0; i < chunk->nr; i++) {
		if (ranks[i] && chunk->states[i] == PAGE_COLD)
			claim->round.cold[ranks[i]] += page_size;
	}
	free(ranks);
	return true;
}

static size_t count(const bool *pages, size_t nr)
{
	size_t sum = 0;

	while (nr--)
		sum += *pages++;
	return sum;
}

static void keep_cold(struct chunk *chunk, bool *pages)
{
	size_t i;

	window_recheck(chunk, pages);
	for (i = 0; i < chunk->nr; i++)
		pages[i] = pages[i] && chunk->states[i] == PAGE_COLD;
}

/*
 * A huge page that stays in a vCPU's TLB sets no accessed bit, however hot it is.
 * A watch takes it out of the TLB, so start one, and look again a little later.
 */
static void probe_huge_pages(struct chunk *chunk, bool *pages)
{
	struct watch *probe = NULL;
	bool any = false;
	size_t first;

	if (!watch_is_possible())
		return;

	for_each_huge_range(first, chunk) {
		if (count(pages + first, huge_pages) == huge_pages && chunk_is_huge(chunk, first))
			any |= watch_add(&probe, chunk, first);
	}

	if (any) {
		sleep_until(now() + PROBE_SECONDS);
		keep_cold(chunk, pages);
	}
	watch_end(probe);
}

/*
 * Narrow the pass's pages to what the host wants and the VM can spare. A huge page
 * loses all of those that it has, or none. Returns whether any were left for later.
 */
static bool fit(struct chunk *chunk, struct pass *pass)
{
	struct round *round = &chunk->vm->claim->round;
	u64 wanted = max_t(u64, pass->shortfall / page_size, MIN_BATCH_PAGES);
	u64 room = round->limit.room / page_size, chosen = 0, charged = 0;
	size_t first, size, nr;

	for (first = 0; first < chunk->nr; first += size) {
		size = chunk_is_huge(chunk, first) ? huge_pages : 1;
		nr = count(pass->pages + first, size);
		if (!nr)
			continue;

		if (size > 1 && is_dense(size - nr)) {
			memset(pass->pages + first, false, size);
			continue;
		}

		/* A split also frees the pages that hold only zeroes, used or not. */
		if (chosen >= wanted || charged + size > room) {
			round->limited = !chosen;
			memset(pass->pages + first, false, chunk->nr - first);
			return true;
		}
		chosen += nr;
		charged += size;
	}
	return false;
}

/* A sweep can take minutes, in which anything may change. */
static void update_limits(struct vm *vm, struct pass *pass)
{
	struct claim *claim = vm->claim;
	struct limit limit = limit_on_taking(vm, &(struct memory) {});

	limit_to(&claim->round.limit, limit.room, "%s", limit.reason);
	claim_apply_floor(vm, memory_resident(vm), &claim->round.limit);
	if (!claim_apply_hold(vm, &claim->round.limit))
		claim_back_off_if_hurt(vm, 0);
	pass->shortfall = min(pass->shortfall, host_shortfall(claim->policy));
}

static struct yield pretend(struct chunk *chunk, const bool *pages)
{
	u64 bytes = count(pages, chunk->nr) * page_size;

	limit_pretend_taken(chunk->vm, bytes);
	return (struct yield) { .asked = bytes, .unmapped = bytes, .gained = bytes };
}

static void account(struct round *round, struct pass *pass, const struct yield *yield)
{
	struct yield *sum = &round->yield;

	sum->asked += yield->asked;
	sum->unmapped += yield->unmapped;
	sum->cached += yield->cached;
	sum->gained += yield->gained;

	round->limit.room = excess(round->limit.room, yield->unmapped);
	pass->shortfall = excess(pass->shortfall, yield->gained + yield->cached);

	if (sum->unmapped >= POOR_YIELD_BYTES &&
	    sum->gained + sum->cached < sum->unmapped / POOR_YIELD_PART)
		limit_to(&round->limit, 0, "its idle memory hardly compresses");
}

/* Returns whether the chunk may have more to give. */
static bool take_batch(struct chunk *chunk, struct pass *pass)
{
	struct claim *claim = chunk->vm->claim;
	const struct policy *policy = claim->policy;
	double start = now();
	struct yield yield;
	bool more;
	size_t i;

	rank(chunk, pass->ranks);
	for (i = 0; i < chunk->nr; i++)
		pass->pages[i] = pass->ranks[i] >= pass->least_rank;
	if (!count(pass->pages, chunk->nr))
		return false;

	/* A page may have been used since, or its frame given to another. */
	keep_cold(chunk, pass->pages);
	if (!count(pass->pages, chunk->nr))
		return false;

	update_limits(chunk->vm, pass);
	if (!pass->shortfall)
		return false;

	more = fit(chunk, pass);
	if (!policy->dry_run)
		probe_huge_pages(chunk, pass->pages);
	if (!count(pass->pages, chunk->nr))
		return false;

	yield = policy->dry_run ? pretend(chunk, pass->pages) : page_out(chunk, pass->pages);
	account(&claim->round, pass, &yield);
	claim->round.idle_rounds = min(claim->round.idle_rounds,
				       history_set_taken(&claim->history, chunk, pass->pages));

	if (!policy->dry_run)
		keep_to_rate(start, yield.unmapped, policy->rate);
	return more && yield.unmapped && pass->shortfall;
}

static bool sweep_chunk(struct chunk *chunk, void *arg)
{
	struct pass *pass = arg;

	while (take_batch(chunk, pass) && chunk_read(chunk))
		;
	return pass->shortfall && !chunk->vm->claim->round.limited;
}

static u64 cold_between(const struct round *round, unsigned int least, unsigned int most)
{
	u64 bytes = 0;

	while (least <= most)
		bytes += round->cold[least++];
	return bytes;
}

/* Whether all that has a rank from @least to @most is wanted, and can be spared. */
static bool all_can_go(struct vm *vms, unsigned int least, unsigned int most, u64 shortfall)
{
	u64 sum = 0, bytes;
	struct vm *vm;

	for_each_vm(vm, vms) {
		if (vm->claim->round.limited)
			continue;

		bytes = cold_between(&vm->claim->round, least, most);
		if (bytes > vm->claim->round.limit.room)
			return false;
		sum += bytes;
	}
	return sum <= shortfall;
}

/*
 * Returns whether the host has enough. A pass costs a walk of the page tables, so
 * it covers as many ranks as it can without upsetting their order.
 */
bool sweep(struct vm *vms, u64 shortfall)
{
	struct pass pass = {
		.shortfall = shortfall,
		.ranks = xcalloc(block_pages(), sizeof(*pass.ranks)),
		.pages = xcalloc(block_pages(), sizeof(*pass.pages)),
	};
	unsigned int most;
	struct vm *vm;

	for (most = NR_RANKS - 1; most && pass.shortfall; most = pass.least_rank - 1) {
		pass.least_rank = most;
		while (pass.least_rank > 1 &&
		       all_can_go(vms, pass.least_rank - 1, most, pass.shortfall))
			pass.least_rank--;

		for_each_vm(vm, vms) {
			if (pass.shortfall && !vm->claim->round.limited &&
			    cold_between(&vm->claim->round, pass.least_rank, most))
				chunks_walk(vm, sweep_chunk, &pass);
		}
	}

	free(pass.pages);
	free(pass.ranks);
	return !pass.shortfall;
}
