/* SPDX-License-Identifier: GPL-2.0-only */
/* The names that the linker's --wrap gives. See tools/lab/cgroup.mk. */
#ifndef LAB_CGROUP_WRAP_H
#define LAB_CGROUP_WRAP_H

#include <sys/types.h>

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);
int __real_ftruncate(int fd, off_t size);
int __wrap_ftruncate(int fd, off_t size);

#endif
