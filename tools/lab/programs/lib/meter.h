/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_METER_H
#define LAB_METER_H

/* Start before the VMs are created, or their locks go unseen. */
void meter_start(const char *memcg);
void meter_stop(void);

/* Print what the host did between the start and the stop, as " key=value". */
void meter_print(void);

#endif /* LAB_METER_H */
