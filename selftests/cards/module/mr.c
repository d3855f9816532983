// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keys for fast registration. Those of user space, and a protection domain's own, pass through.
 *
 * A key that could not be destroyed is stuck: it stays valid until a later try succeeds, or its
 * protection domain or the device goes.
 */
#include <linux/delay.h>
#include <linux/module.h>

#include "card.h"

static unsigned int key_delay_us = 200;
module_param(key_delay_us, uint, 0644);
MODULE_PARM_DESC(key_delay_us, "How long it takes to make or destroy a key");

static int fail_alloc_mr, fail_dereg_mr;
module_param(fail_alloc_mr, int, 0644);
module_param(fail_dereg_mr, int, 0644);

static bool refuse_atomic_access;
module_param(refuse_atomic_access, bool, 0644);

struct card_key {
	struct ib_mr *mr;
	unsigned int list_len;
	unsigned int rights;	/* that the DMA mappings of its pages give */
	u64 dma;		/* of the first byte */
	struct page *page;	/* of the first byte */
	bool remote;		/* peers can read it */
	bool stuck;		/* and then it holds a reference to @page */
};

/* By the key without its low byte, which registration changes. */
static DEFINE_XARRAY(keys);
/* Held to destroy a key, and to look at stuck ones. */
static DEFINE_MUTEX(stuck_lock);

static struct card_key *key_of(const struct ib_mr *mr)
{
	struct card_key *key = xa_load(&keys, mr->lkey >> 8);

	return key && key->mr == mr ? key : NULL;
}

/* Each is a command that the driver waits for, as in mlx5/mr.c: _mlx5_alloc_mkey_descs(). */
static void key_command(void)
{
	static DEFINE_MUTEX(firmware);
	unsigned int delay = READ_ONCE(key_delay_us);

	atomic_long_inc(&card.count.key_commands);
	if (!delay)
		return;
	mutex_lock(&firmware);
	usleep_range(delay, delay + 1);
	mutex_unlock(&firmware);
}

static struct ib_mr *card_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 list_len)
{
	const struct ib_device_attr *attrs = &pd->device->attrs;
	unsigned int safe = card.profile->safe_list_len;
	struct card_key *key;
	int err = -ENOMEM;

	/* bnxt_re/ib_verbs.c: bnxt_re_alloc_mr(), and cxgb4/mem.c: c4iw_alloc_mr() */
	if (list_len > attrs->max_fast_reg_page_list_len)
		return ERR_PTR(-EINVAL);
	card_check(!safe || list_len <= safe, "a page list of %u entries may be misread", list_len);
	key_command();
	if (card_fails(&fail_alloc_mr))
		return ERR_PTR(-EIO);

	key = kzalloc(sizeof(*key), GFP_KERNEL);
	if (!key)
		return ERR_PTR(-ENOMEM);
	/* irdma/verbs.c: irdma_alloc_mr() */
	if (atomic_long_inc_return(&card.count.keys) > attrs->max_mr)
		goto uncount;
	key->list_len = list_len;
	key->mr = card.real->alloc_mr(pd, type, list_len);
	if (IS_ERR(key->mr)) {
		err = PTR_ERR(key->mr);
		goto uncount;
	}
	err = xa_insert(&keys, key->mr->lkey >> 8, key, GFP_KERNEL);
	if (err)
		goto dereg;
	atomic_long_inc(&card.count.keys_made);
	card_count_max(&card.count.longest_page_list, list_len);
	return key->mr;

dereg:
	card.real->dereg_mr(key->mr, NULL);
uncount:
	atomic_long_dec(&card.count.keys);
	kfree(key);
	return ERR_PTR(err);
}

static int card_map_mr_sg(struct ib_mr *mr, struct scatterlist *sgl, int nents,
			  unsigned int *offset)
{
	struct card_key *key = key_of(mr);
	struct scatterlist *sg;
	int i;

	/* irdma/ctrl.c: irdma_sc_mr_fast_register() takes any size that it lacks for 4 KiB. */
	card_check(is_power_of_2(mr->page_size) && (mr->page_size & mr->device->attrs.page_size_cap),
		   "pages of %u bytes are not in page_size_cap", mr->page_size);

	key->rights = CARD_DMA_READ | CARD_DMA_WRITE;
	for_each_sg(sgl, sg, nents, i)
		key->rights &= card_dma_rights(sg_dma_address(sg), sg_dma_len(sg));
	key->dma = sg_dma_address(sgl);
	key->page = compound_head(sg_page(sgl));

	nents = card.real->map_mr_sg(mr, sgl, nents, offset);
	card_check(nents < 0 || !card.profile->keys_sized_by_page_size ||
		   mr->length <= (u64)key->list_len * PAGE_SIZE,
		   "a key made for %u pages spans %llu bytes", key->list_len, mr->length);
	return nents;
}

