/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_CLAIM_H
#define KVM_MEM_CLAIM_H

#include "history.h"
#include "limit.h"
#include "options.h"
#include "pageout.h"
#include "pressure.h"

/* The options of reclaim. */
struct policy {
	double idle;			/* seconds, which is also the length of a round */
	struct amount available;	/* of the host's memory */
	struct amount floor;		/* of a VM's */
	u64 rate;			/* bytes a second */
	double max_refaults;		/* percent */
	double max_pressure;		/* percent */
	bool once, dry_run, collapse, coarse;
};

/* What one round finds in a VM, and does to it. */
struct round {
	u64 cold[NR_RANKS];		/* bytes */
	size_t returned;		/* pages that were taken, and are back */
	struct limit limit;		/* on what more it may take */
	bool limited;			/* that has stopped it */
	bool backed_off;
	struct yield yield;
	unsigned int idle_rounds;	/* of all that it took */
	u64 collapsed;			/* bytes */
};

/* Reclaim's dealings with one VM. */
struct claim {
	const struct policy *policy;
	struct history history;
	struct round round;
	u64 watch_budget;		/* bytes */
	u64 floor, most_of_files;	/* bytes */

	/* Backing off raises the rounds for which memory must be idle. Calm ones lower it. */
	unsigned int idle_rounds_needed, calm_rounds;
	struct pressure pressure;	/* when it was last judged */

	char *logged_reason;
};

struct claim *claim_new(struct vm *vm, const struct policy *policy);
void claim_free(struct claim *claim);
u64 host_shortfall(const struct policy *policy);
void claim_apply_floor(struct vm *vm, u64 resident, struct limit *limit);
struct limit claim_limit(struct vm *vm, const struct memory *memory);
bool claim_apply_hold(struct vm *vm, struct limit *limit);
void claim_back_off_if_hurt(struct vm *vm, size_t returned);
void claim_settle(struct vm *vm);

#endif /* KVM_MEM_CLAIM_H */
