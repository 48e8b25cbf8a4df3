// SPDX-License-Identifier: GPL-2.0-only
/*
 * What it costs to map a guest's memory, and to unmap it in one way. It reads
 * the clock as a count of instructions, and so needs QEMU's -icount shift=0.
 *
 *   delete             deleting the memslot
 *   dontneed, munmap   MADV_DONTNEED or munmap() of all the memory
 *   exit, munmap_exit  the VMM's exit, or munmap() and then exit
 *   pages              MADV_DONTNEED, a page at a time
 *   untouched_pages    the same, of pages that the guest never touched
 *   nested_pages       the same, in a VM with a shadow stage-2
 *
 * tlbis.patch counts the invalidations of a VHE host. One invalidation, of an
 * IPA, a range or a VMID, is one or more TLBI instructions.
 */
#include <linux/sizes.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "kvm_util.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "processor.h"
#include "ucall_common.h"

#define GPA_BASE	BIT_ULL(32)
#define SLOT		1
#define KNOB_TLBIS	"/sys/module/kernel/parameters/lab_tlbis"
#define WAITER_SLEEP_US	100

/* The VMM is a child process, so that its exit can be measured too. */
static struct shared {
	u64 map, start, end;
	long tlbis_before, tlbis_after;
} *shared;

static struct kvm_vcpu *vcpu;
static struct kvm_vm *vm;
static size_t size, page_size;
static char *mem;
static bool thp, waiter;

static void guest_code(u64 size, u64 stride)
{
	u64 offset;

	GUEST_SYNC(0);
	for (offset = 0; offset < size; offset += stride)
		WRITE_ONCE(*(u64 *)(GPA_BASE + offset), 1);
	GUEST_DONE();
}

