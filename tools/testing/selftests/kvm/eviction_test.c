// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that a guest loses no write to reclaim, which unmaps its pages in
 * batches.  The cases are named:
 *
 *   race/LAYOUT/METHOD   a vCPU on another CPU writes while its pages are evicted
 *   race/vmm/all, each   so does a VMM thread; they go all at once, or one by one
 *   batch/LAYOUT/METHOD  an idle guest's pages go many at a time
 *   gaps                 a batch unmaps nothing between its pages
 *   dirty_log            pages that are evicted stay in the dirty log
 *   pfn_cache            KVM itself stops writing to a page that is evicted
 *
 * A writer that does not exit keeps its pages in its TLB.  If they are not
 * flushed in time, it writes to memory that has been copied to swap already,
 * and later reads an older value back.
 */
#include <linux/bitmap.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "aging_mem.h"
#include "cgroup_util.h"
#include "processor.h"

/* One batch, and half of another. */
#define RACE_PAGES	96
#define RACE_ROUNDS	24
#define IDLE_PAGES	1024
#define MIN_MEAN_BATCH	8

struct layout {
	const char *name;
	enum aging_vm_type type;
	int order;
	bool shmem;
	/* Memslots of 7 pages, and one more that has all pages a second time. */
	bool many_slots;
	bool two_vms;
};

static const struct layout layouts[] = {
	{ "anon" },
	{ "anon_mthp", .order = 2 },
	{ "shmem", .shmem = true },
	{ "many_slots", .many_slots = true },
	{ "two_vms", .two_vms = true },
	{ "nested", AGING_VM_NESTED },
#ifdef __powerpc64__
	{ "hpt", AGING_VM_HPT },
#endif
};

enum method { PAGEOUT, MGLRU, CLASSIC, NR_METHODS };

static const char * const method_names[] = { "pageout", "mglru", "classic" };

struct params {
	const struct layout *layout;
	enum method method;
};

static int writer_cpu;
static u64 raced_batches;

static struct aging_mem *create_mem(const struct layout *layout, int nr_pages)
{
	struct aging_mem *mem = aging_mem_create(nr_pages, 0, layout->shmem);
	struct aging_vm *vm;
	int i;

	aging_require_swap();
	for_each_page(mem, i)
		mem->pages[i].order = layout->order;

	vm = aging_mem_add_vm(mem, layout->type);
	for (i = 0; layout->many_slots && i < nr_pages; i += 7)
		aging_mem_add_slot(mem, vm, i, min(7, nr_pages - i), nr_pages);

	if (layout->two_vms) {
		aging_mem_add_slot(mem, vm, 0, nr_pages, 0);
		vm = aging_mem_add_vm(mem, layout->type);
	}
	aging_mem_add_slot(mem, vm, 0, nr_pages, 0);

	aging_mem_start(mem);
	aging_mem_populate(mem);
	return mem;
}

static struct aging_vm *last_vm(struct aging_mem *mem)
{
	return mem->vms[mem->nr_vms - 1];
}

static struct aging_slot *whole_slot(struct aging_vm *vm)
{
	return &vm->slots[vm->nr_slots - 1];
}

static int count_evicted(struct aging_mem *mem)
{
	int i, nr = 0;

	aging_find_evicted(mem);
	for_each_page(mem, i)
		nr += mem->pages[i].evicted;
	return nr;
}

/* Returns the number of pages that are gone afterwards. */
static int evict(struct aging_mem *mem, enum method method)
{
	/* The classic LRU goes by statistics that are stale until they are read. */
	cg_read_key_long(aging_memcgs[0].path, "memory.stat", "anon ");

	if (method == PAGEOUT)
		kvm_madvise(mem->base, mem->nr_pages * getpagesize(), MADV_PAGEOUT);
	else
		aging_reclaim(0, mem->nr_pages);

	return count_evicted(mem);
}

/* MADV_COLD puts what this CPU has swapped in onto the LRU. */
static void drain_this_cpu(void)
{
	kvm_madvise((void *)align_down((u64)&writer_cpu, getpagesize()), getpagesize(), MADV_COLD);
}

