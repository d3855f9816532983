// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "fabric/ctrl_qp.h"

static struct ocm_ctrl_qp *ctrl_qp_of(struct ib_cq *cq)
{
	return container_of(cq->cq_context, struct ocm_ctrl_qp, conn);
}

static int ctrl_qp_slot_init(struct ib_device *ib, struct ocm_ctrl_qp_slot *slot,
			     enum dma_data_direction dir)
{
	void *buffer = kzalloc(OCM_CTRL_QP_MSG_SIZE, GFP_KERNEL);

	if (!buffer)
		return -ENOMEM;
	slot->dma = ib_dma_map_single(ib, buffer, OCM_CTRL_QP_MSG_SIZE, dir);
	if (ib_dma_mapping_error(ib, slot->dma)) {
		kfree(buffer);
		return -ENOMEM;
	}
	slot->buffer = buffer;
	return 0;
}

static void ctrl_qp_free_slots(struct ocm_ctrl_qp *ctrl, struct ocm_ctrl_qp_slot *slot,
			       unsigned int count, enum dma_data_direction dir)
{
	for (; count && slot->buffer; count--, slot++) {
		ib_dma_unmap_single(ctrl->conn.id->device, slot->dma, OCM_CTRL_QP_MSG_SIZE, dir);
		kfree(slot->buffer);
	}
}

static int ctrl_qp_post_recv(struct ocm_ctrl_qp *ctrl, struct ocm_ctrl_qp_slot *slot)
{
	struct ib_sge sge = {
		.addr = slot->dma,
		.length = OCM_CTRL_QP_MSG_SIZE,
		.lkey = ctrl->conn.pd->ib_pd->local_dma_lkey,
	};
	struct ib_recv_wr wr = { .wr_cqe = &slot->cqe, .sg_list = &sge, .num_sge = 1 };
	int err;

	ib_dma_sync_single_for_device(ctrl->conn.id->device, slot->dma, OCM_CTRL_QP_MSG_SIZE,
				      DMA_FROM_DEVICE);
	mutex_lock(&ctrl->lock);
	err = ocm_conn_error(&ctrl->conn) ?: ib_post_recv(ctrl->conn.id->qp, &wr, NULL);
	mutex_unlock(&ctrl->lock);
	return err;
}

static void ctrl_qp_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_ctrl_qp_slot *slot = container_of(wc->wr_cqe, struct ocm_ctrl_qp_slot, cqe);
	struct ocm_ctrl_qp *ctrl = ctrl_qp_of(cq);
	int err;

	if (wc->status != IB_WC_SUCCESS) {
		err = ocm_wc_error(cq, wc);
	} else if (wc->opcode != IB_WC_RECV || wc->byte_len > OCM_CTRL_QP_MSG_SIZE ||
		   wc->wc_flags & (IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE)) {
		err = -EPROTO;
	} else {
		ib_dma_sync_single_for_cpu(cq->device, slot->dma, OCM_CTRL_QP_MSG_SIZE,
					   DMA_FROM_DEVICE);
		ctrl->received(ctrl->conn.owner, slot->buffer, wc->byte_len);
		err = ctrl_qp_post_recv(ctrl, slot);
	}
	if (err)
		ocm_conn_fail(&ctrl->conn, err);
}

static void ctrl_qp_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_ctrl_qp_slot *slot = container_of(wc->wr_cqe, struct ocm_ctrl_qp_slot, cqe);
	struct ocm_ctrl_qp *ctrl = ctrl_qp_of(cq);

	if (wc->status != IB_WC_SUCCESS)
		ocm_conn_fail(&ctrl->conn, ocm_wc_error(cq, wc));
	mutex_lock(&ctrl->lock);
	list_add(&slot->entry, &ctrl->idle);
	mutex_unlock(&ctrl->lock);
}

