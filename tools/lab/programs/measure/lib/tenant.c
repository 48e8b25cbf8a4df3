// SPDX-License-Identifier: GPL-2.0-only
/*
 * A tenant is a process in a memcg, with one range of memory that it or its
 * guest uses. It makes the accesses that its caller queues, a burst at a time,
 * and is stopped in between. So only one of them runs at once, and each burst
 * starts with an empty TLB, without which the emulator sets no accessed bits.
 *
 * The caller stays outside the memcg, and knows how often each page has been
 * written. Every access compares the page's first word with that, so a lost
 * write shows at the next use of the page. The rest of a page is zeroes.
 *
 * If a tenant dies, its caller exits with the same status.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "ucall_common.h"
#include "../../lib/async.h"
#include "../../lib/host.h"
#include "../../lib/room.h"
#include "tenant.h"

#define BURST		512
#define MAX_TENANTS	4

enum path { BY_OWNER, BY_VMM, BY_SYSCALL };

/* A page's version is the number of writes to it. An @old of 0 is not checked. */
struct access {
	u32 page;
	u32 old;
	u32 new;
	enum path path;
};

struct burst {
	char *mem;
	size_t page_size;
	int length;
	struct access accesses[BURST];
};

/* This is shared with the tenant, but @versions is not. */
struct tenant {
	struct tenant_plan plan;
	pid_t pid;
	u32 *versions;
	struct burst burst;
	void (*fn)(struct workload *w, long arg);
	long arg;
};

static struct tenant *tenants;
static bool classic_lru;

static struct {
	int fd;
	size_t nr_pages;
	size_t nr_filled;
	u32 *versions;
	u64 *buffer;
} file;

/* In a tenant: which one it is, and its owner's part of the burst. */
static struct tenant *self;
static struct burst owner_burst;

static u64 stamp(u32 page, u32 version)
{
	return (u64)(page + 1) << 32 | version;
}

/* Return whether @word was as expected. */
static bool access_word(u64 *word, const struct access *a)
{
	u64 found;

	if (a->old) {
		found = READ_ONCE(*word);
		if (found != stamp(a->page, a->old))
			return false;
	}
	if (a->new != a->old)
		WRITE_ONCE(*word, stamp(a->page, a->new));
	return true;
}

/* A wrong page ends the burst: its length is then that page's index. */
static void run_owner_burst(void)
{
	struct burst *b = &owner_burst;
	int i;

	for (i = 0; i < b->length; i++) {
		struct access *a = &b->accesses[i];

		if (!access_word((u64 *)(b->mem + a->page * b->page_size), a))
			break;
	}
	WRITE_ONCE(b->length, i);
}

static void guest_code(void)
{
	for (;;) {
		run_owner_burst();
		GUEST_SYNC(0);
	}
}

static void __noreturn lost_write(const struct access *a)
{
	fprintf(stderr, "Page %u does not hold its version %u\n", a->page, a->old);
	_exit(TENANT_LOST_WRITE);
}

static void access_file(const struct access *a)
{
	ssize_t size = getpagesize();
	off_t offset = (off_t)a->page * size;

	if (a->old)
		TEST_ASSERT_EQ(pread(file.fd, file.buffer, sizeof(u64), offset), sizeof(u64));
	if (!access_word(file.buffer, a))
		lost_write(a);
	if (a->new != a->old)
		TEST_ASSERT_EQ(pwrite(file.fd, file.buffer, size, offset), size);
}

static void run_burst(struct workload *w, long unused)
{
	struct access *a = self->burst.accesses;
	int i, length = 0;

	for (i = 0; i < self->burst.length; i++, a++) {
		if (a->path == BY_OWNER)
			owner_burst.accesses[length++] = *a;
		else if (a->path == BY_SYSCALL)
			access_file(a);
		else if (!access_word((u64 *)page_head(w, a->page), a))
			lost_write(a);
	}

	owner_burst.length = length;
	if (w->vm && length) {
		sync_global_to_guest(w->vm, owner_burst);
		workload_run_guest(w);
		sync_global_from_guest(w->vm, owner_burst.length);
	} else {
		run_owner_burst();
	}
	if (owner_burst.length != length)
		lost_write(&owner_burst.accesses[owner_burst.length]);
}

static void __noreturn serve(struct workload *w)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		kill(getpid(), SIGSTOP);
		self->fn(w, self->arg);
	}
}

static void __noreturn become_tenant(struct tenant *t)
{
	struct workload w = {
		.owner = t->plan.owner,
		.thp = t->plan.thp,
		.nr_pages = t->plan.nr_pages,
		.guest_code = guest_code,
	};

	if (t->plan.backing == BACKING_SHMEM) {
		w.fd = memfd_create("tenant", 0);
		TEST_ASSERT(w.fd > 0 && !ftruncate(w.fd, w.nr_pages * getpagesize()),
			    "Cannot make a memfd");
	} else if (t->plan.backing == BACKING_FILE) {
		w.fd = file.fd;
	}
	workload_map(&w);
	if (w.vm)
		async_faults_allow(w.vcpu);

	self = t;
	owner_burst = (struct burst) {
		.mem = w.vm ? (char *)WORKLOAD_GUEST_ADDR : w.mem,
		.page_size = w.page_size,
	};
	if (w.vm)
		sync_global_to_guest(w.vm, owner_burst);

	/* Only now, so that the guest's code and tables are not in the memcg. */
	TEST_ASSERT(!cg_enter_current(t->plan.memcg), "Cannot enter %s", t->plan.memcg);
	serve(&w);
}

