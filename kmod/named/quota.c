// SPDX-License-Identifier: GPL-2.0-only
/*
 * A named region counts against its creator's caps for as long as it exists. No message says
 * when that ends, so this node polls, at growing intervals, for those that it has closed.
 *
 * On every node, a persistent region also counts against the caps of its owner and its group,
 * unless its creator's charge does so there already. A listing finds those regions.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>

#include "named/internal.h"
#include "store/quota.h"

#define POLL_MIN	(HZ / 5)
#define POLL_MAX	(30 * HZ)
/* For regions that grow, and cannot wait for a listing when they do. */
#define RECOUNT_INTERVAL	(15 * HZ)

struct ocm_named_charge {
	struct list_head entry;		/* once committed */
	struct hlist_node hashed;
	uuid_t uuid;
	struct ocm_charge *quota;
	bool listed;			/* the last listing had its region */
};

static DEFINE_MUTEX(poll_lock);	/* only its holder removes a committed charge */
static DEFINE_SPINLOCK(named_charges_lock);
static LIST_HEAD(named_charges);
static DEFINE_HASHTABLE(charges_by_uuid, 8);
static unsigned long poll_interval = POLL_MAX;

static DEFINE_MUTEX(count_lock);	/* held across a listing */
static unsigned long count_good_until;
static bool count_is_good;

static void named_charges_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(poll_work, named_charges_work);

static void named_recount_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(recount_work, named_recount_work);

static u32 named_charge_hash(const uuid_t *uuid)
{
	return jhash(uuid, sizeof(*uuid), 0);
}

void ocm_named_charge_cancel(struct ocm_named_charge *charge)
{
	spin_lock(&named_charges_lock);
	hash_del(&charge->hashed);
	spin_unlock(&named_charges_lock);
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

/* With @unlisted, only for the charges whose regions the listing just before did not have. */
static void named_charges_poll(bool unlisted)
{
	struct ocm_named_charge *charge, *next;
	LIST_HEAD(all);

	if (mutex_lock_killable(&poll_lock))
		return;
	spin_lock(&named_charges_lock);
	list_splice_init(&named_charges, &all);
	spin_unlock(&named_charges_lock);

	list_for_each_entry_safe(charge, next, &all, entry) {
		bool listed = unlisted && READ_ONCE(charge->listed);

		WRITE_ONCE(charge->listed, false);
		if (!listed && named_region_is_gone(charge)) {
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
	named_charges_poll(false);
}

/* Adds to @owned what @region costs its owner and its group, beyond its creator's charge. */
static void named_add_owned(struct ocm_owned *owned, const struct ocm_named_status *region)
{
	const struct ocm_named_info *info = &region->info;
	const struct ocm_cap_key keys[] = {
		{ .kind = OCM_CAP_USER, .id = info->uid },
		{ .kind = OCM_CAP_GROUP, .id = info->gid },
	};
	struct ocm_named_charge *charge, *own = NULL;
	unsigned int i;

	if (!region->has_parts && region->health == OCM_LOST)
		return;
	spin_lock(&named_charges_lock);
	hash_for_each_possible(charges_by_uuid, charge, hashed, named_charge_hash(&info->uuid))
		if (uuid_equal(&charge->uuid, &info->uuid))
			own = charge;
	if (own)
		WRITE_ONCE(own->listed, true);
	for (i = 0; info->persistent && i < ARRAY_SIZE(keys); i++) {
		if (own && ocm_charge_applies(own->quota, &keys[i]))
			continue;
		owned->item[owned->count].key = keys[i];
		owned->item[owned->count++].bytes = info->length * info->copies;
	}
	spin_unlock(&named_charges_lock);
}

static int named_count(void)
{
	struct ocm_name_list names;
	struct ocm_owned *owned;
	unsigned int i;
	int err;

	err = ocm_named_list(&names, OCM_AWAIT_UNTRIED);
	if (err)
		return err;
	owned = kvzalloc(struct_size(owned, item, 2 * names.count), GFP_KERNEL);
	for (i = 0; owned && i < names.count; i++)
		named_add_owned(owned, &names.regions[i]);
	kvfree(names.regions);
	if (!owned)
		return -ENOMEM;
	ocm_quota_set_owned(owned);
	/* A poll would wait for the silent nodes. */
	if (!names.silent)
		named_charges_poll(true);
	return 0;
}

void ocm_named_count_later(void)
{
	queue_delayed_work(ocm_named_wq, &recount_work, RECOUNT_INTERVAL);
}

/* A result is used again for a moment, so that a run of small regions is not mostly listings. */
void ocm_named_count_owned(void)
{
	unsigned long began;

	if (mutex_lock_killable(&count_lock))
		return;
	if (!READ_ONCE(count_is_good) || time_after(jiffies, count_good_until)) {
		WRITE_ONCE(count_is_good, true);
		began = jiffies;
		if (named_count())
			WRITE_ONCE(count_is_good, false);
		count_good_until = jiffies + min_t(unsigned long, 2 * (jiffies - began), HZ);
	}
	mutex_unlock(&count_lock);
}

static void named_recount_work(struct work_struct *work)
{
	if (ocm_quota_capped_may_grow())
		ocm_named_count_owned();
	if (ocm_caps_any())
		ocm_named_count_later();
}

void ocm_named_count_for_caller(void)
{
	if (ocm_quota_owner_is_capped(NULL))
		ocm_named_count_owned();
}

void ocm_named_quota_recheck(void)
{
	WRITE_ONCE(count_is_good, false);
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
	struct ocm_named_charge *charge;
	struct ocm_charge *quota;

	if (ocm_quota_owner_is_capped(payer))
		ocm_named_count_owned();
	quota = ocm_quota_charge(payer, bytes);
	if (quota == ERR_PTR(-EDQUOT)) {
		named_charges_poll(false);
		quota = ocm_quota_charge(payer, bytes);
	}
	if (IS_ERR(quota))
		return ERR_CAST(quota);

	charge = kzalloc(sizeof(*charge), GFP_KERNEL_ACCOUNT);
	if (!charge) {
		ocm_quota_uncharge(quota);
		return ERR_PTR(-ENOMEM);
	}
	charge->uuid = *uuid;
	charge->quota = quota;
	spin_lock(&named_charges_lock);
	hash_add(charges_by_uuid, &charge->hashed, named_charge_hash(uuid));
	spin_unlock(&named_charges_lock);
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

	cancel_delayed_work_sync(&recount_work);
	cancel_delayed_work_sync(&poll_work);
	ocm_quota_set_owned(NULL);
	list_for_each_entry_safe(charge, next, &named_charges, entry)
		ocm_named_charge_cancel(charge);
}
