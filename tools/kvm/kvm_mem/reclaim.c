// SPDX-License-Identifier: GPL-2.0-only
/* kvm_mem reclaim: page out what VMs leave idle, round after round. */
#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "collapse.h"
#include "commands.h"
#include "host.h"
#include "log.h"
#include "metrics.h"
#include "report.h"
#include "status.h"
#include "sweep.h"
#include "window.h"
#include "wss.h"

/* A huge page that is not dense gives at least one part in this many. */
#define WATCHED_PER_WANTED	8

static struct policy policy = { .rate = DEFAULT_RATE, .max_refaults = 1, .max_pressure = 1 };
static const char *metrics_path;
static bool logging;

static bool is_worth_watching(struct chunk *chunk, size_t first)
{
	struct claim *claim = chunk->vm->claim;
	u64 size = huge_pages * page_size;

	if (claim->watch_budget < size || !history_is_unclear(&claim->history, chunk, first))
		return false;

	claim->watch_budget -= size;
	return true;
}

/* A watch slows the guest down, so look only for what could be taken and is not known. */
static void watch_if_needed(struct vm *vm, u64 shortfall)
{
	struct claim *claim = vm->claim;
	u64 wanted = shortfall, known = 0;
	struct memory memory;
	int rank;

	if (policy.coarse || !shortfall)
		return;

	memory = memory_report(vm);
	wanted = min(wanted, memory.resident);
	wanted = min(wanted, claim_limit(vm, &memory).room);
	wanted = min(wanted, limit_on_taking(vm, &memory).room);

	for (rank = 0; rank < NR_RANKS; rank++)
		known += claim->round.cold[rank];
	known = excess(known, claim->round.yield.asked);

	claim->watch_budget = excess(wanted, known) * WATCHED_PER_WANTED;
	if (memory.huge && claim->watch_budget)
		window_watch(vm, is_worth_watching);
}

static void begin_round(struct fleet *fleet)
{
	u64 shortfall = host_shortfall(&policy);
	struct vm *vm;

	windows_open(fleet->vms);
	for_each_vm(vm, fleet->vms) {
		if (!vm->claim)
			vm->claim = claim_new(vm, &policy);
		watch_if_needed(vm, shortfall);
		vm->claim->round = (struct round) { .limit = NO_LIMIT, .idle_rounds = UINT_MAX };
		vm->claim->history.round++;
	}
}

static void decide(struct fleet *fleet, struct vm *vm)
{
	struct memory memory = memory_report(vm);
	struct limit kernels = wss_report(fleet, vm, &memory), users = claim_limit(vm, &memory);
	struct claim *claim = vm->claim;
	struct round *round = &claim->round;
	bool held = claim_apply_hold(vm, &round->limit);

	/* What a restore brings back says nothing about the guest. */
	if (held || !vm->window)
		history_clear(&claim->history);
	else if (!policy.once)
		claim_back_off_if_hurt(vm, policy.dry_run ? 0 : round->returned);
	claim->pressure = pressure_read(vm);

	limit_to(&round->limit, kernels.room, "%s", kernels.reason);
	limit_to(&round->limit, users.room, "%s", users.reason);
	round->limited = !round->limit.room;

	if (policy.collapse && vm->window && !round->backed_off)
		collapse_dense(vm);
}

/* Why the round took no more from @vm, or NULL if there was no more. Free it. */
static char *find_reason(struct vm *vm, bool host_has_enough)
{
	const struct claim *claim = vm->claim;
	const struct round *round = &claim->round;

	if (round->limited || !round->limit.room)
		return xasprintf("%s", round->limit.reason);
	if (host_has_enough)
		return xasprintf("the host has enough memory available");
	if (round->yield.unmapped < round->yield.asked / 2)
		return xasprintf("most of its idle memory stayed, and may be pinned or dirty");
	if (claim->idle_rounds_needed > 1)
		return xasprintf("backing off: waiting until memory has been idle for %g s",
				 claim->idle_rounds_needed * policy.idle);
	return NULL;
}

static void report_vm(struct vm *vm, const char *reason)
{
	const struct round *round = &vm->claim->round;

	if (round->yield.asked || round->collapsed)
		memory_report(vm);
	row_set(&vm->row, RECLAIMED, round->yield.gained);
	if (policy.collapse)
		row_set(&vm->row, COLLAPSED, round->collapsed);

	if (reason)
		row_note(&vm->row, "%s: %s", round->yield.unmapped ? "stopped" : "took nothing",
			 reason);
	if (round->yield.cached > round->yield.unmapped / 10)
		row_note(&vm->row, "%s more has left it, and stays cached until the host needs it",
			 format_size(round->yield.cached).text);
	if (policy.dry_run)
		row_note(&vm->row, "dry run: nothing was changed");
}

