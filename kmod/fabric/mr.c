// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fast registration. An MR is a list of pages of one size, which need not be the kernel's: larger
 * pages take fewer keys, and fewer entries in the card's cache of translations.
 */
#include <linux/dma-map-ops.h>
#include <linux/iommu.h>
#include <linux/pci_ids.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "compat.h"
#include "fabric/mr.h"

/* Registrations posted at once. */
#define BATCH		16
/* Drivers kmalloc() an MR's page list, which must succeed even if memory is fragmented. */
#define MAX_LIST	2048
/* irdma may build a longer list in two levels, and then tells the card that it has one. */
#define IRDMA_MAX_LIST	512
#define HUGE_SHIFT	21
#define OUI_MELLANOX	0x0002c9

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

/* The device's largest page size that is at most PAGE_SIZE, as a shift; or 0. */
static unsigned int mr_small_page_shift(const struct ib_device *ib)
{
	u64 sizes = ib->attrs.page_size_cap & GENMASK_ULL(PAGE_SHIFT, 12);

	return sizes ? ilog2(sizes) : 0;
}

/*
 * page_size_cap may hold only for user memory: in a fast registration erdma ignores the page
 * size, and irdma sizes the key by PAGE_SIZE. These vendors' drivers pass it to the card.
 */
static bool mr_takes_huge_pages(const struct ib_device *ib)
{
	u32 vendor = ib->attrs.vendor_id;

	return ib->attrs.page_size_cap & BIT(HUGE_SHIFT) &&
	       (vendor == OUI_MELLANOX || vendor == PCI_VENDOR_ID_CHELSIO ||
		(vendor == PCI_VENDOR_ID_BROADCOM && OCM_BNXT_RE_SETS_PAGE_SIZE));
}

/* What one key covers with pages of 1 << @page_shift bytes, as a shift. */
static unsigned int mr_key_shift(const struct ib_device *ib, unsigned int page_shift)
{
	u32 most = ib->attrs.vendor_id == PCI_VENDOR_ID_INTEL ? IRDMA_MAX_LIST : MAX_LIST;
	u32 entries = clamp_t(u32, ib->attrs.max_fast_reg_page_list_len, 1, most);

	return min_t(unsigned int, ilog2(entries) + page_shift, OCM_MR_MAX_SHIFT);
}

/*
 * The card's keys are shared with file systems and MPI, which get an eighth. New memory stops
 * another eighth earlier, since each node that opens a named region needs keys of its own.
 */
static int mr_key_limit(const struct ib_device *ib, bool new_memory)
{
	return ib->attrs.max_mr / 8 * (new_memory ? 6 : 7);
}

static u64 mr_key_room(const struct ib_device *ib, int used)
{
	unsigned int page_shift = mr_takes_huge_pages(ib) ? HUGE_SHIFT : mr_small_page_shift(ib);
	u64 left = max(mr_key_limit(ib, true) - used, 0);

	return left << max_t(unsigned int, mr_key_shift(ib, page_shift), OCM_MR_MIN_SHIFT);
}

u64 ocm_pd_key_room(const struct ocm_pd *pd)
{
	return mr_key_room(pd->ib_pd->device, atomic_read(ocm_pd_keys(pd)));
}

u64 ocm_device_key_room(struct ib_device *ib)
{
	return mr_key_room(ib, ocm_device_keys(ib));
}

/* Whether the CPU and the device can see different bytes in @table until it is synced. */
static bool mr_needs_sync(struct ib_device *ib, struct sg_table *table)
{
	struct iommu_domain *domain;
	struct scatterlist *sg;
	unsigned int i;

	if (ib_uses_virt_dma(ib))
		return false;
	/* An IOMMU never bounces whole pages, but dma_need_sync() may say so all the same. */
	domain = iommu_get_domain_for_dev(ib->dma_device);
	if (domain && iommu_is_dma_domain(domain))
		return !dev_is_dma_coherent(ib->dma_device);
	for_each_sgtable_dma_sg(table, sg, i)
		if (dma_need_sync(ib->dma_device, sg_dma_address(sg)))
			return true;
	return false;
}

/* Whether each page of @page_size in the range is whole and aligned, as the device sees it. */
static bool mr_is_aligned(struct sg_table *table, unsigned int page_size)
{
	dma_addr_t end = 0;
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_dma_sg(table, sg, i) {
		if (sg_dma_address(sg) != end && !IS_ALIGNED(sg_dma_address(sg) | end, page_size))
			return false;
		end = sg_dma_address(sg) + sg_dma_len(sg);
	}
	return true;
}

