// SPDX-License-Identifier: GPL-2.0-only
/*
 * Only success ends an operation from the completion queue. After any error it
 * stays on a list until ocm_lane_stop() has drained the queue pair, because up
 * to then the device may still be using its memory.
 */
#include <linux/sched/mm.h>

#include "lane.h"

#define MAX_DEPTH	128
/* Every entry of the send queue is as large as the largest request. */
#define MAX_SGES	16
/* Invalidate, register, read. */
#define REGISTERED_READ_WRS	3

static void release_ctx(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct rdma_cm_id *id = lane->conn.id;

	if (rdma->atomic)
		ib_dma_unmap_sg(id->device, rdma->sg, 1, DMA_FROM_DEVICE);
	else
		rdma_rw_ctx_destroy(&rdma->ctx, id->qp, id->port_num, rdma->sg, rdma->nents,
				    rdma->dir);
}

static void retire(struct ocm_lane *lane, struct ocm_rdma *rdma, int error)
{
	spin_lock_bh(&lane->lock);
	list_del(&rdma->entry);
	lane->credits++;
	lane->progress = jiffies;
	if (!list_empty(&lane->queued))
		queue_work(ocm_io_wq, &lane->refill);
	spin_unlock_bh(&lane->lock);
	rdma->done(rdma, error);
}

static void rdma_completed(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_lane *lane = container_of(cq->cq_context, struct ocm_lane, conn);
	struct ocm_rdma *rdma = container_of(wc->wr_cqe, struct ocm_rdma, cqe);

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		ocm_conn_fail(&lane->conn, ocm_wc_error(wc));
		return;
	}
	release_ctx(lane, rdma);
	retire(lane, rdma, 0);
}

/* On iWARP a write completes once TCP has it. An empty read behind it proves arrival. */
static int post_fenced(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct ib_sge sge = { .lkey = lane->conn.domain->pd->local_dma_lkey };
	struct ib_rdma_wr fence = {
		.wr = {
			.wr_cqe = &rdma->cqe,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IB_WR_RDMA_READ,
			.send_flags = IB_SEND_SIGNALED,
		},
		.remote_addr = rdma->addr,
		.rkey = rdma->key,
	};
	struct rdma_cm_id *id = lane->conn.id;

	return rdma_rw_ctx_post(&rdma->ctx, id->qp, id->port_num, NULL, &fence.wr);
}

static void post_atomic(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct ib_sge sge = { .length = sizeof(u64), .lkey = lane->conn.domain->pd->local_dma_lkey };
	struct ocm_atomic *atomic = rdma->atomic;
	struct ib_atomic_wr wr = {
		.wr = {
			.wr_cqe = &rdma->cqe,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = atomic->swap ? IB_WR_ATOMIC_CMP_AND_SWP :
						 IB_WR_ATOMIC_FETCH_AND_ADD,
			.send_flags = IB_SEND_SIGNALED,
		},
		.remote_addr = rdma->addr,
		.compare_add = atomic->swap ? atomic->compare : atomic->operand,
		.swap = atomic->swap ? atomic->operand : 0,
		.rkey = rdma->key,
	};
	int err;

	if (!ocm_conn_has_atomics(&lane->conn)) {
		retire(lane, rdma, -EOPNOTSUPP);
		return;
	}
	if (!ib_dma_map_sg(lane->conn.id->device, rdma->sg, 1, DMA_FROM_DEVICE)) {
		retire(lane, rdma, -ENOMEM);
		return;
	}
	sge.addr = sg_dma_address(rdma->sg);
	rdma->cqe.done = rdma_completed;
	atomic->posted = true;
	err = ib_post_send(lane->conn.id->qp, &wr.wr, NULL);
	if (err)
		ocm_conn_fail(&lane->conn, err);
}

/* @rdma has a credit, and is on the posted list. */
static void post(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct rdma_cm_id *id = lane->conn.id;
	unsigned int flags;
	int err;

	if (rdma->atomic) {
		post_atomic(lane, rdma);
		return;
	}

	flags = rdma->reserves ? memalloc_noreclaim_save() : memalloc_noio_save();
	err = rdma_rw_ctx_init(&rdma->ctx, id->qp, id->port_num, rdma->sg, rdma->nents, 0,
			       rdma->addr, rdma->key, rdma->dir);
	if (rdma->reserves)
		memalloc_noreclaim_restore(flags);
	else
		memalloc_noio_restore(flags);
	if (err < 0) {
		retire(lane, rdma, -ENOMEM);
		return;
	}

	rdma->cqe.done = rdma_completed;
	if (lane->fence_writes && rdma->dir == DMA_TO_DEVICE)
		err = post_fenced(lane, rdma);
	else
		err = rdma_rw_ctx_post(&rdma->ctx, id->qp, id->port_num, &rdma->cqe, NULL);
	if (err)
		ocm_conn_fail(&lane->conn, err);
}

