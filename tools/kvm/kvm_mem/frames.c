// SPDX-License-Identifier: GPL-2.0-only
/*
 * A set of page frames, and what idle page tracking says of them.
 *
 * The kernel's bitmap goes by frame, and reading one word of it costs as much as
 * its 64 frames do. A VM's frames are scattered, so collect them first and then
 * visit each word once. That takes three bits a frame, and only for the parts of
 * the host's memory that hold one of the set.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <stdlib.h>
#include <unistd.h>

#include "chunk.h"
#include "frames.h"

#define PAGE_IDLE	"/sys/kernel/mm/page_idle/bitmap"

#define BLOCK_FRAMES	512
#define BLOCK_WORDS	(BLOCK_FRAMES / 64)
#define GROUP_BLOCKS	512
#define GROUP_FRAMES	(GROUP_BLOCKS * BLOCK_FRAMES)

#define STATE_BITS	3

struct frame_block {
	/* A bitmap for each bit of enum frame_state. */
	u64 states[STATE_BITS][BLOCK_WORDS];
};

static int idle_fd;

void frames_require(void)
{
	idle_fd = open(PAGE_IDLE, O_RDWR | O_CLOEXEC);
	if (idle_fd < 0 && errno == ENOENT)
		errx(1, "this kernel lacks CONFIG_IDLE_PAGE_TRACKING, which measuring needs");
	if (idle_fd < 0)
		err(1, "cannot open " PAGE_IDLE);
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
	u64 *word = &bits[pfn % BLOCK_FRAMES / 64];

	*word = (*word & ~BIT_ULL(pfn % 64)) | (u64)value << pfn % 64;
}

static enum frame_state get_state(const struct frame_block *block, u64 pfn)
{
	int bit, state = 0;

	for (bit = 0; bit < STATE_BITS; bit++)
		state |= test_frame(block->states[bit], pfn) << bit;
	return state;
}

static void set_state(struct frame_block *block, u64 pfn, enum frame_state state)
{
	int bit;

	for (bit = 0; bit < STATE_BITS; bit++)
		set_frame(block->states[bit], pfn, state >> bit & 1);
}

static bool word_has_frames(const struct frame_block *block, size_t word)
{
	return block->states[0][word] | block->states[1][word] | block->states[2][word];
}

static struct frame_block *add_block(struct frames *set, u64 pfn)
{
	size_t group = pfn / GROUP_FRAMES;

	if (group >= set->nr_groups) {
		set->groups = xreallocarray(set->groups, group + 1, sizeof(*set->groups));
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
	set_state(find_block(set, pfn) ?: add_block(set, pfn), pfn, FRAME_UNREAD);
}

enum frame_state frame_state(struct frames *set, u64 pfn)
{
	struct frame_block *block = find_block(set, pfn);

	return block ? get_state(block, pfn) : FRAME_UNKNOWN;
}

static bool has_flag(u64 flags, int flag)
{
	return flags & BIT_ULL(flag);
}

/* Only the first frame of a large folio is tracked. Folios are aligned to their size. */
static u64 find_head(u64 pfn, u64 *flags)
{
	while (pfn && has_flag(*flags, KPF_COMPOUND_TAIL)) {
		pfn &= pfn - 1;
		page_flags_read(pfn, 1, flags);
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
		page_flags_read(run->pfn + BLOCK_FRAMES / 2, 1, &flags);

	if (has_flag(flags, KPF_COMPOUND_TAIL)) {
		page_flags_read(run->pfn, 1, run->flags);
		for (i = 1; i < run->nr; i++)
			run->flags[i] = flags;
	} else {
		page_flags_read(run->pfn, run->nr, run->flags);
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
		if (get_state(run->block, run->pfn + i) == FRAME_UNKNOWN)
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

static enum frame_state state_of(u64 flags, bool idle, bool flagged_idle)
{
	if (has_flag(flags, KPF_HUGE) || has_flag(flags, KPF_ZERO_PAGE) ||
	    has_flag(flags, KPF_NOPAGE) || !has_flag(flags, KPF_MMAP))
		return FRAME_UNTRACKED;
	if (idle && !has_flag(flags, KPF_UNEVICTABLE))
		return FRAME_IDLE;
	if (idle || flagged_idle)
		return FRAME_IDLE_KEPT;
	if (has_flag(flags, KPF_THP) && has_flag(flags, KPF_SWAPBACKED))
		return FRAME_USED_LARGE;
	if (has_flag(flags, KPF_KSM))
		return FRAME_USED_MERGED;
	return FRAME_USED;
}

/*
 * The bitmap shows a folio as used while reclaim or migration has it off the LRU.
 * Go by its idle flag then, and read the flags second, as the bitmap updates them.
 * That can miss an access, so keep such a folio, and don't do it before @marking.
 */
static void read_run(struct run *run, bool marking)
{
	u64 words[BLOCK_WORDS] = {}, outside = 0;
	size_t i;

	access_idle(run->pfn, words, run->nr / 64, false);
	if (!marking)
		find_folios(run);
	if (run->heads[0] < run->pfn)
		access_idle(run->heads[0], &outside, 1, false);

	for (i = 0; i < run->nr; i++) {
		u64 flags = run->flags[i], head = run->heads[i];
		bool inside = head >= run->pfn;
		bool idle = inside ? test_frame(words, head - run->pfn) : outside >> head % 64 & 1;

		if (get_state(run->block, run->pfn + i) != FRAME_UNKNOWN)
			set_state(run->block, run->pfn + i,
				  state_of(flags, idle,
					   !marking && inside && has_flag(flags, KPF_IDLE)));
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
			end = word;
			while (end < BLOCK_WORDS && word_has_frames(run.block, end))
				end++;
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
