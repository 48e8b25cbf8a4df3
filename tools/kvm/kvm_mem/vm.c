// SPDX-License-Identifier: GPL-2.0-only
/* Whether a process has a VM, and what that is called. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "claim.h"
#include "vm.h"
#include "window.h"

bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

static DIR *open_dir(int parent, const char *path)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

/* The second field is the program's name, which can hold anything. */
u64 vm_stat(struct vm *vm, enum stat_field field)
{
	char *stat = read_file(vm->proc, "stat", NULL);
	char *rest = stat ? strrchr(stat, ')') : NULL;
	unsigned int i;
	u64 value;

	for (i = 2; rest && i < field; i++)
		rest = strchr(rest + 1, ' ');
	value = rest ? strtoull(rest, NULL, 10) : 0;
	free(stat);
	return value;
}

static bool is_vm_fd(int dir, const char *path)
{
	static const char vm[] = "anon_inode:kvm-vm";
	char link[sizeof(vm)];

	return readlinkat(dir, path, link, sizeof(link)) == sizeof(vm) - 1 &&
	       !memcmp(link, vm, sizeof(vm) - 1);
}

/* KVM names each VM's directory after the thread that made it. Returns a line for each. */
char *vm_debugfs_dirs(struct vm *vm)
{
	DIR *dir = opendir(KVM_DEBUGFS);
	char *all, *old, task[32];
	struct dirent *entry;
	int tid, fd;

	if (!dir)
		return NULL;

	all = xasprintf("%s", "");
	while ((entry = readdir(dir))) {
		if (sscanf(entry->d_name, "%d-%d", &tid, &fd) != 2)
			continue;

		snprintf(task, sizeof(task), "task/%d", tid);
		if (faccessat(vm->proc, task, F_OK, 0))
			continue;

		old = all;
		all = xasprintf("%s" KVM_DEBUGFS "/%s\n", old, entry->d_name);
		free(old);
	}
	closedir(dir);
	return all;
}

/* A VMM's helper that was forked from it has the descriptor, but not the VM. */
static bool is_inherited(struct vm *vm, const char *fd)
{
	char *path = xasprintf("/proc/%d/fd/%s", (int)vm_stat(vm, STAT_PARENT), fd);
	char *dirs = is_vm_fd(AT_FDCWD, path) ? vm_debugfs_dirs(vm) ?: xasprintf("%s", "") : NULL;
	bool inherited = dirs && !*dirs;

	free(dirs);
	free(path);
	return inherited;
}