/* -ERANGE if the memory is not in pages of 1 << @page_shift. Other errors name their @step. */
static int mr_map(struct ocm_mr *mr, struct ocm_pd *pd, struct page **pages, unsigned int nr_pages,
		  unsigned int page_shift, const char **step)
{
	struct ib_device *ib = pd->ib_pd->device;
	size_t size = (size_t)nr_pages << PAGE_SHIFT;
	struct ib_mr *ib_mr;
	int err, nents;

	*step = "listing the pages";
	err = sg_alloc_table_from_pages_segment(&mr->table, pages, nr_pages, 0, size,
						ib_dma_max_seg_size(ib), GFP_KERNEL);
	if (err)
		return err;
	*step = "DMA mapping, which cannot use bounce buffers,";
	err = ib_dma_map_sgtable_attrs(ib, &mr->table, DMA_BIDIRECTIONAL, DMA_ATTR_NO_WARN);
	if (err)
		return err;
	mr->mapped = true;
	if (!mr_is_aligned(&mr->table, 1U << page_shift))
		return -ERANGE;

	*step = "making a key";
	if (atomic_inc_return(ocm_pd_keys(pd)) > mr_key_limit(ib, false))
		ib_mr = ERR_PTR(-ENOSPC);
	else
		ib_mr = ib_alloc_mr(pd->ib_pd, IB_MR_TYPE_MEM_REG,
				    DIV_ROUND_UP(size, 1U << page_shift));
	if (IS_ERR(ib_mr)) {
		atomic_dec(ocm_pd_keys(pd));
		return PTR_ERR(ib_mr);
	}
	mr->ib_mr = ib_mr;

	nents = ib_map_mr_sg(ib_mr, mr->table.sgl, mr->table.nents, NULL, 1U << page_shift);
	if (nents != mr->table.nents)
		return nents < 0 ? nents : -EINVAL;
	ib_update_fast_reg_key(ib_mr, get_random_u32());
	return 0;
}

/* Makes the keys of an MR set, but does not post their registration. */
static struct ocm_mr_set *mr_set_create(struct ocm_pd *pd, struct page **pages,
					unsigned int nr_pages, unsigned int page_shift,
					const char **step)
{
	unsigned int shift = mr_key_shift(pd->ib_pd->device, page_shift);
	unsigned int span = 1U << (shift - PAGE_SHIFT), count = DIV_ROUND_UP(nr_pages, span), i;
	struct ocm_mr_set *mr_set;
	int err;

	*step = "listing the keys";
	mr_set = kzalloc(struct_size(mr_set, mr, count), GFP_KERNEL);
	if (!mr_set)
		return ERR_PTR(-ENOMEM);
	mr_set->pd = pd;
	mr_set->serial = pd->serial;
	mr_set->shift = shift;
	mr_set->nr_mrs = count;

	for (i = 0; i < count; i++) {
		err = mr_map(&mr_set->mr[i], pd, pages + i * span, min(nr_pages - i * span, span),
			     page_shift, step);
		if (err) {
			ocm_mr_set_deregister(mr_set);
			return ERR_PTR(err);
		}
		/* The default is a bus or kernel address, which must not leak to the peer. */
		mr_set->mr[i].ib_mr->iova = (u64)i << shift;
	}
	return mr_set;
}

static void mr_batch_done(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS)
		ocm_conn_fail(cq->cq_context, ocm_wc_error(cq, wc));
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
	static const int flags[] = {
		[OCM_MR_READ] = IB_ACCESS_REMOTE_READ,
		[OCM_MR_WRITE] = IB_ACCESS_REMOTE_READ | IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
		/* On iWARP the answer to a read arrives as a write. */
		[OCM_MR_SINK] = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	struct mr_batch *batch;
	unsigned int i;
	int err = 0;

	batch = kmalloc(sizeof(*batch), GFP_KERNEL);
	if (!batch)
		return -ENOMEM;
	batch->access = flags[access];
	for (i = 0; !err && i < mr_set->nr_mrs; i += BATCH)
		err = mr_register_batch(conn, batch, &mr_set->mr[i],
					min_t(unsigned int, mr_set->nr_mrs - i, BATCH), timeout);
	kfree(batch);
	return err;
}

/* The donor's CPU uses lent pages at any time, for atomics, patches and clones. */
static int mr_set_check_coherent(struct ocm_mr_set *mr_set)
{
	struct ib_device *ib = mr_set->pd->ib_pd->device;
	unsigned int i;

	for (i = 0; i < mr_set->nr_mrs; i++) {
		if (mr_needs_sync(ib, &mr_set->mr[i].table)) {
			pr_err_ratelimited("%s cannot lend: its DMA uses bounce buffers, or is not coherent\n",
					   dev_name(&ib->dev));
			return -EOPNOTSUPP;
		}
	}
	return 0;
}

