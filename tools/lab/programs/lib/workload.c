// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory that is measured: one range, alone in a memcg, whose owner is a
 * KVM guest or the process itself. Both owners run the same code on it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "fp.h"
#include "host.h"
#include "knob.h"
#include "lru_gen_util.h"
#include "processor.h"
#include "ucall_common.h"
#include "workload.h"

#ifdef __powerpc64__
#include "hpt.h"
#include "nested.h"
#endif

struct touch_request {
	char *mem;
	size_t nr_pages;
	size_t page_size;
	size_t folio_pages;
	size_t period;
};

static struct touch_request request;
static char cgroup_root[PATH_MAX];

static const char * const owner_names[] = {
	[OWNER_GUEST]		= "guest",
	[OWNER_PROCESS]		= "process",
	[OWNER_HPT_GUEST]	= "hpt",
	[OWNER_NESTED_GUEST]	= "nested",
};

const char workload_usage[] =
	"  -o OWNER  guest (default) or process; on powerpc also hpt or nested\n"
	"  -t        back the memory with transparent huge pages\n"
	"  -n PAGES  size of the memory, in base pages\n"
	"  -e MASK   set /sys/kernel/mm/lru_gen/enabled for this run\n"
	"  -l 0|1    set kvm.lockless_aging for this run\n";

int __workload_parse_name(const char *what, const char *name, const char * const *names, int count)
{
	int i;

	for (i = 0; i < count; i++) {
		if (!strcmp(name, names[i]))
			return i;
	}

	fprintf(stderr, "unknown %s '%s'\n", what, name);
	exit(KSFT_FAIL);
}

bool workload_parse_option(struct workload *w, int opt, const char *arg)
{
	switch (opt) {
	case 'e':
		TEST_REQUIRE(knob_exists(LRU_GEN_ENABLED_PATH));
		knob_set(LRU_GEN_ENABLED_PATH, arg);
		return true;
	case 'l':
		TEST_REQUIRE(knob_exists(KNOB_LOCKLESS_AGING));
		knob_set(KNOB_LOCKLESS_AGING, arg);
		return true;
	case 'n':
		w->nr_pages = atoi_positive("The number of pages", arg);
		return true;
	case 'o':
		w->owner = workload_parse_name("owner", arg, owner_names);
		return true;
	case 't':
		w->thp = true;
		return true;
	default:
		return false;
	}
}

static u64 page_tag(size_t page)
{
	return (page + 1) * 0x9e3779b97f4a7c15ULL;
}

static void touch_pages(void)
{
	struct touch_request r = request;
	size_t folio, page;

	for (folio = 0; folio < r.nr_pages; folio += r.period * r.folio_pages) {
		for (page = folio; page < folio + r.folio_pages; page++) {
			struct page_head *head = (void *)(r.mem + page * r.page_size);

			WRITE_ONCE(head->nr_touches, head->nr_touches + 1);
		}
	}
}

static void guest_touch_pages(void)
{
	for (;;) {
		touch_pages();
		GUEST_SYNC(0);
	}
}

static void convert_guest(struct workload *w)
{
#ifdef __powerpc64__
	if (w->owner == OWNER_HPT_GUEST) {
		TEST_REQUIRE(kvm_has_hpt());
		vm_switch_to_hpt(w->vm);
	} else if (w->owner == OWNER_NESTED_GUEST) {
		TEST_REQUIRE(kvm_has_nested_hv());
		vm_enable_nested(w->vm);
		vcpu_move_to_l2(w->vcpu);
	}
#else
	__TEST_REQUIRE(w->owner == OWNER_GUEST, "Only powerpc has the owner '%s'",
		       owner_names[w->owner]);
#endif
}

static char *create_guest(struct workload *w, size_t size)
{
	u64 guest_pages = size / vm_guest_mode_params[VM_MODE_DEFAULT].page_size;

	w->vm = __vm_create_with_one_vcpu(&w->vcpu, guest_pages,
					  w->guest_code ?: guest_touch_pages);

	/* The THP source aligns the range. The caller's madvise() decides. */
	vm_userspace_mem_region_add(w->vm,
				    thp_configured() ? VM_MEM_SRC_ANONYMOUS_THP :
						       VM_MEM_SRC_ANONYMOUS,
				    WORKLOAD_GUEST_ADDR, WORKLOAD_SLOT, guest_pages, 0);
	virt_map(w->vm, WORKLOAD_GUEST_ADDR, WORKLOAD_GUEST_ADDR, guest_pages);
	convert_guest(w);

	return addr_gpa2hva(w->vm, WORKLOAD_GUEST_ADDR);
}

static char *create_plain(size_t size, size_t align)
{
	return align_ptr_up(kvm_mmap(size + align, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1), align);
}

static void enter_memcg(struct workload *w)
{
	__TEST_REQUIRE(!cg_find_unified_root(cgroup_root, sizeof(cgroup_root), NULL),
		       "cgroup2 is not mounted");

	w->memcg = cg_name_indexed(cgroup_root, "workload", w->leader ?: getpid());
	TEST_ASSERT(!cg_write(cgroup_root, "cgroup.subtree_control", "+memory") &&
		    (w->leader || !cg_create(w->memcg)) && !cg_enter_current(w->memcg),
		    "Cannot enter %s", w->memcg);
}

/* memory.stat lags behind, so count the huge mappings themselves. */
size_t workload_thp_bytes(void)
{
	return (knob_read_key("/proc/self/smaps_rollup", "AnonHugePages:") +
		knob_read_key("/proc/self/smaps_rollup", "ShmemPmdMapped:")) * 1024;
}