static void create_vm(void)
{
	u64 nr_pages = size / SZ_4K;

	mem = kvm_mmap(size + SZ_2M, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	mem = align_ptr_up(mem, SZ_2M);
	kvm_madvise(mem, size, thp ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	kvm_madvise(mem, size, MADV_POPULATE_WRITE);

	vm = __vm_create_with_one_vcpu(&vcpu, nr_pages, guest_code);
	vm_set_user_memory_region(vm, SLOT, 0, GPA_BASE, size, mem);
	virt_map(vm, GPA_BASE, GPA_BASE, size / vm->page_size);
	vcpu_args_set(vcpu, 2, size, page_size);
	vcpu_run(vcpu);
}

static void map_in_guest(void)
{
	u64 start = host_now();

	vcpu_run(vcpu);
	shared->map = host_now() - start;
	TEST_ASSERT_EQ(get_ucall(vcpu, NULL), UCALL_DONE);
}

/* Loading the vCPU at EL1 gives it a shadow stage-2, which stays empty. */
static void map_and_add_shadow(void)
{
#ifdef __aarch64__
	TEST_ASSERT(vm_supports_el2(vm), "Needs kvm-arm.mode=nested");
	map_in_guest();
	vcpu_run_complete_io(vcpu);

	vcpu_set_reg(vcpu, KVM_ARM64_SYS_REG(SYS_HCR_EL2), HCR_EL2_RW | HCR_EL2_E2H);
	vcpu_set_reg(vcpu, ARM64_CORE_REG(regs.pstate), PSR_MODE_EL1h);
	vcpu_run_complete_io(vcpu);
#else
	TEST_FAIL("Needs arm64");
#endif
}

static void nothing(void)
{
}

static void delete_slot(void)
{
	vm_set_user_memory_region(vm, SLOT, 0, GPA_BASE, 0, mem);
}

static void discard(void)
{
	kvm_madvise(mem, size, MADV_DONTNEED);
}

static void discard_pages(void)
{
	size_t offset, step = thp ? SZ_2M : page_size;

	for (offset = 0; offset < size; offset += step)
		kvm_madvise(mem + offset, step, MADV_DONTNEED);
}

static void unmap(void)
{
	kvm_munmap(mem, size);
}

static const struct path {
	const char *name;
	void (*prepare)(void);
	void (*run)(void);
	bool with_exit;
} paths[] = {
	{ "delete", map_in_guest, delete_slot },
	{ "dontneed", map_in_guest, discard },
	{ "munmap", map_in_guest, unmap },
	{ "exit", map_in_guest, nothing, true },
	{ "munmap_exit", map_in_guest, unmap, true },
	{ "pages", map_in_guest, discard_pages },
	{ "untouched_pages", nothing, discard_pages },
	{ "nested_pages", map_and_add_shadow, discard_pages },
};

/*
 * The VMM's own clock leaves out its sleeps. But it ends with the VMM, and the
 * scheduler books the time for which a task waits to preempt it to that task.
 */
static u64 now(const struct path *path)
{
	struct timespec ts;

	clock_gettime(path->with_exit || waiter ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID, &ts);
	return timespec_to_ns(ts);
}

static void stop_counting(const struct path *path)
{
	shared->end = now(path);
	shared->tlbis_after = knob_read(KNOB_TLBIS);
}

static void __noreturn run_vmm(const struct path *path)
{
	create_vm();
	path->prepare();

	shared->tlbis_before = knob_read(KNOB_TLBIS);
	shared->start = now(path);
	path->run();
	if (!path->with_exit)
		stop_counting(path);
	_exit(0);
}

/*
 * A real-time task on the one CPU runs as soon as the unmap lets go of it. So
 * its longest wait is the longest stretch with preemption off, less one sleep
 * at most, which is therefore counted in.
 */
static u64 longest_wait(pid_t pid, int *status)
{
	struct sched_param param = { .sched_priority = 1 };
	u64 start, longest = 0;
	bool over;

	TEST_ASSERT(!sched_setscheduler(0, SCHED_FIFO, &param), "Cannot become real-time");
	do {
		over = shared->end;
		start = host_now();
		usleep(WAITER_SLEEP_US);
		if (shared->start && !over)
			longest = max(longest, host_now() - start);
	} while (!waitpid(pid, status, WNOHANG));

	return longest;
}

static void __noreturn help(const char *name)
{
	fprintf(stderr, "usage: %s [-t] [-w] PATH KIB\n", name);
	fprintf(stderr, "  -t  use huge pages\n  -w  have a real-time task wait for the CPU\n");
	fprintf(stderr, "PATH is one of:");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		fprintf(stderr, " %s", paths[i].name);
	fprintf(stderr, "\n");
	exit(KSFT_FAIL);
}

int main(int argc, char *argv[])
{
	const struct path *path = paths;
	int opt, status;
	u64 hold = 0;
	pid_t pid;

	while ((opt = getopt(argc, argv, "tw")) != -1) {
		if (opt == '?')
			help(argv[0]);
		thp |= opt == 't';
		waiter |= opt == 'w';
	}
	if (argc - optind != 2)
		help(argv[0]);
	while (strcmp(path->name, argv[optind])) {
		if (++path == paths + ARRAY_SIZE(paths))
			help(argv[0]);
	}

	page_size = getpagesize();
	size = atoi_positive("KIB", argv[optind + 1]) * 1024UL;
	shared = kvm_mmap(page_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);

	fflush(stdout);
	pid = fork();
	TEST_ASSERT(pid >= 0, "fork() failed");
	if (!pid)
		run_vmm(path);

	if (waiter)
		hold = longest_wait(pid, &status);
	else
		waitpid(pid, &status, 0);
	if (path->with_exit)
		stop_counting(path);
	TEST_ASSERT(!status, "The VMM failed");

	printf("unmap: map=%.1f unmap=%.2f tlbis=%ld hold=%lu\n",
	       (double)shared->map * page_size / size,
	       (double)(shared->end - shared->start) * page_size / size,
	       shared->tlbis_after - shared->tlbis_before, hold);
	return 0;
}