struct ocm_mr_set *ocm_mr_set_register(struct ocm_conn *conn, struct page **pages,
				       unsigned int nr_pages, enum ocm_mr_access access,
				       unsigned long timeout)
{
	struct ib_device *ib = conn->pd->ib_pd->device;
	unsigned int page_shift = mr_small_page_shift(ib);
	struct ocm_mr_set *mr_set = NULL;
	const char *step;
	int err;

	if (!page_shift || mr_key_shift(ib, page_shift) < (access == OCM_MR_SINK ? PAGE_SHIFT :
							   OCM_MR_MIN_SHIFT)) {
		pr_err_ratelimited("%s cannot lend: it registers %u pages at a time, of page sizes %#llx\n",
				   dev_name(&ib->dev), ib->attrs.max_fast_reg_page_list_len,
				   ib->attrs.page_size_cap);
		return ERR_PTR(-EOPNOTSUPP);
	}

	if (mr_takes_huge_pages(ib) && PFN_PHYS(nr_pages) >= BIT(HUGE_SHIFT))
		mr_set = mr_set_create(conn->pd, pages, nr_pages, HUGE_SHIFT, &step);
	if (IS_ERR_OR_NULL(mr_set))
		mr_set = mr_set_create(conn->pd, pages, nr_pages, page_shift, &step);
	if (IS_ERR(mr_set)) {
		pr_warn_ratelimited("%s: %s failed: %pe, with %d of its %d keys in our use\n",
				    dev_name(&ib->dev), step, mr_set,
				    atomic_read(ocm_pd_keys(conn->pd)), ib->attrs.max_mr);
		return mr_set;
	}

	err = access == OCM_MR_SINK ? 0 : mr_set_check_coherent(mr_set);
	if (!err)
		err = mr_register_all(conn, mr_set, access, timeout);
	if (err) {
		ocm_mr_set_deregister(mr_set);
		return ERR_PTR(err);
	}
	/* Borrowers are now offered nothing, so there will be no request to refuse. */
	if (!ocm_pd_key_room(conn->pd))
		pr_warn_ratelimited("%s cannot lend more: %d of its %d keys are in our use\n",
				    dev_name(&ib->dev), atomic_read(ocm_pd_keys(conn->pd)),
				    ib->attrs.max_mr);
	return mr_set;
}

/* Returns whether no key is left. */
static bool mr_set_destroy_keys(struct ocm_mr_set *mr_set)
{
	struct ib_device *ib = mr_set->pd->ib_pd->device;
	bool all = true;
	unsigned int i;

	for (i = 0; i < mr_set->nr_mrs; i++) {
		struct ocm_mr *mr = &mr_set->mr[i];
		int err;

		if (!mr->ib_mr)
			continue;
		err = ib_dereg_mr(mr->ib_mr);
		if (err) {
			pr_err_ratelimited("%s: destroying a key failed: %pe\n", dev_name(&ib->dev),
					   ERR_PTR(err));
			all = false;
			continue;
		}
		mr->ib_mr = NULL;
		atomic_dec(ocm_pd_keys(mr_set->pd));
	}
	return all;
}

static void mr_set_free(struct ocm_mr_set *mr_set, bool put_pages)
{
	struct sg_page_iter iter;
	unsigned int i;

	for (i = 0; i < mr_set->nr_mrs; i++) {
		struct ocm_mr *mr = &mr_set->mr[i];

		if (mr->mapped)
			ib_dma_unmap_sgtable_attrs(mr_set->pd->ib_pd->device, &mr->table,
						   DMA_BIDIRECTIONAL, 0);
		if (mr->mapped && put_pages)
			for_each_sgtable_page(&mr->table, &iter, 0)
				put_page(sg_page_iter_page(&iter));
		sg_free_table(&mr->table);
	}
	kfree(mr_set);
}

static bool mr_set_release(struct ocm_quarantined *memory)
{
	struct ocm_mr_set *mr_set = container_of(memory, struct ocm_mr_set, quarantined);
	bool destroyed = mr_set_destroy_keys(mr_set);

	mr_set_free(mr_set, true);
	return destroyed;
}

void ocm_mr_set_deregister(struct ocm_mr_set *mr_set)
{
	struct sg_page_iter iter;
	unsigned int i;

	if (mr_set_destroy_keys(mr_set)) {
		mr_set_free(mr_set, false);
		return;
	}
	for (i = 0; i < mr_set->nr_mrs && mr_set->mr[i].mapped; i++)
		for_each_sgtable_page(&mr_set->mr[i].table, &iter, 0)
			get_page(sg_page_iter_page(&iter));
	mr_set->quarantined.release = mr_set_release;
	ocm_pd_fence(mr_set->pd, &mr_set->quarantined);
}
