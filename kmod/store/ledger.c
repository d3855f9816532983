// SPDX-License-Identifier: GPL-2.0-only
/*
 * A named region counts against its creator's caps for as long as it exists. Nobody tells
 * us when that ends, so once this node has let go of one, we look from time to time.
 */
#include <linux/slab.h>

#include "share_internal.h"

#define FIRST_LOOK	(HZ / 5)
#define LAST_LOOK	(30 * HZ)

struct ocm_debt {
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

void ocm_debt_cancel(struct ocm_debt *debt)
{
	ocm_quota_uncharge(debt->charge);
	kfree(debt);
}

static bool paid(const struct ocm_debt *debt)
{
	struct ocm_census *census;
	bool gone;

	if (ocm_share_exists(&debt->uuid))
		return false;
	census = ocm_census_region(&debt->uuid, false);
	gone = !IS_ERR(census) && !census->state.nr_parts &&
	       !(census->state.flags & OCM_PART_FROZEN) &&
	       ocm_census_absent_for(census, OCM_REFUSING, ocm_lease()) &&
	       ocm_census_absent_for(census, OCM_HAS_NOTHING, ocm_suspicion());
	ocm_census_free(census);
	return gone;
}

static void audit(void)
{
	struct ocm_debt *debt, *next;
	LIST_HEAD(all);

	if (mutex_lock_killable(&audit_lock))
		return;
	spin_lock(&debts_lock);
	list_splice_init(&debts, &all);
	spin_unlock(&debts_lock);

	list_for_each_entry_safe(debt, next, &all, entry) {
		if (paid(debt)) {
			list_del(&debt->entry);
			ocm_debt_cancel(debt);
		}
	}

	spin_lock(&debts_lock);
	list_splice(&all, &debts);
	if (!list_empty(&debts))
		queue_delayed_work(ocm_share_wq, &ledger_work, interval);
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

void ocm_ledger_kick(void)
{
	spin_lock(&debts_lock);
	if (interval != FIRST_LOOK) {
		interval = FIRST_LOOK;
		mod_delayed_work(ocm_share_wq, &ledger_work, interval);
	}
	spin_unlock(&debts_lock);
}

struct ocm_debt *ocm_debt_create(const uuid_t *uuid, u64 bytes)
{
	struct ocm_charge *charge = ocm_quota_charge(bytes);
	struct ocm_debt *debt;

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

void ocm_debt_enter(struct ocm_debt *debt)
{
	spin_lock(&debts_lock);
	list_add_tail(&debt->entry, &debts);
	spin_unlock(&debts_lock);
}

void ocm_ledger_exit(void)
{
	struct ocm_debt *debt, *next;

	cancel_delayed_work_sync(&ledger_work);
	list_for_each_entry_safe(debt, next, &debts, entry)
		ocm_debt_cancel(debt);
}
