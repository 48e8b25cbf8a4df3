// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that a running guest cannot reach memory once it has been unmapped.
 *
 * The guest keeps reading one page, and so keeps it in its TLB, while another
 * CPU unmaps a range around it.  When that has returned, the guest must read
 * zeros from every page of the range.  A page stays mapped on either side, or
 * KVM would free the tables above the range, and invalidate the TLB for that.
 *
 * This finds a missing invalidation, but not one of the wrong range: any of them
 * drops all of the guest's combined entries.  With init_on_free, only the cases
 * that delete the memslot can tell a stale entry from a new page.
 */
#include <asm/barrier.h>
#include <fnmatch.h>
#include <linux/sizes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cgroup_util.h"
#include "kselftest.h"
#include "kvm_util.h"
#include "processor.h"
#include "test_util.h"
#include "ucall_common.h"

#define GPA_BASE	BIT_ULL(32)
#define PATTERN		0x5a5aa5a5c3c33c3cULL
#define LOOK_NS		(2 * 1000 * 1000)

/* Several times as many tables as KVM unmaps in one batch. */
#define MAX_TABLES	128

enum { SLOT_BEFORE = 1, SLOT_RANGE, SLOT_AFTER };

/* The range starts and ends at so many halves of what a last-level table maps. */
static const struct layout {
	const char *name;
	int start, end;
	bool huge;
} layouts[] = {
	{ "one_page", 1, 1 },
	{ "parts_of_tables", 1, 3 },
	{ "one_table", 2, 4 },
	{ "many_tables", 1, 2 * MAX_TABLES - 1 },
	{ "pages_and_blocks", 1, 43, .huge = true },
};

struct control {
	/* The range's first page, one of each further table, and its last page. */
	u64 *pages[MAX_TABLES + 2];
	int nr_pages;
	u64 *before, *after, *watched;
	bool spinning, watched_gone, all_gone;
};

static struct control guest_control;

struct test {
	const struct layout *layout;
	struct kvm_vm *vm;
	struct kvm_vcpu *vcpu;
	struct control *control;
	char *hva;
	gpa_t gpa;
	size_t size;
	bool overlapping;
	u64 unmap_ns;
	u64 nr_reachable;
};

static int guest_cpu = -1, host_cpu = -1;

static void set_flag(bool *flag)
{
	smp_store_release(flag, true); /* pairs with test_flag() */
}

static bool test_flag(bool *flag)
{
	return smp_load_acquire(flag); /* pairs with set_flag() */
}

static void guest_code(void)
{
	struct control *c = &guest_control;
	u64 nr_reachable;
	bool gone;
	int i;

	for (;;) {
		WRITE_ONCE(*c->before, PATTERN);
		WRITE_ONCE(*c->after, PATTERN);
		for (i = 0; i < c->nr_pages; i++)
			WRITE_ONCE(*c->pages[i], PATTERN);

		set_flag(&c->spinning);
		do {
			gone = test_flag(&c->watched_gone);
			nr_reachable = !!READ_ONCE(*c->watched);
		} while (!gone);

		while (!test_flag(&c->all_gone))
			cpu_relax();
		for (i = 0; i < c->nr_pages; i++)
			nr_reachable += !!READ_ONCE(*c->pages[i]);

		GUEST_ASSERT_EQ(READ_ONCE(*c->before), PATTERN);
		GUEST_ASSERT_EQ(READ_ONCE(*c->after), PATTERN);
		GUEST_SYNC(nr_reachable);
	}
}

