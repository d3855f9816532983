// SPDX-License-Identifier: GPL-2.0-only
/*
 * The entries of this node's catalog. A removed entry leaves a tombstone, so that a node that
 * missed the removal cannot bring it back. The oldest tombstones make room for new ones.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "cluster/named/catalog.h"

#define MAX_ENTRIES	32768
#define MAX_PER_USER	8192
/* Beyond both, for the regions of this node's parts: twice as many as a donor can have. */
#define DONOR_RESERVE	8192
#define MAX_TOMBSTONES	32768

#define GFP_CATALOG	(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct catalog_slot {
	struct hlist_node hashed;
	uuid_t uuid;
	struct ocm_catalog_entry *entry;	/* NULL for a tombstone */
	u64 serial;				/* its index in @entries */
	u64 part_epoch;				/* of this node's part */
	struct list_head buried;		/* in @tombstones */
};

BLOCKING_NOTIFIER_HEAD(ocm_catalog_notifier);

static DEFINE_MUTEX(catalog_lock);
static DEFINE_HASHTABLE(slots, 10);
static DEFINE_XARRAY(entries);
static LIST_HEAD(tombstones);		/* the oldest first */
static unsigned int nr_entries, nr_tombstones;
static u64 last_serial;

static void entry_copy_flag(struct ocm_catalog_entry *entry, const struct ocm_catalog_entry *other,
			    u32 flag)
{
	entry->flags = (entry->flags & ~flag) | (other->flags & flag);
}

void ocm_catalog_merge(struct ocm_catalog_entry *entry, const struct ocm_catalog_entry *other)
{
	if (!(entry->flags & OCM_CATALOG_HAS_AGE))
		entry->created = other->created;
	entry->flags |= other->flags & (OCM_CATALOG_REMOVED | OCM_CATALOG_HAS_AGE);
	if (other->version > entry->version) {
		entry->version = other->version;
		entry->expires = other->expires;
		entry_copy_flag(entry, other, OCM_CATALOG_EXPIRES);
	} else if (other->version == entry->version) {
		/* Time on the wire only ever delays an expiry. */
		entry->expires = min(entry->expires, other->expires);
	}
	if (other->epoch > entry->epoch) {
		entry->epoch = other->epoch;
		entry->nr_donors = other->nr_donors;
		memcpy(entry->donor, other->donor, sizeof(entry->donor));
		entry_copy_flag(entry, other, OCM_CATALOG_OLD_DONORS);
	}
}

static u32 slot_hash(const uuid_t *uuid)
{
	return jhash(uuid, sizeof(*uuid), 0);
}

static struct catalog_slot *slot_find(const uuid_t *uuid)
{
	struct catalog_slot *slot;

	lockdep_assert_held(&catalog_lock);

	hash_for_each_possible(slots, slot, hashed, slot_hash(uuid))
		if (uuid_equal(&slot->uuid, uuid))
			return slot;
	return NULL;
}

/* Passes over entries that could not tell a loss from an unlinking. */
static struct catalog_slot *slot_find_name(const char *name)
{
	struct catalog_slot *slot;
	unsigned long serial;

	xa_for_each(&entries, serial, slot)
		if (!(slot->entry->flags & OCM_CATALOG_OLD_DONORS) &&
		    !strcmp(slot->entry->label.name, name))
			return slot;
	return NULL;
}

static struct catalog_slot *slot_find_after(u64 cursor)
{
	unsigned long serial = cursor + 1;

	return cursor < last_serial ? xa_find(&entries, &serial, ULONG_MAX, XA_PRESENT) : NULL;
}

static struct catalog_slot *slot_create(const uuid_t *uuid)
{
	struct catalog_slot *slot = kzalloc(sizeof(*slot), GFP_CATALOG);

	if (slot) {
		slot->uuid = *uuid;
		INIT_LIST_HEAD(&slot->buried);
		hash_add(slots, &slot->hashed, slot_hash(uuid));
	}
	return slot;
}

static void slot_drop_entry(struct catalog_slot *slot)
{
	if (!slot->entry)
		return;
	xa_erase(&entries, slot->serial);
	nr_entries--;
	kfree(slot->entry);
	slot->entry = NULL;
}

static void slot_destroy(struct catalog_slot *slot)
{
	slot_drop_entry(slot);
	nr_tombstones -= !list_empty(&slot->buried);
	list_del(&slot->buried);
	hash_del(&slot->hashed);
	kfree(slot);
}

static bool catalog_has_room(u32 uid, bool donor)
{
	struct catalog_slot *slot;
	unsigned int count = 0;
	unsigned long serial;

	if (donor || nr_entries < MAX_PER_USER)
		return nr_entries < MAX_ENTRIES + DONOR_RESERVE;
	if (nr_entries >= MAX_ENTRIES)
		return false;
	xa_for_each(&entries, serial, slot)
		count += slot->entry->label.uid == uid;
	return count < MAX_PER_USER;
}

