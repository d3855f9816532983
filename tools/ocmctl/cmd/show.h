/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_SHOW_H
#define OCMCTL_SHOW_H

#include "../lib/table.h"

extern const struct table nodes_table, regions_table;

/* These add the columns that are derived from the module's attributes. */
void complete_node(struct record *node);
void complete_region(struct record *region);

#endif
