// SPDX-License-Identifier: GPL-2.0-only
/*
 * A set of page frames, and what idle page tracking says of them.
 *
 * The kernel's bitmap goes by frame, and reading one word of it costs as much as
 * its 64 frames do. A VM's frames are scattered, so collect them first and then
 * visit each word once. That takes four bits a frame, and only for the parts of
 * the host's memory that hold one of the set.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bits.h>
#include <linux/kernel-page-flags.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kvm_mem.h"

#define PAGE_IDLE	"/sys/kernel/mm/page_idle/bitmap"
#define KPAGEFLAGS	"/proc/kpageflags"

#define BLOCK_FRAMES	512
#define BLOCK_WORDS	(BLOCK_FRAMES / 64)
#define GROUP_BLOCKS	512
#define GROUP_FRAMES	(GROUP_BLOCKS * BLOCK_FRAMES)

struct frame_block {
	u64 wanted[BLOCK_WORDS];
	/* The two bits of enum frame_state. */
	u64 low[BLOCK_WORDS], high[BLOCK_WORDS];
	u64 tail[BLOCK_WORDS];
};

static int idle_fd, flags_fd;

void frames_require(void)
{
	idle_fd = open(PAGE_IDLE, O_RDWR | O_CLOEXEC);
	if (idle_fd < 0 && errno == ENOENT)
		errx(1, "this kernel lacks CONFIG_IDLE_PAGE_TRACKING, which measuring needs");
	if (idle_fd < 0)
		err(1, "cannot open " PAGE_IDLE);

	flags_fd = open(KPAGEFLAGS, O_RDONLY | O_CLOEXEC);
	if (flags_fd < 0)
		err(1, "cannot open " KPAGEFLAGS);
}

void frames_clear(struct frames *set)
{
	size_t group, i;

	for (group = 0; group < set->nr_groups; group++) {
		for (i = 0; set->groups[group] && i < GROUP_BLOCKS; i++)
			free(set->groups[group][i]);
		free(set->groups[group]);
	}
	free(set->groups);
	set->groups = NULL;
	set->nr_groups = 0;
}

static struct frame_block *find_block(struct frames *set, u64 pfn)
{
	size_t group = pfn / GROUP_FRAMES;

	if (group >= set->nr_groups || !set->groups[group])
		return NULL;
	return set->groups[group][pfn / BLOCK_FRAMES % GROUP_BLOCKS];
}

static bool test_frame(const u64 *bits, u64 pfn)
{
	return bits[pfn % BLOCK_FRAMES / 64] >> pfn % 64 & 1;
}

static void set_frame(u64 *bits, u64 pfn, bool value)
{
	bits[pfn % BLOCK_FRAMES / 64] |= (u64)value << pfn % 64;
}

static struct frame_block *add_block(struct frames *set, u64 pfn)
{
	size_t group = pfn / GROUP_FRAMES;

	if (group >= set->nr_groups) {
		set->groups = reallocarray(set->groups, group + 1, sizeof(*set->groups));
		if (!set->groups)
			errx(1, "out of memory");
		while (set->nr_groups <= group)
			set->groups[set->nr_groups++] = NULL;
	}
	if (!set->groups[group])
		set->groups[group] = xcalloc(GROUP_BLOCKS, sizeof(**set->groups));

	set->groups[group][pfn / BLOCK_FRAMES % GROUP_BLOCKS] =
		xcalloc(1, sizeof(struct frame_block));
	return find_block(set, pfn);
}

void frames_add(struct frames *set, u64 pfn)
{
	set_frame((find_block(set, pfn) ?: add_block(set, pfn))->wanted, pfn, true);
}

/* A frame that is not in the set has been mapped since that was made. */
enum frame_state frame_state(struct frames *set, u64 pfn)
{
	struct frame_block *block = find_block(set, pfn);

	if (!block || !test_frame(block->wanted, pfn))
		return FRAME_USED;
	return test_frame(block->high, pfn) << 1 | test_frame(block->low, pfn);
}

static bool has_flag(u64 flags, int flag)
{
	return flags & BIT_ULL(flag);
}

/* Frames past the end of memory have no flags. */
static void read_flags(u64 pfn, size_t nr, u64 *flags)
{
	ssize_t n = pread(flags_fd, flags, nr * sizeof(*flags), pfn * sizeof(*flags));

	if (n < 0)
		err(1, "cannot read " KPAGEFLAGS);
	memset((char *)flags + n, 0, nr * sizeof(*flags) - n);
}

/* Only the first frame of a large folio is tracked. Folios are aligned to their size. */
static u64 find_head(u64 pfn, u64 *flags)
{
	while (pfn && has_flag(*flags, KPF_COMPOUND_TAIL)) {
		pfn &= pfn - 1;
		read_flags(pfn, 1, flags);
	}
	return pfn;
}

static void access_idle(u64 pfn, u64 *words, size_t nr, bool mark)
{
	off_t offset = pfn / 64 * sizeof(*words);
	size_t size = nr * sizeof(*words);

	/* The kernel counts a last word that is not whole as nothing, but acts on it. */
	if ((mark ? pwrite(idle_fd, words, size, offset) :
		    pread(idle_fd, words, size, offset)) < 0 && errno != ENXIO)
		err(1, "cannot access " PAGE_IDLE);
}

