// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "mailbox.h"

static struct ocm_mailbox *mailbox_of(struct ib_cq *cq)
{
	return container_of(cq->cq_context, struct ocm_mailbox, conn);
}

static int slot_init(struct ib_device *ib, struct ocm_mailbox_slot *slot,
		     enum dma_data_direction dir)
{
	void *buffer = kzalloc(OCM_MAILBOX_MSG_SIZE, GFP_KERNEL);

	if (!buffer)
		return -ENOMEM;
	slot->dma = ib_dma_map_single(ib, buffer, OCM_MAILBOX_MSG_SIZE, dir);
	if (ib_dma_mapping_error(ib, slot->dma)) {
		kfree(buffer);
		return -ENOMEM;
	}
	slot->buffer = buffer;
	return 0;
}

static void slots_free(struct ocm_mailbox *box, struct ocm_mailbox_slot *slot, unsigned int count,
		       enum dma_data_direction dir)
{
	for (; count && slot->buffer; count--, slot++) {
		ib_dma_unmap_single(box->conn.id->device, slot->dma, OCM_MAILBOX_MSG_SIZE, dir);
		kfree(slot->buffer);
	}
}

static int post_receive(struct ocm_mailbox *box, struct ocm_mailbox_slot *slot)
{
	struct ib_sge sge = {
		.addr = slot->dma,
		.length = OCM_MAILBOX_MSG_SIZE,
		.lkey = box->conn.domain->pd->local_dma_lkey,
	};
	struct ib_recv_wr wr = { .wr_cqe = &slot->cqe, .sg_list = &sge, .num_sge = 1 };
	int err;

	ib_dma_sync_single_for_device(box->conn.id->device, slot->dma, OCM_MAILBOX_MSG_SIZE,
				      DMA_FROM_DEVICE);
	mutex_lock(&box->lock);
	err = ocm_conn_error(&box->conn) ?: ib_post_recv(box->conn.id->qp, &wr, NULL);
	mutex_unlock(&box->lock);
	return err;
}

static void receive_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_mailbox_slot *slot = container_of(wc->wr_cqe, struct ocm_mailbox_slot, cqe);
	struct ocm_mailbox *box = mailbox_of(cq);
	int err;

	if (wc->status != IB_WC_SUCCESS) {
		err = ocm_wc_error(wc);
	} else if (wc->opcode != IB_WC_RECV || wc->byte_len > OCM_MAILBOX_MSG_SIZE ||
		   wc->wc_flags & (IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE)) {
		err = -EPROTO;
	} else {
		ib_dma_sync_single_for_cpu(cq->device, slot->dma, OCM_MAILBOX_MSG_SIZE,
					   DMA_FROM_DEVICE);
		box->received(box->conn.owner, slot->buffer, wc->byte_len);
		err = post_receive(box, slot);
	}
	if (err)
		ocm_conn_fail(&box->conn, err);
}

static void send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct ocm_mailbox_slot *slot = container_of(wc->wr_cqe, struct ocm_mailbox_slot, cqe);
	struct ocm_mailbox *box = mailbox_of(cq);

	if (wc->status != IB_WC_SUCCESS)
		ocm_conn_fail(&box->conn, ocm_wc_error(wc));
	mutex_lock(&box->lock);
	list_add(&slot->entry, &box->idle);
	mutex_unlock(&box->lock);
}

static int post_send(struct ocm_mailbox *box, const void *data, unsigned int size)
{
	struct ib_sge sge = { .length = size, .lkey = box->conn.domain->pd->local_dma_lkey };
	struct ib_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	struct ib_device *ib = box->conn.id->device;
	struct ocm_mailbox_slot *slot;

	lockdep_assert_held(&box->lock);

	/* Only a peer that asks without taking the answers gets us here. */
	slot = list_first_entry_or_null(&box->idle, struct ocm_mailbox_slot, entry);
	if (!slot)
		return -EPROTO;
	list_del(&slot->entry);

	ib_dma_sync_single_for_cpu(ib, slot->dma, size, DMA_TO_DEVICE);
	memcpy(slot->buffer, data, size);
	ib_dma_sync_single_for_device(ib, slot->dma, size, DMA_TO_DEVICE);
	sge.addr = slot->dma;
	wr.wr_cqe = &slot->cqe;
	return ib_post_send(box->conn.id->qp, &wr, NULL);
}

int ocm_mailbox_send(struct ocm_mailbox *box, const void *data, unsigned int size)
{
	int err;

	if (WARN_ON_ONCE(size > OCM_MAILBOX_MSG_SIZE))
		return -EMSGSIZE;

	mutex_lock(&box->lock);
	err = ocm_conn_error(&box->conn) ?: post_send(box, data, size);
	mutex_unlock(&box->lock);
	if (err)
		ocm_conn_fail(&box->conn, err);
	return err;
}

void ocm_mailbox_init(struct ocm_mailbox *box,
		      void (*received)(void *owner, const void *data, unsigned int size),
		      void (*failed)(void *owner, int error), void *owner)
{
	memset(box, 0, sizeof(*box));
	ocm_conn_init(&box->conn, failed, owner);
	box->received = received;
	mutex_init(&box->lock);
	INIT_LIST_HEAD(&box->idle);
}

int ocm_mailbox_open(struct ocm_mailbox *box)
{
	static const struct ib_qp_cap cap = {
		.max_send_wr = OCM_MAILBOX_SENDS,
		.max_recv_wr = OCM_MAILBOX_RECEIVES,
		.max_send_sge = 1,
	};
	struct ib_device *ib = box->conn.id->device;
	struct ocm_domain *domain;
	int i, err;

	domain = ocm_conn_new_domain(&box->conn);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	err = ocm_conn_create_qp(&box->conn, domain, &cap, IB_POLL_WORKQUEUE);
	ocm_domain_put(domain);

	for (i = 0; !err && i < OCM_MAILBOX_SENDS; i++) {
		box->sends[i].cqe.done = send_done;
		list_add(&box->sends[i].entry, &box->idle);
		err = slot_init(ib, &box->sends[i], DMA_TO_DEVICE);
	}
	for (i = 0; !err && i < OCM_MAILBOX_RECEIVES; i++) {
		box->receives[i].cqe.done = receive_done;
		err = slot_init(ib, &box->receives[i], DMA_FROM_DEVICE) ?:
		      post_receive(box, &box->receives[i]);
	}
	return err;
}

void ocm_mailbox_stop(struct ocm_mailbox *box)
{
	/* Nothing may be posted behind the request that marks the end of the drain. */
	mutex_lock(&box->lock);
	ocm_conn_fail(&box->conn, -ESHUTDOWN);
	mutex_unlock(&box->lock);
	ocm_conn_stop(&box->conn);
}

void ocm_mailbox_destroy(struct ocm_mailbox *box)
{
	ocm_mailbox_stop(box);
	slots_free(box, box->receives, OCM_MAILBOX_RECEIVES, DMA_FROM_DEVICE);
	slots_free(box, box->sends, OCM_MAILBOX_SENDS, DMA_TO_DEVICE);
	ocm_conn_destroy(&box->conn);
}
