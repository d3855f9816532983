/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_SOURCE_H
#define OCMCTL_SOURCE_H

#include "../lib/record.h"
#include "nodefile.h"

#define DEFAULT_NODES_PATH	"/etc/oncilla/nodes"

#define SOURCE_HELP \
	"NODEFILE may be - for standard input. Without it, the nodes are those in\n" \
	DEFAULT_NODES_PATH ", or else those of the running Slurm, PBS, LSF or Grid\n" \
	"Engine job.\n"

/* Whether source_load() has anything to read when it is given no path. */
bool source_has_default(void);
/* Ends the program if the nodes cannot be read. @path may be NULL or "-". */
void source_load(struct nodefile *file, const char *path);
/* From the module's list, with addresses. Nodes that have no rank are left out. */
void source_from_records(struct nodefile *file, const struct records *nodes);

#endif
