// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks KVM's reverse map of shadow stage-2s, where a guest hypervisor makes
 * that hard: by remapping, and by mapping one page many times.
 *
 * A shadow leaf that is unmapped loses its Access Flag.  So a page that only L2
 * has touched reads as accessed for exactly as long as its leaf is there.
 */
#include <linux/sizes.h>
#include <sys/mman.h>

#include "aging_runner.h"
#include "cgroup_util.h"
#include "nested.h"
#include "page_util.h"
#include "processor.h"
#include "ucall_common.h"

#define SLOT		1
#define GPA		SZ_4G
#define NR_PAGES	64
#define FEW_ALIASES	8

/* L2 has a window of this many pages, at the same virtual and physical address. */
#define WINDOW		(2 * SZ_4G)
#define WINDOW_PAGES	8192

static struct kvm_vcpu *l1, *l2;
static struct kvm_vm *vm;
static char *mem;

/* What the pages hold.  Reading them here would count as an access. */
static u64 values[NR_PAGES];

static struct {
	int first, nr;
	u64 value;
} request;

static void l1_code(void)
{
	for (;;) {
		asm volatile("dsb ishst; tlbi vmalls12e1is; dsb ish; isb" : : : "memory");
		GUEST_SYNC(0);
	}
}

static void l2_code(void)
{
	int i;

	for (;;) {
		for (i = request.first; i < request.first + request.nr; i++)
			GUEST_ASSERT_EQ(READ_ONCE(*(u64 *)(WINDOW + i * SZ_4K)), request.value);
		GUEST_SYNC(0);
	}
}

