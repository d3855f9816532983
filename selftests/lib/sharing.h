/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of what donors do with named regions. All I/O here bypasses the cache. */
#ifndef SELFTESTS_SHARING_H
#define SELFTESTS_SHARING_H

#include "named.h"

#define KEPT	(NAMED_NEW | OCM_OPEN_PERSISTENT)

/* Creates it full of the pattern @seed. A @node of -1 names none for the first copy. */
struct region shared_create(const char *name, uint32_t flags, size_t length, unsigned int copies,
			    int node, unsigned int seed);
void shared_put(const struct region *r, unsigned int seed);
bool shared_holds(const struct region *r, unsigned int seed);

/* Opens it for reading, compares, and closes. */
bool name_holds(const char *name, unsigned int seed);

/* For agent_call(): the three functions above, with .text, .a for the seed, and agent_region. */
agent_fn do_put;
agent_fn do_holds;
agent_fn do_name_holds;
/* named_error() of .text, with flags .a and length .b. */
agent_fn do_error;

#endif
