// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>
#include <linux/slab.h>

#include "fabric/mr.h"

/* Registrations posted at once. */
#define BATCH	16
/* Drivers kmalloc() an MR's page list, which must succeed even if memory is fragmented. */
#define MAX_MR_PAGES	(SZ_8M >> PAGE_SHIFT)

struct mr_batch {
	struct ib_cqe cqe;
	struct completion done;
	int access;
	struct ib_reg_wr wr[BATCH];
};

int ocm_conn_open_responder(struct ocm_conn *conn, struct ocm_pd *pd)
{
	static const struct ib_qp_cap cap = { .max_send_wr = BATCH, .max_send_sge = 1 };

	return ocm_conn_create_qp(conn, pd, &cap, IB_POLL_SOFTIRQ);
}

static int mr_map(struct ocm_mr *mr, struct ib_pd *ib_pd, struct page **pages,
		  unsigned int nr_pages, u64 address)
{
	struct ib_device *ib = ib_pd->device;
	struct ib_mr *ib_mr;
	int err, nents;

	err = sg_alloc_table_from_pages_segment(&mr->table, pages, nr_pages, 0,
						(size_t)nr_pages << PAGE_SHIFT,
						ib_dma_max_seg_size(ib), GFP_KERNEL);
	if (err)
		return err;
	err = ib_dma_map_sgtable_attrs(ib, &mr->table, DMA_BIDIRECTIONAL, DMA_ATTR_NO_WARN);
	if (err)
		return err;
	mr->mapped = true;

	ib_mr = ib_alloc_mr(ib_pd, IB_MR_TYPE_MEM_REG, nr_pages);
	if (IS_ERR(ib_mr))
		return PTR_ERR(ib_mr);
	mr->ib_mr = ib_mr;

	nents = ib_map_mr_sg(ib_mr, mr->table.sgl, mr->table.nents, NULL, PAGE_SIZE);
	if (nents != mr->table.nents)
		return nents < 0 ? nents : -EINVAL;
	/* The default is a bus or kernel address, which must not leak to the peer. */
	ib_mr->iova = address;
	ib_update_fast_reg_key(ib_mr, get_random_u32());
	return 0;
}

static void mr_batch_done(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS)
		ocm_conn_fail(cq->cq_context, ocm_wc_error(wc));
	complete(&container_of(wc->wr_cqe, struct mr_batch, cqe)->done);
}

static int mr_register_batch(struct ocm_conn *conn, struct mr_batch *batch,
			     const struct ocm_mr *mr, unsigned int count, unsigned long timeout)
{
	unsigned int i;
	int err;

	for (i = 0; i < count; i++) {
		batch->wr[i] = (struct ib_reg_wr){
			.wr = { .opcode = IB_WR_REG_MR },
			.mr = mr[i].ib_mr,
			.key = mr[i].ib_mr->rkey,
			.access = batch->access,
		};
		if (i)
			batch->wr[i - 1].wr.next = &batch->wr[i].wr;
	}
	batch->wr[count - 1].wr.wr_cqe = &batch->cqe;
	batch->wr[count - 1].wr.send_flags = IB_SEND_SIGNALED;
	batch->cqe.done = mr_batch_done;
	init_completion(&batch->done);

	err = ocm_conn_error(conn) ?: ib_post_send(conn->id->qp, &batch->wr[0].wr, NULL);
	if (!err && !wait_for_completion_timeout(&batch->done, timeout))
		err = -ETIMEDOUT;
	if (!err)
		err = ocm_conn_error(conn);
	if (err) {
		/* The send queue may still point at @batch and at the MRs. */
		ocm_conn_fail(conn, err);
		ocm_conn_stop(conn);
	}
	return err;
}

static int mr_register_all(struct ocm_conn *conn, struct ocm_mr_set *mr_set,
			   enum ocm_mr_access access, unsigned long timeout)
{
	struct mr_batch *batch;
	unsigned int i;
	int err = 0;

	batch = kmalloc(sizeof(*batch), GFP_KERNEL);
	if (!batch)
		return -ENOMEM;
	batch->access = IB_ACCESS_REMOTE_READ;
	if (access != OCM_MR_READ)
		batch->access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	if (access == OCM_MR_ATOMIC && ocm_conn_has_atomics(conn))
		batch->access |= IB_ACCESS_REMOTE_ATOMIC;
	for (i = 0; !err && i < mr_set->nr_mrs; i += BATCH)
		err = mr_register_batch(conn, batch, &mr_set->mr[i],
					min_t(unsigned int, mr_set->nr_mrs - i, BATCH), timeout);
	kfree(batch);
	return err;
}

struct ocm_mr_set *ocm_mr_set_register(struct ocm_conn *conn, struct page **pages,
				       unsigned int nr_pages, unsigned int min_shift,
				       enum ocm_mr_access access, unsigned long timeout)
{
	struct ib_pd *ib_pd = conn->pd->ib_pd;
	unsigned int most = ib_pd->device->attrs.max_fast_reg_page_list_len;
	unsigned int shift, span, count, i;
	struct ocm_mr_set *mr_set;
	int err = 0;

	if (most < 1U << (min_shift - PAGE_SHIFT)) {
		pr_err_ratelimited("%s cannot lend: it registers only %u pages at a time\n",
				   dev_name(&ib_pd->device->dev), most);
		return ERR_PTR(-EOPNOTSUPP);
	}
	shift = ilog2(min_t(unsigned int, most, MAX_MR_PAGES)) + PAGE_SHIFT;
	span = 1U << (shift - PAGE_SHIFT);
	count = DIV_ROUND_UP(nr_pages, span);

	mr_set = kzalloc(struct_size(mr_set, mr, count), GFP_KERNEL);
	if (!mr_set)
		return ERR_PTR(-ENOMEM);
	mr_set->ib = ib_pd->device;
	mr_set->shift = shift;
	mr_set->nr_mrs = count;

	for (i = 0; !err && i < count; i++)
		err = mr_map(&mr_set->mr[i], ib_pd, pages + i * span,
			     min(nr_pages - i * span, span), (u64)i << shift);
	if (!err)
		err = mr_register_all(conn, mr_set, access, timeout);
	if (err) {
		ocm_mr_set_deregister(mr_set);
		return ERR_PTR(err);
	}
	return mr_set;
}

void ocm_mr_set_sync(struct ocm_mr_set *mr_set, bool for_cpu)
{
	unsigned int i;

	for (i = 0; i < mr_set->nr_mrs && !ib_uses_virt_dma(mr_set->ib); i++) {
		struct sg_table *table = &mr_set->mr[i].table;

		if (for_cpu)
			dma_sync_sgtable_for_cpu(mr_set->ib->dma_device, table, DMA_BIDIRECTIONAL);
		else
			dma_sync_sgtable_for_device(mr_set->ib->dma_device, table, DMA_BIDIRECTIONAL);
	}
}

void ocm_mr_set_deregister(struct ocm_mr_set *mr_set)
{
	unsigned int i;

	for (i = 0; i < mr_set->nr_mrs; i++) {
		struct ocm_mr *mr = &mr_set->mr[i];

		if (mr->ib_mr)
			ib_dereg_mr(mr->ib_mr);
		if (mr->mapped)
			ib_dma_unmap_sgtable_attrs(mr_set->ib, &mr->table, DMA_BIDIRECTIONAL, 0);
		sg_free_table(&mr->table);
	}
	kfree(mr_set);
}
