// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's reliable queue pairs. All others pass through.
 *
 * A software driver frees a send queue's entry as soon as it has executed it. On a card the
 * entry is taken until a completion for it, or for a later one, is polled: see mlx5/cq.c:
 * mlx5_poll_one() and mlx5/wr.c: mlx5r_wq_overflow(). So each queue pair has a ring of those.
 */
#include <linux/module.h>

#include "card.h"

static int fail_create_qp, fail_modify_qp, fail_destroy_qp;
module_param(fail_create_qp, int, 0644);
module_param(fail_modify_qp, int, 0644);
module_param(fail_destroy_qp, int, 0644);

static int fail_read;
module_param(fail_read, int, 0644);

struct card_send {
	u64 wr_id;
	u64 dma;		/* of the first byte, or 0 if it names none by its DMA address */
	bool signalled;
};

struct card_qp {
	struct list_head entry;
	struct ib_qp *ib;
	struct ib_qp_cap cap;		/* as asked for; drivers round it up */
	bool signal_all;
	bool reachable;			/* by its peer */
	struct card_send *ring;
	u64 head, tail;			/* sends posted, and retired */
	unsigned int receives;		/* posted and not yet polled */
	u64 reads, writes;
	u8 initiator_depth, responder_depth;
};

DEFINE_SPINLOCK(card_queue_lock);
static LIST_HEAD(qps);

static bool qp_is_checked(const struct ib_qp *qp)
{
	return qp->qp_type == IB_QPT_RC && !qp->uobject;
}

static struct card_qp *card_qp_of(struct ib_qp *qp)
{
	return (void *)qp + ALIGN(card.real->size_ib_qp, sizeof(u64));
}

static struct card_send *qp_send(struct card_qp *qp, u64 index)
{
	return &qp->ring[index % qp->cap.max_send_wr];
}

static int card_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	const struct ib_device_attr *limits = &ib->device->attrs;
	struct card_qp *qp = card_qp_of(ib);
	int err;

	if (qp_is_checked(ib)) {
		/* irdma/verbs.c: irdma_validate_qp_attrs() */
		if (attr->cap.max_send_sge > limits->max_send_sge ||
		    attr->cap.max_send_wr > limits->max_qp_wr)
			return -EINVAL;
		if (card_fails(&fail_create_qp))
			return -ENOMEM;
		qp->ring = kvcalloc(attr->cap.max_send_wr, sizeof(*qp->ring), GFP_KERNEL);
		if (!qp->ring)
			return -ENOMEM;
	}
	qp->ib = ib;
	qp->cap = attr->cap;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	err = card.real->create_qp(ib, attr, udata);
	if (err) {
		kvfree(qp->ring);
		return err;
	}

	spin_lock_bh(&card_queue_lock);
	list_add_tail(&qp->entry, &qps);
	if (qp_is_checked(ib)) {
		attr->cap = qp->cap;
		card_cq_of(attr->send_cq)->may_delay = attr->send_cq->poll_ctx != IB_POLL_DIRECT;
		atomic_long_inc(&card.count.queue_pairs);
		atomic_long_inc(&card.count.queue_pairs_made);
	}
	spin_unlock_bh(&card_queue_lock);
	return 0;
}

static int card_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	const struct ib_device_attr *limits = &ib->device->attrs;
	struct card_qp *qp = card_qp_of(ib);
	int err;

	if (!qp_is_checked(ib))
		return card.real->modify_qp(ib, attr, mask, udata);

	/* bnxt_re/qplib_rcfw.c: bnxt_qplib_map_rc(), once the firmware is gone */
	if (card_fails(&fail_modify_qp))
		return -ETIMEDOUT;
	/* mlx5/qp.c: mlx5_ib_modify_qp() */
	if (((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > limits->max_qp_init_rd_atom) ||
	    ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > limits->max_qp_rd_atom))
		return -EINVAL;
	if (qp->reachable)
		card_mr_check_stuck(ib->pd);
	err = card.real->modify_qp(ib, attr, mask, udata);
	if (err)
		return err;

	if (mask & IB_QP_STATE)
		qp->reachable = attr->qp_state == IB_QPS_RTR || attr->qp_state == IB_QPS_RTS;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		qp->initiator_depth = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->responder_depth = attr->max_dest_rd_atomic;
	return 0;
}

