// SPDX-License-Identifier: GPL-2.0-only
/* The host's block devices, and their counts of I/O. */
#include <stdio.h>
#include <unistd.h>

#include "cgroup_util.h"
#include "knob_util.h"
#include "block.h"

#define SECTOR_BYTES	512

void block_count(const char *device, struct block_io *io)
{
	long reads, read_merges, read_sectors, writes, write_merges, write_sectors;
	long page_sectors = getpagesize() / SECTOR_BYTES;
	char text[256];

	TEST_ASSERT(!cg_read(device, "stat", text, sizeof(text)) &&
		    sscanf(text, "%ld %ld %ld %*d %ld %ld %ld", &reads, &read_merges, &read_sectors,
			   &writes, &write_merges, &write_sectors) == 6,
		    "Cannot read %s/stat", device);

	io->pages_read = read_sectors / page_sectors - io->pages_read;
	io->pages_written = write_sectors / page_sectors - io->pages_written;
	io->read_requests = reads + read_merges - io->read_requests;
	io->write_requests = writes + write_merges - io->write_requests;
}

char *block_swap_device(void)
{
	char text[512], name[32];

	__TEST_REQUIRE(read_text("/proc/swaps", text, sizeof(text)) > 0 &&
		       sscanf(text, "%*[^\n] /dev/%31s", name) == 1, "The host swaps to no device");
	return strdup_printf("/sys/block/%s", name);
}

bool block_is_zram(const char *device)
{
	return strstr(device, "zram");
}

int block_add_zram(size_t size)
{
	int number = knob_read("/sys/class/zram-control/hot_add");
	char path[64];

	snprintf(path, sizeof(path), "/sys/block/zram%d/disksize", number);
	knob_write(path, "%zu", size);
	return number;
}

void block_remove_zram(int number)
{
	knob_write("/sys/class/zram-control/hot_remove", "%d", number);
}
