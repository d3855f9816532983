// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "store/bounce.h"
#include "store/op.h"

/* 2 MiB for each CPU, for up to eight. */
#define BUFFERS_PER_CPU	32
#define MAX_CPUS	8U

static struct workqueue_struct *crypt_wq;

static DEFINE_MUTEX(bounce_users_lock);
static unsigned int nr_users;

static DEFINE_SPINLOCK(bounce_lock);	/* protects the rest; from softirqs */
static LIST_HEAD(free_buffers);
static unsigned int nr_free;
static unsigned int nr_guaranteed;	/* to each class, so that neither starves the other */

/* Demand reads, and all other operations. */
static struct bounce_class {
	struct list_head waiters;
	unsigned int nr_held;
} classes[] = {
	{ LIST_HEAD_INIT(classes[0].waiters) },
	{ LIST_HEAD_INIT(classes[1].waiters) },
};

static unsigned int bounce_class_of(const struct ocm_op *op)
{
	return op->io->kind != OCM_IO_DEMAND;
}

static void bounce_work(struct work_struct *work)
{
	struct ocm_bounce *bounce = container_of(work, struct ocm_bounce, work);
	unsigned int cookie = ocm_store_enter_reserves(bounce->op->store);
	unsigned int flags = memalloc_noio_save();

	bounce->next(bounce->op);
	memalloc_noio_restore(flags);
	ocm_store_leave_reserves(cookie);
}

void ocm_bounce_defer(struct ocm_op *op, void (*next)(struct ocm_op *op))
{
	op->bounce->next = next;
	queue_work(crypt_wq, &op->bounce->work);
}

static bool bounce_try_take(struct ocm_op *op)
{
	unsigned int class = bounce_class_of(op);

	lockdep_assert_held(&bounce_lock);

	if (!nr_free || nr_free + classes[!class].nr_held <= nr_guaranteed)
		return false;
	classes[class].nr_held++;
	op->bounce = list_first_entry(&free_buffers, struct ocm_bounce, entry);
	op->bounce->op = op;
	list_del(&op->bounce->entry);
	nr_free--;
	return true;
}

bool ocm_bounce_get(struct ocm_op *op)
{
	bool taken;

	spin_lock_bh(&bounce_lock);
	taken = op->bounce || bounce_try_take(op);
	if (!taken)
		list_add_tail(&op->parking, &classes[bounce_class_of(op)].waiters);
	spin_unlock_bh(&bounce_lock);
	return taken;
}

void ocm_bounce_put(struct ocm_op *op)
{
	struct ocm_op *waiter;
	unsigned int i;

	if (likely(!op->bounce))
		return;
	spin_lock_bh(&bounce_lock);
	list_add(&op->bounce->entry, &free_buffers);
	op->bounce = NULL;
	nr_free++;
	classes[bounce_class_of(op)].nr_held--;
	for (i = 0; i < ARRAY_SIZE(classes); i++) {
		waiter = list_first_entry_or_null(&classes[i].waiters, struct ocm_op, parking);
		if (waiter && bounce_try_take(waiter)) {
			list_del(&waiter->parking);
			waiter->poll = false;
			ocm_bounce_defer(waiter, ocm_op_issue);
		}
	}
	spin_unlock_bh(&bounce_lock);
}

static void bounce_free(struct ocm_bounce *bounce)
{
	unsigned int i;

	for (i = 0; i < OCM_BOUNCE_PAGES && bounce->vec[i].bv_page; i++)
		__free_page(bounce->vec[i].bv_page);
	if (bounce->plaintext)
		__free_page(bounce->plaintext);
	kfree(bounce);
}

static struct ocm_bounce *bounce_alloc(void)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct ocm_bounce *bounce = kzalloc(sizeof(*bounce), gfp);
	unsigned int i;

	if (!bounce)
		return NULL;
	INIT_WORK(&bounce->work, bounce_work);
	bounce->plaintext = alloc_page(gfp);
	if (!bounce->plaintext)
		goto err;
	for (i = 0; i < OCM_BOUNCE_PAGES; i++) {
		bounce->vec[i] = (struct bio_vec){ .bv_page = alloc_page(gfp), .bv_len = PAGE_SIZE };
		if (!bounce->vec[i].bv_page)
			goto err;
	}
	return bounce;

err:
	bounce_free(bounce);
	return NULL;
}

/* Without users there are no operations, so these two need no bounce_lock. */
static void bounce_empty_pool(void)
{
	struct ocm_bounce *bounce, *next;

	list_for_each_entry_safe(bounce, next, &free_buffers, entry)
		bounce_free(bounce);
	INIT_LIST_HEAD(&free_buffers);
}

static int bounce_fill_pool(void)
{
	unsigned int count = min(num_online_cpus(), MAX_CPUS) * BUFFERS_PER_CPU;

	for (nr_free = 0; nr_free < count; nr_free++) {
		struct ocm_bounce *bounce = bounce_alloc();

		if (!bounce) {
			bounce_empty_pool();
			return -ENOMEM;
		}
		list_add(&bounce->entry, &free_buffers);
	}
	nr_guaranteed = count / 4;
	return 0;
}

int ocm_bounce_pool_get(void)
{
	int err;

	if (mutex_lock_killable(&bounce_users_lock))
		return -EINTR;
	err = nr_users ? 0 : bounce_fill_pool();
	nr_users += !err;
	mutex_unlock(&bounce_users_lock);
	return err;
}

void ocm_bounce_pool_put(void)
{
	mutex_lock(&bounce_users_lock);
	if (!--nr_users)
		bounce_empty_pool();
	mutex_unlock(&bounce_users_lock);
}

int ocm_bounce_init(void)
{
	crypt_wq = alloc_workqueue("ocm_crypt", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	return crypt_wq ? 0 : -ENOMEM;
}

void ocm_bounce_exit(void)
{
	destroy_workqueue(crypt_wq);
}
