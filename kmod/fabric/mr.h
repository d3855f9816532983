/* SPDX-License-Identifier: GPL-2.0-only */
/* The passive end of a lane, and the memory that it opens to the peer. */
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
	struct ib_mr *mr;
};

/* Byte n is at address n of pane n >> shift. One registration may not hold it all. */
struct ocm_mr_set {
	struct ib_device *ib;
	unsigned int shift;
	unsigned int nr_mrs;
	struct ocm_mr pane[];
};

static inline u32 ocm_mr_set_key(const struct ocm_mr_set *mr_set, unsigned int pane)
{
	return mr_set->pane[pane].mr->rkey;
}

/* Gives an adopted @conn a queue pair that serves the windows of @pd. */
int ocm_conn_open_responder(struct ocm_conn *conn, struct ocm_pd *pd);

/*
 * Opens @pages to every connection in the domain of @conn, in panes of at least
 * 1 << @min_shift bytes. A failure may stop @conn.
 */
struct ocm_mr_set *ocm_mr_set_register(struct ocm_conn *conn, struct page **pages,
				       unsigned int nr_pages, unsigned int min_shift,
				       enum ocm_mr_access access, unsigned long timeout);

/* Revokes the keys. The domain must still exist. */
void ocm_mr_set_deregister(struct ocm_mr_set *mr_set);

/* Hands the pages to the CPU, or back. The peer must not write to them in between. */
void ocm_mr_set_sync(struct ocm_mr_set *mr_set, bool for_cpu);

#endif