static void end_round(struct fleet *fleet)
{
	static const enum figure_id columns[] = { USED, IDLE, RECLAIMED, SWAPPED, COLLAPSED };
	bool host_has_enough;
	struct vm *vm;
	u64 shortfall;
	char *reason;

	windows_read(fleet->vms, sweep_observe);
	for_each_vm(vm, fleet->vms)
		decide(fleet, vm);

	shortfall = host_shortfall(&policy);
	host_has_enough = sweep(fleet->vms, shortfall);
	limit_stop_pretending();

	for_each_vm(vm, fleet->vms) {
		reason = find_reason(vm, host_has_enough);
		report_vm(vm, reason);
		if (logging && !report_as_json && vm_alive(vm))
			log_round(vm, shortfall, reason);
		claim_settle(vm);
		free(reason);
	}

	if (logging && !report_as_json)
		report_flush();
	else if (fleet->vms)
		report(fleet, columns, ARRAY_SIZE(columns) - !policy.collapse);
}

/* A full disk is no reason to stop reclaiming. */
static void write_metrics(struct fleet *fleet)
{
	u64 shortfall = host_shortfall(&policy);
	struct vm *vm;

	for_each_vm(vm, fleet->vms)
		status_report(vm);
	if (!metrics_write(fleet, policy.available.given ? &shortfall : NULL, metrics_path))
		fleet->incomplete = true;
}

static int parse_exclude(const struct option *opt, const char *arg, int unset)
{
	words_add(opt->value, arg);
	return 0;
}

static void check_policy(void)
{
	if (!policy.idle)
		errx(1, "reclaim needs --idle, the time for which memory must go unused");
	if (!host_memory().swap_total && !policy.dry_run)
		errx(1, "the host has no swap to page memory out to");
	if (policy.collapse && !huge_pages)
		errx(1, "--collapse needs a kernel with CONFIG_TRANSPARENT_HUGEPAGE");
	if (metrics_path)
		metrics_require(metrics_path);
}

int cmd_reclaim(int argc, const char **argv)
{
	struct fleet fleet = {};
	const struct option options[] = {
		OPT_SECONDS('i', "idle", &policy.idle, "take what is unused for so long"),
		OPT_AMOUNT('a', "available", &policy.available,
			   "only while the host has less memory available"),
		OPT_AMOUNT('f', "floor", &policy.floor, "leave each VM at least this much"),
		OPT_PARSED('x', "exclude", &fleet.excluded, "vm", "leave this VM out",
			   parse_exclude),
		OPT_BOOLEAN('1', "once", &policy.once, "stop after one round"),
		OPT_BOOLEAN('n', "dry-run", &policy.dry_run, "say what would be taken"),
		OPT_BOOLEAN('c', "collapse", &policy.collapse,
			    "give huge pages back to memory that is in use"),
		OPT_COARSE(&policy.coarse),
		OPT_RATE(&policy.rate),
		OPT_PERCENT(0, "max-refaults", &policy.max_refaults,
			    "back off if more of a VM comes back in a round (default: 1)"),
		OPT_PERCENT(0, "max-pressure", &policy.max_pressure,
			    "back off if it waits for memory more of the time (default: 1)"),
		OPT_BOOLEAN(0, "log", &logging, "print a line for each decision, and no table"),
		OPT_STRING(0, "metrics", &metrics_path, "file", "replace it after each round"),
		OPT_JSON,
		OPT_END()
	};

	fleet_parse(&fleet, argc, argv, options,
		    "kvm_mem reclaim --idle <time> [<options>] [<vm>...]");
	check_policy();
	fleet.waits = !policy.once;
	fleet_find(&fleet);
	window_require();

	while (fleet.vms || (!policy.once && fleet_can_grow(&fleet))) {
		begin_round(&fleet);
		sleep_until(now() + policy.idle);
		end_round(&fleet);
		if (metrics_path)
			write_metrics(&fleet);
		if (policy.once)
			return fleet_finish(&fleet);
		fleet_update(&fleet);
	}

	/* Leave no figures behind of VMs that have ended. */
	if (metrics_path)
		write_metrics(&fleet);
	report(&fleet, NULL, 0);
	return fleet_finish(&fleet);
}
