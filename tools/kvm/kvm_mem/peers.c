// SPDX-License-Identifier: GPL-2.0-only
/*
 * A page has one idle flag. Marking it wipes out the use that another kvm_mem
 * is waiting to see, which might then page out what is hot.
 *
 * So each process that watches a VM keeps a file of news, with a bit for each
 * virtual page. Whoever marks the VM first sets there the bits of the pages that
 * have been used. A file counts only while its owner holds a lock on it, so one
 * that a kill leaves behind is harmless, and is removed by the next to look.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bitops.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kvm_mem.h"

#define RUN_DIR		"/run/kvm_mem"

static DIR *dir;

/* Marking and reading exclude each other, on all of the host. */
void peers_lock(bool lock)
{
	sigset_t stop;

	/* Ctrl-Z must not hold up all the others. */
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	sigprocmask(SIG_BLOCK, &stop, NULL);

	if (!dir) {
		mkdir("/run", 0755);
		mkdir(RUN_DIR, 0700);
		dir = opendir(RUN_DIR);
	}

	if (!dir || flock(dirfd(dir), lock ? LOCK_EX : LOCK_UN))
		err(1, "cannot lock " RUN_DIR);
	if (!lock)
		sigprocmask(SIG_UNBLOCK, &stop, NULL);
}

static const char *own_name(struct vm *vm)
{
	static char name[32];

	snprintf(name, sizeof(name), "%d.%d", vm->pid, getpid());
	return name;
}

/* Start with no news of @vm. */
void peers_join(struct vm *vm)
{
	if (vm->news < 0)
		vm->news = openat(dirfd(dir), own_name(vm), O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (vm->news < 0 || flock(vm->news, LOCK_EX) || ftruncate(vm->news, 0))
		err(1, "cannot create a file in " RUN_DIR);
}

void peers_leave(struct vm *vm)
{
	if (vm->news < 0)
		return;

	unlinkat(dirfd(dir), own_name(vm), 0);
	close(vm->news);
	vm->news = -1;
}

/* Open the news of the others who watch @vm, and return their number. */
int peers_open(struct vm *vm, int **fds)
{
	struct dirent *entry;
	int nr = 0, fd, pid, owner;

	*fds = NULL;
	rewinddir(dir);
	while ((entry = readdir(dir))) {
		if (sscanf(entry->d_name, "%d.%d", &pid, &owner) != 2 || owner == getpid() ||
		    (pid != vm->pid && !kill(owner, 0)))
			continue;

		fd = openat(dirfd(dir), entry->d_name, O_RDWR | O_CLOEXEC);
		if (fd < 0 && errno != ENOENT)
			err(1, "cannot open a file in " RUN_DIR);
		if (fd < 0)
			continue;

		if (!flock(fd, LOCK_SH | LOCK_NB)) {
			unlinkat(dirfd(dir), entry->d_name, 0);
			close(fd);
		} else if (pid != vm->pid) {
			close(fd);
		} else {
			*fds = reallocarray(*fds, nr + 1, sizeof(**fds));
			if (!*fds)
				errx(1, "out of memory");
			(*fds)[nr++] = fd;
		}
	}
	return nr;
}

/* The bitmaps are for @nr pages from number @first on. Both are multiples of 64. */
static void read_news(int fd, u64 first, unsigned long *bits, size_t nr)
{
	memset(bits, 0, nr / 8);
	if (pread(fd, bits, nr / 8, first / 8) < 0)
		err(1, "cannot read a file in " RUN_DIR);
}

void peers_tell(int fd, u64 first, const unsigned long *used, size_t nr)
{
	unsigned long *bits = xcalloc(nr / 8, 1), new = 0;
	size_t i;

	read_news(fd, first, bits, nr);
	for (i = 0; i < nr / BITS_PER_LONG; i++) {
		new |= used[i] & ~bits[i];
		bits[i] |= used[i];
	}

	if (new && pwrite(fd, bits, nr / 8, first / 8) != (ssize_t)(nr / 8))
		err(1, "cannot write a file in " RUN_DIR);
	free(bits);
}

void peers_ask(struct vm *vm, u64 first, unsigned long *used, size_t nr)
{
	read_news(vm->news, first, used, nr);
}
