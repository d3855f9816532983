/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * This node's catalog, and the requests to those of others. An entry describes a persistent named
 * region. It is kept by the region's donors and by a few more nodes, and so outlasts the data.
 * Copies of an entry can be merged in any order. named/catalog.c spreads them.
 */
#ifndef OCM_CLUSTER_NAMED_CATALOG_H
#define OCM_CLUSTER_NAMED_CATALOG_H

#include <linux/ktime.h>

#include "cluster/named/part.h"

/* Times are those of ocm_catalog_now() on this node, and may be negative. */
struct ocm_catalog_entry {
	uuid_t uuid;
	u32 flags;			/* of &enum ocm_catalog_flags */
	struct ocm_label label;
	s64 created;			/* with OCM_CATALOG_HAS_AGE */

	u64 version;			/* of OCM_CATALOG_EXPIRES and @expires; the highest wins */
	s64 expires;

	u64 epoch;			/* of OCM_CATALOG_OLD_DONORS and the donors; likewise */
	u32 nr_donors;
	union ocm_addr donor[OCM_WIRE_DONORS];	/* the first so many */
};

/* A request, which a successful answer overwrites. */
struct ocm_catalog_msg {
	u64 cursor;
	u32 dead;			/* as in &struct ocm_wire_catalog */
	struct ocm_catalog_entry entry;
};

/* In milliseconds. Setting the date does not change it. */
static inline s64 ocm_catalog_now(void)
{
	return ktime_to_ms(ktime_get_boottime());
}

static inline bool ocm_catalog_expired(const struct ocm_catalog_entry *entry)
{
	return entry->flags & OCM_CATALOG_EXPIRES && entry->expires <= ocm_catalog_now();
}

/* catalog_table.c. Adds to @entry what @other, of the same region, knows better. */
void ocm_catalog_merge(struct ocm_catalog_entry *entry, const struct ocm_catalog_entry *other);

/* Serves a request. Only GET finds removed entries. -ENOENT, -ENFILE, -ENOMEM or -EINVAL. */
int ocm_catalog_apply(enum ocm_catalog_op op, struct ocm_catalog_msg *msg);

/*
 * For the donor: its part of a persistent region has reached @epoch, or is being removed. Only
 * with a @label is a missing entry added.
 */
void ocm_catalog_note_epoch(const uuid_t *uuid, const struct ocm_label *label, u64 epoch);
void ocm_catalog_note_removal(const uuid_t *uuid);

/* Drops the entry, if there is one, without a tombstone. */
void ocm_catalog_forget(const uuid_t *uuid);

/* Is the entry behind this node's part? */
bool ocm_catalog_is_outdated(const uuid_t *uuid);

/* Once there are no sessions: frees everything. */
void ocm_catalog_reset(void);

/* Called, without arguments, when an entry is outdated, or has other donors or another expiry. */
extern struct blocking_notifier_head ocm_catalog_notifier;

/*
 * catalog_call.c. Sends @msg and waits for the answer. Fails as ocm_catalog_apply(), with
 * -EOPNOTSUPP if @node's release has no catalog, or with -ENOTCONN or -EINTR.
 */
int ocm_catalog_call(struct ocm_node *node, enum ocm_catalog_op op, struct ocm_catalog_msg *msg);

/* False only if @node is up, and its release has no catalog. */
bool ocm_node_has_catalog(struct ocm_node *node);

/* For serve.c: overwrites a CATALOG with its answer. */
void ocm_catalog_serve(struct ocm_wire_msg *wire);

#endif
