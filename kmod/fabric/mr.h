/* SPDX-License-Identifier: GPL-2.0-only */
/* The responder's end of a lane, and the memory regions (MRs) that the requester accesses. */
#ifndef OCM_FABRIC_MR_H
#define OCM_FABRIC_MR_H

#include "fabric/conn.h"

enum ocm_mr_access {
	OCM_MR_READ,
	OCM_MR_WRITE,		/* and read */
	OCM_MR_ATOMIC,		/* all three, if the device has atomics */
};

struct ocm_mr {
	struct sg_table table;
	bool mapped;
	struct ib_mr *ib_mr;
};

/* A range of pages in MRs of 1 << shift bytes. Byte n has address n in mr[n >> shift]. */
struct ocm_mr_set {
	struct ib_device *ib;
	unsigned int shift;
	unsigned int nr_mrs;
	struct ocm_mr mr[];
};

static inline u32 ocm_mr_set_key(const struct ocm_mr_set *mr_set, unsigned int index)
{
	return mr_set->mr[index].ib_mr->rkey;
}

/* Gives an adopted @conn a queue pair through which the peer reaches the MRs of @pd. */
int ocm_conn_open_responder(struct ocm_conn *conn, struct ocm_pd *pd);

/*
 * Registers @pages for every connection in the protection domain of @conn, in MRs of at
 * least 1 << @min_shift bytes. A failure may stop @conn.
 */
struct ocm_mr_set *ocm_mr_set_register(struct ocm_conn *conn, struct page **pages,
				       unsigned int nr_pages, unsigned int min_shift,
				       enum ocm_mr_access access, unsigned long timeout);

/* Revokes the keys and frees @mr_set. The protection domain must still exist. */
void ocm_mr_set_deregister(struct ocm_mr_set *mr_set);

/* Syncs the pages for the CPU, or for the device. The peer must not write in between. */
void ocm_mr_set_sync(struct ocm_mr_set *mr_set, bool for_cpu);

#endif
