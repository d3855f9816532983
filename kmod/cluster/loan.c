// SPDX-License-Identifier: GPL-2.0-only
/*
 * The borrower chooses a loan's id, and lists the loan before it sends ALLOC. So whatever becomes
 * of the request or its reply, a FREE of that id leaves nothing behind on the donor.
 *
 * Keys usually outlast a reconnect. When they do not, the first access to each loan waits for a
 * GRANT. Renewing all at once would stall in proportion to the memory borrowed.
 */
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/loan.h"

static void loan_free(struct ocm_loan *loan)
{
	ocm_node_put(loan->node);
	kfree(loan->keys);
	kfree(loan);
}

static void loan_set_leaving(struct ocm_loan *loan, bool leaving)
{
	lockdep_assert_held(&loan->node->lock);

	if (leaving && !loan->leaving)
		loan->node->leaving += loan->length;
	else if (!leaving && loan->leaving)
		loan->node->leaving -= loan->length;
	loan->leaving = leaving;
}

/* The donor no longer has @loan. */
static void loan_mark_lost(struct ocm_loan *loan)
{
	struct ocm_node *node = loan->node;

	loan_set_leaving(loan, false);
	if (!(loan->id & OCM_WIRE_VIEW))
		WRITE_ONCE(node->borrowed, node->borrowed - loan->length);
	WRITE_ONCE(loan->lost, true);
	list_del_init(&loan->entry);
}

void ocm_loan_put(struct ocm_loan *loan)
{
	struct ocm_node *node = loan->node;
	bool lost;

	if (!refcount_dec_and_test(&loan->ref))
		return;

	/* Once on node->returning, @loan and its reference to the node can go at any time. */
	ocm_node_get(node);
	spin_lock_bh(&node->lock);
	lost = loan->lost || loan->id & OCM_WIRE_VIEW;
	if (!lost) {
		loan_set_leaving(loan, true);
		list_move_tail(&loan->entry, &node->returning);
		if (node->state == OCM_NODE_UP)
			queue_work(ocm_cluster_wq, &node->loan_work);
	}
	spin_unlock_bh(&node->lock);
	ocm_node_put(node);
	if (lost)
		loan_free(loan);
}

/* Sends an ALLOC, a CLONE or a GRANT, and keeps the keys. */
static int loan_fetch_keys(struct ocm_link *link, struct ocm_loan *loan, struct ocm_wire_msg *msg)
{
	struct ocm_node *node = loan->node;
	unsigned int count, shift, i;
	u32 *keys;
	int err;

	err = ocm_link_open_lanes(link) ?: ocm_link_request(link, msg, ocm_request_timeout());
	if (err)
		return err;

	count = le16_to_cpu(msg->reply.nr_keys);
	shift = le16_to_cpu(msg->reply.key_shift);
	if (!count || count != DIV_ROUND_UP(loan->length, 1U << shift)) {
		ocm_link_fail(link, -EPROTO);
		return -ENOTCONN;
	}
	keys = kmalloc_array(count, sizeof(*keys), GFP_NOIO);
	if (!keys)
		return -ENOMEM;
	for (i = 0; i < count; i++)
		keys[i] = le32_to_cpu(msg->reply.key[i]);

	/* node->generation cannot change while the caller holds @link. */
	spin_lock_bh(&node->lock);
	swap(loan->keys, keys);
	loan->key_shift = shift;
	/* Pairs with loan_has_keys(). */
	smp_store_release(&loan->generation, node->generation);
	spin_unlock_bh(&node->lock);
	kfree(keys);
	return 0;
}

static struct ocm_loan *loan_alloc(struct ocm_node *node, u32 length)
{
	struct ocm_loan *loan = kzalloc(sizeof(*loan), GFP_KERNEL);

	if (!loan)
		return NULL;
	refcount_set(&loan->ref, 1);
	loan->node = ocm_node_get(node);
	loan->length = length;
	INIT_LIST_HEAD(&loan->entry);
	return loan;
}

