// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>

#include "aging_mem.h"

#define for_each_vm(mem, vm) \
	for (int __i = 0; __i < (mem)->nr_vms && (vm = (mem)->vms[__i]); __i++)

/* One way to reach a page. */
struct view {
	struct aging_vcpu *vcpu;
	gpa_t gpa;
};

#define MAX_VIEWS		32

static size_t page_size;
static void *drain_page;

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

void aging_mem_read_pagemap(struct aging_mem *mem)
{
	pagemap_read(mem->base, mem->nr_pages, mem->pagemap);
}

long aging_mem_referenced(struct aging_mem *mem)
{
	unsigned long start, end, base = (unsigned long)mem->base;
	FILE *smaps = fopen("/proc/self/smaps", "r");
	long kib, total = 0;
	bool ours = false;
	char line[256];

	TEST_ASSERT(smaps, "Failed to open smaps");
	while (fgets(line, sizeof(line), smaps)) {
		if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
			ours = end > base && start < base + (size_t)mem->nr_pages * getpagesize();
		else if (ours && sscanf(line, "Referenced: %ld", &kib) == 1)
			total += kib;
	}
	fclose(smaps);
	return total * 1024 / getpagesize();
}

/* MGLRU ignores folios that wait in a per-CPU batch.  MADV_COLD drains ours. */
static void drain_lru_batches(void)
{
	kvm_madvise(drain_page, page_size, MADV_COLD);
}

int aging_mem_nr_memcgs(struct aging_mem *mem)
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

static void init_process(void)
{
	page_size = getpagesize();
	AGING_REQUIRE(knob_exists("/proc/kpageflags"), "needs CONFIG_PROC_PAGE_MONITOR");
	AGING_REQUIRE(knob_exists(PAGE_IDLE_PATH), "needs CONFIG_IDLE_PAGE_TRACKING");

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
	mem->pagemap = calloc(nr_pages, sizeof(*mem->pagemap));
	TEST_ASSERT(mem->pages && mem->pagemap, "Out of memory");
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
	u64 *map = mem->pagemap;

	advise(mem, 0, mem->nr_pages, mem->shmem ? MADV_REMOVE : MADV_DONTNEED);

	for (memcg = aging_mem_nr_memcgs(mem) - 1; memcg >= 0; memcg--) {
		/* After an eviction, new folios would start in the oldest generation. */
		aging_age(memcg);

		for_each_folio(mem, i) {
			if (mem->pages[i].memcg == memcg)
				populate_folio(mem, i);
		}
	}

	aging_mem_read_pagemap(mem);
	for_each_folio(mem, i) {
		nr = folio_pages(mem, i);
		AGING_REQUIRE(nr == 1 || (page_has_flag(map[i], KPF_COMPOUND_HEAD) &&
					  page_has_flag(map[i + nr / 2], KPF_COMPOUND_TAIL)),
			      "got no folio of %d pages", nr);
	}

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
		knob_write("/proc/self/clear_refs", "4");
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

void aging_find_evicted(struct aging_mem *mem)
{
	int i;

	aging_mem_read_pagemap(mem);
	for_each_page(mem, i)
		mem->pages[i].evicted = !(mem->pagemap[i] & PAGEMAP_PRESENT);
}

void aging_mem_deactivate(struct aging_mem *mem)
{
	advise(mem, 0, mem->nr_pages, MADV_COLD);
	drain_lru_batches();
}

void aging_mem_cool(struct aging_mem *mem)
{
	drain_lru_batches();

	/* This clears accessed bits page by page, and so without the help of batching. */
	aging_mem_read_pagemap(mem);
	pages_mark_idle(mem->pagemap, mem->nr_pages);

	aging_mem_deactivate(mem);
}

/* The kernel's read would make a huge PMD young, so leave those out. */
void aging_mem_mark_accessed(struct aging_mem *mem)
{
	int i, table = aging_table_pages();
	int fd = open_path_or_exit("/proc/self/mem", O_RDONLY);
	char byte;

	aging_mem_read_pagemap(mem);
	for_each_folio(mem, i) {
		if ((mem->pagemap[i] & PAGEMAP_PRESENT) && folio_pages(mem, i) < table)
			TEST_ASSERT_EQ(pread(fd, &byte, 1, (unsigned long)page_addr(mem, i)), 1);
	}
	close(fd);
}
