// SPDX-License-Identifier: GPL-2.0-only
/*
 * A Linux guest under no limit works once a second, while an agent takes memory
 * from it. QEMU has the cgroups that libvirt would give it.
 *
 * The first third lets the agent settle. The slowdown is the growth of QEMU's CPU
 * time for the same requests, and includes zram's decompression.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "cgroup_util.h"
#include "kvm_util.h"
#include "../lib/child.h"
#include "../lib/host.h"

#define ROOT		"/sys/fs/cgroup"
#define SLICE		ROOT "/machine.slice"
#define MEMCG		SLICE "/machine-qemu\\x2d1\\x2dguest.scope"
#define EMULATOR	MEMCG "/libvirt/emulator"
#define AGENT		ROOT "/agent"

static const char * const cgroups[] = { SLICE, MEMCG, MEMCG "/libvirt", EMULATOR, AGENT };

struct counts {
	long page_ins, guest_us, agent_us;
};

static struct counts count(void)
{
	return (struct counts) {
		cg_read_key_long(MEMCG, "memory.stat", "workingset_refault_anon "),
		cg_read_key_long(MEMCG, "cpu.stat", "usage_usec "),
		cg_read_key_long(AGENT, "cpu.stat", "usage_usec "),
	};
}

int main(int argc, char *argv[])
{
	struct counts first = {}, last;
	struct child guest, agent;
	int i, seconds, seed;
	long held = 0;
	u64 start;

	if (argc < 7) {
		fprintf(stderr, "usage: %s SECONDS SEED AGENT PREPARE WORK QEMU...\n", argv[0]);
		return KSFT_FAIL;
	}
	seconds = atoi_positive("The number of seconds", argv[1]);
	seed = atoi_positive("The seed", argv[2]);

	for (i = 0; i < ARRAY_SIZE(cgroups); i++)
		TEST_ASSERT(!cg_create(cgroups[i]), "Cannot create %s", cgroups[i]);
	TEST_ASSERT(!cg_write(SLICE, "cgroup.subtree_control", "+memory") &&
		    !cg_write(EMULATOR, "cgroup.type", "threaded"), "Cannot set the cgroups up");

	child_start(&guest, EMULATOR, argv + 6);
	child_answer(&guest);
	child_ask(&guest, argv[4], seed);
	child_answer(&guest);

	setenv("memcg", MEMCG, true);
	setenv("own", AGENT, true);
	child_start(&agent, AGENT, (char *[]) { "/bin/sh", "-ec", argv[3], NULL });

	/* The first third lets the agent settle. */
	start = host_now();
	for (i = 0; i < seconds; i++) {
		if (i == seconds / 3) {
			first = count();
			held = 0;
		}

		child_ask(&guest, strdup_printf("%s %d", argv[5], i), seed);
		child_answer(&guest);
		host_sleep_until(start + (i + 1) * 1000000000UL);
		held += cg_read_long(MEMCG, "memory.current");
	}
	last = count();

	TEST_ASSERT(!waitpid(agent.pid, NULL, WNOHANG), "The agent has stopped");
	printf("agents: held_mib=%.2f page_ins=%ld guest_ms=%.3f agent_ms=%.3f\n",
	       held / 1048576.0 / (seconds - seconds / 3), last.page_ins - first.page_ins,
	       (last.guest_us - first.guest_us) / 1e3, (last.agent_us - first.agent_us) / 1e3);

	cg_write("/sys/module/damon_reclaim/parameters", "enabled", "N");
	child_kill(&agent);
	child_kill(&guest);
	for (i = ARRAY_SIZE(cgroups) - 1; i >= 0; i--)
		TEST_ASSERT(!cg_destroy(cgroups[i]), "Cannot remove %s", cgroups[i]);
	return KSFT_PASS;
}
