// SPDX-License-Identifier: GPL-2.0-only
/*
 * An operation waits on lane->queued until it gets a credit, which stands for room in the
 * send queue, and is then on lane->posted until it completes. Operations are posted in
 * chains: one ib_post_send() in which only the last work request is signalled.
 *
 * Only a successful completion ends an operation. After an error the operation stays listed
 * until ocm_lane_stop() has stopped the queue pair: the device may still be using its memory.
 *
 * Completions are handled by the softirq and by submitters that poll, so several chains may end
 * at once, and in any order. The drain's marker still comes last, since ocm_lane_stop() runs
 * only when there are no submitters.
 */
#include <linux/moduleparam.h>

#include "fabric/mr.h"
#include "fabric/wr.h"

#define MAX_DEPTH	128
/* The depth of a lane that needs a key, and so a firmware command, for each operation. */
#define MAX_KEYS	32
/* Kept small, since every entry of the send queue has room for this many. */
#define MAX_SGES	16
/* Invalidate, register, read. */
#define REGISTERED_READ_WRS	3
/* ocm_lane_yield() lasts until the lane has posted this many bytes. */
#define YIELD_SPAN	SZ_1M
/* Chains that the worker posts before it lets other lanes have a turn. */
#define REFILL_CHAINS	4
/* Poll only for this much, the reads ahead included. It takes 10 us at 25 Gb/s. */
#define POLL_BYTES	SZ_32K

static unsigned short poll_us = 10;
module_param(poll_us, ushort, 0644);
MODULE_PARM_DESC(poll_us, "Microseconds to poll a card for a small read before sleeping (0 = off)");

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
	u32 bytes = rdma->length;

	spin_lock_bh(&lane->lock);
	list_del(&rdma->entry);
	lane_return_credits(lane, 1, bytes);
	spin_unlock_bh(&lane->lock);
	rdma->done(rdma, error);
	atomic64_add(bytes, &lane->ended);
}

/* For a work request that is not the last of its chain, and so completes only on an error. */
static void lane_wr_done(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS)
		ocm_conn_fail(cq->cq_context, ocm_wc_error(cq, wc));
}

/* A queue pair completes in order, so the whole chain is done when its last work request is. */
static void lane_chain_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_lane *lane = container_of(cq->cq_context, struct ocm_lane, conn);
	struct ocm_rdma *last = container_of(wc->wr_cqe, struct ocm_rdma, cqe), *rdma, *next;
	unsigned int count = 1, bytes;
	LIST_HEAD(done);

	if (unlikely(wc->status != IB_WC_SUCCESS || READ_ONCE(lane->abandoned))) {
		lane_wr_done(cq, wc);
		return;
	}

	/*
	 * Unmap before returning the credits, since a context can hold one of the queue pair's
	 * MRs. The walk needs no lock: other threads change only the links at the chain's ends.
	 */
	bytes = last->length;
	for (rdma = last->first; rdma != last; rdma = list_next_entry(rdma, entry)) {
		ocm_wr_unmap(lane, rdma);
		bytes += rdma->length;
		count++;
	}
	ocm_wr_unmap(lane, last);

	spin_lock_bh(&lane->lock);
	list_bulk_move_tail(&done, &last->first->entry, &last->entry);
	lane_return_credits(lane, count, bytes);
	spin_unlock_bh(&lane->lock);

	list_for_each_entry_safe(rdma, next, &done, entry) {
		list_del(&rdma->entry);
		rdma->done(rdma, 0);
	}
	atomic64_add(bytes, &lane->ended);
}

/* Posts the work requests from @first through @end. @last is the chain's last operation. */
static int lane_post(struct ocm_lane *lane, struct ib_send_wr *first, struct ib_send_wr *end,
		     struct ocm_rdma *last)
{
	last->cqe.done = lane_chain_done;
	end->wr_cqe = &last->cqe;
	end->send_flags |= IB_SEND_SIGNALED;
	return ib_post_send(lane->conn.id->qp, first, NULL);
}

/* rxe and siw read wr->next after starting wr, which may have freed it. So post a copy of *@end. */
static int lane_post_copy(struct ocm_lane *lane, struct ib_send_wr **first,
			  struct ib_send_wr **end, struct ocm_rdma *last)
{
	struct ib_rdma_wr copy = *rdma_wr(*end);

	*end = &copy.wr;
	return lane_post(lane, *first, &copy.wr, last);
}

/*
 * A write completes once TCP has it on iWARP, and elsewhere once the donor's card has it. A read
 * cannot overtake writes, so its answer proves that they are in memory. It reads a word, since a
 * card may answer an empty read by itself.
 */
