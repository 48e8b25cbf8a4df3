/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_RUNDIR_H
#define KVM_MEM_RUNDIR_H

#include <dirent.h>

#define RUN_DIR		"/run/kvm_mem"

DIR *run_dir(void);

#endif /* KVM_MEM_RUNDIR_H */
