// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a named region's store pointed at the donors that hold the region.
 *
 * A node does I/O only while it has an active attachment to every part of a stable region
 * (see query.h). If a link fails or a donor begins a reconfiguration, the node quiesces its
 * I/O, pauses its attachments, queries the parts again, and joins the ones that it finds.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "named/internal.h"
#include "named/reconfig.h"

#define RETRY_SOON	(HZ / 20)
#define RETRY_LATER	(HZ / 4)

static void attachment_free(struct ocm_attachment *att)
{
	list_del(&att->entry);
	ocm_loan_put(att->handle);
	kfree(att);
}

void ocm_named_detach_all(struct ocm_named *named)
{
	struct ocm_attachment *att, *next;

	list_for_each_entry_safe(att, next, &named->attachments, entry)
		attachment_free(att);
}

/* A donor that misses the PAUSE revokes our keys instead. */
static void named_pause_parts(struct ocm_named *named)
{
	struct ocm_attachment *att, *next;

	list_for_each_entry_safe(att, next, &named->attachments, entry) {
		if (ocm_loan_lost(att->handle)) {
			attachment_free(att);
		} else if (att->active) {
			ocm_attachment_request(named, att, OCM_PART_PAUSE, 0);
			att->active = ocm_attachment_call(named, att);
		}
	}
}

static struct ocm_attachment *attachment_find(struct ocm_named *named, const struct ocm_node *node)
{
	struct ocm_attachment *att;

	list_for_each_entry(att, &named->attachments, entry)
		if (att->handle->node == node)
			return att;
	return NULL;
}

static struct ocm_attachment *attachment_create(struct ocm_named *named, struct ocm_node *node)
{
	struct ocm_attachment *att = kzalloc(sizeof(*att), GFP_KERNEL);
	int err;

	if (!att)
		return ERR_PTR(-ENOMEM);
	att->handle = ocm_loan_handle(node);
	err = ocm_part_retriable(PTR_ERR_OR_ZERO(att->handle));
	if (err) {
		kfree(att);
		return ERR_PTR(err);
	}
	list_add_tail(&att->entry, &named->attachments);
	return att;
}

static int named_join_part(struct ocm_named *named, struct ocm_peer *peer,
			   const struct ocm_named_cred *cred)
{
	struct ocm_attachment *att = attachment_find(named, peer->node);
	struct ocm_part_msg *msg;

	att = att ?: attachment_create(named, peer->node);
	if (IS_ERR(att))
		return PTR_ERR(att);
	att->notices = READ_ONCE(peer->node->offer.notices);
	att->generation = READ_ONCE(peer->node->generation);
	att->place = peer->state.place;
	att->active = true;

	msg = ocm_attachment_request(named, att, OCM_PART_JOIN, cred->flags);
	msg->uid = cred->uid;
	msg->gid = cred->gid;
	msg->state.epoch = peer->state.epoch;
	return ocm_attachment_call(named, att);
}

static int named_join_parts(struct ocm_named *named, struct ocm_query *query,
			    const struct ocm_named_cred *cred)
{
	struct ocm_attachment *att, *next;
	struct ocm_peer *peer;
	int err = 0;

	ocm_for_each_peer(peer, query)
		if (!err && ocm_peer_holds(query, peer))
			err = named_join_part(named, peer, cred);
	list_for_each_entry_safe(att, next, &named->attachments, entry) {
		peer = ocm_query_peer(query, att->handle->node);
		if (!err && !(peer && ocm_peer_holds(query, peer)))
			attachment_free(att);
	}
	return err;
}

/* Returns how many replicas extent @index has, or an error. */
static int named_make_views(struct ocm_named *named, struct ocm_query *query, u32 index,
			    struct ocm_loan **views)
{
	u32 length = ocm_geometry_extent_length(&query->geo, index);
	struct ocm_peer *peer;
	int count = 0;

	ocm_for_each_peer(peer, query) {
		if (!peer->map || !test_bit(index, peer->map) || count == OCM_MAX_COPIES)
			continue;
		views[count] = ocm_loan_view(attachment_find(named, peer->node)->handle, index,
					     length, peer->state.flags & OCM_PART_NIC_ATOMICS);
		if (!views[count]) {
			while (count--)
				ocm_loan_put(views[count]);
			return -ENOMEM;
		}
		count++;
	}
	return count;
}

static int named_set_replicas(struct ocm_named *named, struct ocm_query *query)
{
	struct ocm_loan *views[OCM_MAX_COPIES];
	int count;
	u32 index;

	/* The size is a donor's word, and must not decide how far the store is indexed. */
	if (query->geo.length != named->info.length)
		return -EIO;
	for (index = 0; index < query->geo.nr_extents; index++) {
		if (ocm_store_extent_is_lost(named->store, index))
			continue;
		count = named_make_views(named, query, index, views);
		if (count < 0)
			return count;
		ocm_store_set_replicas(named->store, index, views, count);
		cond_resched();
	}
	return 0;
}

