/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reconfigurations of a named region. Each needs a fresh query. After any error, freeing the
 * query abandons the reconfiguration. -EAGAIN: try again with a new query.
 */
#ifndef OCM_NAMED_RECONFIG_H
#define OCM_NAMED_RECONFIG_H

#include "named/query.h"

/* Reserves the name on every node that answered, and creates the region, with state @flags. */
int ocm_reconfig_create(struct ocm_query *query, u32 flags, u32 rank);

/*
 * Makes the region stable with the parts that answered. -EHOSTUNREACH: too few have so far.
 * -EIO: extents are gone for good, and @may_lose is false, or no part or no quorum is left.
 */
int ocm_reconfig_recover(struct ocm_query *query, bool may_lose);

/* For a stable region, after ocm_query_map(): stops all I/O, and stamps the parts. */
int ocm_reconfig_begin(struct ocm_query *query);

/* Makes our @loan a replica of extent @index, in its donor's part. The caller still puts it. */
int ocm_reconfig_adopt(struct ocm_query *query, struct ocm_loan *loan, u32 index);
int ocm_reconfig_drop(struct ocm_query *query, struct ocm_peer *peer, u32 index);
int ocm_reconfig_commit(struct ocm_query *query);

#endif
