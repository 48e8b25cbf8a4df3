// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cgroup selftests get clean page cache by growing a temporary file and
 * reading it. That needs a disk filesystem, which the lab's hosts lack: reading
 * a hole in tmpfs allocates nothing. Linked in with --wrap, this gives them
 * the page cache of the block device that TMPFILE_DEVICE names instead.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wrap.h"

int __wrap_open(const char *path, int flags, ...)
{
	const char *device = getenv("TMPFILE_DEVICE");
	int temporary = (flags & O_TMPFILE) == O_TMPFILE;
	mode_t mode = 0;
	va_list args;

	if (temporary && device)
		return __real_open(device, O_RDONLY);

	if (temporary || (flags & O_CREAT)) {
		va_start(args, flags);
		mode = va_arg(args, mode_t);
		va_end(args);
	}
	return __real_open(path, flags, mode);
}

/*
 * A device's st_size is 0, so @size is how much the caller means to add and
 * read. Processes that share @fd each get a stretch and a file position of
 * their own, as read() does not lock the position of a device.
 */
int __wrap_ftruncate(int fd, off_t size)
{
	const char *device = getenv("TMPFILE_DEVICE");
	struct stat st;
	int own, failed;
	off_t end;

	if (!device || fstat(fd, &st) || !S_ISBLK(st.st_mode))
		return __real_ftruncate(fd, size);

	end = lseek(fd, size, SEEK_CUR);
	if (end < 0)
		return -1;
	own = __real_open(device, O_RDONLY);
	if (own < 0)
		return -1;
	failed = lseek(own, end - size, SEEK_SET) < 0 || dup2(own, fd) < 0;
	close(own);
	return failed ? -1 : 0;
}
