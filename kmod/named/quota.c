// SPDX-License-Identifier: GPL-2.0-only
/*
 * A named region counts against its creator's caps for as long as it exists. Nobody tells
 * us when that ends, so once this node has let go of one, we look from time to time.
 */
#include <linux/slab.h>

#include "named/internal.h"
#include "store/quota.h"

#define FIRST_LOOK	(HZ / 5)
#define LAST_LOOK	(30 * HZ)

struct ocm_named_charge {
	struct list_head entry;
	uuid_t uuid;
	struct ocm_charge *charge;
};

static DEFINE_MUTEX(audit_lock);	/* only its holder removes a debt */
static DEFINE_SPINLOCK(debts_lock);
static LIST_HEAD(debts);
static unsigned long interval = LAST_LOOK;

static void audit_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(ledger_work, audit_work);

void ocm_named_charge_cancel(struct ocm_named_charge *debt)
{
	ocm_quota_uncharge(debt->charge);
	kfree(debt);
}

static bool paid(const struct ocm_named_charge *debt)
{
	struct ocm_query *query;
	bool gone;

	if (ocm_named_exists(&debt->uuid))
		return false;
	query = ocm_query_region(&debt->uuid, false);
	gone = !IS_ERR(query) && !query->state.nr_parts &&
	       !(query->state.flags & OCM_PART_FROZEN) &&
	       ocm_query_absent_for(query, OCM_PEER_REFUSING, ocm_lease()) &&
	       ocm_query_absent_for(query, OCM_PEER_NO_PART, ocm_suspicion());
	ocm_query_free(query);
	return gone;
}

static void audit(void)
{
	struct ocm_named_charge *debt, *next;
	LIST_HEAD(all);

	if (mutex_lock_killable(&audit_lock))
		return;
	spin_lock(&debts_lock);
	list_splice_init(&debts, &all);
	spin_unlock(&debts_lock);

	list_for_each_entry_safe(debt, next, &all, entry) {
		if (paid(debt)) {
			list_del(&debt->entry);
			ocm_named_charge_cancel(debt);
		}
	}

	spin_lock(&debts_lock);
	list_splice(&all, &debts);
	if (!list_empty(&debts))
		queue_delayed_work(ocm_named_wq, &ledger_work, interval);
	spin_unlock(&debts_lock);
	mutex_unlock(&audit_lock);
}

static void audit_work(struct work_struct *work)
{
	spin_lock(&debts_lock);
	interval = min_t(unsigned long, 4 * interval, LAST_LOOK);
	spin_unlock(&debts_lock);
	audit();
}

void ocm_named_quota_recheck(void)
{
	spin_lock(&debts_lock);
	if (interval != FIRST_LOOK) {
		interval = FIRST_LOOK;
		mod_delayed_work(ocm_named_wq, &ledger_work, interval);
	}
	spin_unlock(&debts_lock);
}

struct ocm_named_charge *ocm_named_charge_create(const uuid_t *uuid, u64 bytes)
{
	struct ocm_charge *charge = ocm_quota_charge(bytes);
	struct ocm_named_charge *debt;

	if (charge == ERR_PTR(-EDQUOT)) {
		audit();
		charge = ocm_quota_charge(bytes);
	}
	if (IS_ERR(charge))
		return ERR_CAST(charge);

	debt = kmalloc(sizeof(*debt), GFP_KERNEL_ACCOUNT);
	if (!debt) {
		ocm_quota_uncharge(charge);
		return ERR_PTR(-ENOMEM);
	}
	debt->uuid = *uuid;
	debt->charge = charge;
	return debt;
}

void ocm_named_charge_commit(struct ocm_named_charge *debt)
{
	spin_lock(&debts_lock);
	list_add_tail(&debt->entry, &debts);
	spin_unlock(&debts_lock);
}

void ocm_named_quota_exit(void)
{
	struct ocm_named_charge *debt, *next;

	cancel_delayed_work_sync(&ledger_work);
	list_for_each_entry_safe(debt, next, &debts, entry)
		ocm_named_charge_cancel(debt);
}
