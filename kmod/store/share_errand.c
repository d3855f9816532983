// SPDX-License-Identifier: GPL-2.0-only
/* An atomic on a region with several copies is a read and a write. */
#include <linux/slab.h>

#include "share_internal.h"

struct waited_io {
	struct ocm_io io;
	struct completion done;
};

static void io_done(struct ocm_io *io)
{
	complete(&container_of(io, struct waited_io, io)->done);
}

/* It cannot be killed, but ends within the timeout. */
static int transfer(struct ocm_store *store, enum ocm_io_kind kind, u64 offset, u32 length,
		    const struct bio_vec *vec)
{
	struct waited_io wait = {
		.io = {
			.kind = kind,
			.offset = offset,
			.length = length,
			.vec = vec,
			.done = io_done,
		},
		.done = COMPLETION_INITIALIZER_ONSTACK(wait.done),
	};

	ocm_store_submit(store, &wait.io);
	wait_for_completion_state(&wait.done, TASK_IDLE);
	return wait.io.error;
}

/* A job that waits for I/O, on behalf of a caller that can be killed meanwhile. */
struct errand {
	refcount_t ref;
	struct work_struct work;
	struct completion done;
	struct ocm_share *share;
	struct page *page;
	bool cancelled;
	int error;
	u64 offset;
	struct ocm_atomic atomic;
	u64 old;
};

/* Only this node writes a region that has several copies, so a lock here is enough. */
static int read_and_write(struct errand *errand)
{
	struct bio_vec vec = { .bv_page = errand->page, .bv_len = sizeof(u64) };
	const struct ocm_atomic *atomic = &errand->atomic;
	struct ocm_share *share = errand->share;
	u64 *word = page_address(errand->page);
	int err;

	mutex_lock(&share->atomic_lock);
	err = READ_ONCE(errand->cancelled) ? -ECANCELED :
	      transfer(share->store, OCM_IO_DEMAND, errand->offset, vec.bv_len, &vec);
	errand->old = *word;
	*word = atomic->swap ? atomic->operand : *word + atomic->operand;
	if (!err && (!atomic->swap || errand->old == atomic->compare)) {
		err = transfer(share->store, OCM_IO_WRITE, errand->offset, vec.bv_len, &vec);
		if (err == -ETIMEDOUT)
			err = -ECONNRESET;
	}
	mutex_unlock(&share->atomic_lock);
	return err;
}

static void errand_put(struct errand *errand)
{
	if (!refcount_dec_and_test(&errand->ref))
		return;
	__free_page(errand->page);
	kfree(errand);
}

static void errand_work(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);
	struct ocm_share *share = errand->share;

	errand->error = read_and_write(errand);
	if (atomic_dec_and_test(&share->errands))
		wake_up_var(&share->errands);
	complete(&errand->done);
	errand_put(errand);
}

static int run_errand(struct errand *plan)
{
	struct errand *errand = kmemdup(plan, sizeof(*plan), GFP_KERNEL_ACCOUNT);
	int err;

	if (errand)
		errand->page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!errand || !errand->page) {
		kfree(errand);
		return -ENOMEM;
	}
	refcount_set(&errand->ref, 2);
	init_completion(&errand->done);
	INIT_WORK(&errand->work, errand_work);
	atomic_inc(&errand->share->errands);
	queue_work(ocm_errand_wq, &errand->work);

	err = wait_for_completion_killable(&errand->done) ? -EINTR : errand->error;
	WRITE_ONCE(errand->cancelled, true);
	if (!err)
		plan->old = errand->old;
	errand_put(errand);
	return err;
}

int ocm_share_emulate(struct ocm_share *share, u64 offset, const struct ocm_atomic *atomic, u64 *old)
{
	struct errand plan = {
		.share = share,
		.offset = offset,
		.atomic = *atomic,
	};
	int err = run_errand(&plan);

	*old = plan.old;
	return err;
}
