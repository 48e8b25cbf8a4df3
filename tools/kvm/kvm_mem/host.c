// SPDX-License-Identifier: GPL-2.0-only
/* The memory and the swap of the host as a whole. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

static char *read_meminfo(void)
{
	char *info = read_file(AT_FDCWD, "/proc/meminfo", NULL);

	if (!info)
		err(1, "cannot read /proc/meminfo");
	return info;
}

/* What is on the anonymous lists and has no owner was written to swap, and is only cached. */
struct host_memory host_memory(void)
{
	char *info = read_meminfo();
	u64 listed = find_kib(info, "\nActive(anon):") + find_kib(info, "\nInactive(anon):");
	u64 owned = find_kib(info, "\nAnonPages:") + find_kib(info, "\nShmem:");
	u64 written_out = min(excess(listed, owned), find_kib(info, "\nSwapCached:"));
	struct host_memory memory = {
		.total = find_kib(info, "MemTotal:"),
		.available = find_kib(info, "\nMemAvailable:") + written_out,
		.swap_total = find_kib(info, "\nSwapTotal:"),
	};

	memory.swap_used = excess(memory.swap_total, find_kib(info, "\nSwapFree:"));
	free(info);
	return memory;
}

static u64 zram_bytes(unsigned int device)
{
	char *path = xasprintf("/sys/block/zram%u/mm_stat", device);
	char *stat = read_file(AT_FDCWD, path, NULL);
	unsigned long long bytes;

	if (!stat || sscanf(stat, "%*u %*u %llu", &bytes) != 1)
		bytes = 0;
	free(stat);
	free(path);
	return bytes;
}

/* The memory that zswap and zram take to hold what is swapped out. */
u64 host_compressed_bytes(void)
{
	char *info = read_meminfo(), *swaps = read_file(AT_FDCWD, "/proc/swaps", NULL);
	u64 bytes = find_kib(info, "\nZswap:");
	const char *device = swaps;

	for (; device && (device = strstr(device, "/zram")); device++)
		bytes += zram_bytes(find_number(device, "/zram"));
	free(swaps);
	free(info);
	return bytes;
}
