// SPDX-License-Identifier: GPL-2.0-only
/* Gets replicas for an extent that is new in a thin store, lost, or shared with a snapshot. */
#include <linux/sched/signal.h>

#include "store/op.h"

/* Extents being copied through this node at once. Each needs a buffer in rebuild.c. */
#define MAX_FILLS	8

static atomic_t nr_fills;
static DECLARE_WAIT_QUEUE_HEAD(fill_wait);

/* New replicas, before they replace an extent's. */
struct provision {
	struct ocm_store *store;
	struct ocm_extent *before;	/* shares the old replicas, which keeps writes out */
	struct ocm_extent_charge *charge;
	unsigned int nr_loans;
	struct ocm_loan *loan[OCM_MAX_COPIES];
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
};

static void provision_add_loan(struct provision *prov, struct ocm_loan *loan)
{
	prov->avoid[prov->nr_loans] = ocm_neighbour_of(loan);
	prov->loan[prov->nr_loans++] = loan;
}

static void provision_put(struct provision *prov)
{
	while (prov->nr_loans)
		ocm_loan_put(prov->loan[--prov->nr_loans]);
	ocm_extent_charge_put(prov->charge);
}

static void provision_clone(struct provision *prov)
{
	struct ocm_extent *before = prov->before;
	unsigned int i;

	for (i = 0; i < before->nr_replicas && prov->nr_loans < prov->store->copies; i++) {
		struct ocm_loan *loan = before->replica[i].loan;

		/* The clone of a corrupt replica could end up as the only one. */
		if (!ocm_loan_reachable(loan) || ocm_loan_corrupt(loan) ||
		    fatal_signal_pending(current))
			continue;
		loan = ocm_loan_clone(loan);
		if (!IS_ERR(loan))
			provision_add_loan(prov, loan);
	}
}

/* Copies the data to @loan through this node, for when no donor had room for a clone. */
static int provision_fill(struct provision *prov, struct ocm_loan *loan)
{
	struct ocm_extent *before = prov->before;
	int err;

	if (wait_event_killable_timeout(fill_wait, atomic_add_unless(&nr_fills, 1, MAX_FILLS),
					ocm_suspicion()) <= 0)
		return -ENOTCONN;

	spin_lock_bh(&before->lock);
	ocm_extent_add(before, ocm_loan_get(loan), false);
	spin_unlock_bh(&before->lock);

	err = ocm_rebuild(&prov->store->aborted, before, loan);
	atomic_dec(&nr_fills);
	wake_up(&fill_wait);
	if (err)
		return -ENOTCONN;

	spin_lock_bh(&before->lock);
	ocm_extent_drop(before, ocm_extent_find(before, loan));
	spin_unlock_bh(&before->lock);
	return 0;
}

static int provision_borrow(struct provision *prov, unsigned int flags)
{
	struct ocm_store *store = prov->store;
	struct ocm_loan *loan;
	struct ocm_pool pool;
	int err;

	err = ocm_pool_open(&pool, flags, &store->aborted);
	while (!err && prov->nr_loans < store->copies) {
		loan = ocm_pool_borrow(&pool, prov->before->length, prov->avoid, prov->nr_loans);
		err = PTR_ERR_OR_ZERO(loan);
		if (err)
			break;
		if (prov->before->nr_replicas)
			err = provision_fill(prov, loan);
		if (err)
			ocm_loan_put(loan);
		else
			provision_add_loan(prov, loan);
	}
	ocm_pool_close(&pool);
	return err;
}

