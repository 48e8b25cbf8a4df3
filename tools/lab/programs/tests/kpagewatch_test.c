// SPDX-License-Identifier: GPL-2.0-only
/*
 * /proc/kpagewatch, which tells which pages of a huge page a guest has used.
 * lib/huge_guest.c describes the guest.
 *
 * The host has to count instructions, so that its clock leaps over a minute's sleep.
 */
#include <fcntl.h>
#include <linux/sizes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "page_util.h"
#include "../lib/peer.h"
#include "../lib/scenario.h"
#include "lib/huge_guest.h"

#define NOBODY		65534
#define MINUTE		60
#define ROUNDS		24

struct watch_case {
	const char *name;
	void (*run)(struct huge_guest *g, int fd);
	struct huge_guest guest;
};

static int open_file(void)
{
	return open_path_or_exit(HUGE_WATCH_PATH, O_RDWR);
}

static void watch_all(struct huge_guest *g, int fd)
{
	int i;

	/* The bit of any of its pages will do. */
	for (i = 0; i < NR_HUGE_PAGES; i++)
		huge_watch(fd, g->mem + i * SZ_2M + i * getpagesize());
}

static void check_watched(struct huge_guest *g, int expected)
{
	TEST_ASSERT(count_all(g, HUGE_WATCHED) == expected, "%d huge pages are watched, and not %d",
		    count_all(g, HUGE_WATCHED), expected);
	TEST_ASSERT(!count_all(g, HUGE_SPLIT), "A huge page was split");
}

static bool reads_as_unused(struct huge_guest *g, int fd, size_t page)
{
	u64 entry, pfn, word;

	pagemap_read(g->mem + page * getpagesize(), 1, &entry);
	TEST_ASSERT(entry & PAGEMAP_PRESENT, "Page %zu is not present", page);
	pfn = entry & PAGEMAP_PFN_MASK;
	TEST_ASSERT_EQ(pread(fd, &word, sizeof(word), pfn / 64 * sizeof(word)), sizeof(word));
	return word & BIT_ULL(pfn % 64);
}

enum expectation { NO_BITS, ALL_BITS, UNUSED_BITS };

/* The first two huge pages, which are one of each kind. */
static void check_bits(struct huge_guest *g, int fd, enum expectation expectation)
{
	size_t page;
	bool expected;

	for (page = 0; page < 2 * huge_page_pages(); page++) {
		expected = expectation == ALL_BITS ||
			   (expectation == UNUSED_BITS && !page_is_used(g, page));
		TEST_ASSERT(reads_as_unused(g, fd, page) == expected,
			    "The bit of page %zu is not %d", page, expected);
	}
}

static void watch_and_close(struct huge_guest *g, int fd)
{
	struct huge_counters before = huge_counters_read(), rise;

	check_bits(g, fd, NO_BITS);
	huge_watch(fd, g->mem + SZ_2M - 1);
	check_watched(g, 1);
	check_kvm_mappings(g);

	watch_all(g, fd);
	check_watched(g, NR_HUGE_PAGES);
	check_from_host(g);
	check_bits(g, fd, ALL_BITS);
	use_huge_pages(g);
	check_bits(g, fd, UNUSED_BITS);
	check_kvm_mappings(g);

	close(fd);
	check_watched(g, 0);
	check_kvm_mappings(g);

	/* The first huge page was watched twice. */
	rise = huge_counters_since(before);
	TEST_ASSERT_EQ(rise.start, NR_HUGE_PAGES + 1);
	TEST_ASSERT_EQ(rise.cancel, NR_HUGE_PAGES + 1);
}

/* Aging and idle page tracking clear the same accessed bits. */
static void others_hide_nothing(struct huge_guest *g, int fd)
{
	u64 entry;

	watch_all(g, fd);
	use_huge_pages(g);
	aging_age(0);
	pagemap_read(g->mem, 1, &entry);
	TEST_ASSERT_EQ(pages_mark_idle(&entry, 1), 1);
	sleep(MINUTE);

	check_watched(g, NR_HUGE_PAGES);
	check_bits(g, fd, UNUSED_BITS);
}

static void reclaim_splits_nothing(struct huge_guest *g, int fd)
{
	struct huge_counters before = huge_counters_read();
	int round;

	watch_all(g, fd);
	limit_memory(g);
	for (round = 0; round < ROUNDS; round++)
		run_round(g);
	TEST_ASSERT(swapped_pages() > 0, "Memory is not short");

	/* When all memory is young, reclaim can evict a huge page whole, as it would any other. */
	TEST_ASSERT(huge_counters_since(before).split == 0, "A huge page was split");
	TEST_ASSERT(!count_all(g, HUGE_MAPPED), "Reclaim ended a watch");
	TEST_ASSERT(count_kind(g, PARTLY_USED, HUGE_WATCHED) >= NR_OF_EACH_KIND / 2,
		    "Most partly used huge pages are gone");
	lift_limit();
}

static void second_file(struct huge_guest *g, int fd)
{
	int other = open_file();

	watch_all(g, fd);
	watch_all(g, other);
	check_bits(g, other, NO_BITS);
	close(other);

	check_watched(g, NR_HUGE_PAGES);
	check_bits(g, fd, ALL_BITS);
}

