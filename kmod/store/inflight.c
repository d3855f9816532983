// SPDX-License-Identifier: GPL-2.0-only
#include "store/internal.h"

struct inflight_walk {
	ocm_op_visitor *visit;
	void *data;
};

static void inflight_visit_rdma(const struct ocm_rdma *rdma, bool posted, void *data)
{
	const struct ocm_access *access = container_of(rdma, struct ocm_access, rdma);
	static const enum ocm_io_kind kinds[] = {
		[OCM_LANE_DEMAND] = OCM_IO_DEMAND,
		[OCM_LANE_READ] = OCM_IO_READ,
		[OCM_LANE_WRITE] = OCM_IO_WRITE,
	};
	struct ocm_op_info info = {
		.kind = kinds[access->lane],
		.state = posted ? OCM_OP_POSTED : OCM_OP_QUEUED,
		.length = rdma->length,
		.age = jiffies - access->rdma.submitted,
	};
	struct inflight_walk *walk = data;

	walk->visit(&info, walk->data);
}

void ocm_store_visit_ops(struct ocm_node *node, ocm_op_visitor *visit, void *data)
{
	ocm_io_visit_parked(node, visit, data);
	ocm_loans_visit(node, inflight_visit_rdma, &(struct inflight_walk){ visit, data });
}

/* The rank of a donor of @extent, an unreachable one if @silent; or OCM_ANY_NODE. */
static u32 extent_donor_rank(struct ocm_extent *extent, bool silent)
{
	u32 rank = OCM_ANY_NODE;
	unsigned int i;

	if (!extent)
		return rank;
	spin_lock_bh(&extent->lock);
	for (i = 0; i < extent->nr_replicas && rank == OCM_ANY_NODE; i++)
		if (!silent || !ocm_loan_reachable(extent->replica[i].loan))
			rank = READ_ONCE(extent->replica[i].loan->node->rank);
	spin_unlock_bh(&extent->lock);
	return rank;
}

u32 ocm_store_awaited_donor(struct ocm_store *store, u64 offset)
{
	struct ocm_extent *own, *extent;
	unsigned long index;
	u32 rank, within;

	own = xa_load(&store->extents, ocm_geometry_find(&store->geo, offset, &within));
	rank = extent_donor_rank(own, true);
	xa_for_each(&store->extents, index, extent) {
		if (rank != OCM_ANY_NODE)
			break;
		rank = extent_donor_rank(extent, true);
		cond_resched();
	}
	return rank == OCM_ANY_NODE ? extent_donor_rank(own, false) : rank;
}
