// SPDX-License-Identifier: GPL-2.0-only
/*
 * For the sake of lockless aging, KVM frees a guest's page tables only after an
 * RCU grace period.  Create and destroy VMs with many tables as fast as
 * possible, and check that the memory that waits stays bounded, and that all of
 * it comes back.
 *
 * This measures the memory of the whole kernel, and so wants a quiet machine.
 */
#include <linux/sizes.h>
#include <sys/mman.h>

#include "aging_runner.h"
#include "aging_vm.h"

/* Memslots this far apart share no table of the two lowest levels. */
#define NR_SLOTS	128
#define SLOT_STRIDE	SZ_1G

#define NR_WARM_UP_VMS	3
#define NR_VMS		24

/* Each memslot needs a table of 4 KiB at least. */
#define MIN_VM_BYTES	(NR_SLOTS * SZ_4K)

/* In units of what a live VM takes. */
#define MAX_WAITING	8

/* Allocators keep a little, but far less than a leak of the tables would. */
#define MAX_LEFT_BYTES	(NR_VMS * MIN_VM_BYTES / 4)

#define SETTLE_MS	20000
#define POLL_MS		100

/* Pages on the per-CPU lists are free, but MemFree leaves them out. */
static long per_cpu_free_bytes(void)
{
	FILE *f = fopen("/proc/zoneinfo", "r");
	long count, total = 0;
	char line[256];

	TEST_ASSERT(f, "Failed to open /proc/zoneinfo");
	while (fgets(line, sizeof(line), f)) {
		if (sscanf(line, " count: %ld", &count) == 1)
			total += count;
	}
	fclose(f);

	return total * getpagesize();
}

/* Count by exclusion, as a table that waits may be in none of the counters. */
static long kernel_bytes(void)
{
	static const char * const others[] = {
		"MemFree:", "Active:", "Inactive:", "Unevictable:", "KReclaimable:",
	};
	long bytes;
	int i;

	/* Fold the per-CPU deltas into the counters. */
	knob_try("/proc/sys/vm/stat_refresh", "1");

	bytes = knob_read_key("/proc/meminfo", "MemTotal:") * SZ_1K - per_cpu_free_bytes();
	for (i = 0; i < ARRAY_SIZE(others); i++)
		bytes -= knob_read_key("/proc/meminfo", others[i]) * SZ_1K;

	return bytes;
}

static struct aging_vm *create_vm(void *page)
{
	struct aging_vm *vm = aging_vm_create(AGING_VM_PLAIN);
	int i;

	for (i = 0; i < NR_SLOTS; i++)
		aging_vm_add_slot(vm, AGING_GPA_BASE + (u64)i * SLOT_STRIDE, page, getpagesize());
	aging_vm_start(vm);

	for (i = 0; i < NR_SLOTS; i++)
		aging_vcpu_access(&vm->vcpus[0], vm->slots[i].gpa, i, (i + 1) % NR_SLOTS);
	aging_vcpu_sync(&vm->vcpus[0]);

	return vm;
}

static void destroy_vm(struct aging_vm *vm, bool delete_slots)
{
	int i;

	for (i = 0; delete_slots && i < NR_SLOTS; i++)
		aging_vm_delete_slot(vm, i);

	aging_vm_free(vm);
}

/* Wait until the kernel is down to @target, or, with none, stops shrinking. */
static long settle(long target)
{
	long bytes, lowest = LONG_MAX;
	int ms, quiet_ms = 0;

	for (ms = 0; ms < SETTLE_MS; ms += POLL_MS) {
		bytes = kernel_bytes();
		quiet_ms = bytes < lowest ? 0 : quiet_ms + POLL_MS;
		lowest = min(lowest, bytes);

		if (target ? lowest <= target : quiet_ms >= 500)
			break;
		usleep(POLL_MS * 1000);
	}
	return lowest;
}

static void test_churn(const void *delete_slots)
{
	long idle, per_vm, peak = 0, left;
	struct aging_vm *vm;
	int round, i;
	void *page;

	page = kvm_mmap(getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	/* On one CPU, the first VMs fill all the allocators' caches that are used. */
	pin_self_to_any_cpu();
	for (i = 0; i < NR_WARM_UP_VMS; i++)
		destroy_vm(create_vm(page), delete_slots);
	idle = settle(0);

	/* Slab caches can hide a part of what a VM takes. */
	vm = create_vm(page);
	per_vm = max_t(long, kernel_bytes() - idle, MIN_VM_BYTES);
	destroy_vm(vm, delete_slots);

	/* A cache can still grow by a step, but a leak grows in the second round too. */
	for (round = 0; round < 2; round++) {
		for (i = 0; i < NR_VMS; i++) {
			destroy_vm(create_vm(page), delete_slots);
			peak = max(peak, kernel_bytes() - idle);
		}
		left = settle(idle + MAX_LEFT_BYTES) - idle;
		if (left <= MAX_LEFT_BYTES)
			break;
		idle += left;
	}

	ksft_print_msg("%d VMs of %ld KiB: at most %ld KiB waited, %ld KiB are left\n",
		       NR_VMS, per_vm / SZ_1K, peak / SZ_1K, left / SZ_1K);
	TEST_ASSERT(peak <= MAX_WAITING * per_vm, "The memory of dead VMs piles up");
	TEST_ASSERT(left <= MAX_LEFT_BYTES, "The memory of dead VMs did not come back");
}

int main(void)
{
	/* Tables go away with the VM in one case, and while it lives in the other. */
	aging_add_case(test_churn, (void *)false, "churn/destroy_vm");
	aging_add_case(test_churn, (void *)true, "churn/delete_memslots");
	aging_run_cases("*");
}
