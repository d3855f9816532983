// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/oncilla_netlink.h>
#include <linux/slab.h>

#include "cluster/caps.h"

struct cap {
	struct hlist_node entry;
	struct ocm_cap_key key;
	u64 limit;
};

static DEFINE_SPINLOCK(caps_lock);
static DEFINE_HASHTABLE(caps, 8);
static unsigned int nr_caps;

static u32 cap_hash(const struct ocm_cap_key *key)
{
	return jhash(key, sizeof(*key), 0);
}

static struct cap *cap_find(const struct ocm_cap_key *key)
{
	struct cap *cap;

	lockdep_assert_held(&caps_lock);

	hash_for_each_possible(caps, cap, entry, cap_hash(key))
		if (!memcmp(&cap->key, key, sizeof(*key)))
			return cap;
	return NULL;
}

int ocm_cap_set(const struct ocm_cap_key *key, u64 limit)
{
	struct cap *old, *new = NULL;

	if (limit != OCM_NO_CAP) {
		new = kmalloc(sizeof(*new), GFP_KERNEL);
		if (!new)
			return -ENOMEM;
		new->key = *key;
		new->limit = limit;
	}

	spin_lock(&caps_lock);
	old = cap_find(key);
	if (new && !old && nr_caps == OCM_MAX_CAPS) {
		spin_unlock(&caps_lock);
		kfree(new);
		return -ENOSPC;
	}
	if (old) {
		hash_del(&old->entry);
		WRITE_ONCE(nr_caps, nr_caps - 1);
	}
	if (new) {
		hash_add(caps, &new->entry, cap_hash(key));
		WRITE_ONCE(nr_caps, nr_caps + 1);
	}
	spin_unlock(&caps_lock);
	kfree(old);
	return 0;
}

u64 ocm_cap_limit(const struct ocm_cap_key *key)
{
	struct cap *cap;
	u64 limit;

	spin_lock(&caps_lock);
	cap = cap_find(key);
	limit = cap ? cap->limit : OCM_NO_CAP;
	spin_unlock(&caps_lock);
	return limit;
}

bool ocm_caps_any(void)
{
	return READ_ONCE(nr_caps);
}

bool ocm_cap_at(unsigned int index, struct ocm_cap_key *key, u64 *limit)
{
	unsigned int bucket;
	bool found = false;
	struct cap *cap;

	spin_lock(&caps_lock);
	hash_for_each(caps, bucket, cap, entry) {
		if (index--)
			continue;
		*key = cap->key;
		*limit = cap->limit;
		found = true;
		break;
	}
	spin_unlock(&caps_lock);
	return found;
}

void ocm_caps_exit(void)
{
	struct hlist_node *next;
	unsigned int bucket;
	struct cap *cap;

	hash_for_each_safe(caps, bucket, next, cap, entry)
		kfree(cap);
}
