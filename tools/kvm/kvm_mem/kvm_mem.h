/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_H
#define KVM_MEM_H

#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* What can be said of a VM. report.c has their names. */
enum figure_id {
	RESIDENT,
	SWAPPED,
	HUGE,
	SHARED,
	LOCKED,
	PINNED,
	HUGETLB,
	LOCKLESS,
	AGING_BATCH,
	EVICTION_BATCH,
	SECONDS,
	USED,
	IDLE,
	RECLAIMABLE,
	RECLAIMED,
	COLLAPSED,
	NR_FIGURES
};

/* How hard a VM was pressed at some time. */
struct strain {
	double time;
	double anon_swap;	/* bytes */
	double major_faults;
	double stalled;		/* seconds, in all */
};

struct vm {
	struct vm *next;
	pid_t pid;
	/* Both stand for this process, whatever becomes of its PID. */
	int proc, pidfd;
	char *name;		/* valid UTF-8 */
	bool gone;

	/* A figure that was looked for and not found is NAN, and has a note. */
	double figures[NR_FIGURES];
	bool have[NR_FIGURES];
	char *notes[NR_FIGURES];

	/* Whether the present command is to mark or to read this VM's pages. */
	bool due;
	double marked;		/* when it last was */
	int news;		/* see peers.c */

	struct strain strain;
	double was_swapped;
	int periods, patience;
};

static inline struct vm *vm_skip_gone(struct vm *vm)
{
	while (vm && vm->gone)
		vm = vm->next;
	return vm;
}

#define for_each_vm(vm, list) \
	for (vm = vm_skip_gone(list); vm; vm = vm_skip_gone(vm->next))

static inline void vm_set(struct vm *vm, enum figure_id figure, double value)
{
	vm->figures[figure] = value;
	vm->have[figure] = true;
}

/* util.c */
extern size_t page_size;

void *xcalloc(size_t nr, size_t size);
__printf(1, 2) char *xasprintf(const char *fmt, ...);
char *read_file(int dir, const char *path, size_t *length);
double find_number(const char *text, const char *key);
double read_number(int dir, const char *path);
char *to_utf8(const char *bytes);
char *printable(const char *bytes);
double now(void);
void sleep_until(double time);

/* vm.c */
void vms_update(struct vm **list, const char **wanted, bool first);
bool vms_can_return(const char **wanted);
bool vm_alive(struct vm *vm);
void __printf(3, 4) vm_note(struct vm *vm, enum figure_id figure, const char *fmt, ...);
char *vm_debugfs_dirs(struct vm *vm);

/* status.c */
struct host {
	bool series;
	/* NULL if the series is on. */
	const char *advice;
};

void host_read(struct host *host);
void status_read_memory(struct vm *vm);
void status_read_aging(struct vm *vm);

/* report.c */
void report_table(struct vm *vms, const enum figure_id *columns, int nr_columns);
void report_json(const struct host *host, struct vm *vms);
void report_metrics(const struct host *host, struct vm *vms, const char *path);

/* frames.c */
enum frame_state {
	FRAME_NONE,		/* not memory that the kernel tracks */
	FRAME_USED,
	FRAME_IDLE,
	FRAME_IDLE_KEPT,	/* unevictable, or off the LRU */
};

struct frames {
	/* Physical addresses can have huge holes. */
	struct frame_block ***groups;
	size_t nr_groups;
};

#define FRAMES_READ	1	/* once for a set */
#define FRAMES_MARK	2

void frames_require(void);
void frames_clear(struct frames *set);
void frames_add(struct frames *set, u64 pfn);
void frames_visit(struct frames *set, int actions);
enum frame_state frame_state(struct frames *set, u64 pfn);
bool frame_is_tail(struct frames *set, u64 pfn);
bool frame_stays_cached(u64 pfn);

/* peers.c */
void peers_join(struct vm *vm);
void peers_leave(struct vm *vm);
void peers_lock(bool lock);
int peers_open(struct vm *vm, int **fds);
void peers_tell(int fd, u64 first, const unsigned long *used, size_t nr);
void peers_ask(struct vm *vm, u64 first, unsigned long *used, size_t nr);

/* window.c */
enum page_state { PAGE_ABSENT, PAGE_USED, PAGE_KEPT, PAGE_COLD };

/* A piece of a VM's address space. It cuts no huge page in two. */
struct chunk {
	u64 start;
	size_t nr;
	u64 *entries;		/* of pagemap */
	u8 *states;
};

extern size_t huge_page_size;

typedef bool chunk_fn(struct vm *vm, struct chunk *chunk, void *arg);

void window_require(void);
void window_open(struct vm *vms);
void window_read(struct vm *vms);
void window_walk(struct vm *vm, chunk_fn *fn, void *arg);
void window_recheck(struct vm *vm, struct chunk *chunk);
bool window_is_huge(struct chunk *chunk, size_t first);
size_t window_count_gone(struct vm *vm, struct chunk *chunk, size_t *nr_anon);

/* strain.c */
void strain_read(struct vm *vm, struct strain *strain);

/* reclaim.c */
struct policy {
	double idle;		/* seconds */
	double rate;		/* bytes a second */
	double max_refaults;	/* percent */
	double max_pressure;	/* percent */
	bool once, dry_run, collapse;
};

void reclaim_require(const struct policy *policy);
void reclaim_start(struct vm *vms);
void reclaim_round(struct vm *vms, const struct policy *policy);

#endif /* KVM_MEM_H */
