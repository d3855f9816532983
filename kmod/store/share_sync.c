// SPDX-License-Identifier: GPL-2.0-only
/* Keeps a share's store pointing at the region's parts. */
#include <linux/random.h>
#include <linux/slab.h>

#include "change.h"
#include "share_internal.h"

#define RETRY_SOON	(HZ / 20)
#define RETRY_LATER	(HZ / 4)

int ocm_share_enter(struct ocm_share *share, bool write)
{
	int err = 0;

	atomic_inc(&share->busy);
	/* Pairs with close_gate(): either we see it closed, or it sees us. */
	smp_mb__after_atomic();
	/* Pairs with ocm_share_sync(), which sets up what is behind the gate. */
	if (!smp_load_acquire(&share->open))
		err = READ_ONCE(share->lost) ? -EIO : -EAGAIN;
	else if (write && !share->writable)
		err = -EACCES;
	if (err)
		ocm_share_leave(share);
	return err;
}

void ocm_share_leave(struct ocm_share *share)
{
	if (atomic_dec_and_test(&share->busy))
		wake_up_var(&share->busy);
}

bool ocm_share_is_paused(const struct ocm_share *share)
{
	return !READ_ONCE(share->open) && !READ_ONCE(share->lost);
}

/* The links' watchdogs are the deadline. */
static int close_gate(struct ocm_share *share)
{
	/* Pairs with ocm_share_enter(). */
	smp_store_mb(share->open, false);
	return wait_var_event_killable(&share->busy, !atomic_read(&share->busy)) ? -EINTR : 0;
}

struct ocm_part_msg *ocm_seat_request(struct ocm_share *share, const struct ocm_seat *seat,
				      enum ocm_part_op op, u32 flags)
{
	lockdep_assert_held(&share->lock);

	ocm_part_msg_init(&share->msg, op, &share->info.uuid);
	share->msg.handle = seat->handle->id;
	share->msg.state.flags = flags;
	return &share->msg;
}

int ocm_seat_call(struct ocm_share *share, const struct ocm_seat *seat)
{
	return ocm_part_retriable(ocm_part_call(seat->handle->node, &share->msg));
}

static void seat_free(struct ocm_seat *seat)
{
	list_del(&seat->entry);
	ocm_loan_put(seat->handle);
	kfree(seat);
}

void ocm_share_unseat(struct ocm_share *share)
{
	struct ocm_seat *seat, *next;

	list_for_each_entry_safe(seat, next, &share->seats, entry)
		seat_free(seat);
}

/* A donor that does not hear this takes our keys instead. */
static void pause_all(struct ocm_share *share)
{
	struct ocm_seat *seat, *next;

	list_for_each_entry_safe(seat, next, &share->seats, entry) {
		if (ocm_loan_lost(seat->handle)) {
			seat_free(seat);
		} else if (seat->active) {
			ocm_seat_request(share, seat, OCM_PART_PAUSE, 0);
			seat->active = ocm_seat_call(share, seat);
		}
	}
}

static struct ocm_seat *seat_at(struct ocm_share *share, const struct ocm_node *node)
{
	struct ocm_seat *seat;

	list_for_each_entry(seat, &share->seats, entry)
		if (seat->handle->node == node)
			return seat;
	return NULL;
}

static struct ocm_seat *seat_create(struct ocm_share *share, struct ocm_node *node)
{
	struct ocm_seat *seat = kzalloc(sizeof(*seat), GFP_KERNEL);
	int err;

	if (!seat)
		return ERR_PTR(-ENOMEM);
	seat->handle = ocm_loan_handle(node);
	err = ocm_part_retriable(PTR_ERR_OR_ZERO(seat->handle));
	if (err) {
		kfree(seat);
		return ERR_PTR(err);
	}
	list_add_tail(&seat->entry, &share->seats);
	return seat;
}

static int join(struct ocm_share *share, struct ocm_site *site, const struct ocm_asker *asker)
{
	struct ocm_seat *seat = seat_at(share, site->node) ?: seat_create(share, site->node);
	struct ocm_part_msg *msg;

	if (IS_ERR(seat))
		return PTR_ERR(seat);
	seat->notices = READ_ONCE(site->node->offer.notices);
	seat->generation = READ_ONCE(site->node->generation);
	seat->place = site->state.place;
	seat->active = true;

	msg = ocm_seat_request(share, seat, OCM_PART_JOIN, asker->flags);
	msg->uid = asker->uid;
	msg->gid = asker->gid;
	msg->state.epoch = site->state.epoch;
	return ocm_seat_call(share, seat);
}

static int join_all(struct ocm_share *share, struct ocm_census *census,
		    const struct ocm_asker *asker)
{
	struct ocm_seat *seat, *next;
	struct ocm_site *site;
	int err = 0;

	ocm_for_each_site(site, census)
		if (!err && ocm_site_holds(census, site))
			err = join(share, site, asker);
	list_for_each_entry_safe(seat, next, &share->seats, entry) {
		site = ocm_census_site(census, seat->handle->node);
		if (!err && !(site && ocm_site_holds(census, site)))
			seat_free(seat);
	}
	return err;
}

/* Takes over the references. Returns whether that loses anything. */
static bool set_copies(struct ocm_store *store, struct ocm_extent *extent, struct ocm_loan **views,
		       unsigned int count)
{
	/* So that the readers of one byte do not all turn to one donor. */
	unsigned int first = get_random_u8(), i;

	spin_lock_bh(&extent->lock);
	while (extent->nr_copies)
		ocm_extent_drop(extent, extent->copy);
	for (i = 0; i < count; i++)
		ocm_extent_add(extent, views[(first + i) % count], true);
	spin_unlock_bh(&extent->lock);
	return !count && ocm_extent_prune(extent, &store->lost_bytes);
}

