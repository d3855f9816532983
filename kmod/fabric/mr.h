/* SPDX-License-Identifier: GPL-2.0-only */
/* The responder's end of a lane, and the memory regions (MRs) that the requester accesses. */
#ifndef OCM_FABRIC_MR_H
#define OCM_FABRIC_MR_H

#include "fabric/conn.h"

/* What one key covers, at least and at most. */
#define OCM_MR_MIN_SHIFT	19
#define OCM_MR_MAX_SHIFT	26

enum ocm_mr_access {
	OCM_MR_READ,
	OCM_MR_WRITE,		/* and read */
	OCM_MR_SINK,		/* for our own reads, whose result the CPU never looks at */
};

struct ocm_mr {
	struct sg_table table;
	bool mapped;
	struct ib_mr *ib_mr;
};

/* A range of pages in MRs of 1 << shift bytes. Byte n has address n in mr[n >> shift]. */
struct ocm_mr_set {
	struct ocm_pd *pd;
	struct ocm_quarantined quarantined;
	u32 serial;			/* of @pd, at registration */
	unsigned int shift;
	unsigned int nr_mrs;
	struct ocm_mr mr[];
};

static inline u32 ocm_mr_set_key(const struct ocm_mr_set *mr_set, unsigned int index)
{
	return mr_set->mr[index].ib_mr->rkey;
}

static inline bool ocm_mr_set_is_stale(const struct ocm_mr_set *mr_set)
{
	return mr_set->serial != mr_set->pd->serial;
}

/* Gives an adopted @conn a queue pair through which the peer reaches the MRs of @pd. */
int ocm_conn_open_responder(struct ocm_conn *conn, struct ocm_pd *pd);

/*
 * Registers @pages for every connection, present or future, in the protection domain of @conn.
 * A failure may stop @conn.
 */
struct ocm_mr_set *ocm_mr_set_register(struct ocm_conn *conn, struct page **pages,
				       unsigned int nr_pages, enum ocm_mr_access access,
				       unsigned long timeout);

/*
 * Revokes the keys and frees @mr_set. The protection domain must still exist. If the device
 * refuses, that domain is fenced and holds the pages, so the caller can put them either way.
 */
void ocm_mr_set_deregister(struct ocm_mr_set *mr_set);

/* The most new memory, in bytes, that a device's keys could still cover. The first never sleeps. */
u64 ocm_pd_key_room(const struct ocm_pd *pd);
u64 ocm_device_key_room(struct ib_device *ib);

#endif