/* Create the owner and map the memory, but touch none of it and enter no memcg. */
void workload_map(struct workload *w)
{
	size_t thp_size = thp_configured() ? get_trans_hugepagesz() : getpagesize();
	size_t size;

	__TEST_REQUIRE(!w->thp || thp_configured(), "This host has no transparent huge pages");

	w->page_size = getpagesize();
	w->folio_pages = w->thp ? thp_size / w->page_size : 1;
	size = w->nr_pages * w->page_size;
	TEST_ASSERT(!(w->nr_pages % w->folio_pages), "The memory must be a multiple of %zu pages",
		    w->folio_pages);

	if (w->owner == OWNER_PROCESS)
		w->mem = create_plain(size, thp_size);
	else
		w->mem = create_guest(w, size);
	if (w->fd)
		TEST_ASSERT(mmap(w->mem, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
				 w->fd, 0) == w->mem, "Cannot map the file");
	if (thp_configured())
		kvm_madvise(w->mem, size, w->thp ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

/*
 * Create the owner and populate the memory in the host. A guest has not run
 * yet, so its first touch of a page is a fault in KVM's MMU and no more.
 */
void workload_create(struct workload *w)
{
	size_t size = w->nr_pages * getpagesize(), page;

	workload_map(w);

	/* Only now, so that the guest's code and tables are never evicted. */
	enter_memcg(w);

	for (page = 0; page < w->nr_pages; page++)
		page_head(w, page)->tag = page_tag(page);

	/* For its side effect: the last few folios leave this CPU's LRU batch. */
	kvm_madvise(w->mem, size, MADV_WILLNEED);

	TEST_ASSERT(workload_thp_bytes() == (w->thp ? size : 0),
		    "%zu of %zu bytes are in huge pages", workload_thp_bytes(), size);
}

/* Check that no page and no write was lost, then free everything. */
void workload_destroy(struct workload *w)
{
	u64 nr_touches = 0;
	size_t page;

	for (page = 0; page < w->nr_pages; page++) {
		TEST_ASSERT(page_head(w, page)->tag == page_tag(page),
			    "Page %zu lost its contents", page);
		nr_touches += page_head(w, page)->nr_touches;
	}
	TEST_ASSERT_EQ(nr_touches, w->nr_touches);

	if (w->vm)
		kvm_vm_free(w->vm);
	else
		kvm_munmap(w->mem, w->nr_pages * w->page_size);

	TEST_ASSERT(!cg_enter_current(cgroup_root) && (w->leader || !cg_destroy(w->memcg)),
		    "Cannot remove %s", w->memcg);
	free(w->memcg);
}

/* Run the guest up to its next GUEST_SYNC(). */
void workload_run_guest(struct workload *w)
{
	struct ucall uc;

	clobber_fp_registers();
	vcpu_run(w->vcpu);
	if (get_ucall(w->vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
	TEST_ASSERT(uc.cmd == UCALL_SYNC, "Unexpected exit: %s",
		    exit_reason_str(w->vcpu->run->exit_reason));
	clobber_fp_registers();
}

static void touch_from(struct workload *w, size_t first_folio, size_t period)
{
	size_t skipped = first_folio * w->folio_pages;
	size_t nr_folios = w->nr_pages / w->folio_pages - first_folio;

	request = (struct touch_request) {
		.mem = (w->vm ? (char *)WORKLOAD_GUEST_ADDR : w->mem) + skipped * w->page_size,
		.nr_pages = w->nr_pages - skipped,
		.page_size = w->page_size,
		.folio_pages = w->folio_pages,
		.period = period,
	};

	if (w->vm) {
		sync_global_to_guest(w->vm, request);
		workload_run_guest(w);
	} else {
		touch_pages();
	}

	w->nr_touches += (nr_folios + period - 1) / period * w->folio_pages;
}

/* Have the owner write to each page of every @period'th folio. */
void workload_touch(struct workload *w, size_t period)
{
	touch_from(w, 0, period);
}

/* Likewise for the @hot folios. Return the number of pages. */
long workload_touch_share(struct workload *w, struct share hot)
{
	u64 before = w->nr_touches;
	size_t folio;

	for (folio = 0; folio < hot.count && folio < w->nr_pages / w->folio_pages; folio++)
		touch_from(w, folio, hot.period);
	return w->nr_touches - before;
}

bool workload_page_is_hot(struct workload *w, size_t page, struct share hot)
{
	return page / w->folio_pages % hot.period < hot.count;
}

/* Age every resident page through idle page tracking, which needs no MGLRU. */
void workload_mark_idle(struct workload *w)
{
	u64 *entries = calloc(w->nr_pages, sizeof(*entries));

	TEST_ASSERT(entries, "Out of memory");
	pagemap_read(w->mem, w->nr_pages, entries);
	pages_mark_idle(entries, w->nr_pages);
	free(entries);
}

/* Return -1 if there is no VM or, as on an unpatched kernel, no such statistic. */
long workload_vm_stat(struct workload *w, const char *name)
{
	char dir[64];

	if (!w->vm)
		return -1;

	snprintf(dir, sizeof(dir), "/sys/kernel/debug/kvm/%d-%d", getpid(), w->vm->fd);
	return cg_read_long(dir, name);
}

/* Describe the run, as " key=value" fields of the caller's result line. */
void workload_print(struct workload *w)
{
	static const char * const stats[] = {
		"aging_lockless", "aging_locked", "aging_pages",
	};
	int i;

	printf(" owner=%s thp=%d pages=%zu page_size=%zu enabled=%#x",
	       owner_names[w->owner], w->thp, w->nr_pages, w->page_size,
	       host_lru_gen());

	for (i = 0; i < ARRAY_SIZE(stats); i++) {
		long value = workload_vm_stat(w, stats[i]);

		if (value >= 0)
			printf(" %s=%ld", stats[i], value);
	}
}
