/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RESOLVE_H
#define OCMCTL_RESOLVE_H

#include "../command.h"
#include "nodefile.h"

/* How to get from the names in a node file to the RDMA network. */
struct naming {
	const char *interface;
	const char *suffix;
};

enum {
	OPT_INTERFACE = OPT_NAMING,
	OPT_SUFFIX,
};

#define NAMING_OPTIONS \
	{ "interface", required_argument, NULL, OPT_INTERFACE }, \
	{ "suffix", required_argument, NULL, OPT_SUFFIX }

#define NAMING_HELP \
	"  --interface NAME     use the network on this interface, such as ib0\n" \
	"  --suffix TEXT        look up alpha as alphaTEXT, such as alpha-ib\n"

/* Ignores options that are not its own. */
void naming_set_option(struct naming *naming, int option, const char *value);

/*
 * Gives every node its address, and drops those that repeat one. Returns this
 * machine's rank, or -1 if it is not listed and not @required. Ends the program
 * on failure.
 */
long resolve_nodes(struct nodefile *file, const struct naming *naming, bool required);

#endif
