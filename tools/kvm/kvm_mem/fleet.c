// SPDX-License-Identifier: GPL-2.0-only
/* Find the VMs that the command line asks for. */
#include <dirent.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <subcmd/parse-options.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fleet.h"

struct word {
	const char *text;
	/* It was a VM's PID at the start, and so names no VM that is found later. */
	bool is_pid;
};

void words_add(struct words *words, const char *text)
{
	words->list = xreallocarray(words->list, words->nr + 1, sizeof(*words->list));
	words->list[words->nr++] = (struct word) { text };
}

/* Parse a command's options. The other arguments are the VMs that it wants. */
void fleet_parse(struct fleet *fleet, int argc, const char **argv, const struct option *options,
		 const char *usage)
{
	const char * const usages[] = { usage, NULL };
	struct rlimit files;
	int i;

	argc = parse_options(argc, argv, options, usages, 0);
	for (i = 0; i < argc; i++)
		words_add(&fleet->wanted, argv[i]);

	if (geteuid())
		errx(1, "only root can look at the memory of VMs");

	/* Each VM takes a few. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static bool has_pid(struct vm *vm, const char *word)
{
	return is_number(word) && strtoull(word, NULL, 10) == (unsigned long long)vm->pid;
}

static bool has_name(struct vm *vm, const char *word)
{
	char *text = to_utf8(word), *shown = printable(vm->name);
	bool same = !strcmp(vm->name, text) || !strcmp(shown, word) ||
		    (vm->id && !strcmp(vm->id, text));

	free(text);
	free(shown);
	return same;
}

static bool is_named(struct fleet *fleet, struct vm *vm, bool at_start)
{
	struct word *word;
	int i;

	for (i = 0; i < fleet->wanted.nr; i++) {
		word = &fleet->wanted.list[i];
		if (word->is_pid ? at_start && has_pid(vm, word->text) : has_name(vm, word->text))
			return true;
	}
	return false;
}

/* A number can be one VM's PID and another's name or ID. Spare both. */
static bool is_excluded(struct fleet *fleet, struct vm *vm)
{
	struct word *word;
	int i;

	for (i = 0; i < fleet->excluded.nr; i++) {
		word = &fleet->excluded.list[i];
		if (has_pid(vm, word->text) || has_name(vm, word->text))
			return true;
	}
	return false;
}

/* Find out which words are PIDs. Returns how many mean no VM, and warns of each. */
static int resolve(struct words *words, struct vm *all, const char *if_both, const char *if_none)
{
	int i, missing = 0;
	struct vm *vm;

	for (i = 0; i < words->nr; i++) {
		struct word *word = &words->list[i];
		char *shown = printable(word->text);
		bool is_name = false;

		for_each_vm(vm, all) {
			if (has_pid(vm, word->text))
				word->is_pid = true;
			else if (has_name(vm, word->text))
				is_name = true;
		}

		if (word->is_pid && is_name)
			warnx("'%s' is one VM's PID and another's name. %s", shown, if_both);
		if (!word->is_pid && !is_name) {
			warnx("no such VM: '%s' is neither the PID nor the name of one%s", shown,
			      if_none);
			missing++;
		}
		free(shown);
	}
	return missing;
}

static bool is_listed(struct vm *list, pid_t pid)
{
	struct vm *vm;

	for_each_vm(vm, list) {
		if (vm->pid == pid)
			return true;
	}
	return false;
}

/* All of the host's VMs but those that are @known. */
static struct vm *scan(struct vm *known)
{
	struct vm *found = NULL, **tail = &found;
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		err(1, "cannot open /proc");

	while ((entry = readdir(proc))) {
		if (!is_number(entry->d_name) || is_listed(known, atoi(entry->d_name)))
			continue;

		*tail = vm_open(atoi(entry->d_name));
		if (*tail)
			tail = &(*tail)->next;
	}
	closedir(proc);
	return found;
}

static void adopt(struct fleet *fleet, struct vm *found, bool at_start)
{
	struct vm *vm, **tail = &fleet->vms;

	while (*tail)
		tail = &(*tail)->next;

	while ((vm = found)) {
		found = vm->next;
		vm->next = NULL;
		vm->named = is_named(fleet, vm, at_start);
		if ((vm->named || !fleet->wanted.nr) && !is_excluded(fleet, vm)) {
			*tail = vm;
			tail = &vm->next;
		} else {
			vm_free(vm);
		}
	}
}

/* Exits if VMs are wanted, and none of them is there or to be waited for. */
void fleet_find(struct fleet *fleet)
{
	struct vm *all = scan(NULL);
	int missing = resolve(&fleet->wanted, all, "It is taken as the PID",
			      fleet->waits ? ". Waiting for it to start" : "");

	if (missing && !fleet->waits) {
		if (missing == fleet->wanted.nr)
			exit(1);
		fleet->incomplete = true;
	}

	resolve(&fleet->excluded, all, "Both are left out", ". It will be left out if it starts");
	adopt(fleet, all, true);
}

/* Drop the VMs that are gone, empty the rows of the others, and add those that are new. */
void fleet_update(struct fleet *fleet)
{
	struct vm *vm, **link = &fleet->vms;

	while ((vm = *link)) {
		if (vm_alive(vm) && vm_refresh(vm)) {
			row_clear(&vm->row);
			link = &vm->next;
		} else {
			*link = vm->next;
			vm_free(vm);
		}
	}
	adopt(fleet, scan(fleet->vms), false);
}

/* Could a VM that starts later be wanted? */
bool fleet_can_grow(struct fleet *fleet)
{
	int i;

	for (i = 0; i < fleet->wanted.nr; i++) {
		if (!fleet->wanted.list[i].is_pid)
			return true;
	}
	return !fleet->wanted.nr;
}

/* Returns the exit status. */
int fleet_finish(struct fleet *fleet)
{
	struct vm *vm;

	while ((vm = fleet->vms)) {
		fleet->vms = vm->next;
		vm_free(vm);
	}
	return fleet->incomplete;
}
