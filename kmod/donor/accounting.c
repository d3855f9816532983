// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts the bytes that this node lends; &struct ocm_donor_status defines the totals. All of
 * "lent" is charged to accounts or to the parts of named regions. ocm_donor_lock protects it all.
 */
#include <linux/math64.h>

#include "cluster/caps.h"
#include "donor/accounting.h"
#include "donor/donor.h"
#include "donor/memory.h"

DEFINE_SPINLOCK(ocm_donor_lock);
LIST_HEAD(ocm_accounts);
static u64 lend;
static u64 lent;			/* with allocations under way */
static LIST_HEAD(named_usages);
static u64 named_lent;			/* of lent, what parts hold */
static bool named_stuck;

static bool donor_addr_matches(const union ocm_addr *addr, const struct in6_addr *ip, u16 port)
{
	struct in6_addr other = ocm_addr_ip(addr);

	return ipv6_addr_equal(ip, &other) && (!port || port == ocm_addr_port(addr));
}

static u64 donor_lent_to(const struct in6_addr *ip, u16 port)
{
	struct ocm_account *account;
	struct ocm_named_usage *usage;
	u64 bytes = 0;

	lockdep_assert_held(&ocm_donor_lock);

	list_for_each_entry(account, &ocm_accounts, entry)
		if (donor_addr_matches(&account->addr, ip, port))
			bytes += account->lent;
	list_for_each_entry(usage, &named_usages, entry)
		if (donor_addr_matches(&usage->addr, ip, port))
			bytes += usage->bytes;
	return bytes;
}

static u64 account_allowance(const struct ocm_account *account)
{
	struct ocm_cap_key peer = { .kind = OCM_CAP_PEER, .peer = ocm_addr_ip(&account->addr) };
	struct ocm_cap_key any = { .kind = OCM_CAP_ANY_PEER };
	u64 limit = ocm_cap_limit(&peer);

	if (limit == OCM_NO_CAP)
		limit = ocm_cap_limit(&any);
	return limit == OCM_NO_CAP ? limit : limit - min(limit, donor_lent_to(&peer.peer, 0));
}

/* Fills in @status, but leaves status->stuck at 0. */
static void donor_totals(struct ocm_donor_status *status)
{
	u64 spare, needed;

	lockdep_assert_held(&ocm_donor_lock);

	ocm_memory_balance(&spare, &needed);
	*status = (struct ocm_donor_status){
		.lend = lend,
		.lent = lent,
		.free = min(lend - min(lend, lent), spare),
		.excess = max(lent - min(lend, lent), min(needed, lent)),
	};
}

/* Borrowers give back in proportion to what they hold. */
static u64 donor_excess_share(u64 held, const struct ocm_donor_status *status)
{
	if (!status->excess || !held)
		return 0;
	return max_t(u64, mul_u64_u64_div_u64(status->excess, held, status->lent), 1);
}

void ocm_account_offer(struct ocm_account *account, struct ocm_offer *offer)
{
	struct ocm_donor_status status;

	spin_lock(&ocm_donor_lock);
	account->last_heard = jiffies;
	donor_totals(&status);
	offer->lend = status.lend;
	offer->free = min(status.free, ocm_pd_key_room(account->pd));
	offer->allowance = account_allowance(account);
	offer->excess = donor_excess_share(account->lent, &status);
	offer->notices = account->notices;
	spin_unlock(&ocm_donor_lock);
}

void ocm_account_set_stuck(struct ocm_account *account, bool stuck)
{
	spin_lock(&ocm_donor_lock);
	account->stuck = stuck;
	spin_unlock(&ocm_donor_lock);
}

int ocm_account_charge(struct ocm_account *account, u64 bytes)
{
	int err = 0;

	spin_lock(&ocm_donor_lock);
	if (lent + bytes > lend) {
		err = -ENOMEM;
	} else if (bytes > account_allowance(account)) {
		err = -EDQUOT;
	} else {
		lent += bytes;
		account->lent += bytes;
	}
	spin_unlock(&ocm_donor_lock);
	return err;
}

void ocm_account_credit(struct ocm_account *account, u64 bytes)
{
	spin_lock(&ocm_donor_lock);
	lent -= bytes;
	account->lent -= bytes;
	spin_unlock(&ocm_donor_lock);
}

