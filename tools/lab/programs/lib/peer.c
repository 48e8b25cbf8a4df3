// SPDX-License-Identifier: GPL-2.0-only
/* A second process on the same CPU, to switch address spaces with. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kvm_util.h"
#include "peer.h"

static int to_peer[2], from_peer[2];

/*
 * Return in a child, and stay behind as its peer. The child is the one to
 * measure: the selftest library may have probed KVM with a VM before main(),
 * and an mm that has ever had an MMU notifier is not a plain process's.
 */
void fork_from_peer(void)
{
	int status;
	char byte;
	pid_t pid;

	pin_self_to_any_cpu();
	TEST_ASSERT(!pipe(to_peer) && !pipe(from_peer), "pipe() failed");
	pid = fork();
	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid)
		return;

	close(to_peer[1]);
	while (read(to_peer[0], &byte, 1) == 1 && write(from_peer[1], &byte, 1) == 1)
		;

	TEST_ASSERT(waitpid(pid, &status, 0) == pid && WIFEXITED(status), "The child was killed");
	exit(WEXITSTATUS(status));
}

/*
 * Aging flushes no TLB, and an access that hits the emulator's TLB sets no
 * accessed bit. A switch to another address space empties that TLB. It also
 * tells MGLRU that this mm has run, without which reclaim does not walk it.
 */
void switch_to_peer(void)
{
	char byte = 0;

	TEST_ASSERT(write(to_peer[1], &byte, 1) == 1 && read(from_peer[0], &byte, 1) == 1,
		    "The peer process died");
}
