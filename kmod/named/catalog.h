/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A query's use of the nodes' catalogs (cluster/named/catalog.h). They take no part in a
 * reconfiguration, and where parts answer, the parts are right.
 */
#ifndef OCM_NAMED_CATALOG_H
#define OCM_NAMED_CATALOG_H

#include "cluster/named/catalog.h"
#include "named/query.h"

/*
 * Merges the entries of the peers that answered into @query->entry. If no part has answered,
 * that also gives @query its label. -ENOENT if there is none, or the region was removed.
 */
int ocm_catalog_gather(struct ocm_query *query);

/*
 * Brings @query->entry up to date, and stores it on the donors and a few more peers, or on @all.
 * Fails only if a donor did not get it.
 */
int ocm_catalog_spread(struct ocm_query *query, bool all);

/* The second half of ocm_catalog_spread(), for an entry that the donors have. */
void ocm_catalog_add_keepers(struct ocm_query *query);

/* Tells the peers that answered that the region is removed. */
void ocm_catalog_remove(struct ocm_query *query);

/*
 * For a query that found no part with @name: turns it into one of a lost region of that name.
 * -ENOENT, with @query unchanged, if no catalog has the name. -EAGAIN or -EHOSTUNREACH.
 */
int ocm_catalog_find_lost(struct ocm_query *query, const char *name);

/* Is what did not answer gone for good, as far as a node can know? */
bool ocm_query_proves_loss(const struct ocm_query *query);

/* Does a donor's release have a catalog, so that an expiry lasts as long as the data? */
bool ocm_query_may_expire(const struct ocm_query *query);

/*
 * Makes the entry of a draft, on its donors only: they drop it if the draft is never published.
 * An @expire_ms of 0 is no expiry.
 */
int ocm_catalog_add(struct ocm_query *query, u64 expire_ms);

/* Gives this node's entry to @node, before an extent moves there. */
int ocm_catalog_hand_over(const uuid_t *uuid, struct ocm_node *node);

/* For a stable region. Needs all nodes, or a quorum that stores it. 0 is no expiry. */
int ocm_catalog_set_expiry(struct ocm_query *query, u64 expire_ms);

#endif
