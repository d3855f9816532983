// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gets memory for an extent after its store was created: because the store is thin, because
 * the extent was lost, or because a snapshot shares its copies.
 */
#include <linux/sched/signal.h>

#include "store/internal.h"
#include "store/pool.h"

/* Extents that pass through this node at once. Each takes a window of local memory. */
#define MAX_FILLS	8

static atomic_t nr_fills;
static DECLARE_WAIT_QUEUE_HEAD(fill_wait);

/* New copies, before they replace an extent's. */
struct prov {
	struct ocm_store *store;
	struct ocm_extent *before;	/* shares the extent, which keeps writes out of it */
	struct ocm_extent_charge *charge;
	unsigned int nr_loans;
	struct ocm_loan *loan[OCM_MAX_COPIES];
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
};

static struct ocm_extent *add_extent(struct ocm_store *store, unsigned long index, gfp_t gfp)
{
	struct ocm_extent *extent, *other;

	extent = ocm_extent_create(ocm_geometry_extent_length(&store->geo, index), gfp);
	if (!extent)
		return NULL;
	other = xa_cmpxchg(&store->extents, index, NULL, extent, gfp);
	if (!other)
		return extent;
	ocm_extent_destroy(extent);
	return xa_is_err(other) ? NULL : other;
}

struct ocm_extent *ocm_store_extent(struct ocm_store *store, unsigned long index, gfp_t gfp)
{
	struct ocm_extent *extent = xa_load(&store->extents, index);
	struct mem_cgroup *old;

	if (likely(extent))
		return extent;
	if (store->flags & OCM_STORE_SWAP)
		return add_extent(store, index, gfp);

	/* This may be a work item. A store without a cgroup gets here only from its creator. */
	old = set_active_memcg(store->memcg);
	extent = add_extent(store, index, gfp | OCM_GFP_CHARGE);
	set_active_memcg(old);
	return extent;
}

static void supply_add(struct prov *prov, struct ocm_loan *loan)
{
	prov->avoid[prov->nr_loans] = ocm_neighbour_of(loan);
	prov->loan[prov->nr_loans++] = loan;
}

static void clone_in_place(struct prov *prov)
{
	struct ocm_extent *before = prov->before;
	unsigned int i;

	for (i = 0; i < before->nr_replicas && prov->nr_loans < prov->store->copies; i++) {
		struct ocm_loan *loan = before->replica[i].loan;

		if (!ocm_loan_reachable(loan) || fatal_signal_pending(current))
			continue;
		loan = ocm_loan_clone(loan);
		if (!IS_ERR(loan))
			supply_add(prov, loan);
	}
}

/* Only when a donor has no room for a clone does the data pass through us. */
static int fill(struct prov *prov, struct ocm_loan *loan)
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

static int borrow_rest(struct prov *prov, unsigned int flags)
{
	struct ocm_store *store = prov->store;
	struct ocm_loan *loan;
	struct ocm_pool pool;
	int err;

	err = ocm_pool_open(&pool, flags, &store->aborted);
	while (!err && prov->nr_loans < store->copies) {
		loan = ocm_pool_borrow(&pool, prov->before->length, prov->avoid,
				       prov->nr_loans);
		err = PTR_ERR_OR_ZERO(loan);
		if (err)
			break;
		if (prov->before->nr_replicas)
			err = fill(prov, loan);
		if (err)
			ocm_loan_put(loan);
		else
			supply_add(prov, loan);
	}
	ocm_pool_close(&pool);
	return err;
}

static int gather(struct prov *prov, unsigned int least)
{
	struct ocm_extent *before = prov->before;
	bool silent;
	int err = 0;

	clone_in_place(prov);
	/* The writer need not wait for what repair can add. */
	if (prov->nr_loans >= least)
		return 0;

	spin_lock_bh(&before->lock);
	silent = before->nr_replicas && !ocm_extent_readable(before);
	spin_unlock_bh(&before->lock);
	if (silent)
		err = -ENOTCONN;
	else if (!(prov->store->flags & OCM_STORE_SWAP))
		err = borrow_rest(prov, 0);
	/* Making a link takes ordinary memory, so swap first tries those that it has. */
	else if (borrow_rest(prov, OCM_POOL_NO_SELF | OCM_POOL_NO_SEARCH) && prov->nr_loans < least)
		err = borrow_rest(prov, OCM_POOL_NO_SELF);
	return prov->nr_loans >= least ? 0 : err;
}

/* Does nothing if the extent was unreserved meanwhile. */
static void install(struct prov *prov, struct ocm_extent *extent)
{
	struct ocm_store *store = prov->store;
	bool short_of_copies;

	if (!ocm_extent_replace(extent, prov->before->charge, &prov->charge, prov->loan,
				prov->nr_loans))
		return;
	prov->nr_loans = 0;

	spin_lock_bh(&extent->lock);
	short_of_copies = ocm_extent_readable(extent) < store->copies;
	spin_unlock_bh(&extent->lock);
	if (short_of_copies)
		ocm_store_check_health(store);
}

