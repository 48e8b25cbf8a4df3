// SPDX-License-Identifier: GPL-2.0-only
/*
 * One VMM of a stress run. One thread has the guest check and rewrite its
 * pages, while another changes the memory and the memslots under it.
 *
 * The memory is a few regions of one page table and one memslot each. A partner
 * that takes pages away from the guest locks their region, and the guest goes on
 * in the others. No other partner takes a lock.
 */
#include <fcntl.h>
#include <linux/bitmap.h>
#include <linux/mempolicy.h>
#include <linux/mman.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "aging_vm.h"
#include "cgroup_util.h"
#include "../../lib/async.h"
#include "../../lib/huge.h"
#include "../../lib/knob.h"
#include "../../lib/scenario.h"
#include "race.h"
#include "ucall_common.h"

#ifdef __powerpc64__
#include "hpt.h"
#endif

/* Clear of the memslots that aging_vm_add_slot() makes. */
#define FIRST_SLOT	100

/* The guest maps only the start of a host page that is larger than its own. */
#define GUEST_WORDS	(4096 / sizeof(u64))

#define MAX_STEPS	40
#define COLLAPSE_TRIES	4
#define WATCH_TRIES	3
#define WATCH_POLLS	100

/* The kernel calls memory short after 64 page-ins within a second. This holds one such batch. */
#define SHORTAGE_PAGES	128

enum { ANON, HUGE, SHMEM, MERGEABLE };

struct region {
	pthread_mutex_t lock;
	char *hva;
	bool moved;
	bool logging;
	bool huge;		/* it asks for a huge page */
	atomic_bool sweep;	/* the guest is to read the pages that it does not use, too */

	/* A page holds its value in two words, and is zero otherwise. */
	u64 values[RACE_MAX_PAGES];
	/* Written since the dirty log was last read. */
	bool dirty[RACE_MAX_PAGES];
};

static struct region regions[RACE_NR_REGIONS];
static struct kvm_random_state rng;
static struct aging_vm *vm;
static atomic_bool stop_guest;
static bool on_hpt;
static char *spare;
static int memfd;

static gpa_t region_gpa(struct region *r, bool moved)
{
	return AGING_GPA_BASE + (2 * (r - regions) + moved) * race->region_size;
}

/* Pages that KSM is to merge must have their second word in the same place. */
static int second_word(struct region *r, int page)
{
	return 1 + (r == &regions[MERGEABLE] ? 0 : page * 67 % (GUEST_WORDS - 1));
}

static void queue_access(struct aging_vcpu *vcpu, struct region *r, int page, u64 value)
{
	gpa_t gpa = region_gpa(r, r->moved) + race_page_offset(page);
	u64 old = r->values[page];

	aging_vcpu_access(vcpu, gpa, old, value);
	aging_vcpu_access(vcpu, gpa + second_word(r, page) * sizeof(u64), -old, -value);

	r->values[page] = value;
	r->dirty[page] |= value != old;
}

