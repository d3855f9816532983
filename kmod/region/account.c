// SPDX-License-Identifier: GPL-2.0-only

#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/account.h"
#include "region/budget.h"
#include "region/room.h"

/* Modules are not told when a cgroup is removed, so look this often. */
#define PRUNE_PERIOD	HZ

static void account_prune_all(struct work_struct *work);
static DECLARE_DELAYED_WORK(prune_work, account_prune_all);

static struct ocm_account *account_find(struct ocm_region *region, struct mem_cgroup *memcg)
{
	struct ocm_account *account, *found = NULL;

	rcu_read_lock();
	ocm_for_each_account_rcu(account, region) {
		if (account->budget->memcg == memcg && refcount_inc_not_zero(&account->users)) {
			found = account;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

static void account_free(struct ocm_account *account)
{
	xa_destroy(&account->blocks);
	ocm_budget_put(account->budget);
	kfree_rcu(account, rcu);
}

static struct ocm_account *account_create(struct ocm_region *region, struct mem_cgroup *memcg)
{
	struct mem_cgroup *old = set_active_memcg(memcg);
	struct ocm_account *account, *fresh;

	fresh = kzalloc(sizeof(*fresh), GFP_NOFS | __GFP_RETRY_MAYFAIL | __GFP_NOWARN |
				       (memcg ? __GFP_ACCOUNT : 0));
	set_active_memcg(old);
	if (!fresh)
		return NULL;

	fresh->budget = ocm_budget_get(memcg);
	if (!fresh->budget) {
		kfree(fresh);
		return NULL;
	}
	refcount_set(&fresh->users, 2);
	fresh->region = region;
	xa_init_flags(&fresh->blocks, XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&fresh->queue);
	INIT_LIST_HEAD(&fresh->writes);

	spin_lock(&region->lock);
	account = account_find(region, memcg);
	if (!account) {
		ocm_budget_join(fresh);
		list_add_tail_rcu(&fresh->region_link, &region->accounts);
	}
	spin_unlock(&region->lock);
	if (account) {
		account_free(fresh);
		return account;
	}
	if (memcg)
		queue_delayed_work(ocm_region_wq, &prune_work, PRUNE_PERIOD);
	return fresh;
}

static struct ocm_account *account_of(struct ocm_region *region, struct mem_cgroup *memcg)
{
	memcg = ocm_room_level(memcg);
	return account_find(region, memcg) ?: account_create(region, memcg);
}

struct ocm_account *ocm_account_of_folio(struct ocm_region *region, struct folio *folio)
{
	return account_of(region, folio_memcg(folio));
}

struct ocm_account *ocm_account_of_current(struct ocm_region *region)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(current->mm);
	struct ocm_account *account = account_of(region, memcg);

	mem_cgroup_put(memcg);
	return account;
}

struct ocm_account *ocm_account_next(struct ocm_region *region, struct ocm_account *account)
{
	struct ocm_account *next = account;

	rcu_read_lock();
	do {
		next = list_next_or_null_rcu(&region->accounts,
					     next ? &next->region_link : &region->accounts,
					     struct ocm_account, region_link);
	} while (next && !refcount_inc_not_zero(&next->users));
	rcu_read_unlock();
	ocm_account_put(account);
	return next;
}

/* Only a user can add a block, and it takes the same lock. */
static bool account_try_close(struct ocm_account *account)
{
	bool closed;

	xa_lock_bh(&account->blocks);
	closed = xa_empty(&account->blocks) && refcount_dec_if_one(&account->users);
	xa_unlock_bh(&account->blocks);
	return closed;
}

static void account_destroy(struct ocm_account *account)
{
	list_del_rcu(&account->region_link);
	ocm_budget_leave(account);
	account_free(account);
}

static void account_prune(struct ocm_region *region)
{
	struct ocm_account *account, *next;

	spin_lock(&region->lock);
	list_for_each_entry_safe(account, next, &region->accounts, region_link)
		if (ocm_room_is_removed(account->budget->memcg) && account_try_close(account))
			account_destroy(account);
	spin_unlock(&region->lock);
}

/* An account would keep a removed cgroup in memory for as long as the region lasts. */
static void account_prune_all(struct work_struct *work)
{
	struct ocm_region *region;
	unsigned int removed;
	u64 id = 0;

	if (!ocm_budget_count_cgroups(&removed))
		return;
	while (removed && (region = ocm_region_hold_next(id))) {
		account_prune(region);
		id = region->id + 1;
		ocm_region_unhold(region);
		cond_resched();
	}
	queue_delayed_work(ocm_region_wq, &prune_work, PRUNE_PERIOD);
}

void ocm_accounts_destroy(struct ocm_region *region)
{
	struct ocm_account *account, *next;

	list_for_each_entry_safe(account, next, &region->accounts, region_link) {
		WARN_ON_ONCE(!refcount_dec_if_one(&account->users));
		account_destroy(account);
	}
}

void ocm_accounts_exit(void)
{
	cancel_delayed_work_sync(&prune_work);
}