/* Checks and counts an IB_WR_REG_MR. */
int card_mr_register(const struct ib_reg_wr *wr)
{
	struct card_key *key = key_of(wr->mr);
	unsigned int needed = 0;

	if (wr->access & IB_ACCESS_REMOTE_ATOMIC) {
		atomic_long_inc(&card.count.atomic_registrations);
		/* mlx5/wr.c: set_reg_wr(), if the firmware has umr_modify_atomic_disabled */
		if (READ_ONCE(refuse_atomic_access))
			return -EINVAL;
	}
	if (wr->access & IB_ACCESS_REMOTE_READ)
		needed |= CARD_DMA_READ;
	if (wr->access & (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE))
		needed |= CARD_DMA_WRITE;
	card_check(key->rights && (key->rights & needed) == needed,
		   "a key's pages are not mapped for access %#x", wr->access);
	key->remote = wr->access & IB_ACCESS_REMOTE_READ;

	atomic_long_inc(&card.count.registrations);
	atomic_long_inc(&card.count.registrations_by_shift[ilog2(wr->mr->page_size)]);
	return 0;
}

static int key_destroy(struct card_key *key)
{
	struct ib_mr *mr = key->mr;

	lockdep_assert_held(&stuck_lock);

	xa_erase(&keys, mr->lkey >> 8);
	if (key->stuck && key->page)
		put_page(key->page);
	kfree(key);
	atomic_long_dec(&card.count.keys);
	return card.real->dereg_mr(mr, NULL);
}

static int card_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	struct card_key *key = key_of(mr);
	int err = -EIO;

	if (!key)
		return card.real->dereg_mr(mr, udata);
	card_check(!key->remote || key->stuck || card_dma_rights(key->dma, 1),
		   "a key's pages were unmapped while peers could use it");
	key_command();

	mutex_lock(&stuck_lock);
	/* mlx5/mr.c: __mlx5_ib_dereg_mr() returns the firmware's error, and keeps the key. */
	if (!card_fails(&fail_dereg_mr)) {
		err = key_destroy(key);
	} else if (!key->stuck) {
		key->stuck = true;
		if (!key->remote || !get_page_unless_zero(key->page))
			key->page = NULL;
	}
	mutex_unlock(&stuck_lock);
	return err;
}

/* Call while a peer can reach @pd through a queue pair. */
void card_mr_check_stuck(struct ib_pd *pd)
{
	struct card_key *key;
	unsigned long index;

	mutex_lock(&stuck_lock);
	xa_for_each(&keys, index, key) {
		if (key->stuck && key->page && key->mr->pd == pd)
			card_check(page_count(key->page) > 1 && card_dma_rights(key->dma, 1),
				   "a stuck key's pages were given up while peers could use it");
	}
	mutex_unlock(&stuck_lock);
}

static int card_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct card_key *key;
	unsigned long index;

	mutex_lock(&stuck_lock);
	xa_for_each(&keys, index, key) {
		if (key->stuck && key->mr->pd == pd)
			key_destroy(key);
	}
	mutex_unlock(&stuck_lock);
	return card.real->dealloc_pd(pd, udata);
}

/* A user may leak a stuck key's protection domain. The software driver would warn of both. */
void card_mr_free_stuck(void)
{
	struct card_key *key;
	unsigned long index;

	xa_for_each(&keys, index, key) {
		if (key->stuck)
			ib_dealloc_pd(key->mr->pd);
	}
}

void card_mr_wrap(struct ib_device *ib)
{
	ib->ops.alloc_mr = card_alloc_mr;
	ib->ops.map_mr_sg = card_map_mr_sg;
	ib->ops.dereg_mr = card_dereg_mr;
	ib->ops.dealloc_pd = card_dealloc_pd;
}
