/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_ASYNC_H
#define LAB_ASYNC_H

#include "kvm_util.h"

#define ASYNC_FAULT_EVENT	"kvm/kvm_try_async_get_page"

/* Why KVM handles no page fault asynchronously on this host, or NULL if it does. */
const char *async_faults_excuse(void);

void async_faults_allow(struct kvm_vcpu *vcpu);

/* Count those of all VMs. This takes the process's tracefs instance. */
void async_faults_start(void);
long async_faults_count(void);

#endif /* LAB_ASYNC_H */