static int ctrl_qp_post_send(struct ocm_ctrl_qp *ctrl, const void *data, unsigned int size)
{
	struct ib_sge sge = { .length = size, .lkey = ctrl->conn.pd->ib_pd->local_dma_lkey };
	struct ib_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	struct ib_device *ib = ctrl->conn.id->device;
	struct ocm_ctrl_qp_slot *slot;

	lockdep_assert_held(&ctrl->lock);

	/* The slots run out only if the peer sends requests and does not receive the replies. */
	slot = list_first_entry_or_null(&ctrl->idle, struct ocm_ctrl_qp_slot, entry);
	if (!slot)
		return -EPROTO;
	list_del(&slot->entry);

	ib_dma_sync_single_for_cpu(ib, slot->dma, size, DMA_TO_DEVICE);
	memcpy(slot->buffer, data, size);
	ib_dma_sync_single_for_device(ib, slot->dma, size, DMA_TO_DEVICE);
	sge.addr = slot->dma;
	wr.wr_cqe = &slot->cqe;
	return ib_post_send(ctrl->conn.id->qp, &wr, NULL);
}

int ocm_ctrl_qp_send(struct ocm_ctrl_qp *ctrl, const void *data, unsigned int size)
{
	int err;

	if (WARN_ON_ONCE(size > OCM_CTRL_QP_MSG_SIZE))
		return -EMSGSIZE;

	mutex_lock(&ctrl->lock);
	err = ocm_conn_error(&ctrl->conn) ?: ctrl_qp_post_send(ctrl, data, size);
	mutex_unlock(&ctrl->lock);
	if (err)
		ocm_conn_fail(&ctrl->conn, err);
	return err;
}

void ocm_ctrl_qp_init(struct ocm_ctrl_qp *ctrl,
		      void (*received)(void *owner, const void *data, unsigned int size),
		      void (*failed)(void *owner, int error), void *owner)
{
	memset(ctrl, 0, sizeof(*ctrl));
	ocm_conn_init(&ctrl->conn, failed, owner);
	ctrl->received = received;
	mutex_init(&ctrl->lock);
	INIT_LIST_HEAD(&ctrl->idle);
}

int ocm_ctrl_qp_open(struct ocm_ctrl_qp *ctrl)
{
	static const struct ib_qp_cap cap = {
		.max_send_wr = OCM_CTRL_QP_SENDS,
		.max_recv_wr = OCM_CTRL_QP_RECEIVES,
		.max_send_sge = 1,
	};
	struct ib_device *ib = ctrl->conn.id->device;
	struct ocm_pd *pd;
	int i, err;

	pd = ocm_pd_create(ib);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = ocm_conn_create_qp(&ctrl->conn, pd, &cap, IB_POLL_WORKQUEUE);
	ocm_pd_put(pd);

	for (i = 0; !err && i < OCM_CTRL_QP_SENDS; i++) {
		ctrl->sends[i].cqe.done = ctrl_qp_send_done;
		list_add(&ctrl->sends[i].entry, &ctrl->idle);
		err = ctrl_qp_slot_init(ib, &ctrl->sends[i], DMA_TO_DEVICE);
	}
	for (i = 0; !err && i < OCM_CTRL_QP_RECEIVES; i++) {
		ctrl->receives[i].cqe.done = ctrl_qp_recv_done;
		err = ctrl_qp_slot_init(ib, &ctrl->receives[i], DMA_FROM_DEVICE) ?:
		      ctrl_qp_post_recv(ctrl, &ctrl->receives[i]);
	}
	return err;
}

void ocm_ctrl_qp_stop(struct ocm_ctrl_qp *ctrl)
{
	/* Fail under the lock, so that nothing is posted after the drain's own work request. */
	mutex_lock(&ctrl->lock);
	ocm_conn_fail(&ctrl->conn, -ESHUTDOWN);
	mutex_unlock(&ctrl->lock);
	ocm_conn_stop(&ctrl->conn);
}

void ocm_ctrl_qp_destroy(struct ocm_ctrl_qp *ctrl)
{
	ocm_ctrl_qp_stop(ctrl);
	ctrl_qp_free_slots(ctrl, ctrl->receives, OCM_CTRL_QP_RECEIVES, DMA_FROM_DEVICE);
	ctrl_qp_free_slots(ctrl, ctrl->sends, OCM_CTRL_QP_SENDS, DMA_TO_DEVICE);
	ocm_conn_destroy(&ctrl->conn);
}
