// SPDX-License-Identifier: GPL-2.0-only
/*
 * Several copies of a workload in one memcg. Each has a process of its own, as
 * VMs do, and the caller's is the first. Only one of them runs at a time.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "crowd.h"

static struct follower {
	pid_t pid;
	int orders, answers;
} followers[CROWD_MAX - 1];
static int nr_followers;

/* The follower is a fork, so a function has the same address in it. */
static void __noreturn follow(struct workload *w, int orders, int answers)
{
	crowd_fn *fn;
	long result;

	while (read(orders, &fn, sizeof(fn)) == sizeof(fn) && fn) {
		result = fn(w);
		if (write(answers, &result, sizeof(result)) != sizeof(result))
			break;
	}

	/* The host's settings are the leader's to put back. */
	_exit(KSFT_PASS);
}

static void fork_follower(struct workload *w, struct follower *f)
{
	int orders[2], answers[2];

	TEST_ASSERT(!pipe(orders) && !pipe(answers), "pipe() failed");
	f->pid = fork();
	TEST_ASSERT(f->pid >= 0, "fork() failed");
	if (!f->pid) {
		close(orders[1]);
		w->leader = getppid();
		follow(w, orders[0], answers[1]);
	}

	close(orders[0]);
	close(answers[1]);
	f->orders = orders[1];
	f->answers = answers[0];
}

static void order(struct follower *f, crowd_fn *fn)
{
	TEST_ASSERT(write(f->orders, &fn, sizeof(fn)) == sizeof(fn), "Owner %d died", f->pid);
}

static long ask(struct follower *f, crowd_fn *fn)
{
	long result;

	order(f, fn);
	TEST_ASSERT(read(f->answers, &result, sizeof(result)) == sizeof(result),
		    "Owner %d died", f->pid);
	return result;
}

/* Call @fn in each owner in turn, and add up what it returns. */
long crowd_sum(struct workload *w, crowd_fn *fn)
{
	long sum = fn(w);
	int i;

	for (i = 0; i < nr_followers; i++)
		sum += ask(&followers[i], fn);
	return sum;
}

static long create(struct workload *w)
{
	workload_create(w);
	return 0;
}

static long destroy(struct workload *w)
{
	workload_destroy(w);
	return 0;
}

/* The other owners see the caller's variables as they are at this call. */
void crowd_create(struct workload *w, int nr_owners)
{
	TEST_ASSERT(nr_owners <= CROWD_MAX, "There can be at most %d owners", CROWD_MAX);

	while (nr_followers < nr_owners - 1)
		fork_follower(w, &followers[nr_followers++]);
	crowd_sum(w, create);
}

void crowd_destroy(struct workload *w)
{
	while (nr_followers) {
		struct follower *f = &followers[--nr_followers];

		ask(f, destroy);
		order(f, NULL);
		waitpid(f->pid, NULL, 0);
	}

	workload_destroy(w);
}
