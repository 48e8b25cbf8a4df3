// SPDX-License-Identifier: GPL-2.0-only
/* Find the memory cgroups that a VM is in. */
#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "memcg.h"

static const char *mount_point(void)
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
	return root ?: "/sys/fs/cgroup";
}

/* Returns false if no cgroup v2 has the VM's memory. */
static bool find_cgroup(struct vm *vm, struct memcg *cgroup)
{
	char *groups = read_file(vm->thread, "cgroup", NULL), *rest = groups, *line;
	bool found = false;

	/* The hierarchies of cgroup v1 come first. */
	while (!found && (line = strsep(&rest, "\n"))) {
		found = !strncmp(line, "0::", 3);
		if (found)
			snprintf(cgroup->path, PATH_MAX, "%s%s", mount_point(), line + 3);
		else if (strstr(line, ":memory:"))
			break;
	}

	cgroup->name = cgroup->path + strlen(mount_point());
	free(groups);
	return found;
}

static bool has_file(const char *dir, const char *file)
{
	char *path = xasprintf("%s/%s", dir, file);
	bool found = !access(path, F_OK);

	free(path);
	return found;
}

/* A container can be shown none of the hierarchy, or a part. Only the true root has no type. */
bool memcg_is_hidden(struct vm *vm)
{
	struct memcg cgroup;

	if (!find_cgroup(vm, &cgroup))
		return false;
	if (has_file(mount_point(), "cgroup.type"))
		return true;
	return strcmp(cgroup.name, "/") && !has_file(cgroup.path, "cgroup.type");
}

bool memcg_go_up(struct memcg *memcg)
{
	char *slash;

	while ((slash = strrchr(memcg->name, '/')) && slash != memcg->name) {
		*slash = '\0';
		if (has_file(memcg->path, "memory.current"))
			return true;
	}
	return false;
}

/* libvirt puts QEMU's threads in several cgroups, below the one that has its memory. */
bool memcg_find(struct vm *vm, struct memcg *memcg)
{
	return find_cgroup(vm, memcg) &&
	       (has_file(memcg->path, "memory.current") || memcg_go_up(memcg));
}

char *memcg_read(const struct memcg *memcg, const char *file)
{
	char *path = xasprintf("%s/%s", memcg->path, file);
	char *text = read_file(AT_FDCWD, path, NULL);

	free(path);
	return text;
}

u64 memcg_number(const struct memcg *memcg, const char *file, u64 if_absent)
{
	char *path = xasprintf("%s/%s", memcg->path, file);
	u64 value;

	if (!read_number(AT_FDCWD, path, &value))
		value = if_absent;
	free(path);
	return value;
}