static void run(struct kvm_vcpu *vcpu)
{
	struct ucall uc;

	vcpu_run(vcpu);
	if (get_ucall(vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
	TEST_ASSERT_EQ(uc.cmd, UCALL_SYNC);
}

static u64 *word(int page)
{
	return (u64 *)(mem + page * SZ_4K);
}

/* Have L2 read @nr pages of its window, which must all lead to @page. */
static void l2_read(int first, int nr, int page)
{
	request = (typeof(request)) { first, nr, values[page] };
	sync_global_to_guest(vm, request);
	run(l2);
}

static void map(int first, int nr, int page)
{
	while (nr--)
		nested_map(vm, WINDOW + first++ * SZ_4K, GPA + page * SZ_4K, SZ_4K);
}

/* Give @page a new frame.  Hold on to the old one, so that a stale leaf shows. */
static void replace(int page)
{
	struct iovec iov = { word(page), SZ_4K };
	int fds[2];

	TEST_ASSERT(!pipe(fds) && vmsplice(fds[1], &iov, 1, 0) == SZ_4K, "vmsplice() failed");
	kvm_madvise(word(page), SZ_4K, MADV_DONTNEED);
	values[page] += NR_PAGES;
	*word(page) = values[page];
}

/* Leave the pages idle, and out of L2's TLB but not out of its shadow stage-2. */
static void cool(void)
{
	u64 entries[NR_PAGES];

	kvm_madvise(mem, NR_PAGES * SZ_4K, MADV_COLD);
	pagemap_read(mem, NR_PAGES, entries);
	pages_mark_idle(entries, NR_PAGES);

	vm_set_user_memory_region(vm, SLOT, KVM_MEM_LOG_DIRTY_PAGES, GPA, NR_PAGES * SZ_4K, mem);
	vm_set_user_memory_region(vm, SLOT, 0, GPA, NR_PAGES * SZ_4K, mem);
}

static bool accessed(int page)
{
	u64 entry;

	pagemap_read(word(page), 1, &entry);
	pages_update_idle(&entry, 1);
	return !page_has_flag(entry, KPF_IDLE);
}

/* The first NR_PAGES of the window lead to the pages in order, and are mapped. */
static void start(void)
{
	struct kvm_vcpu *vcpus[2];
	int i;

	AGING_REQUIRE(kvm_can_run_l2(), "KVM cannot run nested guests here");
	AGING_REQUIRE(knob_exists(PAGE_IDLE_PATH), "needs CONFIG_IDLE_PAGE_TRACKING");
	TEST_ASSERT(!cg_enter_current(aging_memcgs[0].path), "Failed to enter memcg");
	pin_self_to_any_cpu();

	vm = __vm_create_with_vcpus(VM_SHAPE_DEFAULT, 2, 2 * WINDOW_PAGES, l1_code, vcpus);
	l1 = vcpus[0];
	l2 = vcpus[1];

	mem = kvm_mmap(NR_PAGES * SZ_4K, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (thp_configured())
		kvm_madvise(mem, NR_PAGES * SZ_4K, MADV_NOHUGEPAGE);
	vm_set_user_memory_region(vm, SLOT, 0, GPA, NR_PAGES * SZ_4K, mem);
	virt_map(vm, WINDOW, WINDOW, WINDOW_PAGES);

	vm_enable_nested(vm);
	vcpu_arch_set_entry_point(l2, l2_code);
	vcpu_move_to_l2(l2);

	for (i = 0; i < NR_PAGES; i++) {
		values[i] = i + 1;
		*word(i) = values[i];
		map(i, 1, i);
		l2_read(i, 1, i);
	}
	cool();
}

static void test_neighbours(const void *arg)
{
	int i;

	start();
	for (i = 0; i < NR_PAGES; i += 2)
		l2_read(i, 1, i);

	replace(2);
	for (i = 3; i < NR_PAGES; i++)
		TEST_ASSERT(accessed(i) == !(i % 2), "Page %d is wrong about being accessed", i);
	l2_read(2, 1, 2);
}

static void test_remap(const void *arg)
{
	start();
	map(0, 1, 1);
	run(l1);
	l2_read(0, 1, 1);

	/* Page 0 gets a stale entry, for an address that now leads to page 1. */
	map(0, 1, 2);
	run(l1);
	l2_read(0, 1, 2);
	TEST_ASSERT(!accessed(0), "Page 0 is wrong about being accessed");

	/* So has page 1, whose invalidation must leave the new leaf alone. */
	replace(1);
	kvm_madvise(word(0), SZ_4K, MADV_DONTNEED);
	TEST_ASSERT(accessed(2), "Page 2 is wrong about being accessed");

	replace(2);
	l2_read(0, 1, 2);
}

static void test_aliases(const void *arg)
{
	int nr = (long)arg;

	start();
	map(NR_PAGES, nr, 0);
	l2_read(NR_PAGES, nr, 0);

	cool();
	l2_read(NR_PAGES + nr - 1, 1, 0);
	TEST_ASSERT(accessed(0), "Page 0 is wrong about being accessed");

	/* Once KVM gives up, it calls the rest of a request young. */
	TEST_ASSERT(nr > FEW_ALIASES || !accessed(1), "Page 1 is wrong about being accessed");

	replace(0);
	l2_read(NR_PAGES, nr, 0);
	l2_read(0, 1, 0);
}

static void test_limit(const void *arg)
{
	long pages, slab;

	start();
	map(0, WINDOW_PAGES, 0);
	run(l1);

	pages = memslot2region(vm, 0)->region.memory_size / SZ_4K + NR_PAGES;
	TEST_ASSERT(3 * pages < WINDOW_PAGES, "The window is too small for %ld pages", pages);

	slab = -cg_read_key_long(aging_memcgs[0].path, "memory.stat", "slab ");
	l2_read(0, WINDOW_PAGES, 0);
	slab += cg_read_key_long(aging_memcgs[0].path, "memory.stat", "slab ");
	TEST_ASSERT(slab < 3 * pages * 96, "A VM of %ld pages took %ld bytes", pages, slab);

	replace(0);
	l2_read(0, WINDOW_PAGES, 0);
}

static bool aged_with_lock(void)
{
	u64 before = vm_get_stat(vm, aging_locked);

	cool();
	return vm_get_stat(vm, aging_locked) != before;
}

static void test_lockless(const void *arg)
{
	struct userspace_mem_region *slot0;

	start();
	TEST_ASSERT(aged_with_lock(), "Shadow mappings were aged without the lock");

	/* One pass over all memory finds that the leaves are gone. */
	run(l1);
	slot0 = memslot2region(vm, 0);
	kvm_madvise(slot0->host_mem, slot0->region.memory_size, MADV_COLD);
	cool();
	TEST_ASSERT(!aged_with_lock(), "A VM without shadow mappings took the lock");
}

int main(int argc, char *argv[])
{
	/* Fewer than KVM ages, more than that, and more than it unmaps one by one. */
	static const long aliases[] = { FEW_ALIASES, 100, 600 };
	int i;

	aging_add_case(test_neighbours, NULL, "neighbours");
	aging_add_case(test_remap, NULL, "remap");
	for (i = 0; i < ARRAY_SIZE(aliases); i++)
		aging_add_case(test_aliases, (void *)aliases[i], "aliases/%ld", aliases[i]);
	aging_add_case(test_limit, NULL, "limit");
	aging_add_case(test_lockless, NULL, "lockless");
	aging_main(argc, argv);
}