static int provision_get_loans(struct provision *prov, unsigned int min_replicas)
{
	struct ocm_extent *before = prov->before;
	bool silent;
	int err = 0;

	provision_clone(prov);
	/* The writer need not wait for what repair can add. */
	if (prov->nr_loans >= min_replicas)
		return 0;

	spin_lock_bh(&before->lock);
	silent = before->nr_replicas && !ocm_extent_readable(before);
	spin_unlock_bh(&before->lock);
	if (silent)
		err = -ENOTCONN;
	else if (!(prov->store->flags & OCM_STORE_SWAP))
		err = provision_borrow(prov, 0);
	/* Making a link allocates ordinary memory, so swap first tries the existing links. */
	else if (provision_borrow(prov, OCM_POOL_NO_SELF | OCM_POOL_NO_SEARCH) &&
		 prov->nr_loans < min_replicas)
		err = provision_borrow(prov, OCM_POOL_NO_SELF);
	return prov->nr_loans >= min_replicas ? 0 : err;
}

/* Does nothing if the extent's charge is no longer @expected: it was unreserved meanwhile. */
static void provision_install(struct provision *prov, struct ocm_extent *extent,
			      const struct ocm_extent_charge *expected)
{
	struct ocm_store *store = prov->store;
	bool unhealthy;
	unsigned int i;

	if (!ocm_extent_replace(extent, expected, &prov->charge, prov->loan, prov->nr_loans))
		return;
	prov->nr_loans = 0;

	spin_lock_bh(&extent->lock);
	unhealthy = ocm_extent_readable(extent) < store->copies;
	/* Repair could not see these loans if their donor has left the node list meanwhile. */
	for (i = 0; i < extent->nr_replicas; i++)
		unhealthy |= READ_ONCE(extent->replica[i].loan->node->rank) == OCM_NO_RANK;
	spin_unlock_bh(&extent->lock);
	if (unhealthy)
		ocm_store_check_health(store);
}

static int provision_charge(struct provision *prov)
{
	struct ocm_extent *before = prov->before;
	struct ocm_store *store = prov->store;
	struct ocm_extent_charge *charge = before->charge;

	/* Reuse the charge of a lost extent, if only that and @before hold it. */
	if (charge && !before->nr_replicas && refcount_read(&charge->ref) == 2)
		refcount_inc(&charge->ref);
	else
		charge = ocm_extent_charge_create(store->charge, (u64)before->length * store->copies);
	if (IS_ERR(charge))
		return PTR_ERR(charge);
	prov->charge = charge;
	return 0;
}

static int provision_locked(struct ocm_store *store, struct ocm_extent *extent,
			    unsigned int min_replicas)
{
	struct provision prov = { .store = store };
	bool writable, fresh;
	int err = 0;

	prov.before = ocm_extent_create(extent->length, extent->cipher, GFP_KERNEL | __GFP_NOWARN);
	if (!prov.before)
		return -ENOTCONN;

	spin_lock_bh(&extent->lock);
	writable = ocm_extent_writable(extent);
	if (!writable)
		ocm_extent_share(extent, prov.before);
	spin_unlock_bh(&extent->lock);
	if (writable)
		goto out;

	fresh = !prov.before->charge && extent->length == OCM_THIN_UNIT;
	if (fresh)
		prov.charge = ocm_spare_take(store, prov.loan);
	if (prov.charge)
		prov.nr_loans = store->copies;
	else
		err = provision_charge(&prov) ?: provision_get_loans(&prov, min_replicas);
	if (!err)
		provision_install(&prov, extent, prov.before->charge);
	if (!err && fresh)
		ocm_spares_refill(store);
	provision_put(&prov);
out:
	ocm_extent_destroy(prov.before);
	return err;
}

int ocm_extent_provision(struct ocm_store *store, struct ocm_extent *extent,
			 unsigned int min_replicas)
{
	unsigned int flags;
	int err;

	if (mutex_lock_killable(&extent->provision_lock))
		return -EINTR;
	/* Swap's writes may be queued behind a waiter for this lock, so reclaim must do no I/O. */
	flags = memalloc_noio_save();
	err = provision_locked(store, extent, min_replicas);
	memalloc_noio_restore(flags);
	mutex_unlock(&extent->provision_lock);
	return err;
}

