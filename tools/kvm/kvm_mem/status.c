// SPDX-License-Identifier: GPL-2.0-only
/* What the kernel says of the host and of a VM, without changing anything. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "kvm_mem.h"

#define LRU_GEN		"/sys/kernel/mm/lru_gen/enabled"
#define LRU_GEN_CORE	0x0001
#define LRU_GEN_BATCH	0x0008
#define KVM_DEBUGFS	"/sys/kernel/debug/kvm"

#define BATCH_OPTION	"CONFIG_LRU_GEN_SECONDARY_MMU"
#define IF_STILL_OFF	"If bit 0x0008 stays clear, the kernel lacks " BATCH_OPTION

static bool file_has(const char *path, const char *word)
{
	char *text = read_file(AT_FDCWD, path, NULL);
	bool found = text && strstr(text, word);

	free(text);
	return found;
}

/* Lockdown lets us see which files there are, but not open them. */
static bool kvm_lacks_statistics(void)
{
	return !access(KVM_DEBUGFS, F_OK) && access(KVM_DEBUGFS "/aging_pages", F_OK);
}

void host_read(struct host *host)
{
	double value = read_number(AT_FDCWD, LRU_GEN);
	unsigned int enabled = isnan(value) ? 0 : value;

	host->series = (enabled & LRU_GEN_BATCH) || !access(KVM_DEBUGFS "/aging_pages", F_OK);

	if ((enabled & LRU_GEN_CORE) && (enabled & LRU_GEN_BATCH))
		host->advice = NULL;
	else if (kvm_lacks_statistics())
		host->advice = "this kernel lacks the series. Boot one that has " BATCH_OPTION;
	else if (isnan(value))
		host->advice = "this kernel lacks CONFIG_LRU_GEN, and so " BATCH_OPTION;
	else
		host->advice = "run 'echo y >" LRU_GEN "'. " IF_STILL_OFF;
}

static double bytes(const char *text, const char *key)
{
	return find_number(text, key) * 1024;
}

/* VFIO counts what it pins as locked, although no mapping is. */
static double locked_elsewhere(struct vm *vm, double locked)
{
	char *smaps = locked ? read_file(vm->proc, "smaps", NULL) : NULL;
	char *rest = smaps, *line;
	double size = 0;

	while ((line = strsep(&rest, "\n"))) {
		if (!strncmp(line, "Size:", 5))
			size = bytes(line, "Size:");
		else if (!strncmp(line, "VmFlags:", 8) && strstr(line, " lo "))
			locked -= size;
	}
	free(smaps);
	return fmax(locked, 0);
}

void status_read_memory(struct vm *vm)
{
	char *status = read_file(vm->proc, "status", NULL);
	char *sum = read_file(vm->proc, "smaps_rollup", NULL);

	vm->gone |= !status || !sum || !*sum;

	vm_set(vm, RESIDENT, bytes(sum, "\nRss:"));
	vm_set(vm, SWAPPED, bytes(sum, "\nSwap:"));
	vm_set(vm, HUGE, bytes(sum, "\nAnonHugePages:") + bytes(sum, "\nShmemPmdMapped:") +
			 bytes(sum, "\nFilePmdMapped:"));
	vm_set(vm, SHARED, bytes(sum, "\nShared_Clean:") + bytes(sum, "\nShared_Dirty:"));
	vm_set(vm, LOCKED, bytes(sum, "\nLocked:"));
	vm_set(vm, HUGETLB, bytes(sum, "\nShared_Hugetlb:") + bytes(sum, "\nPrivate_Hugetlb:"));
	vm_set(vm, PINNED, bytes(status, "\nVmPin:") +
			   locked_elsewhere(vm, bytes(status, "\nVmLck:")));
	free(sum);
	free(status);
}

/* The sum over a process's VMs. Returns NAN and sets errno if one cannot be read. */
static double read_statistic(const char *dirs, const char *name)
{
	const char *end;
	double sum = 0;
	char *path;

	for (; !isnan(sum) && (end = strchr(dirs, '\n')); dirs = end + 1) {
		path = xasprintf("%.*s/%s", (int)(end - dirs), dirs, name);
		sum += read_number(AT_FDCWD, path);
		free(path);
	}
	return sum;
}

static const char *why_unknown(const char *dirs)
{
	if (!dirs)
		return "debugfs is not mounted on /sys/kernel/debug";
	if (!*dirs)
		return "debugfs has no directory for this VM";
	if (!isnan(read_statistic(dirs, "aging_pages")))
		return NULL;
	if (errno == EPERM)
		return "the kernel's lockdown closes debugfs";

	return errno == ENOENT ? "this kernel lacks the series' statistics" : strerror(errno);
}

#define LOCKLESS_AGING "/sys/module/kvm/parameters/lockless_aging"

/* Why a VM has taken mmu_lock. */
static const char *why_vm_locks(const char *machine)
{
	if (file_has("/proc/cmdline", "arm.mode=protected"))
		return "the host runs pKVM, or kvm.lockless_aging was off";
	if (!strcmp(machine, "aarch64"))
		return "it has run nested guests, or kvm.lockless_aging was off";
	if (!strcmp(machine, "x86_64"))
		return "it has used shadow paging or nested guests, or kvm.lockless_aging was off";
	if (!strncmp(machine, "ppc", 3))
		return "it uses an HPT, nested HV or PR KVM, or kvm.lockless_aging was off";
	return "this architecture always takes mmu_lock";
}

static void set_batch(struct vm *vm, enum figure_id figure, double pages, double batches)
{
	vm_set(vm, figure, batches ? pages / batches : NAN);
}

void status_read_aging(struct vm *vm)
{
	char *dirs = vm_debugfs_dirs(vm);
	const char *why = why_unknown(dirs);
	double lockless, locked;
	struct utsname uts;

	if (why) {
		vm_set(vm, LOCKLESS, NAN);
		vm_set(vm, AGING_BATCH, NAN);
		vm_set(vm, EVICTION_BATCH, NAN);
		vm_note(vm, LOCKLESS, "locking and batches are unknown: %s", why);
		free(dirs);
		return;
	}

	lockless = read_statistic(dirs, "aging_lockless");
	locked = read_statistic(dirs, "aging_locked");
	set_batch(vm, AGING_BATCH, read_statistic(dirs, "aging_pages"), lockless + locked);
	set_batch(vm, EVICTION_BATCH, read_statistic(dirs, "unmap_batch_pages"),
		  read_statistic(dirs, "unmap_batches"));
	free(dirs);

	uname(&uts);
	if (file_has(LOCKLESS_AGING, "N"))
		why = "kvm.lockless_aging is off";
	else if (locked)
		why = why_vm_locks(uts.machine);
	vm_set(vm, LOCKLESS, !why);

	if (why) {
		vm_note(vm, LOCKLESS, "not lockless: %s", why);
	} else if (!lockless && (strcmp(uts.machine, "x86_64") || file_has(LOCKLESS_AGING, "Y"))) {
		/* Without that parameter, x86 never takes the lock. */
		vm_set(vm, LOCKLESS, NAN);
		vm_note(vm, LOCKLESS, "locking is unknown: it has not been aged yet");
	}
}