static int supply_locked(struct ocm_store *store, struct ocm_extent *extent, unsigned int least)
{
	struct prov prov = { .store = store };
	bool writable;
	int err = 0;

	prov.before = ocm_extent_create(extent->length, GFP_KERNEL | __GFP_NOWARN);
	if (!prov.before)
		return -ENOTCONN;

	spin_lock_bh(&extent->lock);
	writable = ocm_extent_writable(extent);
	if (!writable)
		ocm_extent_share(extent, prov.before);
	spin_unlock_bh(&extent->lock);
	if (writable)
		goto out;

	/* A lost extent has paid already, if its ticket is held by it and by us alone. */
	prov.charge = prov.before->charge;
	if (prov.charge && !prov.before->nr_replicas && refcount_read(&prov.charge->ref) == 2)
		refcount_inc(&prov.charge->ref);
	else
		prov.charge = ocm_extent_charge_create(store->charge, (u64)extent->length * store->copies);
	err = PTR_ERR_OR_ZERO(prov.charge);
	if (err)
		goto out;

	err = gather(&prov, least);
	if (!err)
		install(&prov, extent);
	while (prov.nr_loans)
		ocm_loan_put(prov.loan[--prov.nr_loans]);
	ocm_extent_charge_put(prov.charge);
out:
	ocm_extent_destroy(prov.before);
	return err;
}

int ocm_extent_provision(struct ocm_store *store, struct ocm_extent *extent, unsigned int least)
{
	unsigned int flags;
	int err;

	if (mutex_lock_killable(&extent->provision_lock))
		return -EINTR;
	/* Swap's writes may be queued behind one that waits for this lock. */
	flags = memalloc_noio_save();
	err = supply_locked(store, extent, least);
	memalloc_noio_restore(flags);
	mutex_unlock(&extent->provision_lock);
	return err;
}

/* Returns false if the extent has to be supplied first. */
static bool try_take(struct ocm_extent *extent, u32 start, u32 end)
{
	bool writable;

	spin_lock_bh(&extent->lock);
	writable = ocm_extent_writable(extent);
	if (writable)
		ocm_extent_reserve(extent, start, end);
	spin_unlock_bh(&extent->lock);
	return writable;
}

/* The range lies in one stripe. With @least of 0 it does not wait. */
static int take(struct ocm_store *store, u64 offset, u32 length, unsigned int least)
{
	struct ocm_extent *extent;
	u32 index, start;
	int err = 0;

	index = ocm_geometry_find(&store->geo, offset, &start);
	extent = least ? ocm_store_extent(store, index, GFP_KERNEL) :
			 xa_load(&store->extents, index);
	if (!extent)
		return least ? -ENOBUFS : -EAGAIN;
	while (!err && !try_take(extent, start, start + length))
		err = least ? ocm_extent_provision(store, extent, least) : -EAGAIN;
	return err;
}

int ocm_store_prepare(struct ocm_store *store, u64 offset, bool wait)
{
	int err;

	if (!ocm_store_is_thin(store) && !READ_ONCE(store->snapshotted))
		return 0;
	if (unlikely(ocm_store_is_lost(store, offset, 1)))
		return 0;
	err = take(store, offset, 1, wait);
	return err == -ENOBUFS || err == -EHOSTUNREACH ? -ENOTCONN : err;
}

/* Refuses early what cannot fit, rather than fill the pool first. */
static int check_room(struct ocm_store *store, u64 offset, u64 length)
{
	struct ocm_piece piece = { .next = offset };
	u64 missing = length;
	struct ocm_pool pool;
	int err;

	while (ocm_store_walk(store, &piece, offset + length)) {
		if (READ_ONCE(piece.extent->nr_replicas))
			missing -= piece.end - piece.start;
		cond_resched();
	}
	if (missing <= OCM_THIN_UNIT)
		return 0;

	err = ocm_pool_open_for(&pool, missing, store->copies, OCM_ANY_NODE, &store->aborted);
	ocm_pool_close(&pool);
	return err;
}

int ocm_store_reserve(struct ocm_store *store, u64 offset, u64 length)
{
	u64 end = offset + length;
	int err;

	if (store->ops)
		return 0;
	err = check_room(store, offset, length);
	for (; !err && offset < end; offset += length) {
		length = min(end - offset, OCM_STRIPE - offset % OCM_STRIPE);
		err = fatal_signal_pending(current) ? -EINTR :
		      take(store, offset, length, store->copies);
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