/* The child inherits the file, and not the huge pages. */
static void owner_is_killed(struct huge_guest *g, int fd)
{
	pid_t child;

	kvm_madvise(g->mem, NR_HUGE_PAGES * SZ_2M, MADV_DONTFORK);
	child = fork();
	TEST_ASSERT(child >= 0, "fork() failed");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(KSFT_FAIL);
	}

	watch_all(g, fd);
	close(fd);
	check_watched(g, NR_HUGE_PAGES);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	check_watched(g, 0);
	check_kvm_mappings(g);
}

/* The frames are likely to come back as the new huge pages, which nobody has asked to watch. */
static void memory_is_freed(struct huge_guest *g, int fd)
{
	watch_all(g, fd);
	kvm_madvise(g->mem, NR_HUGE_PAGES * SZ_2M, MADV_DONTNEED);
	memset(g->values, 0, g->nr_pages * sizeof(*g->values));
	use_huge_pages(g);

	check_watched(g, 0);
	check_bits(g, fd, NO_BITS);
	check_kvm_mappings(g);
	close(fd);
}

static void paged_out(struct huge_guest *g, int fd)
{
	watch_all(g, fd);
	use_huge_pages(g);
	kvm_madvise(g->mem, NR_HUGE_PAGES * SZ_2M, MADV_PAGEOUT);
	TEST_ASSERT_EQ(count_all(g, HUGE_SPLIT), NR_HUGE_PAGES);
	close(fd);
}

static void vm_is_closed(struct huge_guest *g, int fd)
{
	watch_all(g, fd);
	aging_vm_free(g->vm);
	g->vm = NULL;
	close(fd);
	check_watched(g, 0);
}

static void declined(struct huge_guest *g, int fd)
{
	watch_all(g, fd);
	check_watched(g, 0);
	check_bits(g, fd, NO_BITS);
}

static void switched_off(struct huge_guest *g, int fd)
{
	aging_set_batching(false);
	declined(g, fd);
}

/* That includes the kernel's, free and reserved frames, and holes. Return the file's size. */
static off_t write_every_bit(int fd)
{
	char ones[SZ_4K];
	off_t size = 0;
	ssize_t count;

	memset(ones, 0xff, sizeof(ones));
	while ((count = pwrite(fd, ones, sizeof(ones), size)) > 0)
		size += count;
	TEST_ASSERT(count < 0 && errno == ENXIO, "A write past the end gave no ENXIO");
	return size;
}

static void every_frame(struct huge_guest *g, int fd)
{
	off_t size = write_every_bit(fd);
	u64 word;

	check_watched(g, NR_HUGE_PAGES);
	TEST_ASSERT_EQ(pread(fd, &word, sizeof(word), size - sizeof(word)), sizeof(word));
	TEST_ASSERT_EQ(pread(fd, &word, sizeof(word), size), 0);
	close(fd);
	check_watched(g, 0);
}

static void check_error(ssize_t result, int error, const char *what)
{
	TEST_ASSERT(result < 0 && errno == error, "%s gave %zd, and not error %d", what, result,
		    error);
}

static void bad_input(struct huge_guest *g, int fd)
{
	char *nowhere = kvm_mmap(getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	u64 words[2] = { -1, -1 };

	check_error(pwrite(fd, words, 7, 0), EINVAL, "A write of part of a word");
	check_error(pwrite(fd, words, 8, 4), EINVAL, "An unaligned write");
	check_error(pread(fd, words, 9, 0), EINVAL, "A read of part of a word");
	check_error(pread(fd, words, 8, 1), EINVAL, "An unaligned read");
	check_error(pwrite(fd, words, 8, BIT_ULL(62)), ENXIO, "A write far past the end");
	check_error(pwrite(fd, nowhere, 8, 0), EFAULT, "A write from a bad buffer");
	check_error(pread(fd, nowhere, 8, 0), EFAULT, "A read to a bad buffer");
	TEST_ASSERT_EQ(pwrite(fd, words, 0, 0), 0);
	check_watched(g, 0);

	TEST_ASSERT(!seteuid(NOBODY), "seteuid() failed");
	check_error(open(HUGE_WATCH_PATH, O_RDONLY), EACCES, "An open by another user");
	TEST_ASSERT(!seteuid(0), "seteuid() failed");
}

static const struct watch_case cases[] = {
	{ "watch/anon", watch_and_close },
	{ "watch/shmem", watch_and_close, { .shmem = true } },
	{ "watch/nested", watch_and_close, { .nested = true } },
	{ "watch/beside_aging", others_hide_nothing },
	{ "watch/beside_reclaim", reclaim_splits_nothing },
	{ "end/kill", owner_is_killed },
	{ "end/free", memory_is_freed },
	{ "end/pageout", paged_out },
	{ "end/vm_is_closed", vm_is_closed },
	{ "declined/second_file", second_file },
	{ "declined/process", declined, { .process = true } },
	{ "declined/switched_off", switched_off },
	{ "input/every_frame", every_frame },
	{ "input/bad", bad_input },
};

static void run_case(const void *arg)
{
	const struct watch_case *c = arg;
	struct huge_guest guest = c->guest;

	fork_from_peer();
	huge_guest_start(&guest);
	c->run(&guest, open_file());
	check_from_owner(&guest);
}

int main(int argc, char *argv[])
{
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++)
		aging_add_case(run_case, &cases[i], "%s", cases[i].name);
	aging_main(argc, argv);
}
