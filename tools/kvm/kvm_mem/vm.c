// SPDX-License-Identifier: GPL-2.0-only
/* Find the processes that have a VM, and their names. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kvm_mem.h"

#define KVM_DEBUGFS	"/sys/kernel/debug/kvm"

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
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
	char *status = read_file(vm->proc, "status", NULL);
	char *path = xasprintf("/proc/%.0f/fd/%s", find_number(status, "\nPPid:"), fd);
	char *dirs = is_vm_fd(AT_FDCWD, path) ? vm_debugfs_dirs(vm) ?: xasprintf("%s", "") : NULL;
	bool inherited = dirs && !*dirs;

	free(dirs);
	free(path);
	free(status);
	return inherited;
}

static bool has_vm(struct vm *vm)
{
	int fd = openat(vm->proc, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;
	bool found = false;

	if (!dir)
		return false;

	while (!found && (entry = readdir(dir)))
		found = is_vm_fd(fd, entry->d_name) && !is_inherited(vm, entry->d_name);
	closedir(dir);
	return found;
}

/* QEMU's -name is "[guest=]NAME[,KEY=VALUE...]" in any order, and ",," is a comma. */
static char *parse_qemu_name(const char *arg)
{
	char *name = NULL, *item, *out;
	bool first = true;

	for (; *arg; first = false) {
		item = xcalloc(strlen(arg) + 1, 1);
		for (out = item; *arg && (*arg != ',' || *++arg == ','); )
			*out++ = *arg++;

		if (!strncmp(item, "guest=", 6) || (first && !strchr(item, '='))) {
			free(name);
			name = to_utf8(strchr(item, '=') ? item + 6 : item);
		}
		free(item);
	}
	return name;
}

/* QEMU's name, which libvirt sets, or Firecracker's ID, or else the program's. */
static char *find_name(struct vm *vm)
{
	char *name = NULL, *text, *arg, *value;
	size_t length = 0;

	text = read_file(vm->proc, "cmdline", &length);
	for (arg = text; text && !name && arg < text + length; arg = value) {
		value = arg + strlen(arg) + 1;
		if (value >= text + length)
			break;

		if (!strcmp(arg, "-name") || !strcmp(arg, "--name"))
			name = parse_qemu_name(value);
		else if (!strcmp(arg, "--id"))
			name = to_utf8(value);
	}
	free(text);
	if (name && *name)
		return name;

	free(name);
	text = read_file(vm->proc, "comm", &length);
	if (text && length)
		text[length - 1] = '\0';
	name = to_utf8(text ?: "");
	free(text);
	return name;
}

static void vm_free(struct vm *vm)
{
	int i;

	peers_leave(vm);
	for (i = 0; i < NR_FIGURES; i++)
		free(vm->notes[i]);
	close(vm->proc);
	close(vm->pidfd);
	free(vm->name);
	free(vm);
}

static struct vm *vm_open(int proc, const char *pid)
{
	struct vm *vm = xcalloc(1, sizeof(*vm));

	vm->pid = atoi(pid);
	vm->pidfd = -1;
	vm->news = -1;
	vm->proc = openat(proc, pid, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (vm->proc < 0 && errno != ENOENT && errno != ESRCH)
		err(1, "cannot open /proc/%s", pid);

	if (vm->proc >= 0 && has_vm(vm)) {
		vm->pidfd = syscall(SYS_pidfd_open, vm->pid, 0);
		vm->name = find_name(vm);

		/* If the process is still there, the PID cannot have been reused. */
		if (!faccessat(vm->proc, "stat", F_OK, 0)) {
			if (vm->pidfd < 0)
				err(1, "cannot open process %d", vm->pid);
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

void vm_note(struct vm *vm, enum figure_id figure, const char *fmt, ...)
{
	va_list ap;

	free(vm->notes[figure]);
	va_start(ap, fmt);
	if (vasprintf(&vm->notes[figure], fmt, ap) < 0)
		errx(1, "out of memory");
	va_end(ap);
}

static bool has_pid(struct vm *vm, const char *word)
{
	return is_number(word) && strtoull(word, NULL, 10) == (unsigned long long)vm->pid;
}

static bool has_name(struct vm *vm, const char *word)
{
	char *text = to_utf8(word), *shown = printable(vm->name);
	bool same = !strcmp(vm->name, text) || !strcmp(shown, word);

	free(text);
	free(shown);
	return same;
}

/* The words that turned out to be PIDs, and so name nothing once their VM is gone. */
static bool *was_pid;

static void resolve(struct vm *all, const char **wanted)
{
	struct vm *vm;
	bool found;
	int i;

	for (i = 0; wanted[i]; i++)
		;
	was_pid = xcalloc(i + 1, sizeof(*was_pid));

	for (i = 0; wanted[i]; i++) {
		found = false;
		for_each_vm(vm, all) {
			was_pid[i] |= has_pid(vm, wanted[i]);
			found |= has_name(vm, wanted[i]);
		}
		if (!found && !was_pid[i])
			errx(1, "no such VM: '%s' is neither the PID nor the name of one",
			     printable(wanted[i]));
	}
}

static bool is_wanted(struct vm *vm, const char **wanted, bool first)
{
	int i;

	for (i = 0; wanted[i]; i++) {
		if (was_pid[i] ? first && has_pid(vm, wanted[i]) : has_name(vm, wanted[i]))
			return true;
	}
	return !i;
}

/* Could a VM that starts later be one of @wanted? */
bool vms_can_return(const char **wanted)
{
	int i;

	for (i = 0; wanted[i]; i++) {
		if (!was_pid[i])
			return true;
	}
	return !i;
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

/* Drop the VMs that are gone, and add those of @wanted, or all, that are new. */
void vms_update(struct vm **list, const char **wanted, bool first)
{
	struct vm *vm, *found = NULL, **link, **tail = &found;
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		err(1, "cannot open /proc");

	for (link = list; (vm = *link); ) {
		if (vm_alive(vm) && has_vm(vm)) {
			link = &vm->next;
		} else {
			*link = vm->next;
			vm_free(vm);
		}
	}

	while ((entry = readdir(proc))) {
		if (!is_number(entry->d_name) || is_listed(*list, atoi(entry->d_name)))
			continue;

		*tail = vm_open(dirfd(proc), entry->d_name);
		if (*tail)
			tail = &(*tail)->next;
	}
	closedir(proc);

	if (first)
		resolve(found, wanted);

	while ((vm = found)) {
		found = vm->next;
		vm->next = NULL;
		if (is_wanted(vm, wanted, first)) {
			*link = vm;
			link = &vm->next;
		} else {
			vm_free(vm);
		}
	}
}
