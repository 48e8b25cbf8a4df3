// SPDX-License-Identifier: GPL-2.0-only
/*
 * A QEMU plugin that counts an emulated CPU's instructions by call path.
 *
 *	-plugin calltree.so,functions=FILE,start=N,stop=N,out=FILE
 *
 * "functions" holds the address of each function in hex, in ascending order,
 * and a function is known by its line in there, from 0. Counting runs from
 * function "start" until function "stop". Each time, "out" gets a line of
 * "DEPTH FUNCTION CALLS INSTRUCTIONS" for every path, callers first.
 *
 * No instruction is decoded, so this serves any architecture: moving into a
 * function that is on the current path is a return, and any other move a call.
 * There must be only one CPU.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

int qemu_plugin_version = 4;

/* A block has at most 512 instructions. Its function goes in the bits above. */
#define LENGTH_BITS	10

struct path {
	struct path *caller, *callees, *sibling;
	size_t function;
	uint64_t calls, instructions;
};

static uint64_t *addresses;
static size_t nr_functions, start, stop;
static struct path *root, *here;
static FILE *out;

static void *allocated(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

static struct path *call(struct path *caller, size_t function)
{
	struct path *path = caller ? caller->callees : NULL;

	while (path && path->function != function)
		path = path->sibling;

	if (!path) {
		path = allocated(calloc(1, sizeof(*path)));
		path->function = function;
		path->caller = caller;
		if (caller) {
			path->sibling = caller->callees;
			caller->callees = path;
		}
	}

	path->calls++;
	return path;
}

static void print_and_free(struct path *path, int depth)
{
	while (path) {
		struct path *next = path->sibling;

		fprintf(out, "%d %zu %" PRIu64 " %" PRIu64 "\n",
			depth, path->function, path->calls, path->instructions);
		print_and_free(path->callees, depth + 1);
		free(path);
		path = next;
	}
}

static void execute(unsigned int cpu, void *data)
{
	size_t function = (uintptr_t)data >> LENGTH_BITS;
	struct path *path = here;

	if (!here && function != start)
		return;

	if (function == stop) {
		print_and_free(root, 0);
		fflush(out);
		here = NULL;
		return;
	}

	while (path && path->function != function)
		path = path->caller;

	here = path ?: call(here, function);
	if (!here->caller)
		root = here;
	here->instructions += (uintptr_t)data & ((1 << LENGTH_BITS) - 1);
}

static void translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	uint64_t address = qemu_plugin_tb_vaddr(tb);
	size_t low = 0, high = nr_functions;
	uintptr_t data;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (addresses[middle] <= address)
			low = middle;
		else
			high = middle;
	}

	data = low << LENGTH_BITS | qemu_plugin_tb_n_insns(tb);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, execute, 0, (void *)data);
}

static const char *option(char **argv, int argc, const char *prefix)
{
	while (argc--) {
		if (!strncmp(argv[argc], prefix, strlen(prefix)))
			return argv[argc] + strlen(prefix);
	}

	fprintf(stderr, "calltree: %s is missing\n", prefix);
	exit(EXIT_FAILURE);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	FILE *functions = fopen(option(argv, argc, "functions="), "r");
	uint64_t address;

	out = fopen(option(argv, argc, "out="), "w");
	if (!functions || !out) {
		perror("calltree");
		return -1;
	}

	while (fscanf(functions, "%" SCNx64, &address) == 1) {
		addresses = allocated(reallocarray(addresses, nr_functions + 1, sizeof(address)));
		addresses[nr_functions++] = address;
	}
	fclose(functions);

	start = strtoul(option(argv, argc, "start="), NULL, 10);
	stop = strtoul(option(argv, argc, "stop="), NULL, 10);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
