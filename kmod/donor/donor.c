// SPDX-License-Identifier: GPL-2.0-only
/*
 * An account is what one borrower holds here. It goes by a secret name that the
 * borrower chose and forgets when it restarts, so nobody inherits another's
 * memory. Without a session it lasts for the lease.
 */
#include <crypto/algapi.h>
#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "account.h"
#include "cluster/caps.h"
#include "cluster/config.h"
#include "donor.h"
#include "memory.h"

#define REAP_INTERVAL	(HZ / 2)

struct extent {
	struct page **pages;
	unsigned int nr_pages;
	struct ocm_window *window;	/* the grant, while a session has one */
};

struct ocm_account {
	union ocm_addr addr;
	u8 name[OCM_WIRE_ACCOUNT_SIZE];
	struct xarray extents;		/* by id; only its session uses them */

	/* Under donor_lock. */
	struct list_head entry;		/* in order of serial */
	u64 serial;
	u64 lent;
	u64 notices;
	unsigned long last_heard;
	bool attached;
	bool stuck;
};

static DEFINE_SPINLOCK(donor_lock);
static LIST_HEAD(accounts);
static u64 last_serial;
static u64 lend;
static u64 lent;			/* with allocations under way */
static LIST_HEAD(tabs);
static u64 on_tabs;
static bool tabs_stuck;

static void reap(struct work_struct *work);
static DECLARE_DELAYED_WORK(reap_work, reap);

static bool is_at(const union ocm_addr *addr, const struct in6_addr *ip, u16 port)
{
	struct in6_addr other = ocm_addr_ip(addr);

	return ipv6_addr_equal(ip, &other) && (!port || port == ocm_addr_port(addr));
}

static u64 lent_to(const struct in6_addr *ip, u16 port)
{
	struct ocm_account *account;
	struct ocm_tab *tab;
	u64 bytes = 0;

	lockdep_assert_held(&donor_lock);

	list_for_each_entry(account, &accounts, entry)
		if (is_at(&account->addr, ip, port))
			bytes += account->lent;
	list_for_each_entry(tab, &tabs, entry)
		if (is_at(&tab->addr, ip, port))
			bytes += tab->bytes;
	return bytes;
}

static u64 allowance(const struct ocm_account *account)
{
	struct ocm_cap_key peer = { .kind = OCM_CAP_PEER, .peer = ocm_addr_ip(&account->addr) };
	struct ocm_cap_key any = { .kind = OCM_CAP_ANY_PEER };
	u64 limit = ocm_cap_limit(&peer);

	if (limit == OCM_NO_CAP)
		limit = ocm_cap_limit(&any);
	return limit == OCM_NO_CAP ? limit : limit - min(limit, lent_to(&peer.peer, 0));
}

/* All but what is stuck. */
static void totals(struct ocm_donor_status *status)
{
	u64 spare, needed;

	lockdep_assert_held(&donor_lock);

	ocm_memory_balance(&spare, &needed);
	*status = (struct ocm_donor_status){
		.lend = lend,
		.lent = lent,
		.free = min(lend - min(lend, lent), spare),
		.excess = max(lent - min(lend, lent), min(needed, lent)),
	};
}

/* Borrowers give back in proportion to what they hold. */
static u64 excess_of(u64 held, const struct ocm_donor_status *status)
{
	if (!status->excess || !held)
		return 0;
	return max_t(u64, mul_u64_u64_div_u64(status->excess, held, status->lent), 1);
}

static void account_offer(struct ocm_account *account, struct ocm_offer *offer)
{
	struct ocm_donor_status status;

	spin_lock(&donor_lock);
	account->last_heard = jiffies;
	totals(&status);
	offer->lend = status.lend;
	offer->free = status.free;
	offer->allowance = allowance(account);
	offer->excess = excess_of(account->lent, &status);
	offer->notices = account->notices;
	spin_unlock(&donor_lock);
}

static void account_set_stuck(struct ocm_account *account, bool stuck)
{
	spin_lock(&donor_lock);
	account->stuck = stuck;
	spin_unlock(&donor_lock);
}

static int charge(struct ocm_account *account, u64 bytes)
{
	int err = 0;

	spin_lock(&donor_lock);
	if (lent + bytes > lend) {
		err = -ENOMEM;
	} else if (bytes > allowance(account)) {
		err = -EDQUOT;
	} else {
		lent += bytes;
		account->lent += bytes;
	}
	spin_unlock(&donor_lock);
	return err;
}

static void revoke(struct extent *extent)
{
	if (extent->window)
		ocm_window_close(extent->window);
	extent->window = NULL;
}

static void extent_free(struct ocm_account *account, struct extent *extent)
{
	u64 bytes = (u64)extent->nr_pages << PAGE_SHIFT;

	revoke(extent);
	if (extent->pages)
		ocm_memory_free(extent->pages, extent->nr_pages);
	kfree(extent);

	spin_lock(&donor_lock);
	lent -= bytes;
	account->lent -= bytes;
	spin_unlock(&donor_lock);
}

