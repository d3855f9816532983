// SPDX-License-Identifier: GPL-2.0-only
/*
 * An account is what one borrower holds here: extents, and uses of parts. It is found by the
 * borrower's address and a secret name, which the borrower chose and forgets when it restarts, so
 * nobody inherits another's memory. An account without a session lasts for the lease.
 *
 * Its keys last too, in a protection domain of its own, which nobody can reach without a session.
 * Destroying and making a key are firmware commands, far too slow to repeat at each reconnect.
 */
#include <crypto/algapi.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "donor/accounting.h"
#include "donor/donor.h"
#include "donor/memory.h"

#define REAP_INTERVAL	(HZ / 2)

/* Each authenticated session has an account, so these also bound sessions, which cost far more. */
#define MAX_ACCOUNTS_PER_IP	32
#define RAM_PER_ACCOUNT		SZ_2M

struct account_extent {
	struct page **pages;
	unsigned int nr_pages;
	struct ocm_mr_set *mr_set;	/* or NULL, until it is granted */
};

static DECLARE_WAIT_QUEUE_HEAD(revoked_wait);
static u64 last_serial;

static void account_reap_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(reap_work, account_reap_work);

static void account_extent_revoke(struct account_extent *extent)
{
	if (extent->mr_set)
		ocm_mr_set_deregister(extent->mr_set);
	extent->mr_set = NULL;
}

static void account_extent_free(struct ocm_account *account, struct account_extent *extent)
{
	u64 bytes = (u64)extent->nr_pages << PAGE_SHIFT;

	account_extent_revoke(extent);
	if (extent->pages)
		ocm_memory_free(extent->pages, extent->nr_pages);
	kfree(extent);
	ocm_account_credit(account, bytes);
}

static int account_alloc(struct ocm_account *account, u64 id, u32 length)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct account_extent *extent;
	int err;

	if (xa_load(&account->extents, id))
		return -EEXIST;
	if (length > ocm_pd_key_room(account->pd)) {
		pr_warn_ratelimited("cannot lend more: the RDMA device is short of keys\n");
		return -ENOMEM;
	}
	extent = kzalloc(sizeof(*extent), gfp);
	if (!extent)
		return -ENOMEM;
	err = ocm_account_charge(account, PAGE_ALIGN(length));
	if (err) {
		kfree(extent);
		return err;
	}

	extent->nr_pages = PFN_UP(length);
	extent->pages = ocm_memory_alloc(extent->nr_pages);
	err = extent->pages ? xa_insert(&account->extents, id, extent, gfp) : -ENOMEM;
	if (err)
		account_extent_free(account, extent);
	return err;
}

static int account_clone(struct ocm_account *account, u64 id, u64 source)
{
	struct account_extent *from = xa_load(&account->extents, source), *to;
	int err;

	if (!from)
		return -ENOENT;
	err = account_alloc(account, id, PFN_PHYS(from->nr_pages));
	if (err)
		return err;
	to = xa_load(&account->extents, id);
	ocm_memory_copy(to->pages, from->pages, from->nr_pages);
	return 0;
}

static const struct ocm_mr_set *account_grant(struct ocm_account *account, u64 id,
					      struct ocm_session *session)
{
	struct account_extent *extent = xa_load(&account->extents, id);
	struct ocm_mr_set *mr_set;

	if (!extent)
		return ERR_PTR(-ENOENT);
	if (extent->mr_set && ocm_mr_set_is_stale(extent->mr_set))
		account_extent_revoke(extent);
	mr_set = extent->mr_set ?:
		 ocm_session_register_mr(session, extent->pages, extent->nr_pages, OCM_MR_WRITE);
	/* A device's -ENOENT must not reach the borrower, who would take the extent for lost. */
	if (IS_ERR(mr_set))
		return ERR_PTR(-ENOMEM);
	extent->mr_set = mr_set;
	return mr_set;
}

static void account_free(struct ocm_account *account, u64 id)
{
	struct account_extent *extent = xa_erase(&account->extents, id);

	if (extent)
		account_extent_free(account, extent);
	else
		ocm_parts_leave(account, id);
	cond_resched();
}

static void account_free_all(struct ocm_account *account)
{
	struct account_extent *extent;
	unsigned long id;

	xa_for_each(&account->extents, id, extent)
		account_free(account, id);
	ocm_parts_leave_all(account);
}

static void account_drop_pd(struct ocm_account *account)
{
	struct account_extent *extent;
	unsigned long id;

	ocm_parts_revoke(account);
	xa_for_each(&account->extents, id, extent) {
		account_extent_revoke(extent);
		cond_resched();
	}
	ocm_pd_put(account->pd);
	account->pd = NULL;
}

/* Keeps the account's protection domain, and so its keys, if that is still usable on @ib. */
static int account_use_device(struct ocm_account *account, struct ib_device *ib)
{
	struct ocm_pd *pd = account->pd;

	if (pd && ocm_pd_usable(pd) && pd->ib_pd->device == ib)
		return 0;
	if (pd)
		account_drop_pd(account);
	pd = ocm_pd_create(ib);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	account->pd = pd;
	return 0;
}

/* @account is no longer in ocm_accounts. */
static void account_destroy(struct ocm_account *account)
{
	account_free_all(account);
	xa_destroy(&account->extents);
	ocm_pd_put(account->pd);
	kfree_sensitive(account);
}