void ocm_account_transfer(struct ocm_account *account, struct ocm_named_usage *usage, u64 bytes)
{
	spin_lock(&ocm_donor_lock);
	account->lent -= bytes;
	usage->bytes += bytes;
	named_lent += bytes;
	spin_unlock(&ocm_donor_lock);
}

void ocm_named_usage_open(struct ocm_named_usage *usage, const union ocm_addr *addr)
{
	usage->addr = *addr;
	spin_lock(&ocm_donor_lock);
	list_add(&usage->entry, &named_usages);
	spin_unlock(&ocm_donor_lock);
}

void ocm_named_usage_credit(struct ocm_named_usage *usage, u64 bytes)
{
	spin_lock(&ocm_donor_lock);
	usage->bytes -= bytes;
	named_lent -= bytes;
	lent -= bytes;
	spin_unlock(&ocm_donor_lock);
}

void ocm_named_usage_close(struct ocm_named_usage *usage)
{
	spin_lock(&ocm_donor_lock);
	list_del(&usage->entry);
	spin_unlock(&ocm_donor_lock);
}

u64 ocm_named_usage_excess(void)
{
	struct ocm_donor_status status;
	u64 excess;

	spin_lock(&ocm_donor_lock);
	donor_totals(&status);
	excess = donor_excess_share(named_lent, &status);
	spin_unlock(&ocm_donor_lock);
	return excess;
}

void ocm_named_usage_set_stuck(bool stuck)
{
	spin_lock(&ocm_donor_lock);
	named_stuck = stuck;
	spin_unlock(&ocm_donor_lock);
}

void ocm_account_notice(struct ocm_account *account)
{
	spin_lock(&ocm_donor_lock);
	account->notices++;
	spin_unlock(&ocm_donor_lock);
}

bool ocm_account_silent_for(struct ocm_account *account, unsigned long time)
{
	return time_after(jiffies, READ_ONCE(account->last_heard) + time);
}

void ocm_donor_set_lend(u64 bytes)
{
	spin_lock(&ocm_donor_lock);
	lend = bytes;
	named_stuck = false;
	spin_unlock(&ocm_donor_lock);
}

u64 ocm_donor_try_close(void)
{
	u64 bytes;

	spin_lock(&ocm_donor_lock);
	bytes = lent;
	if (!bytes)
		lend = 0;
	spin_unlock(&ocm_donor_lock);
	return bytes;
}

static u64 account_stuck_bytes(const struct ocm_account *account,
			       const struct ocm_donor_status *status)
{
	return account->attached && account->stuck ? donor_excess_share(account->lent, status) : 0;
}

void ocm_donor_status(struct ocm_donor_status *status)
{
	struct ocm_account *account;

	spin_lock(&ocm_donor_lock);
	donor_totals(status);
	list_for_each_entry(account, &ocm_accounts, entry)
		status->stuck += account_stuck_bytes(account, status);
	if (named_stuck)
		status->stuck += donor_excess_share(named_lent, status);
	spin_unlock(&ocm_donor_lock);
}

u64 ocm_donor_lent_to(const struct in6_addr *ip, u16 port)
{
	u64 bytes;

	spin_lock(&ocm_donor_lock);
	bytes = donor_lent_to(ip, port);
	spin_unlock(&ocm_donor_lock);
	return bytes;
}

bool ocm_borrower_next(u64 serial, struct ocm_borrower_info *info)
{
	struct ocm_donor_status status;
	struct ocm_account *account;
	bool found = false;

	spin_lock(&ocm_donor_lock);
	donor_totals(&status);
	list_for_each_entry(account, &ocm_accounts, entry) {
		if (account->serial < serial)
			continue;
		*info = (struct ocm_borrower_info){
			.serial = account->serial,
			.addr = account->addr,
			.connected = account->attached,
			.lent = account->lent,
			.excess = donor_excess_share(account->lent, &status),
			.stuck = account_stuck_bytes(account, &status),
			.silent = jiffies - account->last_heard,
		};
		found = true;
		break;
	}
	spin_unlock(&ocm_donor_lock);
	return found;
}
