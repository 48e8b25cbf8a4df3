// SPDX-License-Identifier: GPL-2.0-only
/* A small file for each VM, which outlasts the command that wrote it. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "ledger.h"
#include "rundir.h"

#define PREFIX	"ledger."

static int open_locked(struct vm *vm, int flags, int lock)
{
	char *path = xasprintf(RUN_DIR "/" PREFIX "%d", vm->pid);
	int fd = open(path, flags | O_CLOEXEC, 0600);

	if (fd >= 0 && flock(fd, lock))
		err(1, "cannot lock %s", path);
	free(path);
	return fd;
}

/* The file may be that of an earlier process with this PID. */
static struct ledger load(struct vm *vm, int fd)
{
	struct ledger saved, empty = { .vm_started = vm_stat(vm, STAT_START_TIME) };

	if (fd < 0 || pread(fd, &saved, sizeof(saved), 0) != sizeof(saved) ||
	    saved.vm_started != empty.vm_started)
		return empty;
	return saved;
}

struct ledger ledger_read(struct vm *vm)
{
	int fd = open_locked(vm, O_RDONLY, LOCK_SH);
	struct ledger ledger = load(vm, fd);

	if (fd >= 0)
		close(fd);
	return ledger;
}

static void remove_those_of_ended_vms(void)
{
	DIR *dir = run_dir();
	struct dirent *entry;
	int pid;

	rewinddir(dir);
	while ((entry = readdir(dir))) {
		if (sscanf(entry->d_name, PREFIX "%d", &pid) == 1 && kill(pid, 0) && errno == ESRCH)
			unlinkat(dirfd(dir), entry->d_name, 0);
	}
}

/* Read it in order to change it. Returns what ledger_commit() needs. */
int ledger_begin(struct vm *vm, struct ledger *ledger)
{
	int fd = open_locked(vm, O_RDWR, LOCK_EX);

	if (fd < 0) {
		remove_those_of_ended_vms();
		fd = open_locked(vm, O_RDWR | O_CREAT, LOCK_EX);
	}
	if (fd < 0)
		err(1, "cannot create a file in " RUN_DIR);

	*ledger = load(vm, fd);
	return fd;
}

void ledger_commit(int fd, const struct ledger *ledger)
{
	if (pwrite(fd, ledger, sizeof(*ledger), 0) != sizeof(*ledger))
		err(1, "cannot write a file in " RUN_DIR);
	close(fd);
}

void ledger_report(struct vm *vm)
{
	struct ledger ledger = ledger_read(vm);
	double time = now();

	row_set(&vm->row, RECLAIMED_TOTAL, ledger.reclaimed);
	row_set(&vm->row, BACKING_OFF, ledger.backing_off_until > time);
	if (ledger.backing_off_until > time)
		row_note(&vm->row, "reclaim is backing off from it: raise --idle or --floor");

	row_set(&vm->row, RESTORED_TOTAL, ledger.restored);
	row_set(&vm->row, HELD, ledger.held_until > time);
	if (ledger.held_until > time)
		row_note(&vm->row, "reclaim leaves it alone for another %.0f s, after a restore",
			 ledger.held_until - time);
}
