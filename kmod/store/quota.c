// SPDX-License-Identifier: GPL-2.0-only
/* Use is added up when a cap asks, so a cap set later counts what is already there. */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/slab.h>

#include "quota.h"

struct ocm_charge {
	struct list_head entry;
	u64 bytes;
	u64 uid;
	unsigned int depth;
	u64 cgroup[];			/* ids, which are not used again */
};

static DEFINE_MUTEX(charges_lock);
static LIST_HEAD(charges);

static bool applies(const struct ocm_charge *charge, const struct ocm_cap_key *key)
{
	unsigned int i;

	if (key->kind == OCM_CAP_USER)
		return charge->uid == key->id;
	for (i = 0; i < charge->depth; i++)
		if (charge->cgroup[i] == key->id)
			return true;
	return false;
}

static u64 used(const struct ocm_cap_key *key)
{
	struct ocm_charge *charge;
	u64 bytes = 0;

	lockdep_assert_held(&charges_lock);

	list_for_each_entry(charge, &charges, entry)
		if (applies(charge, key))
			bytes += charge->bytes;
	return bytes;
}

u64 ocm_quota_used(const struct ocm_cap_key *key)
{
	u64 bytes;

	mutex_lock(&charges_lock);
	bytes = used(key);
	mutex_unlock(&charges_lock);
	return bytes;
}

static bool fits(enum ocm_cap_kind kind, u64 id, u64 bytes)
{
	struct ocm_cap_key key = { .kind = kind, .id = id };
	u64 limit = ocm_cap_limit(&key);

	return limit == OCM_NO_CAP || used(&key) + bytes <= limit;
}

static struct ocm_charge *charge_create(u64 bytes)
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

	charge = kzalloc(struct_size(charge, cgroup, cgroup->level + 1), GFP_KERNEL);
	if (charge) {
		charge->bytes = bytes;
		charge->uid = from_kuid(&init_user_ns, current_euid());
		for (; cgroup; cgroup = cgroup_parent(cgroup))
			charge->cgroup[charge->depth++] = cgroup_id(cgroup);
	}
	css_put(css);
	return charge;
}

struct ocm_charge *ocm_quota_charge(u64 bytes)
{
	struct ocm_charge *charge = charge_create(bytes);
	unsigned int i;
	bool allowed;

	if (!charge)
		return ERR_PTR(-ENOMEM);

	mutex_lock(&charges_lock);
	allowed = fits(OCM_CAP_USER, charge->uid, bytes);
	for (i = 0; allowed && i < charge->depth; i++)
		allowed = fits(OCM_CAP_CGROUP, charge->cgroup[i], bytes);
	if (allowed)
		list_add(&charge->entry, &charges);
	mutex_unlock(&charges_lock);

	if (allowed)
		return charge;
	kfree(charge);
	return ERR_PTR(-EDQUOT);
}

void ocm_quota_uncharge(struct ocm_charge *charge)
{
	mutex_lock(&charges_lock);
	list_del(&charge->entry);
	mutex_unlock(&charges_lock);
	kfree(charge);
}