static int named_ensure_stable(struct ocm_named *named, struct ocm_query *query)
{
	/* Only a node that joined the latest parts can tell a dead donor from an unlisted one. */
	bool may_lose = named->committed && named->committed == query->state.committed;

	if (query->state.flags & OCM_PART_FROZEN)
		return -EAGAIN;
	if (query->stable)
		return 0;
	return ocm_reconfig_recover(query, may_lose) ?: -EAGAIN;
}

int ocm_named_attach(struct ocm_named *named, const struct ocm_named_cred *cred)
{
	struct ocm_query *query;
	int err;

	err = ocm_named_quiesce(named);
	if (err)
		return err;
	named_pause_parts(named);

	query = ocm_query_region(&named->info.uuid, false);
	if (IS_ERR(query))
		return PTR_ERR(query);
	err = named_ensure_stable(named, query);
	if (!err)
		err = named_join_parts(named, query, cred);
	if (!err)
		err = ocm_query_map(query);
	if (!err)
		err = ocm_members_renew(named);
	if (!err)
		err = named_set_replicas(named, query);
	if (err) {
		named_pause_parts(named);
	} else {
		named->committed = query->state.committed;
		named->writable = cred->flags & OCM_PART_WRITE;
		/* Pairs with ocm_named_io_begin(). */
		smp_store_release(&named->attached, true);
		ocm_store_resume(named->store);
	}
	ocm_query_free(query);
	return err;
}

static bool named_check_attachments(struct ocm_named *named)
{
	struct ocm_attachment *att;

	list_for_each_entry(att, &named->attachments, entry)
		if (!ocm_loan_reachable(att->handle) ||
		    att->generation != READ_ONCE(att->handle->node->generation))
			return false;

	list_for_each_entry(att, &named->attachments, entry) {
		u64 notices = READ_ONCE(att->handle->node->offer.notices);

		if (notices == att->notices)
			continue;
		att->notices = notices;
		ocm_attachment_request(named, att, OCM_PART_CHECK, 0);
		if (ocm_attachment_call(named, att))
			return false;
	}
	return true;
}

static void named_mark_lost(struct ocm_named *named, int error)
{
	pr_warn("gave up the named region %pU: %s\n", &named->info.uuid,
		error == -EIO ? "its donors no longer have it" :
		error == -ESTALE ? "our lease ran out" : "this node was taken down");

	spin_lock(&ocm_named_list_lock);
	list_del_init(&named->entry);
	spin_unlock(&ocm_named_list_lock);
	WRITE_ONCE(named->lost, true);
	ocm_store_lose_all(named->store);
	ocm_named_detach_all(named);
	ocm_store_resume(named->store);
}

static int named_maintain(struct ocm_named *named)
{
	struct ocm_named_cred cred = { .flags = OCM_PART_OVERRIDE };

	/* A region without members is about to be freed: do not reattach just to stop writing. */
	spin_lock(&ocm_named_list_lock);
	if (named->nr_writers || (named->writable && list_empty(&named->members)))
		cred.flags |= OCM_PART_WRITE;
	spin_unlock(&ocm_named_list_lock);

	/* Reattach before a closed member is removed, so that no stray write can arrive later. */
	if (READ_ONCE(named->stray_write) && !atomic_read(&named->nr_rmw)) {
		WRITE_ONCE(named->stray_write, false);
		WRITE_ONCE(named->attached, false);
	}
	if (!named->attached || named->writable != !!(cred.flags & OCM_PART_WRITE) ||
	    !named_check_attachments(named)) {
		int err = ocm_named_attach(named, &cred);

		if (err)
			return err;
	}
	return ocm_members_remove_closed(named);
}

void ocm_named_work(struct work_struct *work)
{
	struct ocm_named *named = container_of(work, struct ocm_named, work.work);
	unsigned int flags;
	int err = 0;

	mutex_lock(&named->lock);
	/* Writeback may be waiting for us to attach, so reclaim must not wait for writeback. */
	flags = memalloc_noio_save();
	if (named->committed && !named->lost && !ocm_store_is_aborted(named->store))
		err = named_maintain(named);
	if (err == -EIO || err == -ESTALE || err == -ENETDOWN)
		named_mark_lost(named, err);
	else if (err)
		queue_delayed_work(ocm_named_wq, &named->work,
				   err == -EAGAIN ? RETRY_SOON + get_random_u32() % RETRY_SOON :
						    RETRY_LATER);
	memalloc_noio_restore(flags);
	mutex_unlock(&named->lock);
}
