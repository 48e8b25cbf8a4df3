// SPDX-License-Identifier: GPL-2.0-only
/*
 * A guest that only reads, in a memcg that holds a part of its memory, with a
 * slow disk behind it:
 *
 *   swap   anonymous memory, in a shuffled order
 *   file   a shared mapping of a file, in order, reading ahead by an eighth of the room
 *
 * Meanwhile a second vCPU goes over a few pages of the same memory, and should
 * never have to wait.
 */
#include <fcntl.h>
#include <linux/sizes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../lib/async.h"
#include "../lib/host.h"
#include "../lib/knob.h"
#include "cgroup_util.h"
#include "../lib/block.h"
#include "processor.h"
#include "ucall_common.h"

#define SLOT		1
#define GPA		SZ_1G
#define HOT_PAGES	16
#define MEMCG		"/sys/fs/cgroup/disk"

/* The step is odd, so a lap visits each of a power of two of pages once. */
static struct plan {
	size_t nr_pages, room, step, page_size;
} plan;

static const struct plan swap_plan = { 1024, 768, 397 };
static const struct plan file_plan = { 4096, 1024, 1 };

static bool stop;
static long other_waits, other_passes;

static void guest_read(size_t page)
{
	GUEST_ASSERT_EQ(READ_ONCE(*(u64 *)(GPA + page * plan.page_size)), page + 1);
}

static void guest_reader(void)
{
	size_t i;

	for (;;) {
		for (i = 0; i < plan.nr_pages; i++)
			guest_read(i * plan.step % plan.nr_pages);
		GUEST_SYNC(0);
	}
}

static void guest_other(void)
{
	size_t i;

	for (;;) {
		for (i = 0; i < HOT_PAGES; i++)
			guest_read(plan.nr_pages + i);
		GUEST_SYNC(0);
	}
}

static void run(struct kvm_vcpu *vcpu)
{
	struct ucall uc;

	vcpu_run(vcpu);
	if (get_ucall(vcpu, &uc) == UCALL_ABORT)
		REPORT_GUEST_ASSERT(uc);
	TEST_ASSERT_EQ(uc.cmd, UCALL_SYNC);
}

static long thread_waits(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Count the passes in which the thread went to sleep. */
static void *run_other(void *vcpu)
{
	long before;

	while (!READ_ONCE(stop)) {
		before = thread_waits();
		run(vcpu);
		WRITE_ONCE(other_waits, other_waits + (thread_waits() != before));
		WRITE_ONCE(other_passes, other_passes + 1);
		usleep(1000);
	}
	return NULL;
}

/* The file starts out on the disk alone. */
static int create_file(size_t size)
{
	int fd = open("/mnt", O_TMPFILE | O_RDWR, 0600);
	u64 page, *data = calloc(1, plan.page_size);

	TEST_ASSERT(fd >= 0 && data, "Cannot create a file in /mnt");
	for (page = 0; page < size / plan.page_size; page++) {
		*data = page + 1;
		TEST_ASSERT_EQ(write(fd, data, plan.page_size), plan.page_size);
	}
	TEST_ASSERT(!fsync(fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED),
		    "Cannot write the file");
	free(data);
	return fd;
}

int main(int argc, char *argv[])
{
	bool file = argc == 2 && !strcmp(argv[1], "file");
	const char *disk = file ? "/sys/block/vdb" : "/sys/block/vda";
	struct block_io io = {};
	long waits, passes, async = 0;
	struct kvm_vcpu *vcpus[2];
	size_t size, page;
	struct kvm_vm *vm;
	pthread_t other;
	u64 start;
	char *mem;

	if (!file && (argc != 2 || strcmp(argv[1], "swap"))) {
		fprintf(stderr, "usage: %s swap|file\n", argv[0]);
		return KSFT_FAIL;
	}
	__TEST_REQUIRE(knob_exists(disk), "The host has no disk");

	plan = file ? file_plan : swap_plan;
	plan.page_size = getpagesize();
	if (file)
		knob_set("/sys/block/vdb/queue/read_ahead_kb",
			 strdup_printf("%zu", plan.room / 8 * plan.page_size / 1024));
	size = (plan.nr_pages + HOT_PAGES) * plan.page_size;
	mem = kvm_mmap(size, PROT_READ | PROT_WRITE,
		       file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file ? create_file(size) : -1);
	kvm_madvise(mem, size, MADV_NOHUGEPAGE);

	vm = __vm_create_with_vcpus(VM_SHAPE_DEFAULT, 2, size / SZ_4K, guest_reader, vcpus);
	vcpu_arch_set_entry_point(vcpus[1], guest_other);
	vm_set_user_memory_region(vm, SLOT, 0, GPA, size, mem);
	virt_map(vm, GPA, GPA, size / vm->page_size);
	sync_global_to_guest(vm, plan);
	async_faults_allow(vcpus[0]);
	if (!async_faults_excuse())
		async_faults_start();

	TEST_ASSERT(!mlockall(MCL_CURRENT | MCL_ONFAULT) && !munlock(mem, size),
		    "Cannot lock the VMM's own memory");
	TEST_ASSERT(!cg_create(MEMCG) && !cg_enter_current(MEMCG), "Cannot enter " MEMCG);
	for (page = 0; !file && page < size / plan.page_size; page++)
		*(u64 *)(mem + page * plan.page_size) = page + 1;

	TEST_ASSERT(!pthread_create(&other, NULL, run_other, vcpus[1]), "pthread_create() failed");
	while (READ_ONCE(other_passes) < 2)
		usleep(1000);

	waits = -READ_ONCE(other_waits);
	passes = -READ_ONCE(other_passes);
	block_count(disk, &io);
	start = host_now();

	TEST_ASSERT(!cg_write_numeric(MEMCG, "memory.max", plan.room * plan.page_size),
		    "Cannot set memory.max");
	run(vcpus[0]);

	start = host_now() - start;
	block_count(disk, &io);
	WRITE_ONCE(stop, true);
	pthread_join(other, NULL);
	waits += other_waits;
	passes += other_passes;

	if (!async_faults_excuse()) {
		async = async_faults_count();
		/* A file's read-ahead may stay ahead of the guest all the way. */
		TEST_ASSERT(async || file, "No page fault was asynchronous");
	}
	printf("disk: pages=%zu reads=%ld writes=%ld async_faults=%ld other_passes=%ld other_waits=%ld time_ms=%lu\n",
	       plan.nr_pages, io.pages_read, io.pages_written, async, passes, waits,
	       start / 1000000);

	TEST_ASSERT(io.pages_read >= plan.nr_pages - plan.room, "The disk was hardly read");
	TEST_ASSERT(!file || io.pages_read <= plan.nr_pages * 3 / 2,
		    "Pages that were read ahead were evicted before their use");
	TEST_ASSERT(waits <= HOT_PAGES, "The other vCPU had to wait");
	TEST_ASSERT(!cg_read_key_long(MEMCG, "memory.events", "oom "), "The memcg ran out of memory");

	kvm_vm_free(vm);
	kvm_munmap(mem, size);
	TEST_ASSERT(!cg_enter_current("/sys/fs/cgroup") && !cg_destroy(MEMCG), "Cannot remove " MEMCG);
	return KSFT_PASS;
}
