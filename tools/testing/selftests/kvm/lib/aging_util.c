// SPDX-License-Identifier: GPL-2.0-only
#include <linux/kernel-page-flags.h>
#include <sys/mman.h>

#include "aging_util.h"
#include "cgroup_util.h"

#define PAGE_IDLE_PATH		"/sys/kernel/mm/page_idle/bitmap"

#define PAGEMAP_PRESENT		BIT_ULL(63)
#define PAGEMAP_PFN_MASK	(BIT_ULL(55) - 1)

/* Eviction leaves this many of the youngest generations alone. */
#define MIN_NR_GENS		2

#define for_each_page(mem, i) \
	for (i = 0; i < (mem)->nr_pages; i++)

#define for_each_folio(mem, i) \
	for (i = 0; i < (mem)->nr_pages; i += folio_pages(mem, i))

#define for_each_vm(mem, vm) \
	for (int __i = 0; __i < (mem)->nr_vms && (vm = (mem)->vms[__i]); __i++)

/* One way to reach a page. */
struct view {
	struct aging_vcpu *vcpu;
	gpa_t gpa;
};

#define MAX_VIEWS		32

static size_t page_size;
static int pagemap_fd, kpageflags_fd, page_idle_fd;
static void *drain_page;

static int folio_pages(struct aging_mem *mem, int i)
{
	return 1 << mem->pages[i].order;
}

static void *page_addr(struct aging_mem *mem, int i)
{
	return mem->base + i * page_size;
}

static u64 *last_word(struct aging_mem *mem, int i)
{
	return (u64 *)page_addr(mem, i + 1) - 1;
}

/* The first word of a page.  The last one holds ~i, and the rest is zero. */
static u64 stamp(struct aging_mem *mem, int i)
{
	return (u64)(i + 1) << 32 | mem->pages[i].nr_writes;
}

static void advise(struct aging_mem *mem, int first, int nr, int advice)
{
	kvm_madvise(page_addr(mem, first), nr * page_size, advice);
}

static u64 read_word(int fd, u64 index)
{
	u64 word;

	TEST_ASSERT(pread(fd, &word, sizeof(word), index * sizeof(word)) == sizeof(word),
		    "Failed to read word %lu of fd %d", index, fd);
	return word;
}

/* Returns a pagemap entry for each page, for the caller to free. */
static u64 *read_pagemap(struct aging_mem *mem)
{
	size_t size = mem->nr_pages * sizeof(u64);
	u64 *map = malloc(size);

	TEST_ASSERT(map, "Out of memory");
	TEST_ASSERT(pread(pagemap_fd, map, size, (u64)mem->base / page_size * sizeof(u64)) == size,
		    "Failed to read pagemap");
	return map;
}

static bool page_has_flag(u64 entry, int flag)
{
	return (entry & PAGEMAP_PRESENT) &&
	       (read_word(kpageflags_fd, entry & PAGEMAP_PFN_MASK) & BIT_ULL(flag));
}

/* MGLRU ignores folios that wait in a per-CPU batch.  MADV_COLD drains ours. */
static void drain_lru_batches(void)
{
	kvm_madvise(drain_page, page_size, MADV_COLD);
}

/* A memcg's aging and eviction see the accesses of its own processes only. */
static void enter_memcg(int memcg)
{
	static int current_memcg = -1;

	if (memcg != current_memcg)
		TEST_ASSERT(!cg_enter_current(aging_memcgs[memcg].path), "Failed to enter memcg");
	current_memcg = memcg;
}

static int nr_memcgs(struct aging_mem *mem)
{
	int i, last = 0;

	for_each_page(mem, i)
		last = max_t(int, last, mem->pages[i].memcg);
	return last + 1;
}

int aging_table_pages(void)
{
	if (thp_configured())
		return get_trans_hugepagesz() / getpagesize();

	return getpagesize() / sizeof(u64);
}

long aging_read_meminfo(const char *key)
{
	char buf[8192] = "\n", prefix[64], *line;

	TEST_ASSERT(read_text("/proc/meminfo", buf + 1, sizeof(buf) - 1) > 0,
		    "Failed to read /proc/meminfo");

	snprintf(prefix, sizeof(prefix), "\n%s:", key);
	line = strstr(buf, prefix);
	TEST_ASSERT(line, "No %s in /proc/meminfo", key);

	return atol(line + strlen(prefix)) * 1024;
}

