/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef LAB_SHAPES_H
#define LAB_SHAPES_H

#include "trial.h"

typedef void shape_fn(const struct trial *trial);

/* Exits if there is none of that name. */
shape_fn *shape_find(const char *name);

#endif /* LAB_SHAPES_H */