static void *run_guest(void *arg)
{
	struct test *t = arg;
	struct kvm_run *run = t->vcpu->run;
	struct ucall uc;

	pin_self_to_cpu(guest_cpu);

	/* What has no memslot reads as zero. */
	for (;;) {
		vcpu_run(t->vcpu);
		TEST_ASSERT_KVM_EXIT_REASON(t->vcpu, KVM_EXIT_MMIO);
		if (run->mmio.is_write)
			break;
		memset(run->mmio.data, 0, sizeof(run->mmio.data));
	}

	if (get_ucall(t->vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
	TEST_ASSERT_EQ(uc.cmd, UCALL_SYNC);
	t->nr_reachable = uc.args[1];
	return NULL;
}

static void set_slot(struct test *t, int slot, ssize_t offset, size_t size)
{
	vm_set_user_memory_region(t->vm, slot, 0, t->gpa + offset, size, t->hva + offset);
}

static void *map_memory(void *addr, size_t size, bool huge)
{
	addr = mmap(addr, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (addr ? MAP_FIXED : 0), -1, 0);
	TEST_ASSERT(addr != MAP_FAILED, "mmap() failed");

	if (huge)
		kvm_madvise(addr, size, MADV_HUGEPAGE);
	return addr;
}

static bool thp_enabled(void)
{
	char mode[64] = "";

	return read_text("/sys/kernel/mm/transparent_hugepage/enabled", mode,
			 sizeof(mode) - 1) > 0 && !strstr(mode, "[never]");
}

static void discard(struct test *t)
{
	kvm_madvise(t->hva, t->size, MADV_DONTNEED);
}

/* This unmaps as munmap() does, but leaves the guest something to read. */
static void replace(struct test *t)
{
	map_memory(t->hva, t->size, t->layout->huge);
}

static void delete_slot(struct test *t)
{
	set_slot(t, SLOT_RANGE, 0, 0);
}

/*
 * Discard the watched page in the middle of the other unmap, which may have
 * cleared its entry already.  This thread has the higher priority, so it runs
 * as soon as the other drops mmu_lock.
 */
static void *overlap(void *arg)
{
	struct sched_param param = { .sched_priority = 1 };
	struct test *t = arg;
	struct timespec start;

	/* Without the privilege, the overlap is only less likely. */
	sched_setscheduler(0, SCHED_FIFO, &param);
	set_flag(&t->overlapping);

	usleep(random() % (t->unmap_ns / 1000 + 1));
	kvm_madvise(t->hva + ((gpa_t)t->control->watched - t->gpa), getpagesize(), MADV_DONTNEED);
	set_flag(&t->control->watched_gone);

	/* Let the guest look before the other unmap goes on, and flushes. */
	clock_gettime(CLOCK_MONOTONIC, &start);
	while (timespec_to_ns(timespec_elapsed(start)) < LOOK_NS)
		cpu_relax();
	return NULL;
}

static const struct method {
	const char *name;
	void (*unmap)(struct test *t);
	bool overlap;
} methods[] = {
	{ "discard", discard },
	{ "replace", replace },
	{ "delete_slot", delete_slot },
	{ "overlapping_discard", discard, .overlap = true },
	{ "overlapping_delete_slot", delete_slot, .overlap = true },
};

static pthread_t start_thread(void *(*fn)(void *), struct test *t, bool *ready)
{
	pthread_t thread;

	TEST_ASSERT(!pthread_create(&thread, NULL, fn, t), "pthread_create() failed");
	while (!test_flag(ready))
		sched_yield();
	return thread;
}

static void run_round(struct test *t, const struct method *method, int round)
{
	struct control *c = t->control;
	pthread_t guest, other = 0;
	struct timespec start;
	u64 ns;

	c->watched = c->pages[round % 2 ? c->nr_pages - 1 : round / 2 % c->nr_pages];
	c->spinning = false;
	c->watched_gone = false;
	c->all_gone = false;
	t->overlapping = false;

	guest = start_thread(run_guest, t, &c->spinning);
	if (method->overlap)
		other = start_thread(overlap, t, &t->overlapping);

	clock_gettime(CLOCK_MONOTONIC, &start);
	method->unmap(t);
	set_flag(&c->watched_gone);
	set_flag(&c->all_gone);

	/* The shortest time is that of an unmap which nothing interrupted. */
	ns = timespec_to_ns(timespec_elapsed(start));
	if (!t->unmap_ns || ns < t->unmap_ns)
		t->unmap_ns = ns;

	if (method->overlap)
		pthread_join(other, NULL);
	pthread_join(guest, NULL);

	if (method->unmap == delete_slot)
		set_slot(t, SLOT_RANGE, 0, t->size);
}

static u64 *map_in_guest(struct test *t, ssize_t offset)
{
	virt_map(t->vm, t->gpa + offset, t->gpa + offset, 1);
	return (u64 *)(t->gpa + offset);
}

static void run_test(const struct layout *layout, const struct method *method, int nr_rounds)
{
	size_t page = getpagesize(), table = page / sizeof(u64) * page;
	size_t offset = layout->start * table / 2, span = (MAX_TABLES + 1) * table;
	struct test t = {
		.layout = layout,
		.gpa = GPA_BASE + offset,
		.size = (layout->end - layout->start) * table / 2 ?: page,
	};
	struct control *c;
	char *mem;
	int round;

	if (layout->huge && (!thp_enabled() || table > SZ_2M)) {
		ksft_test_result_skip("%s/%s: needs THPs of 2MiB\n", layout->name, method->name);
		return;
	}

	/* The guest could fault on a new mapping before any advice is given. */
	TEST_ASSERT(!prctl(PR_SET_THP_DISABLE, !layout->huge, 0, 0, 0), "prctl() failed");

	mem = map_memory(NULL, span, layout->huge);
	t.hva = align_ptr_up(mem, table) + offset;

	/* This gets the guest a page table for each of the pages that it uses. */
	t.vm = __vm_create_with_one_vcpu(&t.vcpu, 512 * MAX_TABLES, guest_code);
	set_slot(&t, SLOT_BEFORE, -page, page);
	set_slot(&t, SLOT_RANGE, 0, t.size);
	set_slot(&t, SLOT_AFTER, t.size, page);

	c = addr_gva2hva(t.vm, (gva_t)&guest_control);
	c->before = map_in_guest(&t, -page);
	c->after = map_in_guest(&t, t.size);
	for (offset = 0; offset < t.size - page; offset += table)
		c->pages[c->nr_pages++] = map_in_guest(&t, offset);
	c->pages[c->nr_pages++] = map_in_guest(&t, t.size - page);
	t.control = c;

	/* Huge pages take long to clear. */
	if (layout->huge)
		nr_rounds = DIV_ROUND_UP(nr_rounds, 16);

	for (round = 0; round < nr_rounds && !t.nr_reachable; round++)
		run_round(&t, method, round);

	if (t.nr_reachable)
		ksft_print_msg("The guest read unmapped memory in round %d\n", round);
	ksft_test_result(!t.nr_reachable, "%s/%s\n", layout->name, method->name);

	kvm_vm_free(t.vm);
	kvm_munmap(mem, span);
}

static void pick_cpus(void)
{
	cpu_set_t allowed;
	int cpu;

	TEST_ASSERT(!sched_getaffinity(0, sizeof(allowed), &allowed), "sched_getaffinity() failed");
	__TEST_REQUIRE(CPU_COUNT(&allowed) >= 2, "Needs two CPUs");

	for (cpu = 0; guest_cpu < 0; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			*(host_cpu < 0 ? &host_cpu : &guest_cpu) = cpu;
	}
	pin_self_to_cpu(host_cpu);
}

int main(int argc, char *argv[])
{
	const char *filter = "*";
	int i, j, opt, nr_rounds = 32;
	bool wanted[ARRAY_SIZE(layouts)][ARRAY_SIZE(methods)];
	int nr_wanted = 0;
	char name[64];

	while ((opt = getopt(argc, argv, "hn:t:")) != -1) {
		if (opt == 'n') {
			nr_rounds = atoi_positive("Number of rounds", optarg);
		} else if (opt == 't') {
			filter = optarg;
		} else {
			printf("usage: %s [-n ROUNDS] [-t GLOB]\n"
			       "Runs the cases that match GLOB, e.g. 'one_table/*', %d times each.\n",
			       argv[0], nr_rounds);
			return opt == 'h' ? KSFT_PASS : KSFT_FAIL;
		}
	}

	for (i = 0; i < ARRAY_SIZE(layouts); i++) {
		for (j = 0; j < ARRAY_SIZE(methods); j++) {
			snprintf(name, sizeof(name), "%s/%s", layouts[i].name, methods[j].name);
			wanted[i][j] = !fnmatch(filter, name, 0);
			nr_wanted += wanted[i][j];
		}
	}
	TEST_ASSERT(nr_wanted, "No case matches '%s'", filter);

	pick_cpus();
	ksft_print_header();
	ksft_set_plan(nr_wanted);

	for (i = 0; i < ARRAY_SIZE(layouts); i++) {
		for (j = 0; j < ARRAY_SIZE(methods); j++) {
			if (wanted[i][j])
				run_test(&layouts[i], &methods[j], nr_rounds);
		}
	}

	ksft_finished();
}
