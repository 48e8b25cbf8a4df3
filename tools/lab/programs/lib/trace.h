/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_TRACE_H
#define LAB_TRACE_H

#include <stdbool.h>
#include <stdio.h>

void trace_create(void);
void trace_create_for_all(void);
bool trace_try(const char *file, const char *value);
void trace_set(const char *file, const char *value);
void trace_event(const char *event, const char *filter);
void trace_on(void);
void trace_off(void);
FILE *trace_consume(void);
long trace_count(void);

#endif /* LAB_TRACE_H */
