/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_TOOL_H
#define LAB_TOOL_H

#include "test_util.h"

/* A run of kvm_mem. */
struct tool {
	FILE *pipe;
	pid_t pid;		/* of its shell, or of what that has exec'd */
	int status;
	char output[65536];	/* with its errors */
};

/* Takes a shell's command line that runs it. */
void __printf(2, 3) tool_start(struct tool *tool, const char *fmt, ...);
void tool_finish(struct tool *tool);

/* Run it, and require the exit status @expected. */
#define tool_run(tool, expected, fmt, ...)						\
do {											\
	tool_start(tool, fmt, ##__VA_ARGS__);						\
	tool_finish(tool);								\
	TEST_ASSERT((tool)->status == (expected), "kvm_mem ended with status %d: %s",	\
		    (tool)->status, (tool)->output);					\
} while (0)

#define tool_expect(tool, text) \
	TEST_ASSERT(strstr((tool)->output, text), "'%s' is missing from: %s", text, (tool)->output)

#define tool_refute(tool, text) \
	TEST_ASSERT(!strstr((tool)->output, text), "'%s' is in: %s", text, (tool)->output)

/*
 * For a command line that ends by exec'ing it: wait until it is in a window, and stop
 * it there. What the guest does until it resumes then falls in that window.
 */
void tool_pause(struct tool *tool);
void tool_resume(struct tool *tool);

/* Make the next line that it prints its output. */
void tool_read_line(struct tool *tool);
void tool_kill(struct tool *tool);

/* The sum of the numbers that its JSON has for @key, of which there must be one. */
long tool_sum(struct tool *tool, const char *key);

#endif /* LAB_TOOL_H */