struct ocm_loan *ocm_loan_handle(struct ocm_node *node)
{
	struct ocm_loan *loan = loan_alloc(node, 0);

	if (!loan)
		return ERR_PTR(-ENOMEM);
	spin_lock_bh(&node->lock);
	if (node->state == OCM_NODE_UP && !node->closing) {
		loan->id = ++node->last_loan_id;
		list_add_tail(&loan->entry, &node->loans);
	}
	spin_unlock_bh(&node->lock);
	if (loan->id)
		return loan;
	loan_free(loan);
	return ERR_PTR(-ENOTCONN);
}

struct ocm_loan *ocm_loan_view(const struct ocm_loan *handle, u32 index, u32 length,
			       bool nic_atomics)
{
	struct ocm_loan *loan = loan_alloc(handle->node, length);

	if (loan) {
		loan->id = OCM_WIRE_VIEW | handle->id << OCM_WIRE_INDEX_BITS | index;
		loan->nic_atomics = nic_atomics;
	}
	return loan;
}

static struct ocm_loan *loan_borrow(struct ocm_node *node, u32 length,
				    const struct ocm_loan *source)
{
	struct ocm_link *link = NULL;
	struct ocm_wire_msg msg;
	struct ocm_loan *loan;
	int err;

	loan = loan_alloc(node, length);
	if (!loan)
		return ERR_PTR(-ENOMEM);

	spin_lock_bh(&node->lock);
	if (node->rank != OCM_NO_RANK && !node->closing)
		link = ocm_node_link_locked(node);
	if (link) {
		loan->id = ++node->last_loan_id;
		list_add_tail(&loan->entry, &node->loans);
		WRITE_ONCE(node->borrowed, node->borrowed + length);
	}
	spin_unlock_bh(&node->lock);
	if (!link) {
		loan_free(loan);
		return ERR_PTR(-ENOTCONN);
	}

	if (source) {
		ocm_wire_init(&msg, OCM_WIRE_CLONE, 0);
		msg.clone.id = cpu_to_le64(loan->id);
		msg.clone.source = cpu_to_le64(source->id);
	} else {
		ocm_wire_init(&msg, OCM_WIRE_ALLOC, 0);
		msg.alloc = (struct ocm_wire_alloc){
			.id = cpu_to_le64(loan->id),
			.length = cpu_to_le32(length),
		};
	}
	err = loan_fetch_keys(link, loan, &msg);
	ocm_link_put(link);
	if (err) {
		ocm_loan_put(loan);
		return ERR_PTR(err == -ENOENT ? -ENOMEM : err);
	}
	return loan;
}

struct ocm_loan *ocm_loan_create(struct ocm_node *node, u32 length)
{
	return loan_borrow(node, length, NULL);
}

struct ocm_loan *ocm_loan_clone(struct ocm_loan *source)
{
	return loan_borrow(source->node, source->length, source);
}

bool ocm_loan_begin_move(struct ocm_loan *loan)
{
	struct ocm_node *node = loan->node;
	u64 others;
	bool move;

	spin_lock_bh(&node->lock);
	/* Each snapshot that shares @loan has to move off it, so do not count @loan itself. */
	others = node->leaving - loan->leaving * loan->length;
	move = !loan->lost && (node->rank == OCM_NO_RANK || node->offer.excess > others);
	if (move)
		loan_set_leaving(loan, true);
	spin_unlock_bh(&node->lock);
	return move;
}

void ocm_loan_cancel_move(struct ocm_loan *loan)
{
	spin_lock_bh(&loan->node->lock);
	loan_set_leaving(loan, false);
	spin_unlock_bh(&loan->node->lock);
}

/* Submits @accesses again, or with an @error ends them. */
static void loans_resume_accesses(struct list_head *accesses, int error)
{
	struct ocm_access *access, *next;

	list_for_each_entry_safe(access, next, accesses, rdma.entry) {
		list_del(&access->rdma.entry);
		if (error)
			access->rdma.done(&access->rdma, error);
		else
			ocm_loan_submit(access);
	}
}