/* Returns the region's slot, which may be a tombstone. */
static struct catalog_slot *slot_find_or_add(const uuid_t *uuid, const struct ocm_label *label,
					     bool donor)
{
	struct catalog_slot *slot = slot_find(uuid);

	if (slot)
		return slot;
	if (!label->name[0] || !label->copies)
		return ERR_PTR(-EINVAL);
	if (!catalog_has_room(label->uid, donor))
		return ERR_PTR(-ENFILE);
	slot = slot_create(uuid);
	if (!slot)
		return ERR_PTR(-ENOMEM);
	slot->serial = ++last_serial;
	slot->entry = kzalloc(sizeof(*slot->entry), GFP_CATALOG);
	nr_entries += !!slot->entry;
	if (!slot->entry || xa_insert(&entries, slot->serial, slot, GFP_CATALOG)) {
		slot_destroy(slot);
		return ERR_PTR(-ENOMEM);
	}
	slot->entry->uuid = *uuid;
	slot->entry->label = *label;
	return slot;
}

static int catalog_remove(const uuid_t *uuid)
{
	struct catalog_slot *slot = slot_find(uuid) ?: slot_create(uuid);

	if (!slot)
		return -ENOMEM;
	slot_drop_entry(slot);
	nr_tombstones += list_empty(&slot->buried);
	list_move_tail(&slot->buried, &tombstones);
	if (nr_tombstones > MAX_TOMBSTONES)
		slot_destroy(list_first_entry(&tombstones, struct catalog_slot, buried));
	return 0;
}

/* Returns 1 if it brings other donors, or another expiry. */
static int catalog_put(const struct ocm_catalog_entry *entry)
{
	struct catalog_slot *slot;
	bool news;

	if (entry->flags & OCM_CATALOG_REMOVED)
		return catalog_remove(&entry->uuid);
	slot = slot_find_or_add(&entry->uuid, &entry->label, entry->flags & OCM_CATALOG_TO_DONOR);
	if (IS_ERR(slot) || !slot->entry)
		return PTR_ERR_OR_ZERO(slot);
	news = entry->epoch > slot->entry->epoch || entry->version > slot->entry->version;
	ocm_catalog_merge(slot->entry, entry);
	return news;
}

static int catalog_read(const struct catalog_slot *slot, struct ocm_catalog_msg *msg)
{
	if (!slot)
		return -ENOENT;
	msg->cursor = slot->serial;
	if (slot->entry)
		msg->entry = *slot->entry;
	else
		msg->entry.flags = OCM_CATALOG_REMOVED;
	return 0;
}

int ocm_catalog_apply(enum ocm_catalog_op op, struct ocm_catalog_msg *msg)
{
	int err;

	mutex_lock(&catalog_lock);
	if (op == OCM_CATALOG_PUT)
		err = catalog_put(&msg->entry);
	else if (op == OCM_CATALOG_FIND)
		err = catalog_read(slot_find_name(msg->entry.label.name), msg);
	else if (op == OCM_CATALOG_NEXT)
		err = catalog_read(slot_find_after(msg->cursor), msg);
	else
		err = catalog_read(slot_find(&msg->entry.uuid), msg);
	mutex_unlock(&catalog_lock);

	if (err > 0)
		blocking_notifier_call_chain(&ocm_catalog_notifier, 0, NULL);
	return min(err, 0);
}

void ocm_catalog_note_epoch(const uuid_t *uuid, const struct ocm_label *label, u64 epoch)
{
	struct catalog_slot *slot;

	mutex_lock(&catalog_lock);
	slot = label ? slot_find_or_add(uuid, label, true) : slot_find(uuid);
	if (!IS_ERR_OR_NULL(slot))
		slot->part_epoch = epoch;
	mutex_unlock(&catalog_lock);
	blocking_notifier_call_chain(&ocm_catalog_notifier, 0, NULL);
}

void ocm_catalog_note_removal(const uuid_t *uuid)
{
	mutex_lock(&catalog_lock);
	catalog_remove(uuid);
	mutex_unlock(&catalog_lock);
}

void ocm_catalog_forget(const uuid_t *uuid)
{
	struct catalog_slot *slot;

	mutex_lock(&catalog_lock);
	slot = slot_find(uuid);
	if (slot && slot->entry)
		slot_destroy(slot);
	mutex_unlock(&catalog_lock);
}

bool ocm_catalog_is_outdated(const uuid_t *uuid)
{
	struct catalog_slot *slot;
	bool outdated;

	mutex_lock(&catalog_lock);
	slot = slot_find(uuid);
	outdated = slot && slot->entry && slot->entry->epoch < slot->part_epoch;
	mutex_unlock(&catalog_lock);
	return outdated;
}

void ocm_catalog_reset(void)
{
	struct catalog_slot *slot, *next;
	unsigned long serial;

	mutex_lock(&catalog_lock);
	xa_for_each(&entries, serial, slot)
		slot_destroy(slot);
	list_for_each_entry_safe(slot, next, &tombstones, buried)
		slot_destroy(slot);
	mutex_unlock(&catalog_lock);
}