/* A thread that has exited has no program, and shows neither files nor memory. */
static bool use_thread(struct vm *vm, pid_t tid)
{
	char path[32];

	if (vm->thread >= 0)
		close(vm->thread);

	snprintf(path, sizeof(path), "task/%d", tid);
	vm->tid = tid;
	vm->thread = openat(vm->proc, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return vm->thread >= 0 && readlinkat(vm->thread, "exe", path, sizeof(path)) > 0;
}

static bool find_thread(struct vm *vm)
{
	struct dirent *entry;
	bool found = false;
	DIR *tasks;

	if (use_thread(vm, vm->pid))
		return true;

	tasks = open_dir(vm->proc, "task");
	if (!tasks)
		return false;

	while (!found && (entry = readdir(tasks))) {
		if (is_number(entry->d_name) && atoi(entry->d_name) != vm->pid)
			found = use_thread(vm, atoi(entry->d_name));
	}
	closedir(tasks);
	return found;
}

/* Look at the process again, and return whether it has a VM. */
bool vm_refresh(struct vm *vm)
{
	DIR *fds = find_thread(vm) ? open_dir(vm->thread, "fd") : NULL;
	struct dirent *entry;
	bool found = false;

	if (!fds)
		return false;

	while (!found && (entry = readdir(fds)))
		found = is_vm_fd(dirfd(fds), entry->d_name) && !is_inherited(vm, entry->d_name);
	closedir(fds);
	return found;
}

/* "[KEY=]NAME[,OTHER=VALUE...]" in any order, where ",," is a comma. */
static char *parse_name(const char *arg, const char *key)
{
	char *name = NULL, *item, *out;
	bool first = true;

	for (; *arg; first = false) {
		item = xcalloc(strlen(arg) + 1, 1);
		for (out = item; *arg && (*arg != ',' || *++arg == ','); )
			*out++ = *arg++;

		if (key && !strncmp(item, key, strlen(key))) {
			free(name);
			name = to_utf8(item + strlen(key));
		} else if (first && !strchr(item, '=')) {
			name = to_utf8(item);
		}
		free(item);
	}
	return name;
}

/* The value of "@option VALUE" or "@option=VALUE" among @length bytes of arguments. */
static const char *find_option(const char *args, size_t length, const char *option)
{
	const char *arg, *next, *end = args + length;
	size_t size = strlen(option);

	for (arg = args; arg < end; arg = next) {
		next = arg + strlen(arg) + 1;
		if (!strcmp(arg, option) && next < end)
			return next;
		if (!strncmp(arg, option, size) && arg[size] == '=')
			return arg + size + 1;
	}
	return NULL;
}

static char *find_name(const char *args, size_t length)
{
	static const struct {
		const char *option, *key;
	} sources[] = {
		{ "-name", "guest=" },		/* QEMU, also under libvirt */
		{ "--name", "guest=" },
		{ "--id" },			/* Firecracker */
		{ "-id" },			/* Proxmox */
		{ "--api-socket", "path=" },	/* Cloud Hypervisor */
	};
	const char *value;
	char *name;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(sources); i++) {
		value = find_option(args, length, sources[i].option);
		name = value ? parse_name(value, sources[i].key) : NULL;
		if (name && *name)
			return name;
		free(name);
	}
	return NULL;
}

static void identify(struct vm *vm)
{
	size_t length = 0, comm_length = 0;
	char *args = read_file(vm->thread, "cmdline", &length) ?: xasprintf("%s", "");
	char *comm = read_file(vm->proc, "comm", &comm_length) ?: xasprintf("%s", "");
	const char *id = find_option(args, length, "-id");

	if (comm_length)
		comm[comm_length - 1] = '\0';

	vm->name = find_name(args, length) ?: to_utf8(comm);
	vm->id = id ? to_utf8(id) : NULL;
	vm->firecracker = strstr(basename(args), "firecracker") || strstr(comm, "firecracker");
	free(comm);
	free(args);
}

void vm_free(struct vm *vm)
{
	claim_free(vm->claim);
	window_close(vm);
	row_clear(&vm->row);
	close(vm->thread);
	close(vm->proc);
	close(vm->pidfd);
	free(vm->name);
	free(vm->id);
	free(vm);
}

/* Returns NULL unless the process has a VM. */
struct vm *vm_open(pid_t pid)
{
	struct vm *vm = xcalloc(1, sizeof(*vm));
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	vm->pid = pid;
	vm->pidfd = -1;
	vm->thread = -1;
	vm->proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (vm->proc < 0 && errno != ENOENT && errno != ESRCH)
		err(1, "cannot open %s", path);

	if (vm->proc >= 0 && vm_refresh(vm)) {
		identify(vm);
		vm->pidfd = syscall(SYS_pidfd_open, pid, 0);

		/* If the process is still there, the PID cannot have been reused. */
		if (!faccessat(vm->proc, "stat", F_OK, 0)) {
			if (vm->pidfd < 0)
				err(1, "cannot open process %d", pid);
			return vm;
		}
	}

	vm_free(vm);
	return NULL;
}

bool vm_alive(struct vm *vm)
{
	struct pollfd fd = { .fd = vm->pidfd, .events = POLLIN };

	vm->gone |= poll(&fd, 1, 0) > 0;
	return !vm->gone;
}
