/* SPDX-License-Identifier: GPL-2.0-only */
/* It is for use inside a case of aging_runner.h, after fork_from_peer(). */
#ifndef LAB_HUGE_GUEST_H
#define LAB_HUGE_GUEST_H

#include "aging_vm.h"
#include "../../lib/huge.h"

#define NR_OF_EACH_KIND	4
#define NR_HUGE_PAGES	(2 * NR_OF_EACH_KIND)

enum huge_kind { DENSE, PARTLY_USED };

struct huge_guest {
	/* Set by the caller, before huge_guest_start(). */
	bool process;		/* there is no VM */
	bool nested;		/* an L2 makes the accesses to every other page */
	bool shmem;
	int used_sixteenths;	/* of a partly used huge page; 0 for the default */

	struct aging_vm *vm;
	char *mem;
	size_t nr_pages;
	u64 *values;
	u64 nr_writes;
	size_t next_churn;
};

/* Enter the case's first memcg, and write to all of the huge pages. */
void huge_guest_start(struct huge_guest *g);

/* The pages that the memcg gets beside the huge pages, and how many of them a round replaces. */
size_t churn_room(void);
size_t churn_step(void);

long charged_pages(void);

/* Put the next rounds' pages in swap, and fill churn_room() with cold ones. Return the charge. */
long prepare_churn(struct huge_guest *g);

/* Do that and limit the memcg to the result, or lift the limit. */
void limit_memory(struct huge_guest *g);
void lift_limit(void);

bool page_is_used(struct huge_guest *g, size_t page);

/* Check and rewrite the used pages of the huge pages. */
void use_huge_pages(struct huge_guest *g);

/* The same, and then churn_step() of the base pages, which do not fit under the limit. */
void run_round(struct huge_guest *g);

/* Check every page that was ever written, from the guest if there is one, or from the host. */
void check_from_owner(struct huge_guest *g);
void check_from_host(struct huge_guest *g);

/* Use the huge pages. KVM must then map huge just those that are whole and not watched. */
void check_kvm_mappings(struct huge_guest *g);

char *huge_page_of_kind(struct huge_guest *g, enum huge_kind kind, int i);
int count_kind(struct huge_guest *g, enum huge_kind kind, enum huge_state state);
int count_all(struct huge_guest *g, enum huge_state state);

#endif /* LAB_HUGE_GUEST_H */