/* Run the queue, which must only read: the caller's sync runs it once more. */
static void run_without_memory(struct kvm_vcpu *vcpu, int nth)
{
	struct ucall uc;
	int ret, error;
	bool failed;

	/* Not _vcpu_run(), whose check of the exit allocates too. */
	knob_fail_nth(nth);
	ret = TEMP_FAILURE_RETRY(__vcpu_run(vcpu));
	error = errno;
	failed = knob_failed();
	race_count(RACE_FAILED_ALLOC, failed);

	TEST_ASSERT(!ret || (failed && (error == ENOMEM || error == EFAULT)),
		    "KVM_RUN failed with error %d", error);
	if (ret)
		vcpu_run(vcpu);
	assert_on_unhandled_exception(vcpu);
	if (get_ucall(vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
}

/* These are never written, so they hold zeroes. */
static void queue_sweep(struct aging_vcpu *vcpu, struct region *r)
{
	size_t offset, end = race_page_offset(race->nr_pages / 2);

	for (offset = race->nr_pages / 2 * race->page_size; offset < end; offset += race->page_size)
		aging_vcpu_access(vcpu, region_gpa(r, r->moved) + offset, 0, 0);
}

static void exercise(struct region *r, struct kvm_random_state *state, bool may_fail)
{
	struct aging_vcpu *vcpu = &vm->vcpus[race_random(state, vm->nr_vcpus)];
	int page, nr = 0, stride = 1 + race_random(state, 3);
	bool fail = may_fail && !race_random(state, 8);
	u64 value;

	if (atomic_exchange(&r->sweep, false))
		queue_sweep(vcpu, r);

	for (page = race_random(state, stride); page < race->nr_pages; page += stride, nr++) {
		value = r->values[page];

		/* KSM wants pages that are alike, and that stay the same for a while. */
		if (r == &regions[MERGEABLE] && !fail && (!value || !race_random(state, 32)))
			value = 1 + race_random(state, 2);
		else if (r != &regions[MERGEABLE] && !fail && race_random(state, 2))
			value = kvm_random_u64(state);

		queue_access(vcpu, r, page, value);
	}

	if (fail)
		run_without_memory(vcpu->vcpu, 1 + race_random(state, 8));
	aging_vcpu_sync(vcpu);
	race_count(RACE_GUEST_CHECK, nr);
}

static void *run_guest(void *seed)
{
	struct kvm_random_state state = new_kvm_random_state((unsigned long)seed);
	bool may_fail = race->wanted[RACE_FAILED_ALLOC] && vm->type == AGING_VM_PLAIN;
	struct region *r;

	while (!stop_guest) {
		r = &regions[race_random(&state, RACE_NR_REGIONS)];
		pthread_mutex_lock(&r->lock);
		exercise(r, &state, may_fail);
		pthread_mutex_unlock(&r->lock);
	}
	return NULL;
}

/* The guest checks two words of a page. This checks all of it. */
static void check_page(struct region *r, int page)
{
	u64 *words = (u64 *)(r->hva + race_page_offset(page));
	int i, second = second_word(r, page);
	u64 want;

	for (i = 0; i < race->page_size / sizeof(u64); i++) {
		want = !i ? r->values[page] : i == second ? -r->values[page] : 0;
		TEST_ASSERT(words[i] == want, "Read 0x%lx in word %d of page %d, expected 0x%lx",
			    words[i], i, page, want);
	}
}

static struct region *any_region(void)
{
	return &regions[race_random(&rng, RACE_NR_REGIONS)];
}

static struct region *lock(struct region *r)
{
	pthread_mutex_lock(&r->lock);
	return r;
}

static void unlock(struct region *r)
{
	pthread_mutex_unlock(&r->lock);
}

/* Give the guest a chance to map what a partner has just changed. */
static void pause_briefly(void)
{
	usleep(race_random(&rng, 20 * 1000));
}

static void set_slot(struct region *r, size_t size)
{
	vm_set_user_memory_region(vm->vm, FIRST_SLOT + (r - regions),
				  r->logging ? KVM_MEM_LOG_DIRTY_PAGES : 0,
				  region_gpa(r, r->moved), size, r->hva);
}

static void replace_slot(void)
{
	struct region *r = lock(any_region());

	set_slot(r, 0);
	race_count(RACE_SLOT_DELETE, 1);
	set_slot(r, race->region_size);
	race_count(RACE_SLOT_ADD, 1);
	unlock(r);
}

static void move_slot(void)
{
	struct region *r;

	/* An HPTE that was made where no memslot was stays one for MMIO. */
	if (on_hpt)
		return;

	r = lock(any_region());
	r->moved = !r->moved;
	set_slot(r, race->region_size);
	race_count(RACE_SLOT_MOVE, 1);
	unlock(r);
}

/* A write that the log misses means that aging undid a write-protection. */
static void read_dirty_log(struct region *r, bool check)
{
	unsigned long *log = bitmap_zalloc(race->region_size / race->page_size);
	int page;

	lock(r);
	kvm_vm_get_dirty_log(vm->vm, FIRST_SLOT + (r - regions), log);
	for (page = 0; page < race->nr_pages; page++) {
		TEST_ASSERT(!check || !r->dirty[page] ||
			    test_bit(race_page_offset(page) / race->page_size, log),
			    "The dirty log misses page %d of region %td", page, r - regions);
		r->dirty[page] = false;
	}
	unlock(r);
	free(log);
}

/* On the huge region, KVM also splits its huge pages and then collapses them. */
static void log_dirty_pages(void)
{
	struct region *r = race_random(&rng, 2) ? &regions[HUGE] : any_region();
	int i;

	r->logging = true;
	set_slot(r, race->region_size);
	race_count(RACE_DIRTY_LOG_ON, 1);

	for (i = 0; i < 3; i++) {
		read_dirty_log(r, i && DIRTY_LOG_IS_EXACT);
		pause_briefly();
	}

	r->logging = false;
	set_slot(r, race->region_size);
	race_count(RACE_DIRTY_LOG_OFF, 1);
}

/* Reclaim and its writes to a disk make this fail. So only the first try races with them. */
static bool make_huge(struct region *r)
{
	int i, err = madvise(r->hva, race->region_size, MADV_COLLAPSE);

	race->pause_reclaim++;
	for (i = 1; err && i < COLLAPSE_TRIES; i++) {
		usleep(10 * 1000);
		err = madvise(r->hva, race->region_size, MADV_COLLAPSE);
	}
	race->pause_reclaim--;
	return !err;
}

static void collapse(void)
{
	long before = knob_vmstat("thp_collapse_alloc");

	if (make_huge(&regions[HUGE]))
		race_count(RACE_COLLAPSE, knob_vmstat("thp_collapse_alloc") > before);
}

/* MADV_COLD splits a huge page that it covers only a part of. */
static void split(void)
{
	long before = knob_vmstat("thp_split_page");

	kvm_madvise(regions[HUGE].hva, race->page_size, MADV_COLD);
	race_count(RACE_SPLIT, knob_vmstat("thp_split_page") > before);
}

static void collapse_and_split(void)
{
	collapse();
	pause_briefly();
	split();
	pause_briefly();
	collapse();
}

/* Give up once the huge page is gone. */
static bool wait_for_state(struct region *r, enum huge_state wanted)
{
	enum huge_state state = huge_state_of(r->hva);
	int i;

	for (i = 0; i < WATCH_POLLS && state != wanted && state != HUGE_SPLIT; i++) {
		usleep(10 * 1000);
		state = huge_state_of(r->hva);
	}
	return state == wanted;
}

/* Return one of the regions that ask for a huge page, or NULL if it cannot get one now. */
static struct region *collapse_any(void)
{
	struct region *r = &regions[HUGE];

	if (regions[SHMEM].huge && race_random(&rng, 2))
		r = &regions[SHMEM];

	return make_huge(r) ? r : NULL;
}

/*
 * Even if memory is short, the kernel is in no hurry to watch a VM's huge pages
 * a second time. So each try brings a new VM, which has no vCPU, on the same
 * memory. It is closed at the next try.
 */
static struct region *try_watch(void)
{
	static struct kvm_vm *onlooker;
	struct region *r;

	if (onlooker)
		kvm_vm_free(onlooker);
	onlooker = NULL;

	r = collapse_any();
	if (!r)
		return NULL;

	onlooker = vm_create_barebones();
	vm_set_user_memory_region(onlooker, 0, 0, 0, race->region_size, r->hva);
	return wait_for_state(r, HUGE_WATCHED) ? r : NULL;
}

/* On a slow host, the guest pages in too rarely for the kernel to watch anything. */
static void cause_shortage(void)
{
	size_t size = SHORTAGE_PAGES * race->page_size;
	char *mem = kvm_mmap(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	memset(mem, 1, size);
	kvm_madvise(mem, size, MADV_PAGEOUT);
	kvm_madvise(mem, size, MADV_POPULATE_READ);
	kvm_munmap(mem, size);
}

/* Reclaim often takes a new huge page before it is watched, so it pauses after the first try. */
static struct region *start_watch(void)
{
	struct region *r = try_watch();
	int i;

	if (!r)
		cause_shortage();

	race->pause_reclaim++;
	for (i = 1; i < WATCH_TRIES && !r && !race->stop; i++)
		r = try_watch();
	race->pause_reclaim--;

	race_count(RACE_WATCH, !!r);
	return r;
}

/* The next partners meet the watch. */
static void be_watched(void)
{
	start_watch();
}

/* This can take many seconds. The guest holds the lock until it has read the last page. */
static void sweep(struct region *r)
{
	r->sweep = true;
	while (r->sweep)
		usleep(10 * 1000);
	lock(r);
	unlock(r);
}

static void be_kept(void)
{
	struct region *r;
	int i;

	race->keep_batching++;
	r = start_watch();
	if (r) {
		race->pause_reclaim++;
		/* NUMA balancing drops accessed bits that the watch has not read yet. */
		for (i = 0; i < WATCH_TRIES && huge_state_of(r->hva) == HUGE_WATCHED; i++) {
			sweep(r);
			wait_for_state(r, HUGE_MAPPED);
		}
		race->pause_reclaim--;
	}
	race->keep_batching--;
}

static void be_split(void)
{
	struct region *r;

	race->keep_batching++;
	r = start_watch();
	if (r)
		wait_for_state(r, HUGE_SPLIT);
	race->keep_batching--;
}

/* The watch lasts until this partner's next turn, or the VMM's end. */
static void watch_by_file(void)
{
	static int fd = -1;
	struct region *r;

	if (fd >= 0)
		close(fd);
	fd = open_path_or_exit(HUGE_WATCH_PATH, O_WRONLY);

	r = collapse_any();
	if (!r)
		return;

	huge_watch(fd, r->hva);
	race_count(RACE_KPAGEWATCH, huge_state_of(r->hva) == HUGE_WATCHED);
}

/* Half of the discards take a whole region, which lets KVM free its table. */
static void discard(struct region *r, bool punch)
{
	int first = 0, last = race->nr_pages - 1;
	size_t offset, size;

	if (race_random(&rng, 2)) {
		first = race_random(&rng, race->nr_pages);
		last = first + race_random(&rng, race->nr_pages - first);
	}
	offset = race_page_offset(first);
	size = race_page_offset(last) + race->page_size - offset;

	lock(r);
	if (punch)
		kvm_fallocate(memfd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
	else
		kvm_madvise(r->hva + offset, size, MADV_DONTNEED);

	/* A shared mapping gets its contents back from the file. */
	if (punch || r != &regions[SHMEM])
		memset(&r->values[first], 0, (last + 1 - first) * sizeof(*r->values));
	unlock(r);

	race_count(punch ? RACE_PUNCH_HOLE : RACE_DONTNEED, 1);
}

static void dontneed(void)
{
	discard(any_region(), false);
}

static void punch_hole(void)
{
	discard(&regions[SHMEM], true);
}

/* MREMAP_DONTUNMAP leaves no gap for another thread's mmap() to take. */
static void move_mapping(char *from, char *to)
{
	TEST_ASSERT(mremap(from, race->region_size, race->region_size,
			   MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == to,
		    "mremap() failed");
}

static void remap(void)
{
	struct region *r = lock(any_region());

	move_mapping(r->hva, spare);
	move_mapping(spare, r->hva);
	race_count(RACE_MREMAP, 1);
	unlock(r);
}

static void migrate(void)
{
	int page, was[RACE_MAX_PAGES], nodes[RACE_MAX_PAGES], now[RACE_MAX_PAGES];
	struct region *r = any_region();
	void *pages[RACE_MAX_PAGES];
	int node = race_random(&rng, 2);

	for (page = 0; page < race->nr_pages; page++) {
		pages[page] = r->hva + race_page_offset(page);
		nodes[page] = node;
		now[page] = -1;
	}

	TEST_ASSERT(!syscall(__NR_move_pages, 0, race->nr_pages, pages, NULL, was, 0) &&
		    syscall(__NR_move_pages, 0, race->nr_pages, pages, nodes, now,
			    MPOL_MF_MOVE_ALL) >= 0, "move_pages() failed");

	for (page = 0; page < race->nr_pages; page++)
		race_count(RACE_MIGRATE, was[page] == !node && now[page] == node);
}

static void switch_mmu(void)
{
#ifdef __powerpc64__
	int i;

	if (vm->type != AGING_VM_PLAIN)
		return;

	/* With every region locked, no vCPU is running. */
	for (i = 0; i < RACE_NR_REGIONS; i++)
		lock(&regions[i]);

	on_hpt = !on_hpt;
	if (on_hpt)
		vm_switch_to_hpt(vm->vm);
	else
		vm_switch_to_radix(vm->vm);
	race_count(RACE_MMU_SWITCH, 1);

	for (i = 0; i < RACE_NR_REGIONS; i++)
		unlock(&regions[i]);
#endif
}

/* A partner that does two things runs if either is wanted. */
static const struct {
	enum race_event event;
	void (*run)(void);
} partners[] = {
	{ RACE_SLOT_ADD, replace_slot },
	{ RACE_SLOT_DELETE, replace_slot },
	{ RACE_SLOT_MOVE, move_slot },
	{ RACE_DIRTY_LOG_ON, log_dirty_pages },
	{ RACE_DIRTY_LOG_OFF, log_dirty_pages },
	{ RACE_COLLAPSE, collapse_and_split },
	{ RACE_SPLIT, collapse_and_split },
	{ RACE_WATCH, be_watched },
	{ RACE_WATCH_KEEP, be_kept },
	{ RACE_WATCH_SPLIT, be_split },
	{ RACE_KPAGEWATCH, watch_by_file },
	{ RACE_DONTNEED, dontneed },
	{ RACE_PUNCH_HOLE, punch_hole },
	{ RACE_MREMAP, remap },
	{ RACE_MIGRATE, migrate },
	{ RACE_MMU_SWITCH, switch_mmu },
};

static void run_a_partner(void)
{
	int i, wanted[ARRAY_SIZE(partners)], nr = 0;
	bool late_only = race->overtime && race_random(&rng, 2);
	enum race_event event;

	for (i = 0; i < ARRAY_SIZE(partners); i++) {
		event = partners[i].event;
		if (race->wanted[event] && !(late_only && race->counts[event]))
			wanted[nr++] = i;
	}
	if (nr)
		partners[wanted[race_random(&rng, nr)]].run();
}

/* These memslots only make the guest map the pages in use, and do not stay. */
static void map_in_guest(struct region *r, bool moved)
{
	size_t size = race->nr_pages / 2 * race->page_size;
	size_t tail = race_page_offset(race->nr_pages / 2);

	if (r->huge) {
		aging_vm_add_slot(vm, region_gpa(r, moved), r->hva, race->region_size);
		return;
	}

	aging_vm_add_slot(vm, region_gpa(r, moved), r->hva, size);
	aging_vm_add_slot(vm, region_gpa(r, moved) + tail, r->hva + tail, size);
}

static void create_vmm(bool nested, bool huge_shmem)
{
	size_t size = race->region_size;
	struct region *r;
	int i, fd;

	vm = aging_vm_create(nested ? AGING_VM_NESTED : AGING_VM_PLAIN);
	async_faults_allow(vm->vcpus[0].vcpu);

	/* Spend the run on the regions, not on the guest's code and page tables. */
	TEST_ASSERT(!mlockall(MCL_CURRENT | MCL_ONFAULT), "mlockall() failed");

	memfd = kvm_memfd_alloc(size, false);
	spare = race->regions + RACE_NR_REGIONS * size;

	for (i = 0; i < RACE_NR_REGIONS; i++) {
		r = &regions[i];
		r->hva = race->regions + i * size;
		r->huge = i == HUGE || (i == SHMEM && huge_shmem);
		pthread_mutex_init(&r->lock, NULL);

		fd = i == SHMEM ? memfd : -1;
		TEST_ASSERT(mmap(r->hva, size, PROT_READ | PROT_WRITE,
				 MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED),
				 fd, 0) == r->hva, "mmap() failed");
		if (thp_configured())
			kvm_madvise(r->hva, size, r->huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);

		map_in_guest(r, false);
		map_in_guest(r, true);
	}
	if (race->wanted[RACE_KSM])
		kvm_madvise(regions[MERGEABLE].hva, size, MADV_MERGEABLE);

	aging_vm_start(vm);
	for (i = 0; i < vm->nr_slots; i++)
		aging_vm_delete_slot(vm, i);
	for (i = 0; i < RACE_NR_REGIONS; i++)
		set_slot(&regions[i], size);
}

void race_run_vmm(struct race_vmm *vmm, u32 seed, unsigned int serial)
{
	bool nested = race->wanted[RACE_NESTED] && serial % 3 == 1;
	bool killed = race->wanted[RACE_VM_KILL] && (serial % 2 || !race->wanted[RACE_VM_CLOSE]);
	struct aging_stats stats = {};
	pthread_t guest;
	struct region *r;
	int steps, page;

	rng = new_kvm_random_state(seed);
	TEST_ASSERT(!cg_enter_current(race->memcg), "Cannot enter %s", race->memcg);
	create_vmm(nested, race_watches() && serial % 4 >= 2);

	for (r = regions; r < regions + RACE_NR_REGIONS; r++)
		exercise(r, &rng, false);
	race_count(RACE_NESTED, nested);
	vmm->running = true;

	TEST_ASSERT(!pthread_create(&guest, NULL, run_guest,
				    (void *)(unsigned long)race_new_seed(&rng)),
		    "pthread_create() failed");

	for (steps = 4 + race_random(&rng, MAX_STEPS); steps && !race->stop; steps--) {
		run_a_partner();
		pause_briefly();

		r = lock(any_region());
		check_page(r, race_random(&rng, race->nr_pages));
		unlock(r);
	}

	aging_vm_read_stats(vm, &stats);
	race_count(RACE_KVM_AGING, stats.lockless + stats.locked);

	if (killed) {
		vmm->ripe = true;
		for (;;)
			pause();
	}

	stop_guest = true;
	pthread_join(guest, NULL);

	/* The regions stay mapped, and go on being aged and reclaimed. */
	aging_vm_free(vm);
	race_count(RACE_VM_CLOSE, 1);

	for (r = regions; r < regions + RACE_NR_REGIONS; r++) {
		for (page = 0; page < race->nr_pages; page++)
			check_page(r, page);
	}
}
