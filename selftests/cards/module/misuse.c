// SPDX-License-Identifier: GPL-2.0-only
/* Mistakes made on purpose, one for each check. */
#include "card.h"

#define SENDS		4
#define RECEIVES	2
#define ORDER		1

/* Its queue pair is in the error state, so it takes work requests and needs no peer. */
struct rig {
	struct ib_device *ib;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct page *page;
	struct scatterlist sg;
	struct ib_sge sge[3];
	struct ib_cqe cqe;
};

static void rig_done(struct ib_cq *cq, struct ib_wc *wc)
{
}

static u64 rig_map(struct rig *rig, enum dma_data_direction dir)
{
	if (ib_dma_map_sg(rig->ib, &rig->sg, 1, dir))
		rig->sge[0].addr = sg_dma_address(&rig->sg);
	return rig->sge[0].addr;
}

static void rig_unmap(struct rig *rig, enum dma_data_direction dir)
{
	ib_dma_unmap_sg(rig->ib, &rig->sg, 1, dir);
}

static void rig_send(struct rig *rig, enum ib_wr_opcode opcode, int sges)
{
	struct ib_rdma_wr wr = {
		.wr = { .wr_cqe = &rig->cqe, .opcode = opcode, .sg_list = rig->sge, .num_sge = sges },
	};

	ib_post_send(rig->qp, &wr.wr, NULL);
}

static void rig_receive(struct rig *rig)
{
	struct ib_recv_wr wr = { .wr_cqe = &rig->cqe };

	ib_post_recv(rig->qp, &wr, NULL);
}

/* Makes a key of the mapped pages, and registers it for @access. Returns NULL on failure. */
static struct ib_mr *rig_key(struct rig *rig, unsigned int list_len, unsigned int page_size,
			     int access)
{
	struct ib_reg_wr wr = { .wr = { .wr_cqe = &rig->cqe, .opcode = IB_WR_REG_MR } };

	wr.mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, list_len);
	if (IS_ERR(wr.mr))
		return NULL;
	wr.key = wr.mr->rkey;
	wr.access = access;
	if (ib_map_mr_sg(wr.mr, &rig->sg, 1, NULL, page_size) == 1)
		ib_post_send(rig->qp, &wr.wr, NULL);
	ib_drain_sq(rig->qp);
	return wr.mr;
}