/* A run of a block's words that all have frames of the set. */
struct run {
	struct frame_block *block;
	u64 pfn;
	size_t nr;
	/* For each frame, the first one of its folio, and that one's flags. */
	u64 heads[BLOCK_FRAMES];
	u64 flags[BLOCK_FRAMES];
};

static void find_folios(struct run *run)
{
	u64 head = 0, flags = 0;
	size_t i;

	/* If the middle of a block is a tail, all of the block is one folio. */
	if (run->nr == BLOCK_FRAMES)
		read_flags(run->pfn + BLOCK_FRAMES / 2, 1, &flags);

	if (has_flag(flags, KPF_COMPOUND_TAIL)) {
		read_flags(run->pfn, 1, run->flags);
		for (i = 1; i < run->nr; i++)
			run->flags[i] = flags;
	} else {
		read_flags(run->pfn, run->nr, run->flags);
	}

	for (i = 0; i < run->nr; i++) {
		if (!i || !has_flag(run->flags[i], KPF_COMPOUND_TAIL)) {
			flags = run->flags[i];
			head = find_head(run->pfn + i, &flags);
		}
		run->heads[i] = head;
		run->flags[i] = flags;
	}
}

static void mark_run(struct run *run)
{
	u64 words[BLOCK_WORDS] = {}, outside = 0;
	size_t i;

	for (i = 0; i < run->nr; i++) {
		if (!test_frame(run->block->wanted, run->pfn + i))
			continue;

		if (run->heads[i] >= run->pfn)
			set_frame(words, run->heads[i] - run->pfn, true);
		else
			outside = BIT_ULL(run->heads[i] % 64);
	}

	if (outside)
		access_idle(run->heads[0], &outside, 1, true);
	access_idle(run->pfn, words, run->nr / 64, true);
}

/*
 * The bitmap shows a folio as used while reclaim or migration has it off the LRU.
 * Go by its idle flag then, and read the flags second, as the bitmap updates them.
 * That can miss an access, so keep such a folio, and don't do it before @marking.
 */
static void read_run(struct run *run, bool marking)
{
	u64 words[BLOCK_WORDS] = {}, outside = 0;
	enum frame_state state;
	size_t i;

	access_idle(run->pfn, words, run->nr / 64, false);
	if (!marking)
		find_folios(run);
	if (run->heads[0] < run->pfn)
		access_idle(run->heads[0], &outside, 1, false);

	for (i = 0; i < run->nr; i++) {
		u64 flags = run->flags[i], head = run->heads[i];

		if (has_flag(flags, KPF_HUGE) || has_flag(flags, KPF_ZERO_PAGE) ||
		    has_flag(flags, KPF_NOPAGE) || !has_flag(flags, KPF_MMAP))
			state = FRAME_NONE;
		else if (head < run->pfn ? outside >> head % 64 & 1 :
					   test_frame(words, head - run->pfn))
			state = has_flag(flags, KPF_UNEVICTABLE) ? FRAME_IDLE_KEPT : FRAME_IDLE;
		else if (!marking && head >= run->pfn && has_flag(flags, KPF_IDLE))
			state = FRAME_IDLE_KEPT;
		else
			state = FRAME_USED;

		set_frame(run->block->low, run->pfn + i, state & 1);
		set_frame(run->block->high, run->pfn + i, state & 2);
		set_frame(run->block->tail, run->pfn + i, head != run->pfn + i);
	}
}

/* An access between the reading of a run and its marking is lost, so keep the two close. */
void frames_visit(struct frames *set, int actions)
{
	static struct run run;
	size_t word, end;
	u64 pfn;

	for (pfn = 0; pfn / GROUP_FRAMES < set->nr_groups;
	     pfn += set->groups[pfn / GROUP_FRAMES] ? BLOCK_FRAMES : GROUP_FRAMES) {
		run.block = find_block(set, pfn);

		for (word = 0; run.block && word < BLOCK_WORDS; word = end + 1) {
			for (end = word; end < BLOCK_WORDS && run.block->wanted[end]; end++)
				;
			if (end == word)
				continue;

			run.pfn = pfn + word * 64;
			run.nr = (end - word) * 64;
			if (actions & FRAMES_MARK)
				find_folios(&run);
			if (actions & FRAMES_READ)
				read_run(&run, actions & FRAMES_MARK);
			if (actions & FRAMES_MARK)
				mark_run(&run);
		}
	}
}

bool frame_is_tail(struct frames *set, u64 pfn)
{
	struct frame_block *block = find_block(set, pfn);

	return block && test_frame(block->tail, pfn);
}

/* Reclaim unmaps a file's page before it finds that it cannot free it. */
bool frame_stays_cached(u64 pfn)
{
	u64 flags;

	read_flags(pfn, 1, &flags);
	return has_flag(flags, KPF_LRU) && !has_flag(flags, KPF_MMAP) &&
	       !has_flag(flags, KPF_WRITEBACK) && !has_flag(flags, KPF_RECLAIM);
}
