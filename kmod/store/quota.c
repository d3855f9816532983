// SPDX-License-Identifier: GPL-2.0-only
/* Usage is summed at each check, so a cap that is set later counts what is already there. */
#include <linux/bsearch.h>
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/slab.h>

#include "store/quota.h"

struct ocm_charge {
	struct list_head entry;
	unsigned int users;		/* the creator, and each extent charge */
	u64 bytes;
	u64 spare;			/* of @bytes, those in no extent charge */
	bool grows;			/* as its store is written */
	u64 uid;
	kgid_t gid;
	struct group_info *groups;	/* the supplementary ones, sorted */
	unsigned int depth;
	u64 cgroup[];			/* ids, which are not used again */
};

static DEFINE_MUTEX(charges_lock);
static LIST_HEAD(charges);
static struct ocm_owned *all_owned;

static int charge_compare_gids(const void *a, const void *b)
{
	const kgid_t *x = a, *y = b;

	return gid_gt(*x, *y) - gid_lt(*x, *y);
}

/* groups_search() is not exported. */
static bool charge_in_group(const struct ocm_charge *charge, kgid_t gid)
{
	return gid_eq(charge->gid, gid) ||
	       bsearch(&gid, charge->groups->gid, charge->groups->ngroups, sizeof(gid),
		       charge_compare_gids);
}

bool ocm_charge_applies(const struct ocm_charge *charge, const struct ocm_cap_key *key)
{
	unsigned int i;

	if (key->kind == OCM_CAP_USER)
		return charge->uid == key->id;
	if (key->kind == OCM_CAP_GROUP)
		return charge_in_group(charge, make_kgid(&init_user_ns, key->id));
	for (i = 0; i < charge->depth; i++)
		if (charge->cgroup[i] == key->id)
			return true;
	return false;
}

static u64 quota_sum(const struct ocm_cap_key *key)
{
	struct ocm_charge *charge;
	unsigned int i;
	u64 bytes = 0;

	lockdep_assert_held(&charges_lock);

	for (i = 0; all_owned && i < all_owned->count; i++)
		if (all_owned->item[i].key.kind == key->kind && all_owned->item[i].key.id == key->id)
			bytes += all_owned->item[i].bytes;
	list_for_each_entry(charge, &charges, entry)
		if (ocm_charge_applies(charge, key))
			bytes += charge->bytes;
	return bytes;
}

u64 ocm_quota_used(const struct ocm_cap_key *key)
{
	u64 bytes;

	mutex_lock(&charges_lock);
	bytes = quota_sum(key);
	mutex_unlock(&charges_lock);
	return bytes;
}

void ocm_quota_set_owned(struct ocm_owned *owned)
{
	mutex_lock(&charges_lock);
	swap(all_owned, owned);
	mutex_unlock(&charges_lock);
	kvfree(owned);
}

static bool quota_has_cap(enum ocm_cap_kind kind, u64 id)
{
	return ocm_cap_limit(&(struct ocm_cap_key){ .kind = kind, .id = id }) != OCM_NO_CAP;
}

bool ocm_quota_owner_is_capped(const struct ocm_charge *payer)
{
	const struct group_info *groups = payer ? payer->groups : current_cred()->group_info;
	u64 uid = payer ? payer->uid : from_kuid(&init_user_ns, current_euid());
	kgid_t gid = payer ? payer->gid : current_egid();
	int i;

	for (i = 0; i < groups->ngroups; i++)
		if (quota_has_cap(OCM_CAP_GROUP, from_kgid(&init_user_ns, groups->gid[i])))
			return true;
	return quota_has_cap(OCM_CAP_USER, uid) ||
	       quota_has_cap(OCM_CAP_GROUP, from_kgid(&init_user_ns, gid));
}

bool ocm_quota_capped_may_grow(void)
{
	struct ocm_charge *charge;
	bool any = false;

	mutex_lock(&charges_lock);
	list_for_each_entry(charge, &charges, entry)
		any = any || (charge->grows && ocm_quota_owner_is_capped(charge));
	mutex_unlock(&charges_lock);
	return any;
}

static bool quota_fits(enum ocm_cap_kind kind, u64 id, u64 bytes)
{
	struct ocm_cap_key key = { .kind = kind, .id = id };
	u64 limit = ocm_cap_limit(&key);

	return limit == OCM_NO_CAP || quota_sum(&key) + bytes <= limit;
}

static bool quota_fits_group(kgid_t gid, u64 bytes)
{
	return quota_fits(OCM_CAP_GROUP, from_kgid(&init_user_ns, gid), bytes);
}

static bool charge_may_grow(const struct ocm_charge *charge, u64 bytes)
{
	bool allowed = quota_fits(OCM_CAP_USER, charge->uid, bytes) &&
		       quota_fits_group(charge->gid, bytes);
	unsigned int i;

	for (i = 0; allowed && i < charge->groups->ngroups; i++)
		allowed = quota_fits_group(charge->groups->gid[i], bytes);
	for (i = 0; allowed && i < charge->depth; i++)
		allowed = quota_fits(OCM_CAP_CGROUP, charge->cgroup[i], bytes);
	return allowed;
}

