/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_SHOW_H
#define OCMCTL_SHOW_H

#include "../lib/table.h"

extern const struct table nodes_table, regions_table;

/* Add the columns that follow from what the module said. */
void complete_node(struct record *node);
void complete_region(struct record *region);

#endif