static bool extent_is_writable(struct ocm_extent *extent)
{
	bool writable;

	spin_lock_bh(&extent->lock);
	writable = ocm_extent_writable(extent);
	spin_unlock_bh(&extent->lock);
	return writable;
}

static bool error_is_no_room(int err)
{
	return err == -ENOMEM || err == -EDQUOT || err == -ENOSPC;
}

/* A write must not fail for lack of what is only borrowed ahead. */
int ocm_extent_provision_for_write(struct ocm_store *store, struct ocm_extent *extent)
{
	unsigned long seq = ocm_store_spares_seq();
	int err = ocm_extent_provision(store, extent, 1);

	if (!error_is_no_room(err))
		return err;
	ocm_store_return_spares();
	return ocm_store_spares_seq() == seq ? err : ocm_extent_provision(store, extent, 1);
}

void ocm_op_provision_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, provision_work);
	unsigned int cookie = ocm_store_enter_reserves(store), flags = memalloc_noio_save();
	struct llist_node *first = ocm_op_take_deferred(store);
	struct ocm_op *op, *next;
	int err = 0;

	llist_for_each_entry_safe(op, next, first, entry) {
		/* A search of the pool can take seconds, so one failure serves the batch. */
		if (!err)
			err = ocm_extent_provision_for_write(store, op->extent);
		if (!err || READ_ONCE(store->aborted) || extent_is_writable(op->extent))
			ocm_op_issue(op);
		else if (error_is_no_room(err))
			ocm_op_fail(op, -ENOSPC);
		else
			ocm_op_park(op);
	}
	memalloc_noio_restore(flags);
	ocm_store_leave_reserves(cookie);
}

/* Returns false if the extent has to be provisioned first. */
static bool extent_try_reserve(struct ocm_extent *extent, u32 start, u32 end)
{
	bool writable;

	spin_lock_bh(&extent->lock);
	writable = ocm_extent_writable(extent);
	if (writable)
		ocm_extent_reserve(extent, start, end);
	spin_unlock_bh(&extent->lock);
	return writable;
}

/* The range lies in one stripe. With @min_replicas of 0 it does not wait. */
static int store_reserve_piece(struct ocm_store *store, u64 offset, u32 length,
			       unsigned int min_replicas)
{
	struct ocm_extent *extent;
	u32 index, start;
	int err = 0;

	index = ocm_geometry_find(&store->geo, offset, &start);
	extent = min_replicas ? ocm_store_extent(store, index, GFP_KERNEL) :
				xa_load(&store->extents, index);
	if (!extent)
		return min_replicas ? -ENOBUFS : -EAGAIN;
	while (!err && !extent_try_reserve(extent, start, start + length))
		err = min_replicas ? ocm_extent_provision(store, extent, min_replicas) : -EAGAIN;
	return err;
}

int ocm_store_prepare(struct ocm_store *store, u64 offset, bool wait)
{
	int err;

	if (!ocm_store_is_thin(store) && !READ_ONCE(store->snapshotted))
		return 0;
	if (unlikely(ocm_store_is_lost(store, offset, 1)))
		return 0;
	err = store_reserve_piece(store, offset, 1, wait);
	return err == -ENOBUFS || err == -EHOSTUNREACH ? -ENOTCONN : err;
}

int ocm_store_check_room(struct ocm_store *store, u64 length)
{
	if (!ocm_quota_has_room(store->charge, length * store->copies))
		return -EDQUOT;
	return ocm_pool_check_room(0, length, store->copies, &store->aborted);
}

/* Refuses early what cannot fit, rather than fill the pool first. */
static int store_check_range(struct ocm_store *store, u64 offset, u64 length)
{
	struct ocm_piece piece = { .next = offset };
	u64 missing = length;

	while (ocm_store_walk(store, &piece, offset + length)) {
		if (READ_ONCE(piece.extent->nr_replicas))
			missing -= piece.end - piece.start;
		cond_resched();
	}
	if (missing <= OCM_THIN_UNIT)
		return 0;
	return ocm_pool_check_room(0, missing, store->copies, &store->aborted);
}