static void *run_writer(void *vcpu)
{
	pin_self_to_cpu(writer_cpu);
	aging_vcpu_sync(vcpu);
	drain_this_cpu();
	return NULL;
}

static void wait_for_passes(struct aging_vcpu *vcpu, u64 nr)
{
	nr += aging_vcpu_nr_passes(vcpu);
	while (aging_vcpu_nr_passes(vcpu) < nr)
		usleep(100);
}

static u64 nr_batches(struct aging_vm *vm)
{
	return aging_vm_has_stat(vm, "unmap_batches") ? vm_get_stat(vm->vm, unmap_batches) : 0;
}

/*
 * The fewer pages are written, the more surely the TLB holds them all.  These
 * take in both ends of a batch, one of which is the first to be written out.
 */
static bool is_written(int i, int period)
{
	return !(i % period) || !((i + 1) % period);
}

static int race_once(struct aging_mem *mem, enum method method, int period)
{
	struct aging_vm *vm = last_vm(mem);
	struct aging_vcpu *vcpu = &vm->vcpus[vm->nr_vcpus - 1];
	pthread_t writer;
	int i, evicted;
	u64 old;

	/*
	 * Reading the pages back in leaves the host's PTEs clean.  For a dirty
	 * one, x86 sends an IPI before the write-out, and the guest would exit.
	 */
	evict(mem, PAGEOUT);
	for_each_page(mem, i) {
		size_t offset = i * getpagesize();

		old = READ_ONCE(*(u64 *)(mem->base + offset));
		if (is_written(i, period))
			aging_vcpu_access(vcpu, whole_slot(vm)->gpa + offset, old, old + 1);
	}
	aging_mem_deactivate(mem);

	aging_vcpu_repeat(vcpu, true);
	TEST_ASSERT(!pthread_create(&writer, NULL, run_writer, vcpu), "pthread_create() failed");
	wait_for_passes(vcpu, 2);
	raced_batches -= nr_batches(vm);
	evicted = evict(mem, method);
	raced_batches += nr_batches(vm);
	aging_vcpu_repeat(vcpu, false);
	pthread_join(writer, NULL);

	for_each_page(mem, i) {
		if (is_written(i, period))
			mem->pages[i].nr_writes += aging_vcpu_nr_passes(vcpu);
	}
	aging_mem_verify(mem);
	return evicted;
}

static struct aging_mem *prepare_race(const struct layout *layout)
{
	struct aging_mem *mem;
	cpu_set_t cpus;

