// SPDX-License-Identifier: GPL-2.0-only
/*
 * VM and vCPU setup for Book3S HV.  Guest code runs privileged, translated and
 * with external interrupts off, and follows the ELFv2 ABI.
 */
#include "guest_modes.h"
#include "hcall.h"
#include "kvm_util.h"
#include "processor.h"
#include "radix.h"

/* The compiler uses floating-point and vector registers in ordinary code. */
#define GUEST_MSR	(MSR_SF | MSR_VEC | MSR_VSX | MSR_FP | MSR_ME | \
			 MSR_IR | MSR_DR | MSR_RI | MSR_LE)

#define NR_ARG_REGS	8

/* A function may save its link register and arguments in its caller's frame. */
#define CALLER_FRAME_SIZE	(32 + NR_ARG_REGS * sizeof(u64))

void kvm_selftest_arch_init(void)
{
	/* Sets vm_mode_default. */
	guest_modes_append_default();
}

void kvm_arch_vm_post_create(struct kvm_vm *vm, unsigned int nr_vcpus)
{
	gpa_t vector;

	__TEST_REQUIRE(vm_check_cap(vm, KVM_CAP_PPC_MMU_RADIX),
		       "Book3S HV KVM on a radix host is required");
	vm_switch_to_radix(vm);

	TEST_ASSERT(!vm_phy_page_alloc(vm, 0, 0), "The interrupt vectors' page is in use");
	for (vector = 0; vector < VECTOR_END; vector += VECTOR_STRIDE)
		memcpy(addr_gpa2hva(vm, vector), interrupt_stub,
		       interrupt_stub_end - interrupt_stub);
}

gva_t vm_alloc_stack(struct kvm_vm *vm)
{
	size_t size = DEFAULT_STACK_PGS * vm->page_size;

	return __vm_alloc(vm, size, DEFAULT_GUEST_STACK_VADDR_MIN, MEM_REGION_DATA) +
	       size - CALLER_FRAME_SIZE;
}

struct kvm_vcpu *vm_arch_vcpu_add(struct kvm_vm *vm, u32 vcpu_id)
{
	struct kvm_vcpu *vcpu = __vm_vcpu_add(vm, vcpu_id);
	struct kvm_regs regs;

	vcpu_enable_cap(vcpu, KVM_CAP_PPC_PAPR, 0);

	/* Interrupts are taken big-endian by default. */
	vcpu_set_reg(vcpu, KVM_REG_PPC_LPCR_64,
		     vcpu_get_reg(vcpu, KVM_REG_PPC_LPCR_64) | LPCR_ILE);

	vcpu_regs_get(vcpu, &regs);
	regs.msr = GUEST_MSR;
	regs.gpr[1] = vm_alloc_stack(vm);
	vcpu_regs_set(vcpu, &regs);

	return vcpu;
}

void vcpu_arch_set_entry_point(struct kvm_vcpu *vcpu, void *guest_code)
{
	struct kvm_regs regs;

	vcpu_regs_get(vcpu, &regs);
	regs.pc = (u64)guest_code;
	/* A global entry point derives the TOC pointer from r12. */
	regs.gpr[12] = regs.pc;
	vcpu_regs_set(vcpu, &regs);
}

void vcpu_args_set(struct kvm_vcpu *vcpu, unsigned int num, ...)
{
	struct kvm_regs regs;
	unsigned int i;
	va_list ap;

	TEST_ASSERT(num >= 1 && num <= NR_ARG_REGS, "Unsupported number of args: %u", num);

	vcpu_regs_get(vcpu, &regs);

	va_start(ap, num);
	for (i = 0; i < num; i++)
		regs.gpr[3 + i] = va_arg(ap, u64);
	va_end(ap);

	vcpu_regs_set(vcpu, &regs);
}

void vcpu_arch_dump(FILE *stream, struct kvm_vcpu *vcpu, u8 indent)
{
	struct kvm_regs regs;
	int i;

	vcpu_regs_get(vcpu, &regs);

	fprintf(stream, "%*spc: 0x%llx msr: 0x%llx lr: 0x%llx ctr: 0x%llx cr: 0x%llx\n",
		indent, "", regs.pc, regs.msr, regs.lr, regs.ctr, regs.cr);
	for (i = 0; i < ARRAY_SIZE(regs.gpr); i++)
		fprintf(stream, "%*sr%d: 0x%llx\n", indent, "", i, regs.gpr[i]);
}

void assert_on_unhandled_exception(struct kvm_vcpu *vcpu)
{
	struct kvm_run *run = vcpu->run;
	struct kvm_regs regs;

	if (run->exit_reason != KVM_EXIT_PAPR_HCALL ||
	    run->papr_hcall.nr != H_SELFTEST_INTERRUPT)
		return;

	vcpu_regs_get(vcpu, &regs);
	TEST_FAIL("Unexpected interrupt 0x%lx (srr0: 0x%llx, srr1: 0x%llx, dar: 0x%llx)",
		  interrupt_vector(regs.pc), regs.gpr[4], regs.gpr[5], regs.gpr[6]);
}