/* Returns how many copies extent @index has, or an error. */
static int make_views(struct ocm_share *share, struct ocm_census *census, u32 index,
		      struct ocm_loan **views)
{
	u32 length = ocm_geometry_extent_length(&census->geo, index);
	struct ocm_site *site;
	int count = 0;

	ocm_for_each_site(site, census) {
		if (!site->map || !test_bit(index, site->map) || count == OCM_MAX_COPIES)
			continue;
		views[count] = ocm_loan_view(seat_at(share, site->node)->handle, index, length,
					     site->state.flags & OCM_PART_NIC_ATOMICS);
		if (!views[count]) {
			while (count--)
				ocm_loan_put(views[count]);
			return -ENOMEM;
		}
		count++;
	}
	return count;
}

/* Without a @census, everything is lost. */
static int install(struct ocm_share *share, struct ocm_census *census)
{
	struct ocm_loan *views[OCM_MAX_COPIES];
	struct ocm_extent *extent;
	unsigned long index;
	bool loss = false;
	int count = 0;

	xa_for_each(&share->store->extents, index, extent) {
		count = census && !extent->nr_lost ? make_views(share, census, index, views) : 0;
		if (count < 0)
			break;
		loss |= set_copies(share->store, extent, views, count);
		cond_resched();
	}
	if (loss)
		atomic_set(&share->store->unreported_loss, 1);
	return min(count, 0);
}

static int settle(struct ocm_share *share, struct ocm_census *census)
{
	if (census->state.flags & OCM_PART_FROZEN)
		return -EAGAIN;
	if (census->settled)
		return 0;
	/* Only who knows all of the last parts can tell that one is gone, and not just unlisted. */
	return ocm_change_settle(census, share->floor && share->floor == census->state.floor) ?:
	       -EAGAIN;
}

int ocm_share_sync(struct ocm_share *share, const struct ocm_asker *asker)
{
	struct ocm_census *census;
	int err;

	err = close_gate(share);
	if (err)
		return err;
	pause_all(share);

	census = ocm_census_region(&share->info.uuid, false);
	if (IS_ERR(census))
		return PTR_ERR(census);
	err = settle(share, census) ?: join_all(share, census, asker) ?: ocm_census_map(census) ?:
	      ocm_members_renew(share) ?: install(share, census);
	if (err) {
		pause_all(share);
	} else {
		share->floor = census->state.floor;
		share->writable = asker->flags & OCM_PART_WRITE;
		/* Pairs with ocm_share_enter(). */
		smp_store_release(&share->open, true);
		ocm_io_retry_now();
		ocm_store_review(share->store);
	}
	ocm_census_free(census);
	return err;
}

static bool still_seated(struct ocm_share *share)
{
	struct ocm_seat *seat;

	list_for_each_entry(seat, &share->seats, entry)
		if (!ocm_loan_reachable(seat->handle) ||
		    seat->generation != READ_ONCE(seat->handle->node->generation))
			return false;

	list_for_each_entry(seat, &share->seats, entry) {
		u64 notices = READ_ONCE(seat->handle->node->offer.notices);

		if (notices == seat->notices)
			continue;
		seat->notices = notices;
		ocm_seat_request(share, seat, OCM_PART_CHECK, 0);
		if (ocm_seat_call(share, seat))
			return false;
	}
	return true;
}

static void give_up(struct ocm_share *share, int error)
{
	pr_warn("gave up the named region %pU: %s\n", &share->info.uuid,
		error == -EIO ? "its donors no longer have it" :
		error == -ESTALE ? "our lease ran out" : "this node was taken down");

	spin_lock(&ocm_shares_lock);
	list_del_init(&share->entry);
	spin_unlock(&ocm_shares_lock);
	WRITE_ONCE(share->lost, true);
	install(share, NULL);
	ocm_share_unseat(share);
	ocm_io_retry_now();
	ocm_store_review(share->store);
}

static int maintain(struct ocm_share *share)
{
	struct ocm_asker asker = { .flags = OCM_PART_OVERRIDE };

	/* Without members it is about to go. */
	spin_lock(&ocm_shares_lock);
	if (share->nr_writers || (share->writable && list_empty(&share->members)))
		asker.flags |= OCM_PART_WRITE;
	spin_unlock(&ocm_shares_lock);

	/* Nobody is buried until that has landed, or cannot: pausing and joining see to it. */
	if (READ_ONCE(share->abandoned) && !atomic_read(&share->errands)) {
		WRITE_ONCE(share->abandoned, false);
		WRITE_ONCE(share->open, false);
	}
	if (!share->open || share->writable != !!(asker.flags & OCM_PART_WRITE) ||
	    !still_seated(share)) {
		int err = ocm_share_sync(share, &asker);

		if (err)
			return err;
	}
	return ocm_members_bury(share);
}

void ocm_share_work(struct work_struct *work)
{
	struct ocm_share *share = container_of(work, struct ocm_share, work.work);
	unsigned int flags;
	int err = 0;

	mutex_lock(&share->lock);
	/* Writeback may be waiting for the gate, so do not wait for writeback. */
	flags = memalloc_noio_save();
	if (share->floor && !share->lost && !READ_ONCE(share->store->aborted))
		err = maintain(share);
	if (err == -EIO || err == -ESTALE || err == -ENETDOWN)
		give_up(share, err);
	else if (err)
		queue_delayed_work(ocm_share_wq, &share->work,
				   err == -EAGAIN ? RETRY_SOON + get_random_u32() % RETRY_SOON :
						    RETRY_LATER);
	memalloc_noio_restore(flags);
	mutex_unlock(&share->lock);
}