/* Gives @loans to a new extent, and reserves all of it. A writer may have been quicker. */
static int store_reserve_extent(void *data, u32 index, struct ocm_loan **loans)
{
	struct ocm_store *store = data;
	struct ocm_extent *extent = ocm_store_extent(store, index, GFP_KERNEL);
	struct provision prov = { .store = store };
	unsigned int flags;
	int err;

	if (!extent)
		return -ENOMEM;
	if (mutex_lock_killable(&extent->provision_lock))
		return -EINTR;
	flags = memalloc_noio_save();
	if (!READ_ONCE(extent->charge))
		prov.charge = ocm_extent_charge_create(store->charge,
						       (u64)extent->length * store->copies);
	err = PTR_ERR_OR_ZERO(prov.charge);
	if (!IS_ERR_OR_NULL(prov.charge)) {
		while (prov.nr_loans < store->copies)
			provision_add_loan(&prov, ocm_loan_get(loans[prov.nr_loans]));
		provision_install(&prov, extent, NULL);
		provision_put(&prov);
		extent_try_reserve(extent, 0, extent->length);
	}
	memalloc_noio_restore(flags);
	mutex_unlock(&extent->provision_lock);
	return err;
}

static int store_reserve_extents(struct ocm_store *store, u32 first, u32 end)
{
	struct ocm_pool pool;
	int err;

	if (!ocm_quota_has_room(store->charge, (u64)(end - first) * OCM_THIN_UNIT * store->copies))
		return -EDQUOT;
	err = ocm_pool_open(&pool, ocm_store_pool_flags(store), &store->aborted) ?:
	      ocm_pool_borrow_extents(&pool, &store->geo, first, end, store->copies,
				      store_reserve_extent, store);
	ocm_pool_close(&pool);
	return err;
}

/* Borrows for each run of new extents in [@first, @end) at once, up to the first failure. */
static void store_reserve_runs(struct ocm_store *store, u32 first, u32 end)
{
	u32 index;

	for (index = first; index <= end; index++) {
		struct ocm_extent *extent = xa_load(&store->extents, index);

		cond_resched();
		if (index < end && !(extent && READ_ONCE(extent->charge)))
			continue;
		if (index - first > 1 && store_reserve_extents(store, first, index))
			break;
		first = index + 1;
	}
}

int ocm_store_reserve(struct ocm_store *store, u64 offset, u64 length)
{
	u64 end = offset + length;
	int err;

	if (store->ops)
		return 0;
	err = store_check_range(store, offset, length);
	/* Only for speed: the loop does what this leaves, and finds the error. */
	if (!err && ocm_store_is_thin(store))
		store_reserve_runs(store, DIV_ROUND_UP(offset, OCM_THIN_UNIT), end / OCM_THIN_UNIT);
	for (; !err && offset < end; offset += length) {
		length = min(end - offset, OCM_STRIPE - offset % OCM_STRIPE);
		err = fatal_signal_pending(current) ? -EINTR :
		      store_reserve_piece(store, offset, length, store->copies);
		cond_resched();
	}
	return err == -ENOBUFS ? -ENOMEM : err;
}

void ocm_store_unreserve(struct ocm_store *store, u64 offset, u64 length)
{
	bool had_losses = ocm_store_lost_bytes(store);
	struct ocm_piece piece = { .next = offset };

	while (ocm_store_walk(store, &piece, offset + length)) {
		ocm_extent_unreserve(piece.extent, piece.start, piece.end, &store->lost_bytes);
		cond_resched();
	}
	if (had_losses || READ_ONCE(store->reported) != OCM_HEALTHY)
		ocm_store_check_health(store);
}
