/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_COMMANDS_H
#define KVM_MEM_COMMANDS_H

/* Each returns the exit status. */
int cmd_status(int argc, const char **argv);
int cmd_wss(int argc, const char **argv);
int cmd_reclaim(int argc, const char **argv);
int cmd_restore(int argc, const char **argv);
int cmd_metrics(int argc, const char **argv);

#endif /* KVM_MEM_COMMANDS_H */