static bool account_within_limits(const union ocm_addr *addr)
{
	struct in6_addr ip = ocm_addr_ip(addr), other;
	unsigned long total = 0, at_ip = 0;
	struct ocm_account *account;

	lockdep_assert_held(&ocm_donor_lock);

	list_for_each_entry(account, &ocm_accounts, entry) {
		other = ocm_addr_ip(&account->addr);
		at_ip += ipv6_addr_equal(&ip, &other);
		total++;
	}
	return at_ip < MAX_ACCOUNTS_PER_IP && total < PFN_PHYS(totalram_pages()) / RAM_PER_ACCOUNT;
}

static void account_detach(struct ocm_account *account)
{
	bool empty = xa_empty(&account->extents) && !ocm_parts_used(account);

	spin_lock(&ocm_donor_lock);
	account->attached = false;
	if (empty)
		list_del(&account->entry);
	spin_unlock(&ocm_donor_lock);

	if (empty)
		account_destroy(account);
	else
		queue_delayed_work(system_long_wq, &reap_work, 0);
}

static struct ocm_account *account_attach(const union ocm_addr *addr, const u8 *name,
					  struct ib_device *ib, struct ocm_pd **pd, bool *resumed)
{
	struct ocm_account *account, *found = NULL, *new;
	int err;

	new = kzalloc(sizeof(*new), GFP_KERNEL);
	if (!new)
		return ERR_PTR(-ENOMEM);
	new->addr = *addr;
	memcpy(new->name, name, sizeof(new->name));
	xa_init(&new->extents);

	spin_lock(&ocm_donor_lock);
	list_for_each_entry(account, &ocm_accounts, entry)
		if (!ocm_addr_cmp(&account->addr, addr) &&
		    !crypto_memneq(account->name, name, sizeof(account->name)))
			found = account;
	*resumed = found;
	if (!found && account_within_limits(addr)) {
		swap(found, new);
		found->serial = ++last_serial;
		list_add_tail(&found->entry, &ocm_accounts);
	}
	if (found) {
		found->attached = true;
		found->last_heard = jiffies;
	}
	spin_unlock(&ocm_donor_lock);
	kfree_sensitive(new);
	if (!found)
		return ERR_PTR(-EUSERS);

	/* Pairs with account_reap_pd(). */
	wait_event_idle(revoked_wait, !smp_load_acquire(&found->revoking));
	err = account_use_device(found, ib);
	if (err) {
		account_detach(found);
		return ERR_PTR(err);
	}
	*pd = found->pd;
	return found;
}

const struct ocm_donor_ops ocm_donor_ops = {
	.attach = account_attach,
	.detach = account_detach,
	.offer = ocm_account_offer,
	.set_stuck = ocm_account_set_stuck,
	.alloc = account_alloc,
	.clone = account_clone,
	.grant = account_grant,
	.free = account_free,
	.free_all = account_free_all,
	.part = ocm_parts_serve,
	.grant_view = ocm_parts_grant,
	.patch = ocm_parts_patch,
};

/* Drops one protection domain that is unusable, as the removal of its device waits for that. */
static bool account_reap_pd(void)
{
	struct ocm_account *account, *found = NULL;

	spin_lock(&ocm_donor_lock);
	list_for_each_entry(account, &ocm_accounts, entry)
		if (!account->attached && account->pd && !ocm_pd_usable(account->pd))
			found = account;
	if (found)
		found->revoking = true;
	spin_unlock(&ocm_donor_lock);
	if (!found)
		return false;

	account_drop_pd(found);
	/* Pairs with account_attach(). */
	smp_store_release(&found->revoking, false);
	wake_up_all(&revoked_wait);
	return true;
}

/* Frees the accounts that have no session and have been silent for the lease. */
static void account_reap_work(struct work_struct *work)
{
	struct ocm_account *account, *next;
	bool waiting = false;
	LIST_HEAD(expired);

	while (account_reap_pd())
		cond_resched();

	spin_lock(&ocm_donor_lock);
	list_for_each_entry_safe(account, next, &ocm_accounts, entry) {
		if (account->attached)
			continue;
		if (time_after(jiffies, account->last_heard + ocm_lease()))
			list_move(&account->entry, &expired);
		else
			waiting = true;
	}
	spin_unlock(&ocm_donor_lock);

	list_for_each_entry_safe(account, next, &expired, entry) {
		pr_info("freeing %llu KiB lent to %pISpc: silent for longer than the lease\n",
			account->lent / SZ_1K, &account->addr);
		account_destroy(account);
	}
	if (waiting)
		queue_delayed_work(system_long_wq, &reap_work, REAP_INTERVAL);
}

struct page **ocm_account_take_extent(struct ocm_account *account, u64 id,
				      struct ocm_named_usage *usage, unsigned int *nr_pages)
{
	struct account_extent *extent = xa_erase(&account->extents, id);
	struct page **pages;

	if (!extent)
		return NULL;
	account_extent_revoke(extent);
	pages = extent->pages;
	*nr_pages = extent->nr_pages;
	kfree(extent);
	ocm_account_transfer(account, usage, PFN_PHYS(*nr_pages));
	return pages;
}

void ocm_donor_reset(void)
{
	struct ocm_account *account, *next;
	LIST_HEAD(all);

	cancel_delayed_work_sync(&reap_work);
	ocm_donor_set_lend(0);
	spin_lock(&ocm_donor_lock);
	list_splice_init(&ocm_accounts, &all);
	spin_unlock(&ocm_donor_lock);
	list_for_each_entry_safe(account, next, &all, entry)
		account_destroy(account);
	ocm_parts_reset();
}
