/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_UP_H
#define OCMCTL_UP_H

#include "settings.h"

/* The name of this node while "selftest" has it in a pool of its own. No host has such a name. */
#define SELFTEST_NODE	"(selftest)"

/* Brings this node up as rank @self of @file, or ends the program. @key may be NULL if it is up. */
void up_join(const struct nodefile *file, long self, const struct settings *settings,
	     const struct record *status, const struct key *key);
/* Ends the program if "selftest" has this node. */
void up_refuse_selftest(const struct record *status);

#endif
