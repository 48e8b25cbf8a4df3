/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_FLEET_H
#define KVM_MEM_FLEET_H

#include "vm.h"

/* PIDs and names of VMs, from the command line. */
struct words {
	struct word *list;
	int nr;
};

/* The VMs that a command acts on. */
struct fleet {
	struct vm *vms;
	struct words wanted;	/* none means all */
	struct words excluded;
	bool waits;		/* for a wanted VM that is not running */
	bool incomplete;	/* the command has failed for one that was wanted */
};

struct option;

void words_add(struct words *words, const char *text);
void fleet_parse(struct fleet *fleet, int argc, const char **argv, const struct option *options,
		 const char *usage);
void fleet_find(struct fleet *fleet);
void fleet_update(struct fleet *fleet);
bool fleet_can_grow(struct fleet *fleet);
int fleet_finish(struct fleet *fleet);

#endif /* KVM_MEM_FLEET_H */