	TEST_ASSERT(!sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity() failed");
	AGING_REQUIRE(CPU_COUNT(&cpus) >= 2, "needs two CPUs");

	mem = create_mem(layout, RACE_PAGES);
	while (!CPU_ISSET(writer_cpu, &cpus) || writer_cpu == sched_getcpu())
		writer_cpu++;
	return mem;
}

static void test_race(const void *arg)
{
	static const int periods[] = { RACE_PAGES, 1, 32, 5 };
	const struct params *p = arg;
	struct aging_mem *mem = prepare_race(p->layout);
	int round, evicted = 0;

	if (p->method == CLASSIC)
		aging_set_features(0);

	for (round = 0; round < RACE_ROUNDS; round++)
		evicted += race_once(mem, p->method, periods[round % ARRAY_SIZE(periods)]);

	TEST_ASSERT(evicted >= RACE_PAGES, "Only %d pages were evicted in all", evicted);
	TEST_ASSERT(raced_batches || !aging_vm_has_stat(last_vm(mem), "unmap_batches"),
		    "No batch was unmapped while the guest ran");
}

static bool vmm_writes;
static u64 vmm_passes;
static long vmm_faults;

static void *run_vmm_writer(void *arg)
{
	struct aging_mem *mem = arg;
	struct rusage usage;
	u64 *word;
	int i;

	pin_self_to_cpu(writer_cpu);
	while (READ_ONCE(vmm_writes)) {
		for_each_page(mem, i) {
			if (!is_written(i, 32))
				continue;

			word = (u64 *)(mem->base + i * getpagesize());
			WRITE_ONCE(*word, READ_ONCE(*word) + 1);
			mem->pages[i].nr_writes++;
		}
		WRITE_ONCE(vmm_passes, vmm_passes + 1);
	}

	TEST_ASSERT(!getrusage(RUSAGE_THREAD, &usage), "getrusage() failed");
	vmm_faults += usage.ru_minflt + usage.ru_majflt;
	drain_this_cpu();
	return NULL;
}

static void wait_for_vmm_passes(u64 nr)
{
	nr += READ_ONCE(vmm_passes);
	while (READ_ONCE(vmm_passes) < nr)
		usleep(100);
}

/* Reclaim can defer the flush of the VMM's own PTEs until a batch has ended. */
static void test_vmm_race(const void *each)
{
	struct aging_mem *mem = prepare_race(&layouts[0]);
	int round, i, step = each ? 1 : RACE_PAGES, evicted = 0;
	pthread_t writer;

	for (round = 0; round < RACE_ROUNDS; round++) {
		aging_mem_deactivate(mem);
		vmm_writes = true;
		TEST_ASSERT(!pthread_create(&writer, NULL, run_vmm_writer, mem),
			    "pthread_create() failed");
		wait_for_vmm_passes(2);

		for (i = 0; i < RACE_PAGES; i += step)
			kvm_madvise(mem->base + i * getpagesize(), step * getpagesize(),
				    MADV_PAGEOUT);

		wait_for_vmm_passes(2);
		WRITE_ONCE(vmm_writes, false);
		pthread_join(writer, NULL);
		evicted += count_evicted(mem);
		aging_mem_verify(mem);
	}

	TEST_ASSERT(evicted >= RACE_PAGES, "Only %d pages were evicted in all", evicted);
	TEST_ASSERT(vmm_faults >= 2 * RACE_ROUNDS, "The writer took only %ld faults", vmm_faults);
}

static void require_batches(struct aging_vm *vm)
{
	AGING_REQUIRE(aging_vm_has_stat(vm, "unmap_batches"), "KVM does not count batches");
}

/* How often a folio of this size was split, as swap could not take it whole. */
static long nr_splits(int order)
{
	char path[128];

	snprintf(path, sizeof(path),
		 "/sys/kernel/mm/transparent_hugepage/hugepages-%dkB/stats/swpout_fallback",
		 getpagesize() / 1024 << order);
	return order ? knob_read(path) : 0;
}

static void test_batch(const void *arg)
{
	const struct params *p = arg;
	struct aging_mem *mem = create_mem(p->layout, IDLE_PAGES);
	struct aging_vm *vm = last_vm(mem);
	long splits = nr_splits(p->layout->order);
	u64 batches, pages;
	int evicted;

	require_batches(vm);
	aging_mem_cool(mem);
	if (p->method == CLASSIC)
		aging_set_features(0);

	evicted = evict(mem, p->method);
	AGING_REQUIRE(nr_splits(p->layout->order) == splits, "swap takes no large folios");
	batches = vm_get_stat(vm->vm, unmap_batches);
	pages = vm_get_stat(vm->vm, unmap_batch_pages) / (p->layout->many_slots ? 2 : 1);

	TEST_ASSERT(evicted >= IDLE_PAGES / 2 && pages >= evicted * 3 / 4 && pages <= IDLE_PAGES &&
		    pages >= batches * MIN_MEAN_BATCH,
		    "%d pages were evicted, and %lu batches had %lu", evicted, batches, pages);
	aging_mem_verify(mem);
}

/* A page that KVM has unmapped has lost its accessed bit, and so stays idle. */
static void test_gaps(const void *arg)
{
	struct aging_mem *mem = aging_mem_create(IDLE_PAGES, 0, false);
	struct aging_vm *vm = aging_mem_add_vm(mem, AGING_VM_PLAIN);
	int i;

	aging_require_swap();
	require_batches(vm);
	for_each_page(mem, i) {
		mem->pages[i].memcg = i % 2;
		mem->pages[i].hot = i % 2;
	}
	aging_mem_add_slot(mem, vm, 0, IDLE_PAGES, 0);
	aging_mem_start(mem);
	aging_mem_populate(mem);
	aging_mem_cool(mem);
	aging_flush_tlbs(mem);
	aging_touch_hot(mem);

	evict(mem, MGLRU);
	TEST_ASSERT(vm_get_stat(vm->vm, unmap_batches), "There was no batch");

	pages_update_idle(mem->pagemap, mem->nr_pages);
	for (i = 1; i < mem->nr_pages; i += 2)
		TEST_ASSERT(!mem->pages[i].evicted && !page_has_flag(mem->pagemap[i], KPF_IDLE),
			    "Page %d was unmapped with its neighbours", i);
}

static void test_dirty_log(const void *arg)
{
	struct aging_mem *mem = create_mem(&layouts[0], RACE_PAGES);
	unsigned long *log = bitmap_zalloc(RACE_PAGES);
	struct aging_vm *vm = last_vm(mem);
	int i;

	aging_vm_set_slot(vm, 0, KVM_MEM_LOG_DIRTY_PAGES);
	kvm_vm_get_dirty_log(vm->vm, AGING_FIRST_SLOT, log);
	aging_mem_verify(mem);

	TEST_ASSERT(evict(mem, PAGEOUT) >= RACE_PAGES / 2, "Too few pages were evicted");
	kvm_vm_get_dirty_log(vm->vm, AGING_FIRST_SLOT, log);
	for_each_page(mem, i)
		TEST_ASSERT(test_bit(i, log), "The dirty log misses page %d", i);
}

#ifdef __x86_64__
/* KVM writes kvmclock through a cached pfn, of a page that it does not pin. */
static void test_pfn_cache(const void *arg)
{
	struct aging_mem *mem = create_mem(&layouts[0], RACE_PAGES);
	size_t offset = RACE_PAGES / 2 * getpagesize() + 64;
	u32 *version = (u32 *)(mem->base + offset), before;
	struct aging_vm *vm = last_vm(mem);
	struct kvm_clock_data clock = {};

	vcpu_set_msr(vm->vcpus[0].vcpu, MSR_KVM_SYSTEM_TIME_NEW,
		     (whole_slot(vm)->gpa + offset) | KVM_MSR_ENABLED);
	aging_mem_verify(mem);
	before = READ_ONCE(*version);

	evict(mem, PAGEOUT);
	TEST_ASSERT(mem->pages[RACE_PAGES / 2].evicted, "The clock's page was not evicted");

	vm_ioctl(vm->vm, KVM_SET_CLOCK, &clock);
	aging_mem_verify(mem);
	TEST_ASSERT(READ_ONCE(*version) > before, "The clock was not updated");
}
#endif

int main(int argc, char *argv[])
{
	static struct params params[ARRAY_SIZE(layouts)][NR_METHODS];
	int l, m;

	/* The methods differ in mm and the layouts in KVM, but for shmem. */
	for (l = 0; l < ARRAY_SIZE(layouts); l++) {
		for (m = 0; m < (!l || layouts[l].shmem ? NR_METHODS : 1); m++) {
			params[l][m] = (struct params) { &layouts[l], m };
			aging_add_case(test_race, &params[l][m], "race/%s/%s",
				       layouts[l].name, method_names[m]);
			aging_add_case(test_batch, &params[l][m], "batch/%s/%s",
				       layouts[l].name, method_names[m]);
		}
	}
	aging_add_case(test_vmm_race, NULL, "race/vmm/all");
	aging_add_case(test_vmm_race, (void *)true, "race/vmm/each");
	aging_add_case(test_gaps, NULL, "gaps");
	aging_add_case(test_dirty_log, NULL, "dirty_log");
#ifdef __x86_64__
	aging_add_case(test_pfn_cache, NULL, "pfn_cache");
#endif
	aging_main(argc, argv);
}
