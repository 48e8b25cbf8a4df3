// SPDX-License-Identifier: GPL-2.0-only
/*
 * A page has one idle flag. Marking it wipes out the use that another kvm_mem
 * is waiting to see, which might then page out what is hot.
 *
 * So each process that watches a VM keeps a file, its inbox, with a bit for each
 * virtual page. Before anyone marks the VM, it sets there the bits of the pages that
 * have been used. An inbox counts only while its owner holds a lock on it, so one
 * that a kill leaves behind is harmless, and is removed by the next to look.
 */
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

#include "peers.h"
#include "rundir.h"

static void lock_dir(int operation)
{
	if (flock(dirfd(run_dir()), operation))
		err(1, "cannot lock " RUN_DIR);
}

/* Ctrl-Z must not hold up all the others. */
static void mask_stop(int how)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	sigprocmask(how, &stop, NULL);
}

/* Marking and reading exclude each other, on all of the host. */
void peers_lock(void)
{
	mask_stop(SIG_BLOCK);
	lock_dir(LOCK_EX);
}

void peers_unlock(void)
{
	lock_dir(LOCK_UN);
	mask_stop(SIG_UNBLOCK);
}

/* A number that is the same for those who see the same files, with the same PIDs. */
static off_t own_circle(void)
{
	struct stat dir, pids = {};
	u64 hash;

	if (fstat(dirfd(run_dir()), &dir))
		err(1, "cannot look at " RUN_DIR);
	stat("/proc/self/ns/pid", &pids);

	hash = ((u64)dir.st_dev * 1000003 + dir.st_ino) * 1000003 + pids.st_ino;
	return hash % (1ULL << 62) + 1;
}

/* Returns whether another's lock is in the way of an F_OFD_GETLK. Any user can take one. */
static bool lock_bytes(struct vm *vm, int command, short type, off_t start, off_t length)
{
	struct flock lock = { .l_type = type, .l_start = start, .l_len = length };

	if (fcntl(vm->pidfd, command, &lock) && errno != EAGAIN)
		err(1, "cannot lock process %d", vm->pid);
	return lock.l_type != F_UNLCK;
}

/*
 * Whether all who watch @vm can be told. One in a container may have another /run.
 * A pidfd has the same inode everywhere, so each locks the byte of its circle there,
 * and keeps that lock until it closes the VM.
 */
bool peers_can_reach(struct vm *vm)
{
	off_t circle = own_circle();

	lock_bytes(vm, F_OFD_SETLK, F_RDLCK, circle, 1);
	if (!lock_bytes(vm, F_OFD_GETLK, F_WRLCK, 0, circle) &&
	    !lock_bytes(vm, F_OFD_GETLK, F_WRLCK, circle + 1, 0))
		return true;

	lock_bytes(vm, F_OFD_SETLK, F_UNLCK, circle, 1);
	return false;
}

static const char *own_name(struct vm *vm)
{
	static char name[32];

	snprintf(name, sizeof(name), "%d.%d", vm->pid, getpid());
	return name;
}

/* Returns an empty inbox for @vm. */
int peers_join(struct vm *vm)
{
	int inbox = openat(dirfd(run_dir()), own_name(vm), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC,
			   0600);

	if (inbox < 0 || flock(inbox, LOCK_EX))
		err(1, "cannot create a file in " RUN_DIR);
	return inbox;
}

void peers_leave(struct vm *vm, int inbox)
{
	unlinkat(dirfd(run_dir()), own_name(vm), 0);
	close(inbox);
}

struct peers peers_open(struct vm *vm)
{
	struct peers peers = {};
	DIR *dir = run_dir();
	struct dirent *entry;
	int fd, pid, owner;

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
			peers.fds = xreallocarray(peers.fds, peers.nr + 1, sizeof(*peers.fds));
			peers.fds[peers.nr++] = fd;
		}
	}
	return peers;
}

void peers_close(struct peers *peers)
{
	while (peers->nr)
		close(peers->fds[--peers->nr]);
	free(peers->fds);
}

/* The bitmaps are for @nr pages from number @first on. Both are multiples of 64. */
void peers_ask(int inbox, u64 first, unsigned long *used, size_t nr)
{
	memset(used, 0, nr / 8);
	if (pread(inbox, used, nr / 8, first / 8) < 0)
		err(1, "cannot read a file in " RUN_DIR);
}

static void tell(int inbox, u64 first, const unsigned long *used, size_t nr)
{
	unsigned long *bits = xcalloc(nr / 8, 1), new = 0;
	size_t i;

	peers_ask(inbox, first, bits, nr);
	for (i = 0; i < nr / BITS_PER_LONG; i++) {
		new |= used[i] & ~bits[i];
		bits[i] |= used[i];
	}

	if (new && pwrite(inbox, bits, nr / 8, first / 8) != (ssize_t)(nr / 8))
		err(1, "cannot write a file in " RUN_DIR);
	free(bits);
}

void peers_tell(const struct peers *peers, u64 first, const unsigned long *used, size_t nr)
{
	int i;

	for (i = 0; i < peers->nr; i++)
		tell(peers->fds[i], first, used, nr);
}
