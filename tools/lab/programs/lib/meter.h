/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_METER_H
#define LAB_METER_H

#include <stdbool.h>

/*
 * Start before the VMs are created, or their locks go unseen. With @host_is_short,
 * count kswapd and direct reclaim, and not the reclaim that the memcg's limit causes.
 */
void meter_start(const char *memcg, bool host_is_short);
void meter_stop(void);

/* Start again after a stop. Memory must not have been short before that stop. */
void meter_restart(void);

/* Print what the host did between the start and the stop, as " key=value". */
void meter_print(void);

#endif /* LAB_METER_H */
