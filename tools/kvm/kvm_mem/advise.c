// SPDX-License-Identifier: GPL-2.0-only
/* The system calls that act on a VM's memory. None changes what it holds. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "advise.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE	25
#endif

/* A mapping can change at any time, and some kinds take no advice. Only a ban is fatal. */
static bool succeeded(const struct chunk *chunk, long result)
{
	if (result < 0 && (errno == EPERM || errno == EACCES))
		err(1, "cannot act on the memory of process %d", chunk->vm->pid);
	return result >= 0;
}

static bool advise(const struct chunk *chunk, size_t first, size_t nr, int advice)
{
	struct iovec range = { (void *)(unsigned long)(chunk->start + first * page_size),
			       nr * page_size };

	return succeeded(chunk,
			 syscall(SYS_process_madvise, chunk->vm->pidfd, &range, 1, advice, 0));
}

/* A page that is locked or on its way to the LRU gets in the way only briefly. */
bool advise_collapse(const struct chunk *chunk, size_t first)
{
	return advise(chunk, first, huge_pages, MADV_COLLAPSE) ||
	       (errno == EAGAIN && advise(chunk, first, huge_pages, MADV_COLLAPSE));
}

void advise_pages(const struct chunk *chunk, const bool *pages, int advice)
{
	size_t first, end;

	for (first = 0; first < chunk->nr; first = end + 1) {
		for (end = first; end < chunk->nr && pages[end]; end++)
			;
		if (end > first)
			advise(chunk, first, end - first, advice);
	}
}

/* Have the process map these pages, by reading a byte of each. */
void touch_pages(const struct chunk *chunk, const bool *pages)
{
	int memory = openat(chunk->vm->thread, "mem", O_RDONLY | O_CLOEXEC);
	size_t i;
	char byte;

	if (!succeeded(chunk, memory))
		return;

	for (i = 0; i < chunk->nr; i++) {
		if (pages[i])
			succeeded(chunk, pread(memory, &byte, 1, chunk->start + i * page_size));
	}
	close(memory);
}