static bool take_credit(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	lockdep_assert_held(&lane->lock);

	if (!lane->credits || ocm_conn_error(&lane->conn))
		return false;
	lane->credits--;
	if (list_empty(&lane->posted))
		lane->progress = jiffies;
	list_move_tail(&rdma->entry, &lane->posted);
	return true;
}

static void refill(struct work_struct *work)
{
	struct ocm_lane *lane = container_of(work, struct ocm_lane, refill);
	struct ocm_rdma *rdma;
	bool go;

	for (;;) {
		spin_lock_bh(&lane->lock);
		rdma = list_first_entry_or_null(&lane->queued, struct ocm_rdma, entry);
		go = rdma && take_credit(lane, rdma);
		spin_unlock_bh(&lane->lock);
		if (!go)
			break;
		post(lane, rdma);
		cond_resched();
	}
}

void ocm_lane_submit(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	bool go;

	spin_lock_bh(&lane->lock);
	list_add_tail(&rdma->entry, &lane->queued);
	go = list_is_singular(&lane->queued) && take_credit(lane, rdma);
	spin_unlock_bh(&lane->lock);
	if (go)
		post(lane, rdma);
}

bool ocm_lane_stalled(struct ocm_lane *lane, unsigned long timeout)
{
	bool stalled;

	spin_lock_bh(&lane->lock);
	stalled = !list_empty(&lane->posted) && time_after(jiffies, lane->progress + timeout);
	spin_unlock_bh(&lane->lock);
	return stalled;
}

void ocm_lane_visit(struct ocm_lane *lane,
		    void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data), void *data)
{
	struct ocm_rdma *rdma;

	spin_lock_bh(&lane->lock);
	list_for_each_entry(rdma, &lane->posted, entry)
		visit(rdma, true, data);
	list_for_each_entry(rdma, &lane->queued, entry)
		visit(rdma, false, data);
	spin_unlock_bh(&lane->lock);
}

void ocm_lane_init(struct ocm_lane *lane, void (*failed)(void *owner, int error), void *owner)
{
	ocm_conn_init(&lane->conn, failed, owner);
	spin_lock_init(&lane->lock);
	INIT_LIST_HEAD(&lane->queued);
	INIT_LIST_HEAD(&lane->posted);
	INIT_WORK(&lane->refill, refill);
}

int ocm_lane_open(struct ocm_lane *lane, struct ocm_domain *domain)
{
	struct rdma_cm_id *id = lane->conn.id;
	const struct ib_device_attr *attrs = &id->device->attrs;
	struct ib_qp_cap cap = { .max_send_sge = min(attrs->max_send_sge, MAX_SGES) };
	unsigned int sges = cap.max_send_sge, wrs, room;

	/* iWARP reads go through a registration, and so need one entry. */
	lane->fence_writes = rdma_protocol_iwarp(id->device, id->port_num);
	if (!lane->fence_writes)
		sges = min_t(unsigned int, sges, attrs->max_sge_rd);
	if (!sges)
		return -EOPNOTSUPP;

	/* Size the queues for the worst operation, so that counting operations is enough. */
	wrs = max_t(unsigned int, DIV_ROUND_UP(OCM_RDMA_MAX_SEGMENTS, sges) + lane->fence_writes,
		    REGISTERED_READ_WRS);
	room = min(attrs->max_qp_wr - 1, attrs->max_cqe - 2);
	lane->credits = min_t(unsigned int, room / wrs, MAX_DEPTH);
	if (!lane->credits)
		return -EOPNOTSUPP;

	cap.max_send_wr = lane->credits * wrs;
	cap.max_rdma_ctxs = lane->credits;
	return ocm_conn_create_qp(&lane->conn, domain, &cap, IB_POLL_SOFTIRQ);
}

void ocm_lane_stop(struct ocm_lane *lane)
{
	struct ocm_rdma *rdma, *next;

	/* Once failed it posts no more, but a last completion can queue the work again. */
	ocm_conn_fail(&lane->conn, -ESHUTDOWN);
	cancel_work_sync(&lane->refill);
	ocm_conn_stop(&lane->conn);
	cancel_work_sync(&lane->refill);

	list_for_each_entry(rdma, &lane->posted, entry)
		release_ctx(lane, rdma);
	list_splice_tail_init(&lane->queued, &lane->posted);
	list_for_each_entry_safe(rdma, next, &lane->posted, entry) {
		list_del(&rdma->entry);
		rdma->done(rdma, -ENOTCONN);
	}
}
