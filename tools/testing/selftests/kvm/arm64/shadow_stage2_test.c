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
#define OTHER_SLOT	2
#define GPA		SZ_4G
#define OTHER_GPA	(GPA + SZ_1G)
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
	bool write;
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
		for (i = request.first; i < request.first + request.nr; i++) {
			u64 *p = (u64 *)(WINDOW + i * SZ_4K);

			if (request.write)
				WRITE_ONCE(p[1], request.value);
			else
				GUEST_ASSERT_EQ(READ_ONCE(*p), request.value);
		}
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

/* Have L2 write to @nr pages of its window, beside the word that it reads. */
static void l2_write(int first, int nr)
{
	request = (typeof(request)) { first, nr, .write = true };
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

/* KVM's limit is two entries for each of these. */
static long vm_pages(void)
{
	long pages = memslot2region(vm, 0)->region.memory_size / SZ_4K + NR_PAGES;

	TEST_ASSERT(3 * pages < WINDOW_PAGES, "The window is too small for %ld pages", pages);
	return pages;
}

static void test_limit(const void *arg)
{
	long pages, slab;

	start();
	map(0, WINDOW_PAGES, 0);
	run(l1);
	pages = vm_pages();

	slab = -cg_read_key_long(aging_memcgs[0].path, "memory.stat", "slab ");
	l2_read(0, WINDOW_PAGES, 0);
	slab += cg_read_key_long(aging_memcgs[0].path, "memory.stat", "slab ");
	TEST_ASSERT(slab < 3 * pages * 96, "A VM of %ld pages took %ld bytes", pages, slab);

	replace(0);
	l2_read(0, WINDOW_PAGES, 0);
}

/* What an earlier L2 has left behind must not cost the running one its leaves. */
static void test_leftovers(const void *invalidated)
{
	int old, new;
	u64 vttbr;

	start();
	old = vm_pages() * 3 / 2;
	new = vm_pages();
	map(NR_PAGES, old + new, 0);
	l2_read(NR_PAGES, old, 0);

	if (invalidated) {
		run(l1);
	} else {
		vttbr = vcpu_get_reg(l2, KVM_ARM64_SYS_REG(SYS_VTTBR_EL2));
		vcpu_set_reg(l2, KVM_ARM64_SYS_REG(SYS_VTTBR_EL2), vttbr | BIT_ULL(48));
	}

	/* With no TLBI, this leads to page 1 for as long as its leaf is there. */
	l2_read(1, 1, 1);
	map(1, 1, 2);

	l2_read(NR_PAGES + old, new, 0);
	l2_read(1, 1, 1);
}

/* Dirty logging replaces a block by a table, whose leaves must be found too. */
static void test_split(const void *arg)
{
	int first = SZ_2M / SZ_4K;
	char *huge;
	u64 entry;

	start();
	huge = kvm_mmap(SZ_4M, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	mem = align_ptr_up(huge, SZ_2M);
	AGING_REQUIRE(!madvise(mem, SZ_2M, MADV_HUGEPAGE), "needs THP");
	*word(1) = values[1];
	pagemap_read(mem, 1, &entry);
	AGING_REQUIRE(page_has_flag(entry, KPF_THP), "got no THP");

	vm_set_user_memory_region(vm, OTHER_SLOT, 0, OTHER_GPA, SZ_2M, mem);
	nested_map(vm, WINDOW + SZ_2M, OTHER_GPA, SZ_2M);
	l2_read(first + 1, 1, 1);

	vm_set_user_memory_region(vm, OTHER_SLOT, KVM_MEM_LOG_DIRTY_PAGES, OTHER_GPA, SZ_2M, mem);
	l2_write(first + 1, 1);

	replace(1);
	l2_read(first + 1, 1, 1);
}

static void expect_dirty(u64 expected)
{
	u64 log;

	kvm_vm_get_dirty_log(vm, SLOT, &log);
	TEST_ASSERT(log == expected, "The dirty log is 0x%lx, not 0x%lx", log, expected);
}

/* Each write is logged, through whichever alias it goes. */
static void test_dirty_log(const void *arg)
{
	int i, nr = 1500;

	start();
	map(NR_PAGES, nr, 3);
	l2_write(0, NR_PAGES + nr);

	vm_set_user_memory_region(vm, SLOT, KVM_MEM_LOG_DIRTY_PAGES, GPA, NR_PAGES * SZ_4K, mem);
	for (i = 0; i < 2; i++) {
		l2_write(NR_PAGES + nr - 1, 1);
		expect_dirty(BIT_ULL(3));
		l2_write(0, NR_PAGES + nr);
		expect_dirty(GENMASK_ULL(NR_PAGES - 1, 0));
		expect_dirty(0);
	}
}

/* Until L1's TLBI, a write may go to either page.  That page must be the one logged. */
static void test_dirty_log_remap(const void *arg)
{
	start();
	vm_set_user_memory_region(vm, SLOT, KVM_MEM_LOG_DIRTY_PAGES, GPA, NR_PAGES * SZ_4K, mem);
	word(0)[1] = 1;

	map(0, 1, 1);
	l2_write(0, 1);
	expect_dirty(word(0)[1] ? BIT_ULL(1) : BIT_ULL(0));
}

/* Logging one memslot leaves the shadow leaves of another writable. */
static void test_dirty_log_elsewhere(const void *arg)
{
	void *other = kvm_mmap(SZ_4K, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	u64 exits;
	int i;

	start();
	l2_write(0, NR_PAGES);

	/* Interrupts are exits too, so try a few times. */
	for (i = 0; i < 5; i++) {
		vm_set_user_memory_region(vm, OTHER_SLOT, 0, OTHER_GPA, SZ_4K, other);
		vm_set_user_memory_region(vm, OTHER_SLOT, KVM_MEM_LOG_DIRTY_PAGES, OTHER_GPA,
					  SZ_4K, other);

		exits = vcpu_get_stat(l2, exits);
		l2_write(0, NR_PAGES);
		exits = vcpu_get_stat(l2, exits) - exits;
		if (exits < NR_PAGES)
			return;
	}
	TEST_FAIL("Writing to %d pages took %lu exits", NR_PAGES, exits);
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
	aging_add_case(test_leftovers, (void *)true, "leftovers/invalidated");
	aging_add_case(test_leftovers, (void *)false, "leftovers/abandoned");
	aging_add_case(test_split, NULL, "split");
	aging_add_case(test_dirty_log, NULL, "dirty_log/aliases");
	aging_add_case(test_dirty_log_remap, NULL, "dirty_log/remap");
	aging_add_case(test_dirty_log_elsewhere, NULL, "dirty_log/elsewhere");
	aging_add_case(test_lockless, NULL, "lockless");
	aging_main(argc, argv);
}