static int card_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct card_qp *qp = card_qp_of(ib);

	/* bnxt_re/qplib_fp.c: bnxt_qplib_destroy_qp() returns the firmware's error. */
	if (qp_is_checked(ib) && card_fails(&fail_destroy_qp))
		return -EIO;
	if (qp->reachable)
		card_mr_check_stuck(ib->pd);
	if (qp_is_checked(ib))
		card_cq_stop_delaying(ib->send_cq);

	spin_lock_bh(&card_queue_lock);
	list_del(&qp->entry);
	if (qp_is_checked(ib)) {
		card_cq_of(ib->send_cq)->pending -= qp->head - qp->tail;
		card_cq_of(ib->recv_cq)->pending -= qp->receives;
		atomic_long_dec(&card.count.queue_pairs);
	}
	spin_unlock_bh(&card_queue_lock);
	kvfree(qp->ring);
	return card.real->destroy_qp(ib, udata);
}

/* An error completes every work request, signalled or not, so each needs room. */
static void qp_reserve_completion(struct ib_cq *ib)
{
	struct card_cq *cq = card_cq_of(ib);

	cq->pending++;
	card_check(cq->pending <= cq->size, "a completion queue of %u entries may overrun", cq->size);
}

/* Returns the first DMA address, or 0. The addresses of a registered key are checked in mr.c. */
static u64 qp_check_sges(struct ib_qp *ib, const struct ib_sge *sge, int count, unsigned int right)
{
	u64 first = 0;

	for (; count; count--, sge++) {
		if (!sge->length || sge->lkey != ib->pd->local_dma_lkey)
			continue;
		card_check(card_dma_rights(sge->addr, sge->length) & right,
			   "%u bytes are not mapped for the card to %s", sge->length,
			   right == CARD_DMA_READ ? "read" : "write");
		first = first ?: sge->addr;
	}
	return first;
}

static int qp_admit_send(struct card_qp *qp, const struct ib_send_wr *wr)
{
	unsigned int right = CARD_DMA_READ;
	int sges = wr->num_sge, err;

	if (!card_check(qp->head - qp->tail < qp->cap.max_send_wr,
			"a send queue of %u entries overruns", qp->cap.max_send_wr))
		return -ENOMEM;

	switch (wr->opcode) {
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		atomic_long_inc(&card.count.atomics);
		if (card.profile->refuses_atomics || card.profile->attrs.atomic_cap == IB_ATOMIC_NONE) {
			pr_warn_ratelimited("%s refuses atomic operations\n", card.profile->name);
			return -EOPNOTSUPP;
		}
		right = CARD_DMA_WRITE;
		break;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		if (card_fails(&fail_read))
			return -EINVAL;
		/* cxgb4/qp.c: build_rdma_read() */
		if (!card_check(sges <= qp->ib->device->attrs.max_sge_rd, "a read has %d SGEs", sges))
			return -EINVAL;
		right = CARD_DMA_WRITE;
		qp->reads++;
		break;
	case IB_WR_RDMA_WRITE:
		qp->writes++;
		break;
	case IB_WR_REG_MR:
		err = card_mr_register(reg_wr(wr));
		if (err)
			return err;
		fallthrough;
	case IB_WR_LOCAL_INV:
		sges = 0;
		break;
	default:
		break;
	}
	/* mlx5/wr.c: mlx5_ib_post_send() */
	if (!card_check(sges <= qp->cap.max_send_sge, "a work request has %d SGEs", sges))
		return -EINVAL;

	*qp_send(qp, qp->head++) = (struct card_send){
		.wr_id = wr->wr_id,
		.dma = qp_check_sges(qp->ib, wr->sg_list, sges, right),
		.signalled = qp->signal_all || (wr->send_flags & IB_SEND_SIGNALED),
	};
	qp_reserve_completion(qp->ib->send_cq);
	return 0;
}