static void wait_until_stopped(struct tenant *t)
{
	int status;

	TEST_ASSERT(waitpid(t->pid, &status, WUNTRACED) == t->pid, "waitpid() failed");
	if (!WIFSTOPPED(status))
		exit(WIFEXITED(status) ? WEXITSTATUS(status) : KSFT_FAIL);
}

static void call(struct tenant *t, void (*fn)(struct workload *w, long arg), long arg)
{
	t->fn = fn;
	t->arg = arg;
	kill(t->pid, SIGCONT);
	wait_until_stopped(t);
}

void tenant_sync(struct tenant *t)
{
	if (!t->burst.length)
		return;

	call(t, run_burst, 0);
	t->burst.length = 0;
	/* The classic LRU would balance its lists by statistics that are older than the run. */
	if (classic_lru)
		room_flush_stats(t->plan.memcg);
}

void tenant_call(struct tenant *t, void (*fn)(struct workload *w, long arg), long arg)
{
	tenant_sync(t);
	call(t, fn, arg);
}

/* No tenant inherits these, or the caller's writes would leave it with copies. */
static u32 *allocate_versions(size_t nr_pages)
{
	u32 *versions = kvm_mmap(nr_pages * sizeof(u32), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);

	kvm_madvise(versions, nr_pages * sizeof(u32), MADV_DONTFORK);
	return versions;
}

static struct tenant *allocate_tenant(struct tenant_plan plan)
{
	struct tenant *t;

	classic_lru = !host_lru_gen();
	if (!tenants)
		tenants = kvm_mmap(MAX_TENANTS * sizeof(*t), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1);
	for (t = tenants; t->pid; t++)
		TEST_ASSERT(t + 1 < tenants + MAX_TENANTS, "Too many tenants");

	t->plan = plan;
	t->versions = plan.backing == BACKING_FILE ? file.versions :
						     allocate_versions(plan.nr_pages);
	return t;
}

struct tenant *tenant_start(struct tenant_plan plan)
{
	struct tenant *t = allocate_tenant(plan);
	pid_t pid = fork();

	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid)
		become_tenant(t);

	t->pid = pid;
	wait_until_stopped(t);
	return t;
}

/* With CLONE_PARENT, it is the caller who can wait for the child. */
static void fork_sibling(struct workload *w, long index)
{
	pid_t pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);

	TEST_ASSERT(pid >= 0, "clone() failed");
	if (!pid) {
		self = &tenants[index];
		serve(w);
	}
	tenants[index].pid = pid;
}

struct tenant *tenant_fork(struct tenant *parent)
{
	struct tenant *t = allocate_tenant(parent->plan);

	TEST_ASSERT(t->plan.owner == OWNER_PROCESS && t->plan.backing == BACKING_ANON,
		    "Only a process's anonymous memory has snapshots");
	memcpy(t->versions, parent->versions, t->plan.nr_pages * sizeof(u32));
	tenant_call(parent, fork_sibling, t - tenants);
	wait_until_stopped(t);
	return t;
}

static void queue(struct tenant *t, u32 *versions, size_t page, enum tenant_use use, enum path path)
{
	u32 old = use == USE_OVERWRITE ? 0 : versions[page];

	if (use != USE_READ)
		versions[page]++;
	t->burst.accesses[t->burst.length++] = (struct access) { page, old, versions[page], path };
	if (t->burst.length == BURST)
		tenant_sync(t);
}

void tenant_use(struct tenant *t, size_t page, enum tenant_use use)
{
	queue(t, t->versions, page, use, BY_OWNER);
}

void tenant_use_file(struct tenant *t, size_t page, enum tenant_use use)
{
	queue(t, file.versions, page, use, BY_SYSCALL);
}

/* In bursts of their own, as these reads would overtake the owner's writes. */
void tenant_read_as_vmm(struct tenant *t, size_t first, size_t end)
{
	tenant_sync(t);
	while (first < end)
		queue(t, t->versions, first++, USE_READ, BY_VMM);
	tenant_sync(t);
}

void tenant_forget(struct tenant *t, size_t page)
{
	t->versions[page] = 0;
}

void tenant_exit(struct tenant *t)
{
	tenant_sync(t);
	kill(t->pid, SIGKILL);
	TEST_ASSERT(waitpid(t->pid, NULL, 0) == t->pid, "waitpid() failed");
	if (t->versions != file.versions)
		kvm_munmap(t->versions, t->plan.nr_pages * sizeof(u32));
	t->pid = 0;
}

void tenants_create_file(int fd, size_t nr_pages, size_t nr_filled)
{
	size_t page;

	file.fd = fd;
	file.nr_pages = nr_pages;
	file.nr_filled = nr_filled;
	file.versions = allocate_versions(nr_pages);
	file.buffer = kvm_mmap(getpagesize(), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1);

	for (page = 0; page < nr_filled; page++)
		access_file(&(struct access) { .page = page, .new = ++file.versions[page] });
	TEST_ASSERT(!fsync(fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED),
		    "Cannot write the file");
}

void tenants_finish(void)
{
	struct tenant *t;
	size_t page;
	u32 version;

	for (t = tenants; t < tenants + MAX_TENANTS; t++) {
		if (!t->pid)
			continue;
		if (t->plan.backing != BACKING_FILE)
			tenant_read_as_vmm(t, 0, t->plan.nr_pages);
		tenant_exit(t);
	}

	for (page = 0; page < file.nr_pages; page++) {
		version = file.versions[page];
		if (version > (page < file.nr_filled ? 1 : 0))
			access_file(&(struct access) { page, version, version });
	}
}