static int account_alloc(struct ocm_account *account, u64 id, u32 length)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct extent *extent;
	int err;

	if (xa_load(&account->extents, id))
		return -EEXIST;
	extent = kzalloc(sizeof(*extent), gfp);
	if (!extent)
		return -ENOMEM;
	err = charge(account, PAGE_ALIGN(length));
	if (err) {
		kfree(extent);
		return err;
	}

	extent->nr_pages = PFN_UP(length);
	extent->pages = ocm_memory_alloc(extent->nr_pages);
	err = extent->pages ? xa_insert(&account->extents, id, extent, gfp) : -ENOMEM;
	if (err)
		extent_free(account, extent);
	return err;
}

static int account_clone(struct ocm_account *account, u64 id, u64 source)
{
	struct extent *from = xa_load(&account->extents, source), *to;
	int err;

	if (!from)
		return -ENOENT;
	err = account_alloc(account, id, PFN_PHYS(from->nr_pages));
	if (err)
		return err;
	to = xa_load(&account->extents, id);
	if (from->window)
		ocm_window_sync(from->window, true);
	ocm_memory_copy(to->pages, from->pages, from->nr_pages);
	if (from->window)
		ocm_window_sync(from->window, false);
	return 0;
}

static const struct ocm_window *account_grant(struct ocm_account *account, u64 id,
					      struct ocm_session *session)
{
	struct extent *extent = xa_load(&account->extents, id);
	struct ocm_window *window;

	if (!extent)
		return ERR_PTR(-ENOENT);
	window = extent->window ?:
		 ocm_session_open_window(session, extent->pages, extent->nr_pages, OCM_WINDOW_WRITE);
	/* Whatever the device's reason, it must not pass for the extent being gone. */
	if (IS_ERR(window))
		return ERR_PTR(-ENOMEM);
	extent->window = window;
	return window;
}

static void account_free(struct ocm_account *account, u64 id)
{
	struct extent *extent = xa_erase(&account->extents, id);

	if (extent)
		extent_free(account, extent);
	else
		ocm_parts_leave(account, id);
	cond_resched();
}

static void account_free_all(struct ocm_account *account)
{
	struct extent *extent;
	unsigned long id;

	xa_for_each(&account->extents, id, extent)
		account_free(account, id);
	ocm_parts_leave_all(account);
}

/* It is no longer listed. */
static void account_destroy(struct ocm_account *account)
{
	account_free_all(account);
	xa_destroy(&account->extents);
	kfree_sensitive(account);
}

static struct ocm_account *account_attach(const union ocm_addr *addr, const u8 *name,
					  bool *resumed)
{
	struct ocm_account *account, *found = NULL, *new;

	new = kzalloc(sizeof(*new), GFP_KERNEL);
	if (!new)
		return ERR_PTR(-ENOMEM);
	new->addr = *addr;
	memcpy(new->name, name, sizeof(new->name));
	xa_init(&new->extents);

	spin_lock(&donor_lock);
	list_for_each_entry(account, &accounts, entry)
		if (!ocm_addr_cmp(&account->addr, addr) &&
		    !crypto_memneq(account->name, name, sizeof(account->name)))
			found = account;
	*resumed = found;
	if (!found) {
		swap(found, new);
		found->serial = ++last_serial;
		list_add_tail(&found->entry, &accounts);
	}
	found->attached = true;
	found->last_heard = jiffies;
	spin_unlock(&donor_lock);

	kfree_sensitive(new);
	return found;
}

static void account_detach(struct ocm_account *account)
{
	bool empty = !ocm_parts_detach(account) && xa_empty(&account->extents);
	struct extent *extent;
	unsigned long id;

	xa_for_each(&account->extents, id, extent) {
		revoke(extent);
		cond_resched();
	}

	spin_lock(&donor_lock);
	account->attached = false;
	if (empty)
		list_del(&account->entry);
	spin_unlock(&donor_lock);

	if (empty)
		account_destroy(account);
	else
		queue_delayed_work(system_long_wq, &reap_work, 0);
}

const struct ocm_donor_ops ocm_donor_ops = {
	.attach = account_attach,
	.detach = account_detach,
	.offer = account_offer,
	.set_stuck = account_set_stuck,
	.alloc = account_alloc,
	.clone = account_clone,
	.grant = account_grant,
	.free = account_free,
	.free_all = account_free_all,
	.part = ocm_parts_serve,
	.grant_view = ocm_parts_grant,
	.patch = ocm_parts_patch,
};

