// SPDX-License-Identifier: GPL-2.0-only
/*
 * A QEMU plugin that logs the physical pages of an emulated CPU's loads and stores.
 *
 *	-plugin pages.so -d plugin -D FILE
 *
 * FILE gets a page's number in decimal, unless it is one of the last TLB_PAGES
 * distinct pages: an access that hits the TLB sets no accessed bit.
 * There must be only one CPU.
 */
#include <inttypes.h>
#include <stdio.h>

#include "plugin.h"

int qemu_plugin_version = 4;

#define PAGE_SHIFT	12
#define TLB_PAGES	256

/* Move @page to the front of the TLB, and return whether it was in there. */
static bool tlb_hit(uint64_t page)
{
	static uint64_t tlb[TLB_PAGES];
	static size_t used;
	uint64_t carried = page, next;
	size_t i;

	for (i = 0; i < used; i++) {
		next = tlb[i];
		tlb[i] = carried;
		if (next == page)
			return true;
		carried = next;
	}

	if (used < TLB_PAGES)
		tlb[used++] = carried;
	return false;
}

static void touch(unsigned int cpu, uint32_t info, uint64_t address, void *data)
{
	struct qemu_plugin_hwaddr *where = qemu_plugin_get_hwaddr(info, address);
	uint64_t page;
	char line[24];

	if (!where || qemu_plugin_hwaddr_is_io(where))
		return;

	page = qemu_plugin_hwaddr_phys_addr(where) >> PAGE_SHIFT;
	if (!tlb_hit(page)) {
		sprintf(line, "%" PRIu64 "\n", page);
		qemu_plugin_outs(line);
	}
}

static void translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	size_t i;

	for (i = 0; i < qemu_plugin_tb_n_insns(tb); i++)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(tb, i), touch, 0,
						 QEMU_PLUGIN_MEM_RW, NULL);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
