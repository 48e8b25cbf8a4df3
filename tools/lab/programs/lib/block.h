/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_BLOCK_H
#define LAB_BLOCK_H

#include <stdbool.h>
#include <stddef.h>

struct block_io {
	long pages_read;
	long pages_written;
	/* As they were submitted, before the block layer merged any. */
	long read_requests;
	long write_requests;
};

/*
 * @device is a folder of /sys/block. Call this twice on an @io that starts as
 * zeroes, and it holds what the device did between the calls.
 */
void block_count(const char *device, struct block_io *io);

/* The folder of the host's swap device. */
char *block_swap_device(void);
bool block_is_zram(const char *device);

/* Add a zram device of @size bytes, and return its number. */
int block_add_zram(size_t size);
void block_remove_zram(int number);

#endif /* LAB_BLOCK_H */
