// SPDX-License-Identifier: GPL-2.0-only
/* How the kernel ages guests, and what KVM's statistics say of one. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "aging.h"

#define LRU_GEN		"/sys/kernel/mm/lru_gen/enabled"
#define LRU_GEN_CORE	0x0001
#define LRU_GEN_BATCH	0x0008
#define LOCKLESS_AGING	"/sys/module/kvm/parameters/lockless_aging"

#define BATCH_OPTION	"CONFIG_LRU_GEN_SECONDARY_MMU"
#define IF_STILL_OFF	"If bit 0x0008 stays clear, the kernel lacks " BATCH_OPTION

static bool file_has(const char *path, const char *word)
{
	char *text = read_file(AT_FDCWD, path, NULL);
	bool found = text && strstr(text, word);

	free(text);
	return found;
}

bool aging_has_series(void)
{
	u64 enabled = 0;

	read_number(AT_FDCWD, LRU_GEN, &enabled);
	return (enabled & LRU_GEN_BATCH) || !access(KVM_DEBUGFS "/aging_pages", F_OK);
}

/* How to turn batched aging on, or NULL if it is. */
const char *aging_advice(void)
{
	u64 enabled = 0;
	bool has_lru_gen = read_number(AT_FDCWD, LRU_GEN, &enabled);

	if ((enabled & LRU_GEN_CORE) && (enabled & LRU_GEN_BATCH))
		return NULL;

	/* Lockdown lets us see which files there are, but not open them. */
	if (!access(KVM_DEBUGFS, F_OK) && access(KVM_DEBUGFS "/aging_pages", F_OK))
		return "this kernel lacks the series. Boot one that has " BATCH_OPTION;
	if (!has_lru_gen)
		return "this kernel lacks CONFIG_LRU_GEN, and so " BATCH_OPTION;
	return "run 'echo y >" LRU_GEN "'. " IF_STILL_OFF;
}

/* The sum over a process's VMs. Returns -1 and sets errno if one cannot be read. */
static s64 read_statistic(const char *dirs, const char *name)
{
	const char *end;
	s64 sum = 0;
	char *path;
	u64 value;

	for (; sum >= 0 && (end = strchr(dirs, '\n')); dirs = end + 1) {
		path = xasprintf("%.*s/%s", (int)(end - dirs), dirs, name);
		sum = read_number(AT_FDCWD, path, &value) ? sum + (s64)value : -1;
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
	if (read_statistic(dirs, "aging_pages") >= 0)
		return NULL;
	if (errno == EPERM)
		return "the kernel's lockdown closes debugfs";

	return errno == ENOENT ? "this kernel lacks the series' statistics" : strerror(errno);
}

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

static void set_batch(struct vm *vm, enum figure_id figure, s64 pages, s64 batches)
{
	if (batches > 0)
		row_set_real(&vm->row, figure, (double)pages / batches);
}

void aging_report(struct vm *vm)
{
	char *dirs = vm_debugfs_dirs(vm);
	const char *why = why_unknown(dirs);
	s64 lockless, locked;
	struct utsname uts;

	row_set_unknown(&vm->row, LOCKLESS);
	row_set_unknown(&vm->row, AGING_BATCH);
	row_set_unknown(&vm->row, EVICTION_BATCH);
	if (why) {
		row_note(&vm->row, "locking and batches are unknown: %s", why);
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

	if (why) {
		row_set(&vm->row, LOCKLESS, false);
		row_note(&vm->row, "not lockless: %s", why);
	} else if (lockless || (!strcmp(uts.machine, "x86_64") && access(LOCKLESS_AGING, F_OK))) {
		/* Without that parameter, x86 never takes the lock. */
		row_set(&vm->row, LOCKLESS, true);
	} else {
		row_note(&vm->row, "locking is unknown: it has not been aged yet");
	}
}
