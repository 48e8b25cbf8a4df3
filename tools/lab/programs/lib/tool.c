// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <sys/wait.h>

#include "tool.h"

void tool_start(struct tool *tool, const char *fmt, ...)
{
	char *arguments;
	va_list ap;

	va_start(ap, fmt);
	TEST_ASSERT(vasprintf(&arguments, fmt, ap) >= 0, "Out of memory");
	va_end(ap);

	tool->pipe = popen(strdup_printf("exec 2>&1; %s", arguments), "r");
	TEST_ASSERT(tool->pipe, "popen() failed");
}

void tool_finish(struct tool *tool)
{
	int status;

	tool->output[fread(tool->output, 1, sizeof(tool->output) - 1, tool->pipe)] = '\0';
	status = pclose(tool->pipe);
	tool->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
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