bool ocm_quota_has_room(const struct ocm_charge *charge, u64 bytes)
{
	bool allowed;

	mutex_lock(&charges_lock);
	allowed = charge_may_grow(charge, bytes);
	mutex_unlock(&charges_lock);
	return allowed;
}

/* Grows @charge until it has @spare bytes spare, if the caps allow. */
static bool charge_top_up(struct ocm_charge *charge, u64 spare)
{
	u64 more = spare - min(spare, charge->spare);
	bool allowed = !more || charge_may_grow(charge, more);

	if (allowed) {
		charge->bytes += more;
		charge->spare += more;
	}
	return allowed;
}

static void charge_free(struct ocm_charge *charge)
{
	put_group_info(charge->groups);
	kfree(charge);
}

static void charge_put(struct ocm_charge *charge, u64 bytes)
{
	lockdep_assert_held(&charges_lock);

	charge->bytes -= bytes;
	if (--charge->users)
		return;
	list_del(&charge->entry);
	charge_free(charge);
}

static struct ocm_charge *charge_create(void)
{
	struct cgroup_subsys_state *css;
	struct ocm_charge *charge;
	struct cgroup *cgroup;

	/* Ask again if the task moved, and its old cgroup died, just now. */
	rcu_read_lock();
	do {
		cgroup = task_dfl_cgroup(current);
		css = &cgroup->self;
	} while (!css_tryget(css));
	rcu_read_unlock();

	charge = kzalloc(struct_size(charge, cgroup, cgroup->level + 1), GFP_KERNEL_ACCOUNT);
	if (charge) {
		charge->users = 1;
		charge->uid = from_kuid(&init_user_ns, current_euid());
		charge->gid = current_egid();
		charge->groups = get_current_groups();
		for (; cgroup; cgroup = cgroup_parent(cgroup))
			charge->cgroup[charge->depth++] = cgroup_id(cgroup);
	}
	css_put(css);
	return charge;
}

static struct ocm_charge *charge_create_like(const struct ocm_charge *payer)
{
	struct ocm_charge *charge;

	charge = kzalloc(struct_size(charge, cgroup, payer->depth), GFP_KERNEL_ACCOUNT);
	if (charge) {
		charge->users = 1;
		charge->uid = payer->uid;
		charge->gid = payer->gid;
		charge->groups = get_group_info(payer->groups);
		charge->depth = payer->depth;
		memcpy(charge->cgroup, payer->cgroup, flex_array_size(payer, cgroup, payer->depth));
	}
	return charge;
}

static struct ocm_charge *quota_charge(const struct ocm_charge *payer, u64 bytes, bool grows)
{
	struct ocm_charge *charge = payer ? charge_create_like(payer) : charge_create();
	bool allowed;

	if (!charge)
		return ERR_PTR(-ENOMEM);

	charge->grows = grows;
	mutex_lock(&charges_lock);
	allowed = charge_top_up(charge, bytes);
	if (allowed)
		list_add(&charge->entry, &charges);
	mutex_unlock(&charges_lock);

	if (allowed)
		return charge;
	charge_free(charge);
	return ERR_PTR(-EDQUOT);
}

struct ocm_charge *ocm_quota_charge(const struct ocm_charge *payer, u64 bytes)
{
	return quota_charge(payer, bytes, false);
}

struct ocm_charge *ocm_quota_charge_thin(void)
{
	return quota_charge(NULL, 0, true);
}

void ocm_quota_uncharge(struct ocm_charge *charge)
{
	mutex_lock(&charges_lock);
	charge_put(charge, charge->spare);
	mutex_unlock(&charges_lock);
}

struct ocm_extent_charge *ocm_extent_charge_create(struct ocm_charge *charge, u64 bytes)
{
	struct ocm_extent_charge *extent_charge = kmalloc(sizeof(*extent_charge), GFP_KERNEL);
	bool allowed;

	if (!extent_charge)
		return ERR_PTR(-ENOMEM);
	*extent_charge = (struct ocm_extent_charge){ .charge = charge, .bytes = bytes };
	refcount_set(&extent_charge->ref, 1);

	mutex_lock(&charges_lock);
	allowed = charge_top_up(charge, bytes);
	if (allowed) {
		charge->spare -= bytes;
		charge->users++;
	}
	mutex_unlock(&charges_lock);

	if (allowed)
		return extent_charge;
	kfree(extent_charge);
	return ERR_PTR(-EDQUOT);
}

void ocm_extent_charge_put(struct ocm_extent_charge *extent_charge)
{
	if (!extent_charge || !refcount_dec_and_mutex_lock(&extent_charge->ref, &charges_lock))
		return;
	charge_put(extent_charge->charge, extent_charge->bytes);
	mutex_unlock(&charges_lock);
	kfree(extent_charge);
}
