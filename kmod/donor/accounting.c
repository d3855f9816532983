// SPDX-License-Identifier: GPL-2.0-only
/* How much this node lends, to whom, and how much it wants back. */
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
static u64 named_lent;
static bool named_stuck;

static bool is_at(const union ocm_addr *addr, const struct in6_addr *ip, u16 port)
{
	struct in6_addr other = ocm_addr_ip(addr);

	return ipv6_addr_equal(ip, &other) && (!port || port == ocm_addr_port(addr));
}

static u64 lent_to(const struct in6_addr *ip, u16 port)
{
	struct ocm_account *account;
	struct ocm_named_usage *usage;
	u64 bytes = 0;

	lockdep_assert_held(&ocm_donor_lock);

	list_for_each_entry(account, &ocm_accounts, entry)
		if (is_at(&account->addr, ip, port))
			bytes += account->lent;
	list_for_each_entry(usage, &named_usages, entry)
		if (is_at(&usage->addr, ip, port))
			bytes += usage->bytes;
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
static u64 excess_of(u64 held, const struct ocm_donor_status *status)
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
	totals(&status);
	offer->lend = status.lend;
	offer->free = status.free;
	offer->allowance = allowance(account);
	offer->excess = excess_of(account->lent, &status);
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
	} else if (bytes > allowance(account)) {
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
	totals(&status);
	excess = excess_of(named_lent, &status);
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

static u64 stuck_of(const struct ocm_account *account, const struct ocm_donor_status *status)
{
	return account->attached && account->stuck ? excess_of(account->lent, status) : 0;
}

void ocm_donor_status(struct ocm_donor_status *status)
{
	struct ocm_account *account;

	spin_lock(&ocm_donor_lock);
	totals(status);
	list_for_each_entry(account, &ocm_accounts, entry)
		status->stuck += stuck_of(account, status);
	if (named_stuck)
		status->stuck += excess_of(named_lent, status);
	spin_unlock(&ocm_donor_lock);
}

u64 ocm_donor_lent_to(const struct in6_addr *ip, u16 port)
{
	u64 bytes;

	spin_lock(&ocm_donor_lock);
	bytes = lent_to(ip, port);
	spin_unlock(&ocm_donor_lock);
	return bytes;
}

bool ocm_borrower_next(u64 serial, struct ocm_borrower_info *info)
{
	struct ocm_donor_status status;
	struct ocm_account *account;
	bool found = false;

	spin_lock(&ocm_donor_lock);
	totals(&status);
	list_for_each_entry(account, &ocm_accounts, entry) {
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
	spin_unlock(&ocm_donor_lock);
	return found;
}
