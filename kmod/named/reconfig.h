/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Changes to the parts of a named region. Each works on a fresh census, and after any
 * error is given up by freeing that. -EAGAIN: try again with another census.
 */
#ifndef OCM_NAMED_RECONFIG_H
#define OCM_NAMED_RECONFIG_H

#include "named/query.h"

/* Claims the name on every node that answered, and makes the region, with state @flags. */
int ocm_reconfig_create(struct ocm_query *query, u32 flags, u32 rank);

/*
 * Settles the region with the parts that answered. -EHOSTUNREACH: too few did, as yet.
 * -EIO: extents are gone for good, and either it may not @lose them or cannot go on.
 */
int ocm_reconfig_recover(struct ocm_query *query, bool lose);

/* Of a settled and mapped region: stops all I/O, and stamps the parts. */
int ocm_reconfig_begin(struct ocm_query *query);

/* Makes our @loan the copy of an extent that its donor holds. The caller still puts it. */
int ocm_reconfig_adopt(struct ocm_query *query, struct ocm_loan *loan, u32 index);
int ocm_reconfig_drop(struct ocm_query *query, struct ocm_peer *peer, u32 index);
int ocm_reconfig_commit(struct ocm_query *query);

#endif
