// SPDX-License-Identifier: GPL-2.0-only
/* Whether reclaim may take from a VM, and how much. */
#include <math.h>
#include <stdlib.h>

#include "claim.h"
#include "host.h"
#include "ledger.h"

#define MAX_IDLE_ROUNDS_NEEDED	16

/* A VM that is less than this part above its floor is not worth a sweep. */
#define FLOOR_PART		128

struct claim *claim_new(struct vm *vm, const struct policy *policy)
{
	struct claim *claim = xcalloc(1, sizeof(*claim));

	claim->policy = policy;
	claim->idle_rounds_needed = 1;
	claim->pressure = pressure_read(vm);
	return claim;
}

void claim_free(struct claim *claim)
{
	if (!claim)
		return;

	history_clear(&claim->history);
	free(claim->logged_reason);
	free(claim);
}

/* How much memory the host wants. Without --available, that is all it can get. */
u64 host_shortfall(const struct policy *policy)
{
	struct host_memory host;

	if (!policy->available.given)
		return UNLIMITED;

	host = host_memory();
	return excess(amount_of(&policy->available, host.total), host.available);
}

/* Lower @limit to nothing if a restore has put the VM on hold, and return whether one has. */
bool claim_apply_hold(struct vm *vm, struct limit *limit)
{
	double left = ledger_read(vm).held_until - now();

	if (left > 0)
		limit_to(limit, 0, "it was restored, and is left alone for another %.0f s", left);
	return left > 0;
}

/* Lower @limit to what is above the floor that claim_limit() has last found. */
void claim_apply_floor(struct vm *vm, u64 resident, struct limit *limit)
{
	u64 floor = vm->claim->floor, above = excess(resident, floor);

	if (floor)
		limit_to(limit, above > floor / FLOOR_PART ? above : 0, "it is at its floor of %s",
			 format_size(floor).text);
}

/* The pages of a file do not count as swapped once they are taken, so go by their peak. */
static void find_floor(struct claim *claim, const struct memory *memory)
{
	u64 size = excess(memory->resident, memory->of_files) + memory->swapped;

	claim->most_of_files = max(claim->most_of_files, memory->of_files);
	claim->floor = amount_of(&claim->policy->floor, size + claim->most_of_files);
}

/* The limits that the options and the user have set. */
struct limit claim_limit(struct vm *vm, const struct memory *memory)
{
	struct limit limit = NO_LIMIT;

	if (vm->firecracker && !vm->named)
		limit_to(&limit, 0, "%s. Name the VM if it takes none, or has track_dirty_pages",
			 "Firecracker's diff snapshots leave out what is in swap");
	claim_apply_hold(vm, &limit);
	find_floor(vm->claim, memory);
	claim_apply_floor(vm, memory->resident, &limit);
	return limit;
}

/*
 * If too much has come back since it was last judged, or it has waited too long,
 * take no more in this round. @returned pages are known to be back, which a VM
 * without a memory cgroup may not count.
 */
void claim_back_off_if_hurt(struct vm *vm, size_t returned)
{
	struct claim *claim = vm->claim;
	struct pressure change = pressure_since(vm, &claim->pressure);
	double waited = 100 * change.stalled / fmax(change.time, 1), paged_in;

	if (!change.of_memcg)
		change.page_ins = max_t(u64, change.page_ins, returned);
	paged_in = pressure_page_in_percent(&change, claim->policy->idle);

	if (paged_in > claim->policy->max_refaults)
		limit_to(&claim->round.limit, 0, "backing off: %.1f%% of %s was paged back in",
			 paged_in, change.of_memcg ? "its cgroup's memory" : "its memory");
	else if (waited > claim->policy->max_pressure)
		limit_to(&claim->round.limit, 0,
			 "backing off: its cgroup waited for memory %.1f%% of the time", waited);
	else
		return;

	claim->round.backed_off = true;
	claim->round.limited = true;
}

/* End a round. Backing off doubles the idle time that is needed. As long a calm halves it. */
void claim_settle(struct vm *vm)
{
	struct claim *claim = vm->claim;
	const struct policy *policy = claim->policy;
	struct ledger ledger;
	int fd;

	if (claim->round.backed_off) {
		claim->idle_rounds_needed = min_t(unsigned int, 2 * claim->idle_rounds_needed,
						  MAX_IDLE_ROUNDS_NEEDED);
		claim->calm_rounds = 0;
		claim->pressure = pressure_read(vm);
	} else if (++claim->calm_rounds >= claim->idle_rounds_needed) {
		claim->idle_rounds_needed = DIV_ROUND_UP(claim->idle_rounds_needed, 2);
		claim->calm_rounds = 0;
	}

	/* The ledger of a VM that has ended may be another's by now. */
	if (policy->dry_run || !vm_alive(vm))
		return;

	fd = ledger_begin(vm, &ledger);
	ledger.reclaimed += claim->round.yield.gained;
	/* It has to lapse if this process is killed. */
	if (!policy->once)
		ledger.backing_off_until = claim->idle_rounds_needed > 1 ?
					   now() + 2 * policy->idle + 60 : 0;
	ledger_commit(fd, &ledger);
}