static void reap(struct work_struct *work)
{
	struct ocm_account *account, *next;
	bool waiting = false;
	LIST_HEAD(expired);

	spin_lock(&donor_lock);
	list_for_each_entry_safe(account, next, &accounts, entry) {
		if (account->attached)
			continue;
		if (time_after(jiffies, account->last_heard + ocm_lease()))
			list_move(&account->entry, &expired);
		else
			waiting = true;
	}
	spin_unlock(&donor_lock);

	list_for_each_entry_safe(account, next, &expired, entry) {
		pr_info("freeing %llu KiB lent to %pISpc: silent for longer than the lease\n",
			account->lent / SZ_1K, &account->addr);
		account_destroy(account);
	}
	if (waiting)
		queue_delayed_work(system_long_wq, &reap_work, REAP_INTERVAL);
}

void ocm_tab_open(struct ocm_tab *tab, const union ocm_addr *addr)
{
	tab->addr = *addr;
	spin_lock(&donor_lock);
	list_add(&tab->entry, &tabs);
	spin_unlock(&donor_lock);
}

void ocm_tab_credit(struct ocm_tab *tab, u64 bytes)
{
	spin_lock(&donor_lock);
	tab->bytes -= bytes;
	on_tabs -= bytes;
	lent -= bytes;
	spin_unlock(&donor_lock);
}

void ocm_tab_close(struct ocm_tab *tab)
{
	spin_lock(&donor_lock);
	list_del(&tab->entry);
	spin_unlock(&donor_lock);
}

u64 ocm_tabs_excess(void)
{
	struct ocm_donor_status status;
	u64 excess;

	spin_lock(&donor_lock);
	totals(&status);
	excess = excess_of(on_tabs, &status);
	spin_unlock(&donor_lock);
	return excess;
}

void ocm_tabs_set_stuck(bool stuck)
{
	spin_lock(&donor_lock);
	tabs_stuck = stuck;
	spin_unlock(&donor_lock);
}

struct page **ocm_account_surrender(struct ocm_account *account, u64 id, struct ocm_tab *tab,
				    unsigned int *nr_pages)
{
	struct extent *extent = xa_erase(&account->extents, id);
	struct page **pages;

	if (!extent)
		return NULL;
	revoke(extent);
	pages = extent->pages;
	*nr_pages = extent->nr_pages;
	kfree(extent);

	spin_lock(&donor_lock);
	account->lent -= PFN_PHYS(*nr_pages);
	tab->bytes += PFN_PHYS(*nr_pages);
	on_tabs += PFN_PHYS(*nr_pages);
	spin_unlock(&donor_lock);
	return pages;
}

void ocm_account_notice(struct ocm_account *account)
{
	spin_lock(&donor_lock);
	account->notices++;
	spin_unlock(&donor_lock);
}

bool ocm_account_silent_for(struct ocm_account *account, unsigned long time)
{
	return time_after(jiffies, READ_ONCE(account->last_heard) + time);
}

void ocm_donor_reset(void)
{
	struct ocm_account *account, *next;
	LIST_HEAD(all);

	cancel_delayed_work_sync(&reap_work);
	spin_lock(&donor_lock);
	lend = 0;
	list_splice_init(&accounts, &all);
	spin_unlock(&donor_lock);
	list_for_each_entry_safe(account, next, &all, entry)
		account_destroy(account);
	ocm_parts_reset();
}

void ocm_donor_set_lend(u64 bytes)
{
	spin_lock(&donor_lock);
	lend = bytes;
	tabs_stuck = false;
	spin_unlock(&donor_lock);
}

u64 ocm_donor_try_close(void)
{
	u64 bytes;

	spin_lock(&donor_lock);
	bytes = lent;
	if (!bytes)
		lend = 0;
	spin_unlock(&donor_lock);
	return bytes;
}

static u64 stuck_of(const struct ocm_account *account, const struct ocm_donor_status *status)
{
	return account->attached && account->stuck ? excess_of(account->lent, status) : 0;
}

void ocm_donor_status(struct ocm_donor_status *status)
{
	struct ocm_account *account;

	spin_lock(&donor_lock);
	totals(status);
	list_for_each_entry(account, &accounts, entry)
		status->stuck += stuck_of(account, status);
	if (tabs_stuck)
		status->stuck += excess_of(on_tabs, status);
	spin_unlock(&donor_lock);
}

u64 ocm_donor_lent_to(const struct in6_addr *ip, u16 port)
{
	u64 bytes;

	spin_lock(&donor_lock);
	bytes = lent_to(ip, port);
	spin_unlock(&donor_lock);
	return bytes;
}

bool ocm_borrower_next(u64 serial, struct ocm_borrower_info *info)
{
	struct ocm_donor_status status;
	struct ocm_account *account;
	bool found = false;

	spin_lock(&donor_lock);
	totals(&status);
	list_for_each_entry(account, &accounts, entry) {
		if (account->serial < serial)
			continue;
		*info = (struct ocm_borrower_info){
			.serial = account->serial,
			.addr = account->addr,
			.connected = account->attached,
			.lent = account->lent,
			.excess = excess_of(account->lent, &status),
			.stuck = stuck_of(account, &status),
			.silent = jiffies - account->last_heard,
		};
		found = true;
		break;
	}
	spin_unlock(&donor_lock);
	return found;
}
