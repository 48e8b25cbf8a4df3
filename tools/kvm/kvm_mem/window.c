// SPDX-License-Identifier: GPL-2.0-only
/* Which of a VM's pages it uses between two points in time. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bitops.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kvm_mem.h"

#define PM_PRESENT	BIT_ULL(63)
#define PM_FILE		BIT_ULL(61)
#define PM_EXCLUSIVE	BIT_ULL(56)
#define PM_PFN		GENMASK_ULL(54, 0)

#define MIN_CHUNK_PAGES	4096

size_t huge_page_size;

/* A chunk lies within one aligned piece of this many pages. */
static size_t chunk_pages;
static struct chunk the_chunk;
static unsigned long *news;
static struct frames frames;

/* Without the capability, as in a container, pagemap says that every frame is 0. */
static void require_frame_numbers(void)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	u64 entry = 0;

	if (pread(pagemap, &entry, sizeof(entry),
		  (unsigned long)&entry / page_size * sizeof(entry)) < 0)
		err(1, "cannot read /proc/self/pagemap");
	if (!(entry & PM_PFN))
		errx(1, "finding a VM's pages takes CAP_SYS_ADMIN");
	close(pagemap);
}

void window_require(void)
{
	double size = read_number(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");

	frames_require();
	require_frame_numbers();

	huge_page_size = isnan(size) ? 0 : size;
	chunk_pages = max_t(size_t, MIN_CHUNK_PAGES, huge_page_size / page_size);
	the_chunk.entries = xcalloc(chunk_pages, sizeof(u64));
	the_chunk.states = xcalloc(chunk_pages, 1);
	news = xcalloc(chunk_pages / 8, 1);
}

static bool read_entries(int pagemap, struct chunk *chunk)
{
	size_t size = chunk->nr * sizeof(u64);

	return pread(pagemap, chunk->entries, size,
		     chunk->start / page_size * sizeof(u64)) == (ssize_t)size;
}

/* Call @fn for each chunk, for as long as it returns true and the VM is there. */
static void walk(struct vm *vm, chunk_fn *fn, void *arg)
{
	int pagemap = openat(vm->proc, "pagemap", O_RDONLY | O_CLOEXEC);
	char *maps = read_file(vm->proc, "maps", NULL), *rest = maps, *line, access[5];
	struct chunk *chunk = &the_chunk;
	unsigned long start, end;
	bool more = pagemap >= 0;

	if ((!more || !maps) && errno != ESRCH && errno != ENOENT && vm_alive(vm))
		err(1, "cannot read the page tables of process %d", vm->pid);

	while (more && (line = strsep(&rest, "\n"))) {
		/* VMMs reserve vast ranges that they never use. */
		if (sscanf(line, "%lx-%lx %4s", &start, &end, access) != 3 ||
		    !strncmp(access, "---", 3))
			continue;

		for (chunk->start = start; more && chunk->start < end;
		     chunk->start += chunk->nr * page_size) {
			chunk->nr = min_t(u64, (end - chunk->start) / page_size,
					  chunk_pages - chunk->start / page_size % chunk_pages);
			more = read_entries(pagemap, chunk) && fn(vm, chunk, arg);
		}
	}

	close(pagemap);
	free(maps);
}

static bool add_frames(struct vm *vm, struct chunk *chunk, void *arg)
{
	size_t i;

	for (i = 0; i < chunk->nr; i++) {
		if (chunk->entries[i] & PM_PRESENT)
			frames_add(&frames, chunk->entries[i] & PM_PFN);
	}
	return true;
}

static void collect_frames(struct vm *vms)
{
	struct vm *vm;

	frames_clear(&frames);
	for_each_vm(vm, vms) {
		if (vm->due)
			walk(vm, add_frames, NULL);
	}
}

static u64 first_of_piece(struct chunk *chunk)
{
	return chunk->start / page_size / chunk_pages * chunk_pages;
}

static void classify(struct vm *vm, struct chunk *chunk, bool with_news)
{
	size_t i, offset = chunk->start / page_size % chunk_pages;
	enum frame_state state;
	u64 entry;

	if (with_news)
		peers_ask(vm, first_of_piece(chunk), news, chunk_pages);

	for (i = 0; i < chunk->nr; i++) {
		entry = chunk->entries[i];
		state = entry & PM_PRESENT ? frame_state(&frames, entry & PM_PFN) : FRAME_NONE;

		if (state == FRAME_NONE)
			chunk->states[i] = PAGE_ABSENT;
		else if (state == FRAME_USED || (with_news && test_bit(offset + i, news)))
			chunk->states[i] = PAGE_USED;
		else if (state == FRAME_IDLE_KEPT || !(entry & PM_EXCLUSIVE))
			chunk->states[i] = PAGE_KEPT;
		else
			chunk->states[i] = PAGE_COLD;
	}
}

struct peers {
	int *fds, nr;
};

static bool tell_peers(struct vm *vm, struct chunk *chunk, void *arg)
{
	size_t i, offset = chunk->start / page_size % chunk_pages;
	struct peers *peers = arg;
	int peer;

	classify(vm, chunk, false);
	memset(news, 0, chunk_pages / 8);
	for (i = 0; i < chunk->nr; i++) {
		if (chunk->states[i] == PAGE_USED)
			__set_bit(offset + i, news);
	}

	for (peer = 0; peer < peers->nr; peer++)
		peers_tell(peers->fds[peer], first_of_piece(chunk), news, chunk_pages);
	return true;
}

static void close_peers(struct peers *peers)
{
	while (peers->nr--)
		close(peers->fds[peers->nr]);
	free(peers->fds);
}

static bool has_peers(struct vm *vms)
{
	struct peers peers;
	bool any = false;
	struct vm *vm;

	for_each_vm(vm, vms) {
		peers.nr = peers_open(vm, &peers.fds);
		any |= peers.nr;
		close_peers(&peers);
	}
	return any;
}

/* Mark the pages of the VMs that are due. */
void window_open(struct vm *vms)
{
	struct peers peers;
	struct vm *vm;

	peers_lock(true);
	collect_frames(vms);
	frames_visit(&frames, FRAMES_MARK | (has_peers(vms) ? FRAMES_READ : 0));

	for_each_vm(vm, vms) {
		if (!vm->due)
			continue;

		peers.nr = peers_open(vm, &peers.fds);
		if (peers.nr)
			walk(vm, tell_peers, &peers);
		close_peers(&peers);
		peers_join(vm);
	}
	peers_lock(false);

	for_each_vm(vm, vms) {
		if (vm->due)
			vm->marked = now();
	}
}

static bool count_pages(struct vm *vm, struct chunk *chunk, void *arg)
{
	size_t i, *counts = arg;

	classify(vm, chunk, true);
	for (i = 0; i < chunk->nr; i++)
		counts[chunk->states[i]]++;
	return true;
}

/* Set the figures of the VMs that are due. Their windows stay open. */
void window_read(struct vm *vms)
{
	size_t counts[PAGE_COLD + 1];
	double time;
	struct vm *vm;

	peers_lock(true);
	collect_frames(vms);
	time = now();
	frames_visit(&frames, FRAMES_READ);
	peers_lock(false);

	for_each_vm(vm, vms) {
		if (!vm->due)
			continue;

		memset(counts, 0, sizeof(counts));
		walk(vm, count_pages, counts);
		vm_set(vm, SECONDS, time - vm->marked);
		vm_set(vm, USED, (double)counts[PAGE_USED] * page_size);
		vm_set(vm, IDLE, (double)(counts[PAGE_KEPT] + counts[PAGE_COLD]) * page_size);

		/* Nothing tells which pages are pinned. With a device, all of the guest's are. */
		status_read_memory(vm);
		vm_set(vm, RECLAIMABLE, vm->figures[PINNED] > vm->figures[RESIDENT] / 2 ? 0 :
					(double)counts[PAGE_COLD] * page_size);
	}
}

struct visitor {
	chunk_fn *fn;
	void *arg;
};

static bool visit(struct vm *vm, struct chunk *chunk, void *arg)
{
	struct visitor *visitor = arg;

	classify(vm, chunk, true);
	return visitor->fn(vm, chunk, visitor->arg);
}

/* Go over the chunks, with the states that were last read. */
void window_walk(struct vm *vm, chunk_fn *fn, void *arg)
{
	walk(vm, visit, &(struct visitor) { fn, arg });
}

/* A page that was cold then may have been used since, or its frame given to another. */
void window_recheck(struct vm *vm, struct chunk *chunk)
{
	size_t i, offset = chunk->start / page_size % chunk_pages;
	struct frames cold = {};

	for (i = 0; i < chunk->nr; i++) {
		if (chunk->states[i] == PAGE_COLD)
			frames_add(&cold, chunk->entries[i] & PM_PFN);
	}

	peers_lock(true);
	frames_visit(&cold, FRAMES_READ);
	peers_ask(vm, first_of_piece(chunk), news, chunk_pages);
	peers_lock(false);

	for (i = 0; i < chunk->nr; i++) {
		if (chunk->states[i] == PAGE_COLD &&
		    (frame_state(&cold, chunk->entries[i] & PM_PFN) != FRAME_IDLE ||
		     test_bit(offset + i, news)))
			chunk->states[i] = PAGE_USED;
	}
	frames_clear(&cold);
}

/* Are the pages from @first on, which are present, one huge page already? */
bool window_is_huge(struct chunk *chunk, size_t first)
{
	size_t i, nr = huge_page_size / page_size;
	u64 pfn = chunk->entries[first] & PM_PFN;

	for (i = 0; i < nr; i++) {
		if ((chunk->entries[first + i] & PM_PFN) != pfn + i)
			return false;
	}
	return !(pfn % nr) && frame_is_tail(&frames, pfn + nr / 2);
}

/* How many of the chunk's cold pages have left memory, or are on their way out. */
size_t window_count_gone(struct vm *vm, struct chunk *chunk, size_t *nr_anon)
{
	int pagemap = openat(vm->proc, "pagemap", O_RDONLY | O_CLOEXEC);
	struct chunk after = { chunk->start, chunk->nr, xcalloc(chunk->nr, sizeof(u64)) };
	bool alive = pagemap >= 0 && read_entries(pagemap, &after);
	size_t i, nr_file = 0;

	*nr_anon = 0;
	for (i = 0; alive && i < chunk->nr; i++) {
		if (chunk->states[i] != PAGE_COLD || (after.entries[i] & PM_PRESENT))
			continue;

		if (!(chunk->entries[i] & PM_FILE))
			++*nr_anon;
		else if (!frame_stays_cached(chunk->entries[i] & PM_PFN))
			nr_file++;
	}

	free(after.entries);
	close(pagemap);
	return *nr_anon + nr_file;
}