/* A card would post the part of a chain before a refused work request. This posts none of it. */
static int card_post_send(struct ib_qp *ib, const struct ib_send_wr *first,
			  const struct ib_send_wr **bad)
{
	struct card_qp *qp = card_qp_of(ib);
	const struct ib_send_wr *wr;
	int err = 0;
	u64 head;

	if (!qp_is_checked(ib))
		return card.real->post_send(ib, first, bad);

	/* Post under the lock, so that the ring has the driver's order. */
	spin_lock_bh(&card_queue_lock);
	head = qp->head;
	for (wr = first; wr && !err; wr = wr->next)
		err = qp_admit_send(qp, wr);
	*bad = first;
	err = err ?: card.real->post_send(ib, first, bad);
	if (err) {
		for (wr = first; wr != *bad; wr = wr->next)
			head++;
		card_cq_of(ib->send_cq)->pending -= qp->head - head;
		qp->head = head;
	}
	spin_unlock_bh(&card_queue_lock);
	return err;
}

static int card_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	struct card_qp *qp = card_qp_of(ib);
	int err = 0;

	if (!qp_is_checked(ib))
		return card.real->post_recv(ib, wr, bad);

	spin_lock_bh(&card_queue_lock);
	for (; wr; wr = wr->next) {
		struct ib_recv_wr one = *wr;

		one.next = NULL;
		qp_check_sges(ib, wr->sg_list, wr->num_sge, CARD_DMA_WRITE);
		if (card_check(qp->receives < qp->cap.max_recv_wr,
			       "a receive queue of %u entries overruns", qp->cap.max_recv_wr))
			err = card.real->post_recv(ib, &one, bad);
		else
			err = -ENOMEM;
		if (err) {
			*bad = wr;
			break;
		}
		qp->receives++;
		qp_reserve_completion(ib->recv_cq);
	}
	spin_unlock_bh(&card_queue_lock);
	return err;
}

/* A failed completion has no opcode, so a send is known by its wr_id. */
static bool qp_retire_sends(struct card_qp *qp, const struct ib_wc *wc)
{
	bool failed = wc->status != IB_WC_SUCCESS;
	u64 i;

	if (!failed && (wc->opcode & IB_WC_RECV))
		return false;
	for (i = qp->tail; i != qp->head; i++) {
		struct card_send *send = qp_send(qp, i);

		if (send->wr_id != wc->wr_id || !(failed || send->signalled))
			continue;
		card_check(!send->dma || card_dma_rights(send->dma, 1),
			   "memory was unmapped before its work request completed");
		card_cq_of(qp->ib->send_cq)->pending -= i + 1 - qp->tail;
		qp->tail = i + 1;
		return true;
	}
	return false;
}

/*
 * Accounts for a polled completion. Returns false if its queue pair is gone, since cards
 * drop those: see mlx5/cq.c: __mlx5_ib_cq_clean().
 */
bool card_qp_complete(const struct ib_wc *wc)
{
	struct card_qp *qp;

	lockdep_assert_held(&card_queue_lock);

	list_for_each_entry(qp, &qps, entry) {
		if (qp->ib != wc->qp)
			continue;
		if (qp_is_checked(qp->ib) && !qp_retire_sends(qp, wc) && qp->receives) {
			qp->receives--;
			card_cq_of(qp->ib->recv_cq)->pending--;
		}
		return true;
	}
	return false;
}

int card_qp_show(struct seq_file *file, void *unused)
{
	struct card_qp *qp;

	seq_puts(file, "number max_recv_wr sends reads writes in_flight initiator_depth responder_depth\n");
	spin_lock_bh(&card_queue_lock);
	list_for_each_entry(qp, &qps, entry) {
		if (qp_is_checked(qp->ib))
			seq_printf(file, "%u %u %llu %llu %llu %llu %u %u\n", qp->ib->qp_num,
				   qp->cap.max_recv_wr, qp->head, qp->reads, qp->writes,
				   qp->head - qp->tail, qp->initiator_depth, qp->responder_depth);
	}
	spin_unlock_bh(&card_queue_lock);
	return 0;
}

void card_qp_wrap(struct ib_device *ib)
{
	ib->ops.size_ib_qp = ALIGN(ib->ops.size_ib_qp, sizeof(u64)) + sizeof(struct card_qp);
	ib->ops.create_qp = card_create_qp;
	ib->ops.modify_qp = card_modify_qp;
	ib->ops.destroy_qp = card_destroy_qp;
	ib->ops.post_send = card_post_send;
	ib->ops.post_recv = card_post_recv;
}