/* Renews the keys that the oldest waiting access needs. Returns whether to go on. */
static bool loans_regrant_one(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	struct ocm_node *node = link->node;
	struct ocm_access *access, *next;
	struct ocm_loan *loan;
	LIST_HEAD(ready);
	int err;

	spin_lock_bh(&node->lock);
	access = list_first_entry_or_null(&node->ungranted, struct ocm_access, rdma.entry);
	spin_unlock_bh(&node->lock);
	if (!access)
		return false;
	loan = access->loan;

	ocm_wire_init(msg, OCM_WIRE_GRANT, 0);
	msg->grant.id = cpu_to_le64(loan->id);
	err = loan_fetch_keys(link, loan, msg);

	spin_lock_bh(&node->lock);
	if (err == -ENOENT)
		loan_mark_lost(loan);
	list_for_each_entry_safe(access, next, &node->ungranted, rdma.entry)
		if (access->loan == loan)
			list_move_tail(&access->rdma.entry, &ready);
	spin_unlock_bh(&node->lock);

	if (err == -ENOENT)
		ocm_node_notify(node, OCM_NODE_LOANS_CHANGED);
	loans_resume_accesses(&ready, err == -ENOMEM || !err ? err : -ENOTCONN);
	return err != -ENOTCONN;
}

static void loans_free_returned(struct ocm_node *node, unsigned int count)
{
	struct ocm_loan *loan;

	while (count--) {
		spin_lock_bh(&node->lock);
		loan = list_first_entry_or_null(&node->returning, struct ocm_loan, entry);
		if (loan)
			loan_mark_lost(loan);
		spin_unlock_bh(&node->lock);
		if (!loan)
			break;
		loan_free(loan);
	}
	wake_up_all(&ocm_node_wait);
}

/* Sends one FREE. Returns whether to go on. */
static bool loans_return_some(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	struct ocm_node *node = link->node;
	unsigned int count = 0;
	struct ocm_loan *loan;
	u64 bytes = 0;

	spin_lock_bh(&node->lock);
	list_for_each_entry(loan, &node->returning, entry) {
		msg->free.id[count++] = cpu_to_le64(loan->id);
		bytes += loan->length;
		/* The donor serves requests in order, and a fault's GRANT may be next. */
		if (count == OCM_WIRE_MAX_FREE || bytes >= SZ_256M)
			break;
	}
	spin_unlock_bh(&node->lock);
	if (!count)
		return false;

	ocm_wire_init(msg, OCM_WIRE_FREE, count);
	if (ocm_link_request(link, msg, ocm_request_timeout())) {
		/* FREE has no reason to fail, and the next link tries again. */
		ocm_link_fail(link, -EPROTO);
		return false;
	}
	loans_free_returned(node, count);
	return true;
}

void ocm_loan_work(struct work_struct *work)
{
	struct ocm_node *node = container_of(work, struct ocm_node, loan_work);
	struct ocm_link *link = ocm_node_link(node);
	struct ocm_wire_msg msg;

	if (!link)
		return;
	while (loans_regrant_one(link, &msg) || loans_return_some(link, &msg))
		cond_resched();
	ocm_link_put(link);
}

void ocm_loans_fail_waiting(struct ocm_node *node)
{
	LIST_HEAD(waiting);

	spin_lock_bh(&node->lock);
	list_splice_init(&node->ungranted, &waiting);
	spin_unlock_bh(&node->lock);
	loans_resume_accesses(&waiting, -ENOTCONN);
}

/* Marks every loan of @node as lost. Returns the bytes that were still in use. */
u64 ocm_loans_expire(struct ocm_node *node)
{
	struct ocm_loan *loan, *next;
	u64 lost = 0;

	spin_lock_bh(&node->lock);
	list_for_each_entry_safe(loan, next, &node->loans, entry) {
		lost += loan->length;
		loan_mark_lost(loan);
	}
	WRITE_ONCE(node->last_expired_id, node->last_loan_id);
	spin_unlock_bh(&node->lock);
	loans_free_returned(node, UINT_MAX);
	return lost;
}
