// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>

#include "layout.h"
#include "processor.h"
#include "ucall_common.h"

#define GPA_BASE	BIT_ULL(32)

static struct layout shape;
static size_t page_size;

static size_t first_page(size_t slot)
{
	return slot * (shape.nr_pages - shape.slot_pages + 1) / shape.nr_slots;
}

static gpa_t gpa_of(size_t slot, size_t page)
{
	return GPA_BASE + (slot * shape.slot_pages + page - first_page(slot)) * page_size;
}

#define for_each_present(slot, page)						\
	for (page = roundup(first_page(slot), shape.period);			\
	     page < first_page(slot) + shape.slot_pages; page += shape.period)

static void guest_code(void)
{
	size_t slot, page;

	for (;;) {
		for (slot = 0; slot < shape.nr_slots; slot++) {
			for_each_present(slot, page)
				WRITE_ONCE(*(u64 *)gpa_of(slot, page), 1);
		}
		GUEST_SYNC(0);
	}
}

struct kvm_vcpu *layout_create(const struct layout *layout)
{
	size_t slot, page, size = layout->nr_pages * getpagesize();
	char *mem = kvm_mmap(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct kvm_vcpu *vcpu;
	struct kvm_vm *vm;

	shape = *layout;
	page_size = getpagesize();
	vm = __vm_create_with_one_vcpu(&vcpu, shape.nr_slots * shape.slot_pages, guest_code);
	sync_global_to_guest(vm, shape);
	sync_global_to_guest(vm, page_size);

	kvm_madvise(mem, size, MADV_NOHUGEPAGE);
	for (page = 0; page < shape.nr_pages; page += shape.period)
		mem[page * page_size] = 1;

	for (slot = 0; slot < shape.nr_slots; slot++) {
		vm_set_user_memory_region(vm, slot + 1, 0, gpa_of(slot, first_page(slot)),
					  shape.slot_pages * page_size,
					  mem + first_page(slot) * page_size);
		for_each_present(slot, page)
			virt_map(vm, gpa_of(slot, page), gpa_of(slot, page), 1);
	}

	return vcpu;
}

void layout_touch(struct kvm_vcpu *vcpu)
{
	vcpu_run(vcpu);
	TEST_ASSERT_EQ(get_ucall(vcpu, NULL), UCALL_SYNC);
}
