// SPDX-License-Identifier: GPL-2.0-only
/* Stops a named region's I/O on this node, so that its replicas can be changed. */
#include "named/internal.h"

int ocm_named_io_begin(void *owner, bool write)
{
	struct ocm_named *named = owner;
	int err = 0;

	atomic_inc(&named->nr_inflight);
	/* Pairs with ocm_named_quiesce(): either we see !attached, or it sees our count. */
	smp_mb__after_atomic();
	/* Pairs with ocm_named_attach(), which sets the replicas and @writable first. */
	if (!smp_load_acquire(&named->attached))
		err = READ_ONCE(named->lost) ? -EIO : -EAGAIN;
	else if (write && !named->writable)
		err = -EACCES;
	if (err)
		ocm_named_io_end(named);
	return err;
}

void ocm_named_io_end(void *owner)
{
	struct ocm_named *named = owner;

	if (atomic_dec_and_test(&named->nr_inflight))
		wake_up_var(&named->nr_inflight);
}

static bool named_is_quiesced(void *owner)
{
	struct ocm_named *named = owner;

	return !READ_ONCE(named->attached) && !READ_ONCE(named->lost);
}

const struct ocm_store_ops ocm_named_store_ops = {
	.io_begin = ocm_named_io_begin,
	.io_end = ocm_named_io_end,
	.is_quiesced = named_is_quiesced,
};

/* The wait needs no timeout: a link whose I/O stalls is failed, which ends that I/O. */
int ocm_named_quiesce(struct ocm_named *named)
{
	/* Pairs with ocm_named_io_begin(). */
	smp_store_mb(named->attached, false);
	if (wait_var_event_killable(&named->nr_inflight, !atomic_read(&named->nr_inflight)))
		return -EINTR;
	return 0;
}
