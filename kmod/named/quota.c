// SPDX-License-Identifier: GPL-2.0-only
/*
 * A named region counts against its creator's caps for as long as it exists. No message says
 * when that ends, so this node polls, at growing intervals, for those that it has closed.
 */
#include <linux/slab.h>

#include "named/internal.h"
#include "store/quota.h"

#define POLL_MIN	(HZ / 5)
#define POLL_MAX	(30 * HZ)

struct ocm_named_charge {
	struct list_head entry;
	uuid_t uuid;
	struct ocm_charge *quota;
};

static DEFINE_MUTEX(poll_lock);	/* only its holder removes a charge */
static DEFINE_SPINLOCK(named_charges_lock);
static LIST_HEAD(named_charges);
static unsigned long poll_interval = POLL_MAX;

static void named_charges_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(poll_work, named_charges_work);

void ocm_named_charge_cancel(struct ocm_named_charge *charge)
{
	ocm_quota_uncharge(charge->quota);
	kfree(charge);
}

static bool named_region_is_gone(const struct ocm_named_charge *charge)
{
	struct ocm_query *query;
	bool gone;

	if (ocm_named_exists(&charge->uuid))
		return false;
	query = ocm_query_region(&charge->uuid, false);
	gone = !IS_ERR(query) && !query->state.nr_parts &&
	       !(query->state.flags & OCM_PART_FROZEN) &&
	       ocm_query_absent_for(query, OCM_PEER_REFUSING, ocm_lease()) &&
	       ocm_query_absent_for(query, OCM_PEER_NO_PART, ocm_suspicion());
	ocm_query_free(query);
	return gone;
}

static void named_charges_poll(void)
{
	struct ocm_named_charge *charge, *next;
	LIST_HEAD(all);

	if (mutex_lock_killable(&poll_lock))
		return;
	spin_lock(&named_charges_lock);
	list_splice_init(&named_charges, &all);
	spin_unlock(&named_charges_lock);

	list_for_each_entry_safe(charge, next, &all, entry) {
		if (named_region_is_gone(charge)) {
			list_del(&charge->entry);
			ocm_named_charge_cancel(charge);
		}
	}

	spin_lock(&named_charges_lock);
	list_splice(&all, &named_charges);
	if (!list_empty(&named_charges))
		queue_delayed_work(ocm_named_wq, &poll_work, poll_interval);
	spin_unlock(&named_charges_lock);
	mutex_unlock(&poll_lock);
}

static void named_charges_work(struct work_struct *work)
{
	spin_lock(&named_charges_lock);
	poll_interval = min_t(unsigned long, 4 * poll_interval, POLL_MAX);
	spin_unlock(&named_charges_lock);
	named_charges_poll();
}

void ocm_named_quota_recheck(void)
{
	spin_lock(&named_charges_lock);
	if (poll_interval != POLL_MIN) {
		poll_interval = POLL_MIN;
		mod_delayed_work(ocm_named_wq, &poll_work, poll_interval);
	}
	spin_unlock(&named_charges_lock);
}

struct ocm_named_charge *ocm_named_charge_create(const uuid_t *uuid,
						 const struct ocm_charge *payer, u64 bytes)
{
	struct ocm_charge *quota = ocm_quota_charge(payer, bytes);
	struct ocm_named_charge *charge;

	if (quota == ERR_PTR(-EDQUOT)) {
		named_charges_poll();
		quota = ocm_quota_charge(payer, bytes);
	}
	if (IS_ERR(quota))
		return ERR_CAST(quota);

	charge = kmalloc(sizeof(*charge), GFP_KERNEL_ACCOUNT);
	if (!charge) {
		ocm_quota_uncharge(quota);
		return ERR_PTR(-ENOMEM);
	}
	charge->uuid = *uuid;
	charge->quota = quota;
	return charge;
}

void ocm_named_charge_commit(struct ocm_named_charge *charge)
{
	spin_lock(&named_charges_lock);
	list_add_tail(&charge->entry, &named_charges);
	spin_unlock(&named_charges_lock);
}

void ocm_named_quota_exit(void)
{
	struct ocm_named_charge *charge, *next;

	cancel_delayed_work_sync(&poll_work);
	list_for_each_entry_safe(charge, next, &named_charges, entry)
		ocm_named_charge_cancel(charge);
}
