// SPDX-License-Identifier: GPL-2.0-only
/*
 * An operation waits on lane->queued until it gets a credit, which stands for room in the
 * send queue, and is then on lane->posted until it completes. Operations are posted in
 * chains: one ib_post_send() in which only the last work request is signalled.
 *
 * Only a successful completion ends an operation. After an error the operation stays listed
 * until ocm_lane_stop() has drained the queue pair: the device may still be using its memory.
 */
#include <linux/sched/mm.h>

#include "fabric/lane.h"

#define MAX_DEPTH	128
/* Kept small, since every entry of the send queue has room for this many. */
#define MAX_SGES	16
/* Invalidate, register, read. */
#define REGISTERED_READ_WRS	3
/* ocm_lane_yield() lasts until the lane has posted this many bytes. */
#define YIELD_SPAN	SZ_1M

static void lane_unmap(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct rdma_cm_id *id = lane->conn.id;

	if (rdma->atomic)
		ib_dma_unmap_sg(id->device, rdma->sg, 1, DMA_FROM_DEVICE);
	else
		rdma_rw_ctx_destroy(&rdma->ctx, id->qp, id->port_num, rdma->sg, rdma->nents,
				    rdma->dir);
}

static void lane_return_credits(struct ocm_lane *lane, unsigned int count, unsigned int bytes)
{
	lockdep_assert_held(&lane->lock);

	lane->credits += count;
	lane->posted_bytes -= bytes;
	lane->progress = jiffies;
	if (!list_empty(&lane->queued))
		ocm_lane_kick(lane);
}

static void lane_fail_op(struct ocm_lane *lane, struct ocm_rdma *rdma, int error)
{
	spin_lock_bh(&lane->lock);
	list_del(&rdma->entry);
	lane_return_credits(lane, 1, rdma->length);
	spin_unlock_bh(&lane->lock);
	rdma->done(rdma, error);
}

/* For a work request that is not the last of its chain, and so completes only on an error. */
static void lane_wr_done(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS)
		ocm_conn_fail(cq->cq_context, ocm_wc_error(wc));
}

/* A queue pair completes in order, so the whole chain is done when its last work request is. */
static void lane_chain_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_lane *lane = container_of(cq->cq_context, struct ocm_lane, conn);
	struct ocm_rdma *last = container_of(wc->wr_cqe, struct ocm_rdma, cqe), *rdma, *next;
	unsigned int count = 1, bytes;
	LIST_HEAD(done);

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		lane_wr_done(cq, wc);
		return;
	}

	/*
	 * Unmap before returning the credits, since a context can hold one of the queue pair's
	 * MRs. The walk needs no lock: other threads change only the links at the chain's ends.
	 */
	bytes = last->length;
	for (rdma = last->first; rdma != last; rdma = list_next_entry(rdma, entry)) {
		lane_unmap(lane, rdma);
		bytes += rdma->length;
		count++;
	}
	lane_unmap(lane, last);

	spin_lock_bh(&lane->lock);
	list_bulk_move_tail(&done, &last->first->entry, &last->entry);
	lane_return_credits(lane, count, bytes);
	spin_unlock_bh(&lane->lock);

	list_for_each_entry_safe(rdma, next, &done, entry) {
		list_del(&rdma->entry);
		rdma->done(rdma, 0);
	}
}

/* Posts the work requests from @first through @end. @last is the chain's last operation. */
static void lane_post(struct ocm_lane *lane, struct ib_send_wr *first, struct ib_send_wr *end,
		      struct ocm_rdma *last)
{
	int err;

	last->cqe.done = lane_chain_done;
	end->wr_cqe = &last->cqe;
	end->send_flags |= IB_SEND_SIGNALED;
	err = ib_post_send(lane->conn.id->qp, first, NULL);
	if (err)
		ocm_conn_fail(&lane->conn, err);
}

/* rxe and siw read wr->next after starting wr, which may have freed it. So post a copy of *@end. */
static void lane_post_copy(struct ocm_lane *lane, struct ib_send_wr **first,
			   struct ib_send_wr **end, struct ocm_rdma *last)
{
	struct ib_rdma_wr copy = *rdma_wr(*end);

	*end = &copy.wr;
	lane_post(lane, *first, &copy.wr, last);
}

