// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "kvm_util.h"
#include "tool.h"

/* A case that fails must leave no kvm_mem behind, to act on the next one's VM. */
static pid_t running[8];

static void kill_running(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(running); i++) {
		if (running[i])
			kill(running[i], SIGKILL);
	}
}

static void replace_running(pid_t old, pid_t new)
{
	static bool registered;
	int i = 0;

	if (!registered)
		registered = !atexit(kill_running);

	while (running[i] != old)
		TEST_ASSERT(++i < ARRAY_SIZE(running), "Too many at once");
	running[i] = new;
}

void tool_start(struct tool *tool, const char *fmt, ...)
{
	char *arguments;
	va_list ap;

	va_start(ap, fmt);
	TEST_ASSERT(vasprintf(&arguments, fmt, ap) >= 0, "Out of memory");
	va_end(ap);

	tool->pipe = popen(strdup_printf("exec 2>&1; echo $$; %s", arguments), "r");
	TEST_ASSERT(tool->pipe, "popen() failed");
	tool_read_line(tool);
	tool->pid = atoi(tool->output);
	replace_running(0, tool->pid);
}

void tool_finish(struct tool *tool)
{
	int status;

	tool->output[fread(tool->output, 1, sizeof(tool->output) - 1, tool->pipe)] = '\0';
	replace_running(tool->pid, 0);
	status = pclose(tool->pipe);
	tool->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void wait_for_state(struct tool *tool, char state)
{
	char *path = strdup_printf("/proc/%d/stat", tool->pid), stat[64];
	char *wanted = strdup_printf("(kvm_mem) %c", state);
	FILE *file;

	for (;; usleep(5 * 1000)) {
		file = fopen(path, "r");
		TEST_ASSERT(file && fgets(stat, sizeof(stat), file), "Cannot read %s", path);
		fclose(file);
		if (strstr(stat, wanted))
			return;

		if (strstr(stat, ") Z")) {
			tool_finish(tool);
			TEST_FAIL("kvm_mem has ended: %s", tool->output);
		}
	}
}

/* It first sleeps in a window, both at its start and after it has printed a round. */
void tool_pause(struct tool *tool)
{
	wait_for_state(tool, 'S');
	kill(tool->pid, SIGSTOP);
	wait_for_state(tool, 'T');
}

void tool_resume(struct tool *tool)
{
	kill(tool->pid, SIGCONT);
}

void tool_read_line(struct tool *tool)
{
	TEST_ASSERT(fgets(tool->output, sizeof(tool->output), tool->pipe),
		    "kvm_mem has ended after: %s", tool->output);
}

void tool_kill(struct tool *tool)
{
	kill(tool->pid, SIGKILL);
	tool_finish(tool);
}

long tool_sum(struct tool *tool, const char *key)
{
	char *quoted = strdup_printf("\"%s\":", key), *found = tool->output;
	long sum = 0;

	tool_expect(tool, quoted);
	while ((found = strstr(found, quoted))) {
		found += strlen(quoted);
		sum += atol(found);
	}
	return sum;
}
