// SPDX-License-Identifier: GPL-2.0-only
/* Start a program in a memcg, and talk to it. It never outlives its parent. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "child.h"
#include "test_util.h"

#define ANSWER	"agent: done"

void child_start(struct child *c, const char *memcg, char *argv[])
{
	pid_t parent = getpid();
	int in[2], out[2];

	TEST_ASSERT(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC), "pipe2() failed");
	c->pid = fork();
	TEST_ASSERT(c->pid >= 0, "fork() failed");

	if (!c->pid) {
		if (!prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent &&
		    !cg_enter_current(memcg) && dup2(in[0], STDIN_FILENO) >= 0 &&
		    dup2(out[1], STDOUT_FILENO) >= 0)
			execv(argv[0], argv);
		perror(argv[0]);
		_exit(1);
	}

	close(in[0]);
	close(out[1]);
	c->in = fdopen(in[1], "w");
	c->out = fdopen(out[0], "r");
	TEST_ASSERT(c->in && c->out, "fdopen() failed");
}

void child_ask(struct child *c, const char *command, unsigned long seed)
{
	fprintf(c->in, "%lu %s\n", seed, command);
	TEST_ASSERT(!fflush(c->in), "The guest has gone");
}

/* Wait until the agent is idle, and return its figures as " key=value". */
const char *child_answer(struct child *c)
{
	for (;;) {
		TEST_ASSERT(fgets(c->line, sizeof(c->line), c->out), "The guest has stopped");
		c->line[strcspn(c->line, "\r\n")] = '\0';
		if (!strncmp(c->line, ANSWER, strlen(ANSWER)))
			return c->line + strlen(ANSWER);
		if (c->line[0])
			fprintf(stderr, "guest: %s\n", c->line);
	}
}

static int reap(struct child *c)
{
	int status;

	TEST_ASSERT(waitpid(c->pid, &status, 0) == c->pid, "waitpid() failed");
	fclose(c->in);
	fclose(c->out);
	c->pid = 0;
	return status;
}

/* Wait for a program that ends by itself, and has to succeed. */
void child_finish(struct child *c)
{
	int status;

	while (fgets(c->line, sizeof(c->line), c->out))
		;
	status = reap(c);
	TEST_ASSERT(!status, "The program ended with status %#x after '%s'", status, c->line);
}

void child_kill(struct child *c)
{
	if (c->pid) {
		kill(c->pid, SIGKILL);
		reap(c);
	}
}