/* On iWARP a write completes once TCP has it. An empty read after it proves its arrival. */
static void lane_post_with_read(struct ocm_lane *lane, struct ib_send_wr *first,
				struct ib_send_wr *end, struct ocm_rdma *last)
{
	struct ib_sge sge = { .lkey = lane->conn.pd->ib_pd->local_dma_lkey };
	struct ib_rdma_wr read = {
		.wr = { .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_RDMA_READ },
		.remote_addr = last->addr,
		.rkey = last->key,
	};

	end->next = &read.wr;
	lane_post(lane, first, &read.wr, last);
}

static void lane_post_atomic(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct ib_sge sge = { .length = sizeof(u64), .lkey = lane->conn.pd->ib_pd->local_dma_lkey };
	struct ocm_atomic *atomic = rdma->atomic;
	struct ib_atomic_wr wr = {
		.wr = {
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = atomic->swap ? IB_WR_ATOMIC_CMP_AND_SWP :
						 IB_WR_ATOMIC_FETCH_AND_ADD,
		},
		.remote_addr = rdma->addr,
		.compare_add = atomic->swap ? atomic->compare : atomic->operand,
		.swap = atomic->swap ? atomic->operand : 0,
		.rkey = rdma->key,
	};

	if (!ocm_conn_has_atomics(&lane->conn)) {
		lane_fail_op(lane, rdma, -EOPNOTSUPP);
		return;
	}
	if (!ib_dma_map_sg(lane->conn.id->device, rdma->sg, 1, DMA_FROM_DEVICE)) {
		lane_fail_op(lane, rdma, -ENOMEM);
		return;
	}
	sge.addr = sg_dma_address(rdma->sg);
	atomic->posted = true;
	rdma->first = rdma;
	lane_post(lane, &wr.wr, &wr.wr, rdma);
}

static bool lane_map(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	unsigned int flags = rdma->reserves ? memalloc_noreclaim_save() : memalloc_noio_save();
	struct rdma_cm_id *id = lane->conn.id;
	int err;

	err = rdma_rw_ctx_init(&rdma->ctx, id->qp, id->port_num, rdma->sg, rdma->nents, 0,
			       rdma->addr, rdma->key, rdma->dir);
	if (rdma->reserves)
		memalloc_noreclaim_restore(flags);
	else
		memalloc_noio_restore(flags);
	return err >= 0;
}

/* The operations in @chain have credits, and are adjacent on lane->posted. */
static void lane_post_chain(struct ocm_lane *lane, struct ocm_rdma **chain, unsigned int count)
{
	struct ib_send_wr *first = NULL, **end = &first;
	struct ocm_rdma *head = NULL, *last = NULL;
	struct rdma_cm_id *id = lane->conn.id;
	unsigned int i;

	for (i = 0; i < count; i++) {
		if (!lane_map(lane, chain[i])) {
			lane_fail_op(lane, chain[i], -ENOMEM);
			continue;
		}
		if (last)
			end = &(*end)->next;
		last = chain[i];
		head = head ?: last;
		last->cqe.done = lane_wr_done;
		*end = rdma_rw_ctx_wrs(&last->ctx, id->qp, id->port_num, &last->cqe, NULL);
		while ((*end)->next)
			end = &(*end)->next;
		(*end)->send_flags &= ~IB_SEND_SIGNALED;
	}
	if (!last)
		return;

	last->first = head;
	if (lane->confirm_writes && last->dir == DMA_TO_DEVICE)
		lane_post_with_read(lane, first, *end, last);
	else
		lane_post_copy(lane, &first, end, last);
}

/* Moves the next chain from lane->queued to lane->posted. An atomic is a chain by itself. */
static unsigned int lane_take_chain(struct ocm_lane *lane, struct ocm_rdma **chain)
{
	int yield_left = READ_ONCE(lane->yield_left);
	unsigned int room = yield_left > 0 ? lane->yield_limit : UINT_MAX, count = 0, bytes = 0;
	struct ocm_rdma *rdma, *next;

	lockdep_assert_held(&lane->lock);

	if (ocm_conn_error(&lane->conn))
		return 0;
	if (list_empty(&lane->posted))
		lane->progress = jiffies;
	list_for_each_entry_safe(rdma, next, &lane->queued, entry) {
		if (!lane->credits || lane->posted_bytes >= room || count == OCM_CHAIN_OPS ||
		    bytes >= OCM_CHAIN_BYTES || (count && (rdma->atomic || chain[0]->atomic)))
			break;
		lane->credits--;
		lane->posted_bytes += rdma->length;
		bytes += rdma->length;
		chain[count++] = rdma;
		list_move_tail(&rdma->entry, &lane->posted);
	}

	if (yield_left > 0)
		WRITE_ONCE(lane->yield_left, yield_left - (int)bytes);

	/* Leave the rest to the worker, so that a submitter posts at most one chain. */
	if (lane->credits && lane->posted_bytes < room && !list_empty(&lane->queued))
		ocm_lane_kick(lane);
	return count;
}