static void rig_try_key(struct rig *rig, unsigned int list_len, unsigned int page_size, int access)
{
	struct ib_mr *mr;

	rig_map(rig, DMA_TO_DEVICE);
	mr = rig_key(rig, list_len, page_size, access);
	if (mr)
		ib_dereg_mr(mr);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void none(struct rig *rig)
{
	rig_try_key(rig, 512, PAGE_SIZE, IB_ACCESS_REMOTE_READ);
	rig_map(rig, DMA_FROM_DEVICE);
	rig_send(rig, IB_WR_RDMA_READ, 1);
	ib_drain_sq(rig->qp);
	rig_unmap(rig, DMA_FROM_DEVICE);
}

static void long_page_list(struct rig *rig)
{
	rig_try_key(rig, 513, PAGE_SIZE, IB_ACCESS_REMOTE_READ);
}

static void odd_page_size(struct rig *rig)
{
	rig_try_key(rig, 1 << ORDER, PAGE_SIZE << ORDER, IB_ACCESS_REMOTE_READ);
}

static void key_too_small(struct rig *rig)
{
	rig_try_key(rig, 1, SZ_2M, IB_ACCESS_REMOTE_READ);
}

static void key_against_direction(struct rig *rig)
{
	rig_try_key(rig, 1 << ORDER, PAGE_SIZE, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
}

static void unmap_under_key(struct rig *rig)
{
	struct ib_mr *mr;

	rig_map(rig, DMA_TO_DEVICE);
	mr = rig_key(rig, 1 << ORDER, PAGE_SIZE, IB_ACCESS_REMOTE_READ);
	rig_unmap(rig, DMA_TO_DEVICE);
	if (mr)
		ib_dereg_mr(mr);
}

/* These two need fail_dereg_mr. */
static void unmap_under_stuck_key(struct rig *rig)
{
	rig_try_key(rig, 1 << ORDER, PAGE_SIZE, IB_ACCESS_REMOTE_READ);
	card_mr_check_stuck(rig->pd);
}

static void free_under_stuck_key(struct rig *rig)
{
	struct ib_mr *mr;

	rig_map(rig, DMA_TO_DEVICE);
	mr = rig_key(rig, 1 << ORDER, PAGE_SIZE, IB_ACCESS_REMOTE_READ);
	if (mr && ib_dereg_mr(mr)) {
		/* The card has a reference of its own. */
		put_page(rig->page);
		card_mr_check_stuck(rig->pd);
		get_page(rig->page);
	}
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void send_queue_overrun(struct rig *rig)
{
	int i;

	for (i = 0; i <= SENDS; i++)
		rig_send(rig, IB_WR_RDMA_WRITE, 0);
}

static void receive_queue_overrun(struct rig *rig)
{
	int i;

	for (i = 0; i <= RECEIVES; i++)
		rig_receive(rig);
}

static void completion_queue_overrun(struct rig *rig)
{
	int i;

	for (i = 0; i < SENDS; i++)
		rig_send(rig, IB_WR_RDMA_WRITE, 0);
	rig_receive(rig);
}

static void too_many_sges(struct rig *rig)
{
	rig_send(rig, IB_WR_RDMA_WRITE, 3);
}

static void too_many_read_sges(struct rig *rig)
{
	rig_send(rig, IB_WR_RDMA_READ, rig->ib->attrs.max_sge_rd + 1);
}

static void post_unmapped(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
	rig_send(rig, IB_WR_RDMA_WRITE, 1);
}

static void post_against_direction(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
	rig_send(rig, IB_WR_RDMA_READ, 1);
	ib_drain_sq(rig->qp);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void post_past_mapping(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
	rig->sge[0].length++;
	rig_send(rig, IB_WR_RDMA_WRITE, 1);
	ib_drain_sq(rig->qp);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void unmap_in_flight(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
	rig_send(rig, IB_WR_RDMA_WRITE, 1);
	rig_unmap(rig, DMA_TO_DEVICE);
	ib_drain_sq(rig->qp);
}

static void map_nothing(struct rig *rig)
{
	ib_dma_map_page(rig->ib, rig->page, 0, 0, DMA_TO_DEVICE);
}

static void unmap_twice(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void unmap_against_direction(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
	rig_unmap(rig, DMA_FROM_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void unmap_a_part(struct rig *rig)
{
	ib_dma_unmap_page(rig->ib, rig_map(rig, DMA_TO_DEVICE), PAGE_SIZE, DMA_TO_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
}

/* Only a device that bounces sees syncs. */
static void sync_against_direction(struct rig *rig)
{
	ib_dma_sync_single_for_cpu(rig->ib, rig_map(rig, DMA_TO_DEVICE), 1, DMA_FROM_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void sync_past_mapping(struct rig *rig)
{
	ib_dma_sync_single_for_device(rig->ib, rig_map(rig, DMA_TO_DEVICE) + 1, rig->sg.length,
				      DMA_TO_DEVICE);
	rig_unmap(rig, DMA_TO_DEVICE);
}

static void store_without_sync(struct rig *rig)
{
	u8 *memory = page_address(rig->page), before;
	u8 *seen = (u8 *)rig_map(rig, DMA_TO_DEVICE);

	*memory = 1;
	before = *seen;
	ib_dma_sync_single_for_device(rig->ib, (u64)seen, 1, DMA_TO_DEVICE);
	pr_info("the card sees %u before the sync, and %u after\n", before, *seen);
	rig_unmap(rig, DMA_TO_DEVICE);
}

/* Shows when the device is removed. */
static void leak_mapping(struct rig *rig)
{
	rig_map(rig, DMA_TO_DEVICE);
}

#define MISUSE(function) { #function, function }

static const struct {
	const char *name;
	void (*make)(struct rig *rig);
} misuses[] = {
	MISUSE(none),
	MISUSE(long_page_list),
	MISUSE(odd_page_size),
	MISUSE(key_too_small),
	MISUSE(key_against_direction),
	MISUSE(unmap_under_key),
	MISUSE(unmap_under_stuck_key),
	MISUSE(free_under_stuck_key),
	MISUSE(send_queue_overrun),
	MISUSE(receive_queue_overrun),
	MISUSE(completion_queue_overrun),
	MISUSE(too_many_sges),
	MISUSE(too_many_read_sges),
	MISUSE(post_unmapped),
	MISUSE(post_against_direction),
	MISUSE(post_past_mapping),
	MISUSE(unmap_in_flight),
	MISUSE(map_nothing),
	MISUSE(unmap_twice),
	MISUSE(unmap_against_direction),
	MISUSE(unmap_a_part),
	MISUSE(sync_against_direction),
	MISUSE(sync_past_mapping),
	MISUSE(store_without_sync),
	MISUSE(leak_mapping),
};

static int rig_run(struct rig *rig, void (*make)(struct rig *rig))
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = 1 };
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	struct ib_qp_init_attr attr = {
		.cap = { .max_send_wr = SENDS, .max_recv_wr = RECEIVES, .max_send_sge = 2,
			 .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};
	int err;

	rig->cq = ib_alloc_cq(rig->ib, NULL, SENDS, 0, IB_POLL_DIRECT);
	if (IS_ERR(rig->cq))
		return PTR_ERR(rig->cq);
	attr.send_cq = rig->cq;
	attr.recv_cq = rig->cq;
	rig->qp = ib_create_qp(rig->pd, &attr);
	err = PTR_ERR_OR_ZERO(rig->qp);
	if (err)
		goto free_cq;
	err = ib_modify_qp(rig->qp, &init, IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX |
			   IB_QP_ACCESS_FLAGS) ?: ib_modify_qp(rig->qp, &error, IB_QP_STATE);
	if (!err)
		make(rig);
	ib_destroy_qp(rig->qp);
free_cq:
	ib_free_cq(rig->cq);
	return err;
}

int card_misuse(const char *name)
{
	struct rig rig = { .ib = card.ib, .cqe.done = rig_done };
	size_t i = 0;
	int err;

	while (!sysfs_streq(name, misuses[i].name)) {
		if (++i == ARRAY_SIZE(misuses))
			return -EINVAL;
	}

	rig.page = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_ZERO, ORDER);
	if (!rig.page)
		return -ENOMEM;
	sg_init_one(&rig.sg, page_address(rig.page), PAGE_SIZE << ORDER);
	rig.pd = ib_alloc_pd(rig.ib, 0);
	err = PTR_ERR_OR_ZERO(rig.pd);
	if (err)
		goto free_page;
	rig.sge[0].length = rig.sg.length;
	rig.sge[0].lkey = rig.pd->local_dma_lkey;
	err = rig_run(&rig, misuses[i].make);
	ib_dealloc_pd(rig.pd);
free_page:
	__free_pages(rig.page, ORDER);
	return err;
}
