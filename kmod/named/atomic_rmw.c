// SPDX-License-Identifier: GPL-2.0-only
/*
 * An atomic on a region with several replicas is a read and a write under @atomic_lock, which
 * is enough because only one node writes such a region. A work item does both, so that the
 * caller can be killed while the lock stays held until the write has ended.
 */
#include <linux/slab.h>

#include "named/internal.h"

struct rmw {
	struct ocm_io_group group;	/* the caller and @work */
	struct work_struct work;
	struct ocm_named *named;
	struct page *page;
	bool cancelled;
	u64 offset;
	struct ocm_atomic atomic;
	u64 old;
};

/* Cannot be killed, but the store ends every I/O within the timeout. */
static int rmw_sync_io(struct rmw *rmw, enum ocm_io_kind kind)
{
	struct bio_vec vec = { .bv_page = rmw->page, .bv_len = sizeof(u64) };
	struct ocm_io_group group;
	struct ocm_io io = {
		.kind = kind,
		.offset = rmw->offset,
		.length = vec.bv_len,
		.vec = &vec,
		.group = &group,
	};

	ocm_io_group_init(&group, NULL);
	ocm_store_submit(rmw->named->store, &io);
	return ocm_io_group_wait(&group, TASK_IDLE);
}

static void rmw_work(struct work_struct *work)
{
	struct rmw *rmw = container_of(work, struct rmw, work);
	const struct ocm_atomic *atomic = &rmw->atomic;
	struct ocm_named *named = rmw->named;
	u64 *word = page_address(rmw->page);
	int err;

	mutex_lock(&named->atomic_lock);
	err = READ_ONCE(rmw->cancelled) ? -ECANCELED : rmw_sync_io(rmw, OCM_IO_DEMAND);
	rmw->old = *word;
	*word = atomic->swap ? atomic->operand : *word + atomic->operand;
	if (!err && (!atomic->swap || rmw->old == atomic->compare)) {
		err = rmw_sync_io(rmw, OCM_IO_WRITE);
		/* Some replicas may have the new value. */
		if (err == -ETIMEDOUT)
			err = -ECONNRESET;
	}
	mutex_unlock(&named->atomic_lock);

	if (atomic_dec_and_test(&named->nr_rmw))
		wake_up_var(&named->nr_rmw);
	ocm_io_group_put(&rmw->group, err);
}

static void rmw_release(struct ocm_io_group *group)
{
	struct rmw *rmw = container_of(group, struct rmw, group);

	__free_page(rmw->page);
	kfree(rmw);
}

int ocm_named_atomic_rmw(struct ocm_named *named, u64 offset, const struct ocm_atomic *atomic,
			 u64 *old)
{
	struct rmw *rmw = kmalloc(sizeof(*rmw), GFP_KERNEL_ACCOUNT);
	int err;

	if (!rmw)
		return -ENOMEM;
	*rmw = (struct rmw){ .named = named, .offset = offset, .atomic = *atomic };
	rmw->page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!rmw->page) {
		kfree(rmw);
		return -ENOMEM;
	}
	ocm_io_group_init(&rmw->group, rmw_release);
	ocm_io_group_get(&rmw->group);
	INIT_WORK(&rmw->work, rmw_work);
	atomic_inc(&named->nr_rmw);
	queue_work(ocm_named_rmw_wq, &rmw->work);

	err = ocm_io_group_wait(&rmw->group, TASK_KILLABLE);
	WRITE_ONCE(rmw->cancelled, true);
	*old = err ? 0 : rmw->old;
	ocm_io_group_put(&rmw->group, 0);
	return err;
}
