/* SPDX-License-Identifier: GPL-2.0-only */
/* The guest of kvm_mem's tests. The case's own process is its VMM. */
#ifndef LAB_TOOL_GUEST_H
#define LAB_TOOL_GUEST_H

#include "aging_runner.h"
#include "aging_vm.h"
#include "../../lib/tool.h"

/* Each page is in one of four groups, and a mask selects groups. */
#define ALL_GROUPS	0xf

/* Runs kvm_mem on this VM, from outside its memcg. */
#define KVM_MEM(arguments) \
	"echo $$ >/sys/fs/cgroup/cgroup.procs; exec kvm_mem " arguments " $PPID"

enum { GUEST_THP = 1, GUEST_SHMEM = 2, GUEST_LARGE = 4 };

struct tool_guest {
	struct aging_vm *vm;
	char *mem;
	size_t size;
	int nr_pages, folio_pages;
	/* For each page. At the start, the folios take turns. */
	u8 *groups;
};

extern struct tool_guest guest;

/* It writes to all of its memory, and then does nothing until it is told to. */
void guest_start(long flags);
void guest_read(int mask);

/* Have the guest read @mask within @tool's next window. */
void guest_read_watched(struct tool *tool, int mask);

/* The same, and then wait for the round's line, or for the command to succeed. */
void guest_round(struct tool *tool, int mask);
void guest_window(struct tool *tool, int mask);

int guest_count(int mask);

/* Of the pages that @mask selects, the percentage in memory, and in huge pages. */
double guest_resident(int mask);
double guest_huge(int mask);

/* MemAvailable, in bytes. It leaves out the free pages that CPUs keep, so drain those first. */
long host_available(void);
void host_drain_free_pages(void);

#endif /* LAB_TOOL_GUEST_H */