static void lane_enqueue(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	u64 *counter = rdma->dir == DMA_TO_DEVICE ? &lane->written : &lane->read;

	WRITE_ONCE(*counter, *counter + rdma->length);
	list_add_tail(&rdma->entry, &lane->queued);
}

void ocm_lane_queue(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	spin_lock_bh(&lane->lock);
	lane_enqueue(lane, rdma);
	spin_unlock_bh(&lane->lock);
}

void ocm_lane_submit(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct ocm_rdma *chain[OCM_CHAIN_OPS];
	unsigned int count;

	spin_lock_bh(&lane->lock);
	if (rdma)
		lane_enqueue(lane, rdma);
	count = lane_take_chain(lane, chain);
	spin_unlock_bh(&lane->lock);

	if (count && chain[0]->atomic)
		lane_post_atomic(lane, chain[0]);
	else
		lane_post_chain(lane, chain, count);
}

static void lane_refill_work(struct work_struct *work)
{
	ocm_lane_submit(container_of(work, struct ocm_lane, refill), NULL);
}

void ocm_lane_kick(struct ocm_lane *lane)
{
	queue_work(ocm_io_wq, &lane->refill);
}

void ocm_lane_yield(struct ocm_lane *lane)
{
	if (READ_ONCE(lane->yield_left) < YIELD_SPAN / 2)
		WRITE_ONCE(lane->yield_left, YIELD_SPAN);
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
	INIT_WORK(&lane->refill, lane_refill_work);
}

static bool lane_is_software(const struct ib_device *ib)
{
	return ib->ops.driver_id == RDMA_DRIVER_RXE || ib->ops.driver_id == RDMA_DRIVER_SIW;
}

int ocm_lane_open(struct ocm_lane *lane, struct ocm_pd *pd)
{
	struct rdma_cm_id *id = lane->conn.id;
	const struct ib_device_attr *attrs = &id->device->attrs;
	struct ib_qp_cap cap = { .max_send_sge = min(attrs->max_send_sge, MAX_SGES) };
	unsigned int sges = cap.max_send_sge, wrs, room;

	/* Hardware needs two chains in flight to stay busy. A software device does not. */
	lane->yield_limit = lane_is_software(id->device) ? SZ_64K : 2 * OCM_CHAIN_BYTES;

	/* On iWARP a read's memory is registered, and takes one SGE whatever max_sge_rd is. */
	lane->confirm_writes = rdma_protocol_iwarp(id->device, id->port_num);
	if (!lane->confirm_writes)
		sges = min_t(unsigned int, sges, attrs->max_sge_rd);
	if (!sges)
		return -EOPNOTSUPP;

	/* Size the queues for the worst operation, so that counting operations is enough. */
	wrs = max_t(unsigned int, DIV_ROUND_UP(OCM_RDMA_MAX_SEGMENTS, sges) + lane->confirm_writes,
		    REGISTERED_READ_WRS);
	room = min(attrs->max_qp_wr - 1, attrs->max_cqe - 2);
	lane->credits = min_t(unsigned int, room / wrs, MAX_DEPTH);
	if (!lane->credits)
		return -EOPNOTSUPP;

	cap.max_send_wr = lane->credits * wrs;
	cap.max_rdma_ctxs = lane->credits;
	return ocm_conn_create_qp(&lane->conn, pd, &cap, IB_POLL_SOFTIRQ);
}

void ocm_lane_stop(struct ocm_lane *lane)
{
	struct ocm_rdma *rdma, *next;

	/* A failed lane posts no more, but a completion during the drain can queue refill again. */
	ocm_conn_fail(&lane->conn, -ESHUTDOWN);
	cancel_work_sync(&lane->refill);
	ocm_conn_stop(&lane->conn);
	cancel_work_sync(&lane->refill);

	list_for_each_entry(rdma, &lane->posted, entry)
		lane_unmap(lane, rdma);
	list_splice_tail_init(&lane->queued, &lane->posted);
	list_for_each_entry_safe(rdma, next, &lane->posted, entry) {
		list_del(&rdma->entry);
		rdma->done(rdma, -ENOTCONN);
	}
}
