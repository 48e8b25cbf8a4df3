// SPDX-License-Identifier: GPL-2.0-only
/*
 * A Linux guest under no limit works once a second, while an agent takes memory
 * from it. QEMU has the cgroups that libvirt would give it.
 *
 * The first third lets the agent settle, and the rest is timed in rounds. The
 * slowdown is the growth of QEMU's CPU time for the same requests, and includes
 * zram's decompression. If AGENT is empty there is none, and kvm_mem measures the
 * guest's working set afterwards.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "cgroup_util.h"
#include "kvm_util.h"
#include "../lib/child.h"
#include "../lib/host.h"
#include "../lib/tool.h"

#define ROOT		"/sys/fs/cgroup"
#define SLICE		ROOT "/machine.slice"
#define MEMCG		SLICE "/machine-qemu\\x2d1\\x2dguest.scope"
#define EMULATOR	MEMCG "/libvirt/emulator"
#define AGENT		ROOT "/agent"

#define WSS_SECONDS	3
#define NR_ROUNDS	6

/*
 * Work that spans one more of the guest's ticks costs 3% more. A whole second would
 * keep its phase to them for many rounds. Five of these go evenly through a tick.
 */
#define SECOND_NS	1002000000UL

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

static void print_counts(const struct counts *counts)
{
	const struct counts *first = counts, *last = counts + NR_ROUNDS;
	int round;

	printf(" page_ins=%ld guest_ms=%.3f agent_ms=%.3f", last->page_ins - first->page_ins,
	       (last->guest_us - first->guest_us) / 1e3, (last->agent_us - first->agent_us) / 1e3);
	for (round = 1; round <= NR_ROUNDS; round++)
		printf(" round_%d_ms=%.3f", round,
		       (counts[round].guest_us - counts[round - 1].guest_us) / 1e3);
	printf("\n");
}

static void work_for_a_second(struct child *guest, const char *work, int second, int seed)
{
	u64 start = host_now();

	child_ask(guest, strdup_printf("%s %d", work, second), seed);
	child_answer(guest);
	host_sleep_until(start + SECOND_NS);
}

static long working_set(struct child *guest, const char *work, int seed)
{
	static struct tool tool;
	int i;

	tool_start(&tool, "exec kvm_mem wss --json --seconds %d guest", WSS_SECONDS);
	tool_pause(&tool);
	for (i = 0; i < WSS_SECONDS; i++)
		work_for_a_second(guest, work, i, seed);
	tool_resume(&tool);
	tool_finish(&tool);
	return tool_sum(&tool, "working_set_bytes");
}

int main(int argc, char *argv[])
{
	struct counts counts[NR_ROUNDS + 1];
	struct child guest, agent;
	char *script;
	int i, round, second, seconds, round_seconds, seed;
	long held = 0, used = 0;

	if (argc < 7) {
		fprintf(stderr, "usage: %s SECONDS SEED AGENT PREPARE WORK QEMU...\n", argv[0]);
		return KSFT_FAIL;
	}
	seconds = atoi_positive("The number of seconds", argv[1]);
	round_seconds = seconds * 2 / 3 / NR_ROUNDS;
	TEST_ASSERT(round_seconds, "That is too few seconds for %d rounds", NR_ROUNDS);
	seed = atoi_positive("The seed", argv[2]);

	for (i = 0; i < ARRAY_SIZE(cgroups); i++)
		TEST_ASSERT(!cg_create(cgroups[i]), "Cannot create %s", cgroups[i]);
	TEST_ASSERT(!cg_write(SLICE, "cgroup.subtree_control", "+memory") &&
		    !cg_write(EMULATOR, "cgroup.type", "threaded"), "Cannot set the cgroups up");

	child_start(&guest, EMULATOR, argv + 6);
	child_answer(&guest);
	child_ask(&guest, argv[4], seed);
	child_answer(&guest);

	script = *argv[3] ? argv[3] : "exec sleep 1000";
	setenv("memcg", MEMCG, true);
	setenv("own", AGENT, true);
	child_start(&agent, AGENT, (char *[]) { "/bin/sh", "-ec", script, NULL });

	for (second = 0; second < seconds - NR_ROUNDS * round_seconds; second++)
		work_for_a_second(&guest, argv[5], second, seed);

	counts[0] = count();
	for (round = 1; round <= NR_ROUNDS; round++) {
		for (i = 0; i < round_seconds; i++) {
			work_for_a_second(&guest, argv[5], second++, seed);
			held += cg_read_long(MEMCG, "memory.current");
		}
		counts[round] = count();
	}

	TEST_ASSERT(!waitpid(agent.pid, NULL, WNOHANG), "The agent has stopped");
	if (!*argv[3])
		used = working_set(&guest, argv[5], seed);

	printf("agents: held_mib=%.2f wss_mib=%.2f", held / 1048576.0 / NR_ROUNDS / round_seconds,
	       used / 1048576.0);
	print_counts(counts);

	cg_write("/sys/module/damon_reclaim/parameters", "enabled", "N");
	child_kill(&agent);
	child_kill(&guest);
	for (i = ARRAY_SIZE(cgroups) - 1; i >= 0; i--)
		TEST_ASSERT(!cg_destroy(cgroups[i]), "Cannot remove %s", cgroups[i]);
	return KSFT_PASS;
}