static int lane_post_with_read(struct ocm_lane *lane, struct ib_send_wr *first,
			       struct ib_send_wr *end, struct ocm_rdma *last)
{
	struct ib_sge sge = { .length = sizeof(u64), .lkey = lane->sink->mr[0].ib_mr->lkey };
	struct ib_rdma_wr read = {
		.wr = { .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_RDMA_READ },
		.remote_addr = ALIGN_DOWN(last->addr + last->length - 1, sizeof(u64)),
		.rkey = last->key,
	};

	end->next = &read.wr;
	return lane_post(lane, first, &read.wr, last);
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
	int err;

	if (lane->conn.id->device->attrs.atomic_cap == IB_ATOMIC_NONE) {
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
	err = lane_post(lane, &wr.wr, &wr.wr, rdma);
	if (err == -EOPNOTSUPP) {
		/* mlx5 advertises atomics, but takes none from the kernel. */
		ocm_wr_unmap(lane, rdma);
		lane_fail_op(lane, rdma, err);
	} else if (err) {
		ocm_conn_fail(&lane->conn, err);
	}
}

/* The operations in @chain have credits, and are adjacent on lane->posted. */
static void lane_post_chain(struct ocm_lane *lane, struct ocm_rdma **chain, unsigned int count)
{
	struct ib_send_wr *first = NULL, **end = &first, *wrs;
	struct ocm_rdma *head = NULL, *last = NULL;
	unsigned int i;
	int err;

	for (i = 0; i < count; i++) {
		wrs = ocm_wr_map(lane, chain[i]);
		if (!wrs) {
			lane_fail_op(lane, chain[i], -ENOMEM);
			continue;
		}
		if (last)
			end = &(*end)->next;
		last = chain[i];
		head = head ?: last;
		last->cqe.done = lane_wr_done;
		*end = wrs;
		while ((*end)->next)
			end = &(*end)->next;
	}
	if (!last)
		return;

	last->first = head;
	err = lane->confirm_writes ? lane_post_with_read(lane, first, *end, last) :
				     lane_post_copy(lane, &first, end, last);
	if (err)
		ocm_conn_fail(&lane->conn, err);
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

/* Returns whether there was a chain to post. */
static bool lane_post_next(struct ocm_lane *lane, struct ocm_rdma *rdma)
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
	return count;
}

/*
 * Polls until the reads submitted so far have ended. It counts their bytes, because another CPU
 * may end and free any of them. The queue stays armed, so the poller can leave at any time.
 */
static void lane_poll(struct ocm_lane *lane)
{
	unsigned int us = READ_ONCE(poll_us);
	s64 goal = READ_ONCE(lane->read);
	ktime_t deadline;

	if (!us || goal - atomic64_read(&lane->ended) > POLL_BYTES)
		return;

	deadline = ktime_add_us(ktime_get(), us);
	while (atomic64_read(&lane->ended) < goal && !ocm_conn_error(&lane->conn) &&
	       !need_resched() && ktime_before(ktime_get(), deadline)) {
		/* Do not be preempted while holding completions that other tasks wait for. */
		local_bh_disable();
		ib_process_cq_direct(lane->conn.cq, POLL_BYTES / SZ_4K);
		local_bh_enable();
		cpu_relax();
	}
}

void ocm_lane_submit(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	bool poll = rdma && rdma->poll && lane->polls;

	if (lane_post_next(lane, rdma) && poll)
		lane_poll(lane);
}

static void lane_refill_work(struct work_struct *work)
{
	struct ocm_lane *lane = container_of(work, struct ocm_lane, refill);
	unsigned int i;

	for (i = 0; i < REFILL_CHAINS && lane_post_next(lane, NULL); i++)
		cond_resched();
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

bool ocm_conn_is_software(const struct ocm_conn *conn)
{
	struct rdma_cm_id *id = conn->id;

	/* hfi1 and qib have no DMA device either, but they are InfiniBand cards. */
	return ib_uses_virt_dma(id->device) && !rdma_protocol_ib(id->device, id->port_num);
}

u32 ocm_lane_best_bytes(const struct ocm_conn *conn)
{
	struct ib_device *ib = conn->id->device;

	if (ib_uses_virt_dma(ib))
		return OCM_RDMA_MAX_BYTES;
	/* Larger mappings miss an IOMMU's per-CPU cache of addresses. */
	return rounddown_pow_of_two(clamp_t(size_t, dma_opt_mapping_size(ib->dma_device), SZ_64K,
					    OCM_RDMA_MAX_BYTES));
}

int ocm_lane_check_device(const struct ocm_conn *conn)
{
	struct ib_device *ib = conn->id->device;

	/* rdma_rw registers in pages of PAGE_SIZE, and the lanes have one MR for each read. */
	if (!rdma_protocol_iwarp(ib, conn->id->port_num) ||
	    (ib->attrs.page_size_cap & PAGE_SIZE &&
	     ib->attrs.max_fast_reg_page_list_len > PFN_UP(OCM_RDMA_MAX_BYTES) &&
	     ib->attrs.max_fast_reg_page_list_len >= OCM_RDMA_MAX_SEGMENTS))
		return 0;
	pr_err_ratelimited("%s cannot borrow: it registers %u pages at a time, of page sizes %#llx\n",
			   dev_name(&ib->dev), ib->attrs.max_fast_reg_page_list_len,
			   ib->attrs.page_size_cap);
	return -EOPNOTSUPP;
}

int ocm_lane_open(struct ocm_lane *lane, struct ocm_pd *pd, enum dma_data_direction dir,
		  bool confirm_writes)
{
	struct rdma_cm_id *id = lane->conn.id;
	const struct ib_device_attr *attrs = &id->device->attrs;
	bool iwarp = rdma_protocol_iwarp(id->device, id->port_num), write = dir == DMA_TO_DEVICE;
	struct ib_qp_cap cap = { .max_send_sge = min(attrs->max_send_sge, MAX_SGES) };
	unsigned int wrs, room;

	/* Hardware needs two chains in flight to stay busy. A software device does not. */
	lane->yield_limit = ocm_conn_is_software(&lane->conn) ? SZ_64K : 2 * OCM_CHAIN_BYTES;
	lane->polls = !ocm_conn_is_software(&lane->conn);
	lane->registers = iwarp && !write;
	lane->confirm_writes = write && (iwarp || confirm_writes);
	if (!write || lane->confirm_writes)
		lane->conn.reads = U8_MAX;

	/* A registered read takes one SGE, whatever max_sge_rd is. */
	if (!write)
		cap.max_send_sge = iwarp ? 1 : min_t(u32, cap.max_send_sge, attrs->max_sge_rd);
	lane->max_sges = cap.max_send_sge;
	if (!lane->max_sges)
		return -EOPNOTSUPP;

	/* Size the queues for the worst operation, so that counting operations is enough. */
	wrs = lane->registers ? REGISTERED_READ_WRS :
	      DIV_ROUND_UP(OCM_RDMA_MAX_SEGMENTS, lane->max_sges) + lane->confirm_writes;
	room = min(attrs->max_qp_wr - 1, attrs->max_cqe - 2);
	lane->credits = min_t(unsigned int, room / wrs, lane->registers ? MAX_KEYS : MAX_DEPTH);
	if (!lane->credits)
		return -EOPNOTSUPP;

	cap.max_send_wr = lane->credits * wrs;
	cap.max_rdma_ctxs = lane->registers ? lane->credits : 0;
	return ocm_conn_create_qp(&lane->conn, pd, &cap, IB_POLL_SOFTIRQ);
}

int ocm_lane_connect(struct ocm_lane *lane, const void *data, u8 size, unsigned long timeout)
{
	int err = ocm_conn_connect(&lane->conn, data, size, timeout);
	struct ocm_mr_set *sink;

	if (err || !lane->confirm_writes)
		return err;
	lane->sink_page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!lane->sink_page)
		return -ENOMEM;
	sink = ocm_mr_set_register(&lane->conn, &lane->sink_page, 1, OCM_MR_SINK, timeout);
	if (IS_ERR(sink))
		return PTR_ERR(sink);
	lane->sink = sink;
	return 0;
}

/* Unmaps the posted operations that are, or are not, @registered. */
static void lane_unmap_posted(struct ocm_lane *lane, bool registered)
{
	struct ocm_rdma *rdma;

	list_for_each_entry(rdma, &lane->posted, entry)
		if (ocm_wr_is_registered(lane, rdma) == registered)
			ocm_wr_unmap(lane, rdma);
}

void ocm_lane_stop(struct ocm_lane *lane)
{
	struct ocm_rdma *rdma, *next;

	/* A failed lane posts no more, but a completion during the drain can queue refill again. */
	ocm_conn_fail(&lane->conn, -ESHUTDOWN);
	cancel_work_sync(&lane->refill);
	if (!ocm_conn_drain(&lane->conn)) {
		/* Completions can still come. They run in softirqs, which this waits for. */
		WRITE_ONCE(lane->abandoned, true);
		synchronize_rcu();
	}
	cancel_work_sync(&lane->refill);

	/* Stopping may destroy the queue pair, which must have its MRs back by then. */
	lane_unmap_posted(lane, true);
	ocm_conn_stop(&lane->conn);
	lane_unmap_posted(lane, false);

	list_splice_tail_init(&lane->queued, &lane->posted);
	list_for_each_entry_safe(rdma, next, &lane->posted, entry) {
		list_del(&rdma->entry);
		rdma->done(rdma, -ENOTCONN);
	}
}

void ocm_lane_destroy(struct ocm_lane *lane)
{
	if (lane->sink)
		ocm_mr_set_deregister(lane->sink);
	if (lane->sink_page)
		put_page(lane->sink_page);
	ocm_conn_destroy(&lane->conn);
}
