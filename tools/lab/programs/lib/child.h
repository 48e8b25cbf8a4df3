/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_CHILD_H
#define LAB_CHILD_H

#include <stdio.h>
#include <sys/types.h>

/* A program in a memcg, usually a QEMU whose console is guest/agent.c. */
struct child {
	pid_t pid;
	FILE *in, *out;
	char line[512];
};

void child_start(struct child *c, const char *memcg, char *argv[]);
void child_ask(struct child *c, const char *command, unsigned long seed);
const char *child_answer(struct child *c);
void child_finish(struct child *c);
void child_kill(struct child *c);

#endif /* LAB_CHILD_H */
