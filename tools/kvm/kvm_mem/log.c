// SPDX-License-Identifier: GPL-2.0-only
/* A line for each decision of reclaim, for the journal. */
#include <stdlib.h>
#include <string.h>

#include "log.h"

/* Whether two reasons are the same up to their first figure. */
static bool is_same(const char *a, const char *b)
{
	size_t length = strcspn(a, "0123456789");

	return b && length == strcspn(b, "0123456789") && !strncmp(a, b, length);
}

static void begin_line(struct vm *vm)
{
	char *name = printable(vm->name);

	printf("VM %d (%s): ", vm->pid, name);
	free(name);
}

static void log_taking(struct vm *vm, u64 shortfall)
{
	const struct policy *policy = vm->claim->policy;
	const struct round *round = &vm->claim->round;

	begin_line(vm);
	printf("%s %s that was idle for %g s or more", policy->dry_run ? "would take" : "took",
	       format_size(round->yield.unmapped).text, round->idle_rounds * policy->idle);
	if (shortfall != UNLIMITED)
		printf(", as the host was %s short", format_size(shortfall).text);
	if (!policy->dry_run)
		printf("; the host got %s", format_size(round->yield.gained).text);
}

/* @reason is why it took no more, if there is one. A reason to take nothing is given once. */
void log_round(struct vm *vm, u64 shortfall, const char *reason)
{
	struct claim *claim = vm->claim;
	char *shown = printable(reason ?: "no memory that can be taken was idle");
	bool is_new = !is_same(shown, claim->logged_reason);

	if (is_new) {
		free(claim->logged_reason);
		claim->logged_reason = NULL;
	}

	if (claim->round.yield.unmapped) {
		log_taking(vm, shortfall);
		if (reason)
			printf("; stopped: %s", shown);
		printf("\n");
	} else if (is_new) {
		begin_line(vm);
		printf("took nothing: %s\n", shown);
		claim->logged_reason = xasprintf("%s", shown);
	}

	if (claim->round.collapsed) {
		begin_line(vm);
		printf("%s huge pages to %s that is in use\n",
		       claim->policy->dry_run ? "would give" : "gave",
		       format_size(claim->round.collapsed).text);
	}
	free(shown);
}
