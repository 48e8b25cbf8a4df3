/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_PEER_H
#define LAB_PEER_H

void fork_from_peer(void);
void switch_to_peer(void);

#endif /* LAB_PEER_H */
