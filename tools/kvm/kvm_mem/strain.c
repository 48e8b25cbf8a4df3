// SPDX-License-Identifier: GPL-2.0-only
/* The counters that show a VM to be short of memory. */
#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kvm_mem.h"

static const char *cgroup_root(void)
{
	static char *root;
	struct mntent *mount;
	FILE *mounts;

	mounts = root ? NULL : setmntent("/proc/self/mounts", "r");
	while (mounts && !root && (mount = getmntent(mounts))) {
		if (!strcmp(mount->mnt_type, "cgroup2"))
			root = xasprintf("%s", mount->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

/*
 * libvirt puts QEMU's threads in several cgroups, below the one that has its
 * memory. Only that one's pressure covers all of them.
 */
static char *read_memcg_pressure(struct vm *vm)
{
	char *groups = read_file(vm->proc, "cgroup", NULL), *rest = groups;
	char *line, *path, *slash, *text = NULL;

	while ((line = strsep(&rest, "\n")) && strncmp(line, "0::", 3))
		;

	for (; line && cgroup_root() && (slash = strrchr(line, '/')); *slash = '\0') {
		path = xasprintf("%s%s/memory.current", cgroup_root(), line + 3);
		if (!access(path, F_OK)) {
			free(path);
			path = xasprintf("%s%s/memory.pressure", cgroup_root(), line + 3);
			text = read_file(AT_FDCWD, path, NULL);
			free(path);
			break;
		}
		free(path);
	}
	free(groups);
	return text;
}

/* The twelfth field. The second is the program's name, which can hold anything. */
static double major_faults(struct vm *vm)
{
	char *stat = read_file(vm->proc, "stat", NULL);
	char *rest = stat ? strrchr(stat, ')') : NULL;
	double faults = 0;

	if (rest && sscanf(rest, ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %lf", &faults) != 1)
		faults = 0;
	free(stat);
	return faults;
}

/* A kernel without PSI shows no pressure. */
void strain_read(struct vm *vm, struct strain *strain)
{
	char *pressure = read_memcg_pressure(vm) ?:
			 read_file(AT_FDCWD, "/proc/pressure/memory", NULL);
	char *status = read_file(vm->proc, "status", NULL);

	*strain = (struct strain) {
		.time = now(),
		.anon_swap = find_number(status, "\nVmSwap:") * 1024,
		.major_faults = major_faults(vm),
		.stalled = find_number(pressure, "total=") / 1e6,
	};
	free(status);
	free(pressure);
}
