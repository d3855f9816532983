// SPDX-License-Identifier: GPL-2.0-only
/*
 * Only reads on iWARP go through rdma_rw. It would also register reads on mlx5, and so make a key
 * for each operation that a queue pair can hold: a firmware command each, whenever a link is made.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "fabric/wr.h"

static struct ib_send_wr *wr_map_registered(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct rdma_cm_id *id = lane->conn.id;
	struct ib_send_wr *first, *wr;

	if (rdma_rw_ctx_init(&rdma->ctx, id->qp, id->port_num, rdma->sg, rdma->nents, 0, rdma->addr,
			     rdma->key, rdma->dir) < 0)
		return NULL;
	first = rdma_rw_ctx_wrs(&rdma->ctx, id->qp, id->port_num, &rdma->cqe, NULL);
	for (wr = first; wr; wr = wr->next) {
		wr->wr_cqe = &rdma->cqe;
		wr->send_flags &= ~IB_SEND_SIGNALED;
	}
	return first;
}

static struct ib_send_wr *wr_map_direct(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct ib_device *ib = lane->conn.id->device;
	struct ib_sge *sges = &rdma->direct.sge;
	struct ib_rdma_wr *wrs = &rdma->direct.wr;
	unsigned int nents, count, i;
	struct scatterlist *sg;
	u64 addr = rdma->addr;

	nents = ib_dma_map_sg(ib, rdma->sg, rdma->nents, rdma->dir);
	if (!nents)
		return NULL;
	count = DIV_ROUND_UP(nents, lane->max_sges);
	if (nents > 1) {
		wrs = kmalloc(count * sizeof(*wrs) + nents * sizeof(*sges), GFP_KERNEL);
		if (!wrs) {
			ib_dma_unmap_sg(ib, rdma->sg, rdma->nents, rdma->dir);
			return NULL;
		}
		sges = (struct ib_sge *)(wrs + count);
	}
	rdma->direct.wrs = wrs;

	for_each_sg(rdma->sg, sg, nents, i) {
		struct ib_rdma_wr *wr = &wrs[i / lane->max_sges];

		if (i % lane->max_sges == 0)
			*wr = (struct ib_rdma_wr){
				.wr = {
					.next = wr + 1 < wrs + count ? &wr[1].wr : NULL,
					.wr_cqe = &rdma->cqe,
					.sg_list = &sges[i],
					.opcode = rdma->dir == DMA_TO_DEVICE ? IB_WR_RDMA_WRITE :
									       IB_WR_RDMA_READ,
				},
				.remote_addr = addr,
				.rkey = rdma->key,
			};
		wr->wr.num_sge++;
		sges[i] = (struct ib_sge){
			.addr = sg_dma_address(sg),
			.length = sg_dma_len(sg),
			.lkey = lane->conn.pd->ib_pd->local_dma_lkey,
		};
		addr += sg_dma_len(sg);
	}
	return &wrs->wr;
}

struct ib_send_wr *ocm_wr_map(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	unsigned int flags = rdma->reserves ? memalloc_noreclaim_save() : memalloc_noio_save();
	struct ib_send_wr *first;

	first = lane->registers ? wr_map_registered(lane, rdma) : wr_map_direct(lane, rdma);
	if (rdma->reserves)
		memalloc_noreclaim_restore(flags);
	else
		memalloc_noio_restore(flags);
	return first;
}

void ocm_wr_unmap(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct rdma_cm_id *id = lane->conn.id;

	if (ocm_wr_is_registered(lane, rdma)) {
		rdma_rw_ctx_destroy(&rdma->ctx, id->qp, id->port_num, rdma->sg, rdma->nents,
				    rdma->dir);
		return;
	}
	ib_dma_unmap_sg(id->device, rdma->sg, rdma->nents, rdma->dir);
	if (!rdma->atomic && rdma->direct.wrs != &rdma->direct.wr)
		kfree(rdma->direct.wrs);
}