void aging_require_swap(void)
{
	AGING_REQUIRE(aging_read_meminfo("SwapFree") >= 4096L * getpagesize(),
		      "needs 4096 pages of free swap");
}

static void init_process(void)
{
	page_size = getpagesize();
	pagemap_fd = open("/proc/self/pagemap", O_RDONLY);
	kpageflags_fd = open("/proc/kpageflags", O_RDONLY);
	page_idle_fd = open(PAGE_IDLE_PATH, O_RDWR);
	AGING_REQUIRE(pagemap_fd >= 0 && kpageflags_fd >= 0, "needs CONFIG_PROC_PAGE_MONITOR");
	AGING_REQUIRE(page_idle_fd >= 0, "needs CONFIG_IDLE_PAGE_TRACKING");

	drain_page = kvm_mmap(page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	pin_self_to_any_cpu();
}

struct aging_mem *aging_mem_create(int nr_pages, int lead, bool shmem)
{
	struct aging_mem *mem = calloc(1, sizeof(*mem));
	size_t table_size, head, size;
	char *area;

	if (!page_size)
		init_process();

	TEST_ASSERT(mem, "Out of memory");
	mem->pages = calloc(nr_pages, sizeof(*mem->pages));
	TEST_ASSERT(mem->pages, "Out of memory");
	mem->nr_pages = nr_pages;
	mem->shmem = shmem;
	mem->rng = new_kvm_random_state(1);

	table_size = aging_table_pages() * page_size;
	head = align_up(lead * page_size, table_size) - lead * page_size;
	size = head + (nr_pages + 1) * page_size;

	/* Leave room around the memory, so that it shares no table with other things. */
	area = kvm_mmap(size + 2 * table_size, PROT_NONE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	area = align_ptr_up(area, table_size);

	/* Start at a table boundary, as shmem aligns its folios by file offset. */
	TEST_ASSERT(mmap(area, size, PROT_READ | PROT_WRITE,
			 MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE |
			 (shmem ? MAP_SHARED : MAP_PRIVATE), -1, 0) == area, "mmap() failed");
	if (thp_configured())
		kvm_madvise(area, size, MADV_NOHUGEPAGE);
	mem->base = area + head;

	/*
	 * Populating splits the VMA, whose pieces merge again only if they
	 * share an anon_vma.  Get one now, by a fault on a spare page.
	 */
	WRITE_ONCE(*last_word(mem, nr_pages), 1);
	advise(mem, nr_pages, 1, shmem ? MADV_REMOVE : MADV_DONTNEED);

	return mem;
}

struct aging_vm *aging_mem_add_vm(struct aging_mem *mem, enum aging_vm_type type)
{
	TEST_ASSERT(mem->nr_vms < AGING_MAX_VMS, "Too many VMs");

	mem->vms[mem->nr_vms] = aging_vm_create(type);
	return mem->vms[mem->nr_vms++];
}

void aging_mem_add_slot(struct aging_mem *mem, struct aging_vm *vm, int first, int nr, int shift)
{
	gpa_t base = AGING_GPA_BASE + (u64)mem->base % (aging_table_pages() * page_size);

	TEST_ASSERT(first + nr <= mem->nr_pages, "Memslot ends past the memory");
	aging_vm_add_slot(vm, base + (first + shift) * page_size, page_addr(mem, first),
			  nr * page_size);
}

void aging_mem_start(struct aging_mem *mem)
{
	struct aging_vm *vm;

	for_each_vm(mem, vm)
		aging_vm_start(vm);
}

void aging_mem_split_vma(struct aging_mem *mem, int first, int nr)
{
	advise(mem, first, nr, MADV_DONTFORK);
}

static int find_views(struct aging_mem *mem, int i, struct view *views)
{
	struct aging_slot *slot;
	struct aging_vm *vm;
	int v, nr = 0;

	for_each_vm(mem, vm) {
		for (slot = vm->slots; slot < vm->slots + vm->nr_slots; slot++) {
			size_t offset = page_addr(mem, i) - slot->hva;

			for (v = 0; offset < slot->size && v < vm->nr_vcpus; v++) {
				TEST_ASSERT(nr < MAX_VIEWS, "Too many aliases");
				views[nr++] = (struct view) { &vm->vcpus[v], slot->gpa + offset };
			}
		}
	}
	return nr;
}

static void sync_vcpus(struct aging_mem *mem)
{
	struct aging_vm *vm;
	int v;

	for_each_vm(mem, vm) {
		for (v = 0; v < vm->nr_vcpus; v++)
			aging_vcpu_sync(&vm->vcpus[v]);
	}
}

/* Go view by view, so that each write is done before the next one checks it. */
static void write_through_all_views(struct aging_mem *mem)
{
	struct view views[MAX_VIEWS];
	bool more = true;
	int i, v, nr;

	for (v = 0; more; v++) {
		more = false;
		for_each_page(mem, i) {
			u64 old = stamp(mem, i);

			nr = find_views(mem, i, views);
			if (v >= nr)
				continue;

			mem->pages[i].nr_writes++;
			aging_vcpu_access(views[v].vcpu, views[v].gpa, old, stamp(mem, i));
			more |= v + 1 < nr;
		}
		sync_vcpus(mem);
	}
}

static void populate_folio(struct aging_mem *mem, int first)
{
	int i, nr = folio_pages(mem, first);

	/* All sizes are enabled, so a fault gets the largest that fits the VMA. */
	if (nr > 1) {
		AGING_REQUIRE(thp_configured(), "needs CONFIG_TRANSPARENT_HUGEPAGE");
		advise(mem, first, nr, MADV_HUGEPAGE);
	}

	for (i = first; i < first + nr; i++) {
		mem->pages[i].evicted = false;
		*(u64 *)page_addr(mem, i) = stamp(mem, i);
		*last_word(mem, i) = ~(u64)i;
	}

	if (nr > 1)
		advise(mem, first, nr, MADV_NOHUGEPAGE);
}

void aging_mem_populate(struct aging_mem *mem)
{
	int i, nr, memcg;
	u64 *map;

	advise(mem, 0, mem->nr_pages, mem->shmem ? MADV_REMOVE : MADV_DONTNEED);

	for (memcg = nr_memcgs(mem) - 1; memcg >= 0; memcg--) {
		/* After an eviction, new folios would start in the oldest generation. */
		aging_age(memcg);

		for_each_folio(mem, i) {
			if (mem->pages[i].memcg == memcg)
				populate_folio(mem, i);
		}
	}

	map = read_pagemap(mem);
	for_each_folio(mem, i) {
		nr = folio_pages(mem, i);
		AGING_REQUIRE(nr == 1 || (page_has_flag(map[i], KPF_COMPOUND_HEAD) &&
					  page_has_flag(map[i + nr / 2], KPF_COMPOUND_TAIL)),
			      "got no folio of %d pages", nr);
	}
	free(map);

	write_through_all_views(mem);
	drain_lru_batches();
}

void aging_mem_verify(struct aging_mem *mem)
{
	int i;

	write_through_all_views(mem);

	for_each_page(mem, i) {
		u64 *words = page_addr(mem, i);

		TEST_ASSERT(words[0] == stamp(mem, i) && *last_word(mem, i) == ~(u64)i,
			    "Page %d holds 0x%lx ... 0x%lx, expected 0x%lx ... 0x%lx",
			    i, words[0], *last_word(mem, i), stamp(mem, i), ~(u64)i);
		mem->pages[i].evicted = false;
	}
}

void aging_flush_tlbs(struct aging_mem *mem)
{
	struct aging_vm *vm;

	for_each_vm(mem, vm)
		aging_vm_flush_tlb(vm);

	/*
	 * Clearing soft-dirty bits flushes the whole process, even in a kernel
	 * that has none.  mprotect() won't do: on powerpc, it makes PTEs young.
	 */
	if (!mem->nr_vms)
		TEST_ASSERT(write_text("/proc/self/clear_refs", "4", 1) == 1,
			    "Failed to clear soft-dirty bits");
}

void aging_touch_hot(struct aging_mem *mem)
{
	struct view views[MAX_VIEWS], *view;
	int i, nr;

	for_each_page(mem, i) {
		if (!mem->pages[i].hot)
			continue;

		if (!mem->nr_vms) {
			TEST_ASSERT_EQ(READ_ONCE(*(u64 *)page_addr(mem, i)), stamp(mem, i));
			continue;
		}

		nr = find_views(mem, i, views);
		if (!nr) {
			mem->pages[i].hot = false;
			continue;
		}

		view = &views[kvm_random_u32(&mem->rng) % nr];
		aging_vcpu_access(view->vcpu, view->gpa, stamp(mem, i), stamp(mem, i));
	}
	sync_vcpus(mem);
}

void aging_age(int memcg)
{
	struct memcg_stats stats;

	enter_memcg(memcg);
	lru_gen_do_aging(&stats, aging_memcgs[memcg].name);
}

/* Evict all the anonymous memory and shmem that can go without more aging. */
void aging_evict(int memcg)
{
	struct memcg_stats stats;
	struct node_stats *node;
	char cmd[64];
	int len;

	enter_memcg(memcg);
	lru_gen_read_memcg_stats(&stats, aging_memcgs[memcg].name);

	for (node = stats.nodes; node < stats.nodes + stats.nr_nodes; node++) {
		len = snprintf(cmd, sizeof(cmd), "- %lu %d %d max", stats.memcg_id, node->node,
			       node->gens[node->nr_gens - 1].gen - MIN_NR_GENS);
		TEST_ASSERT(write_text(LRU_GEN_DEBUGFS, cmd, len) == len, "'%s' failed", cmd);
	}
}

void aging_find_evicted(struct aging_mem *mem)
{
	u64 *map = read_pagemap(mem);
	int i;

	for_each_page(mem, i)
		mem->pages[i].evicted = !(map[i] & PAGEMAP_PRESENT);
	free(map);
}

/* This clears accessed bits page by page, and so without the help of batching. */
static void mark_idle(struct aging_mem *mem)
{
	u64 *map = read_pagemap(mem);
	u64 pfn, word;
	int i;

	for_each_folio(mem, i) {
		if (!(map[i] & PAGEMAP_PRESENT))
			continue;

		pfn = map[i] & PAGEMAP_PFN_MASK;
		word = BIT_ULL(pfn % 64);

		/* The bitmap's last word, if partial, takes effect but counts as 0 bytes. */
		TEST_ASSERT(pwrite(page_idle_fd, &word, sizeof(word), pfn / 64 * sizeof(word)) >= 0,
			    "Failed to mark page %d idle", i);
	}
	free(map);
}

/* Reset the folios' flags and generations, but not KVM's accessed bits. */
static void forget_accesses(struct aging_mem *mem)
{
	advise(mem, 0, mem->nr_pages, MADV_COLD);
	drain_lru_batches();
}

void aging_mem_cool(struct aging_mem *mem)
{
	drain_lru_batches();
	mark_idle(mem);
	forget_accesses(mem);
}

bool aging_stats_begin(struct aging_mem *mem)
{
	int i;

	for (i = 0; i < mem->nr_vms; i++) {
		if (!aging_vm_read_stats(mem->vms[i], &mem->stats[i]))
			return false;
	}
	return true;
}

bool aging_stats_end(struct aging_mem *mem)
{
	struct aging_stats now, *s;
	bool locked;
	int i;

	for (i = 0; i < mem->nr_vms; i++) {
		if (!aging_vm_read_stats(mem->vms[i], &now))
			return false;

		s = &mem->stats[i];
		s->lockless = now.lockless - s->lockless;
		s->locked = now.locked - s->locked;
		s->pages = now.pages - s->pages;

		locked = aging_vm_needs_lock(mem->vms[i]);
		TEST_ASSERT(locked ? s->locked && !s->lockless : s->lockless && !s->locked,
			    "VM %d had %lu lockless and %lu locked requests, expected only %s ones",
			    i, s->lockless, s->locked, locked ? "locked" : "lockless");
		TEST_ASSERT(s->pages >= s->lockless + s->locked, "Fewer pages than requests");
	}
	return true;
}

static bool folio_is_hot(struct aging_mem *mem, int first)
{
	int i;

	for (i = first; i < first + folio_pages(mem, first); i++) {
		if (mem->pages[i].hot)
			return true;
	}
	return false;
}

static bool is_referenced(u64 entry)
{
	return page_has_flag(entry, KPF_REFERENCED);
}

static bool is_resident(u64 entry)
{
	return entry & PAGEMAP_PRESENT;
}

/* Reading the bitmap updates PG_idle, even in a last word that it cannot return. */
static bool is_not_idle(u64 entry)
{
	u64 word, pfn = entry & PAGEMAP_PFN_MASK;

	/* Each read checks 64 pages, so do not repeat it for those already found. */
	if (page_has_flag(entry, KPF_IDLE))
		TEST_ASSERT(pread(page_idle_fd, &word, sizeof(word), pfn / 64 * sizeof(word)) >= 0,
			    "Failed to read " PAGE_IDLE_PATH);

	return is_resident(entry) && !page_has_flag(entry, KPF_IDLE);
}

/*
 * Assert that @test holds for the hot folios of the first @nr_done memcgs, and
 * not for their other folios.  For all the remaining folios it must be @rest.
 */
static void expect(struct aging_mem *mem, bool (*test)(u64 entry), int nr_done, bool rest,
		   const char *what)
{
	u64 *map = read_pagemap(mem);
	int i, nr_wrong = 0;

	for_each_folio(mem, i) {
		struct aging_page *page = &mem->pages[i];
		bool hot = folio_is_hot(mem, i);
		bool want = page->memcg < nr_done ? hot : rest;

		if (page->evicted || test(map[i]) == want)
			continue;

		if (nr_wrong++ < 8)
			ksft_print_msg("%s folio at page %d (order %d, memcg %d) is%s %s\n",
				       hot ? "Hot" : "Cold", i, page->order, page->memcg,
				       want ? " not" : "", what);
	}
	free(map);

	TEST_ASSERT(!nr_wrong, "%d folios are wrong about being %s", nr_wrong, what);
}

/* Leave the accesses in KVM's page tables and nowhere else. */
static void touch_unnoticed(struct aging_mem *mem)
{
	int i;

	for_each_page(mem, i)
		mem->pages[i].hot &= !mem->pages[i].evicted;

	aging_flush_tlbs(mem);
	aging_touch_hot(mem);
	expect(mem, is_referenced, 0, false, "referenced by a fault");
}

/*
 * The walk sets PG_referenced the first time that it finds a folio young.
 * Aging clears it again in the oldest generation, so the folios have to be kept
 * out of there, by moving them up after each pass.
 */
void aging_check_walk(struct aging_mem *mem)
{
	int memcg, nr = nr_memcgs(mem);

	touch_unnoticed(mem);

	/* One memcg's walk must leave the accessed bits of the next one's pages. */
	aging_stats_begin(mem);
	for (memcg = 0; memcg < nr; memcg++) {
		aging_age(memcg);
		expect(mem, is_referenced, memcg + 1, false, "young");
	}
	aging_stats_end(mem);

	/* The walk must have cleared every bit that it used. */
	forget_accesses(mem);
	for (memcg = nr - 1; memcg >= 0; memcg--)
		aging_age(memcg);
	expect(mem, is_referenced, 0, false, "young for a second time");

	forget_accesses(mem);
}

void aging_check_eviction(struct aging_mem *mem)
{
	int i, memcg, nr = nr_memcgs(mem);
	bool partial = false;

	/* Make all folios old enough to go, while there is nothing for a walk to find. */
	for (memcg = nr - 1; memcg >= 0; memcg--)
		aging_age(memcg);

	touch_unnoticed(mem);

	aging_stats_begin(mem);
	for (memcg = 0; memcg < nr; memcg++) {
		aging_evict(memcg);
		expect(mem, is_resident, memcg + 1, true, "resident");
	}
	aging_stats_end(mem);
	aging_find_evicted(mem);

	/*
	 * Look-around can promote a large folio that it sees only a part of,
	 * unless the folios are alike and fit its window.  Otherwise no
	 * accessed bit is left, as the next check will prove.
	 */
	for_each_folio(mem, i)
		partial |= mem->pages[i].order != mem->pages[0].order || mem->pages[i].order > 4;
	if (partial)
		aging_mem_cool(mem);
	else
		forget_accesses(mem);
}

void aging_expect_accessed(struct aging_mem *mem)
{
	expect(mem, is_not_idle, AGING_NR_MEMCGS, false, "accessed");
}

void aging_check_idle(struct aging_mem *mem)
{
	touch_unnoticed(mem);

	aging_stats_begin(mem);
	aging_expect_accessed(mem);
	aging_stats_end(mem);

	aging_mem_cool(mem);
}
