/* SPDX-License-Identifier: GPL-2.0-only */
/* For lane.c: maps an operation's memory, and makes its work requests. */
#ifndef OCM_FABRIC_WR_H
#define OCM_FABRIC_WR_H

#include "fabric/lane.h"

/*
 * Returns the list of work requests for a read or a write, or NULL. Each completes through
 * rdma->cqe, and none is signalled. The last one is a &struct ib_rdma_wr.
 */
struct ib_send_wr *ocm_wr_map(struct ocm_lane *lane, struct ocm_rdma *rdma);

/* Also for an atomic. A registered read needs the queue pair to exist still. */
void ocm_wr_unmap(struct ocm_lane *lane, struct ocm_rdma *rdma);

static inline bool ocm_wr_is_registered(const struct ocm_lane *lane, const struct ocm_rdma *rdma)
{
	return lane->registers && !rdma->atomic;
}

#endif
