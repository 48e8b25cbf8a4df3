/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_VM_H
#define KVM_MEM_VM_H

#include "row.h"

#define KVM_DEBUGFS	"/sys/kernel/debug/kvm"

/* A process that has created a VM. */
struct vm {
	struct vm *next;
	pid_t pid;
	/* Both stand for this process, whatever becomes of its PID. */
	int proc, pidfd;
	/* A thread that is alive, and its directory. Usually that is the main thread. */
	pid_t tid;
	int thread;
	char *name;		/* valid UTF-8 */
	char *id;		/* Proxmox's, or NULL */
	bool firecracker;
	bool named;		/* on the command line */
	bool gone;

	struct row row;
	struct window *window;	/* while it is being measured */
	struct claim *claim;	/* while reclaim looks after it */
};

static inline struct vm *vm_skip_gone(struct vm *vm)
{
	while (vm && vm->gone)
		vm = vm->next;
	return vm;
}

#define for_each_vm(vm, list) \
	for (vm = vm_skip_gone(list); vm; vm = vm_skip_gone(vm->next))

/* The fields of /proc/PID/stat. */
enum stat_field { STAT_PARENT = 4, STAT_MAJOR_FAULTS = 12, STAT_START_TIME = 22 };

bool is_number(const char *text);
struct vm *vm_open(pid_t pid);
void vm_free(struct vm *vm);
bool vm_alive(struct vm *vm);
bool vm_refresh(struct vm *vm);
u64 vm_stat(struct vm *vm, enum stat_field field);
char *vm_debugfs_dirs(struct vm *vm);

#endif /* KVM_MEM_VM_H */
