// SPDX-License-Identifier: GPL-2.0-only
/*
 * Looks up and unlinks names. There is no directory: a name is in the parts of its region, and
 * once those are lost, in the catalogs. One answer proves that it is taken, but only the answers
 * of all nodes that it is free.
 */
#include <linux/cred.h>

#include "named/catalog.h"
#include "named/internal.h"
#include "named/reconfig.h"

int ocm_name_check(const char *name)
{
	size_t length = strnlen(name, OCM_NAMED_NAME_MAX + 1);

	return !length ? -EINVAL : length > OCM_NAMED_NAME_MAX ? -ENAMETOOLONG : 0;
}

void ocm_named_cred_init(struct ocm_named_cred *cred, const struct ocm_label *label, bool write)
{
	cred->uid = from_kuid(&init_user_ns, current_fsuid());
	cred->gid = in_group_p(make_kgid(&init_user_ns, label->gid)) ?
		     label->gid : from_kgid(&init_user_ns, current_fsgid());
	cred->flags = write ? OCM_PART_WRITE : 0;
	if (!ocm_label_permits(label, cred->uid, cred->gid, cred->flags) &&
	    capable(CAP_DAC_OVERRIDE))
		cred->flags |= OCM_PART_OVERRIDE;
}

/*
 * A label has no room for a time, but the UUID has: no node of any release interprets it. It is
 * of version 8, the custom one, and ends with the time in big-endian order.
 */
#define UUID_VERSION_AT	6
#define UUID_VERSION	8
#define UUID_MTIME_AT	(sizeof(uuid_t) - OCM_NAMED_MTIME_BITS / 8)

void ocm_named_uuid_gen(uuid_t *uuid, u64 mtime_ms)
{
	unsigned int i;

	uuid_gen(uuid);
	uuid->b[UUID_VERSION_AT] = UUID_VERSION << 4 | (uuid->b[UUID_VERSION_AT] & 0xf);
	for (i = sizeof(uuid_t); i > UUID_MTIME_AT; mtime_ms >>= 8)
		uuid->b[--i] = mtime_ms;
}

static u64 named_uuid_mtime(const uuid_t *uuid)
{
	u64 mtime_ms = 0;
	unsigned int i;

	if (uuid->b[UUID_VERSION_AT] >> 4 != UUID_VERSION)
		return 0;
	for (i = UUID_MTIME_AT; i < sizeof(uuid_t); i++)
		mtime_ms = mtime_ms << 8 | uuid->b[i];
	return mtime_ms;
}

void ocm_named_describe(struct ocm_named_info *info, const uuid_t *uuid,
			const struct ocm_label *label, u32 flags)
{
	*info = (struct ocm_named_info){
		.uuid = *uuid,
		.size = label->size,
		.length = ocm_label_length(label),
		.mtime_ms = named_uuid_mtime(uuid),
		.copies = label->copies,
		.uid = label->uid,
		.gid = label->gid,
		.mode = label->mode,
		.persistent = label->persistent,
		.draft = label->drafted && flags & OCM_PART_DRAFT,
	};
	strscpy(info->name, label->name, sizeof(info->name));
	strscpy(info->job, label->job, sizeof(info->job));
}

static int name_ask_peer(struct ocm_query *query, struct ocm_peer *peer, void *unused)
{
	int err = ocm_part_call(peer->node, ocm_peer_request(query, peer, OCM_PART_FIND, 0));

	if (!err)
		peer->uuid = query->msg.uuid;
	return err;
}

static bool name_was_found(struct ocm_query *query)
{
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (peer->answer == OCM_PEER_HAS_PART)
			return true;
	return false;
}

/* Stale parts, and parts that missed an unlinking, still have the name: clean up and retry. */
static struct ocm_query *name_query_region(const uuid_t *uuid)
{
	struct ocm_query *query = ocm_query_region(uuid, false);

	if (IS_ERR(query) ||
	    (query->state.nr_parts && !(query->state.flags & OCM_PART_UNLINKED)))
		return query;
	if (!(query->state.flags & OCM_PART_FROZEN))
		ocm_query_clean_up(query);
	ocm_query_free(query);
	return ERR_PTR(-EAGAIN);
}

static struct ocm_query *name_query_regions(struct ocm_query *names, bool any)
{
	struct ocm_query *found = NULL, *other;
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, names) {
		if (peer->answer != OCM_PEER_HAS_PART ||
		    (found && uuid_equal(&peer->uuid, &found->uuid)))
			continue;
		other = name_query_region(&peer->uuid);
		if (found) {
			ocm_query_free(found);
			ocm_query_free(other);
			return IS_ERR(other) ? other : ERR_PTR(-ENOTUNIQ);
		}
		found = other;
		if (IS_ERR(found) || any)
			break;
	}
	return found;
}

/* Ignore nodes that have been silent for a lease, provided that a quorum has answered. */
bool ocm_query_is_complete(const struct ocm_query *query)
{
	return ocm_query_has_quorum(query) &&
	       ocm_query_absent_for(query, OCM_PEER_REFUSING, ocm_lease());
}

static struct ocm_query *name_lookup(const char *name, bool any, bool urgent)
{
	struct ocm_query *names = ocm_query_create(), *found;
	int err;

	if (IS_ERR(names))
		return names;
	names->urgent = urgent;
	strscpy(names->label.name, name, sizeof(names->label.name));
	err = ocm_query_all(names, name_ask_peer, name_was_found, NULL);
	if (!err && !name_was_found(names))
		err = ocm_query_again(names, name_ask_peer);
	found = err < 0 ? ERR_PTR(err) : name_query_regions(names, any);

	if (!found) {
		err = ocm_catalog_find_lost(names, name);
		if (!err)
			return names;
		found = err == -ENOENT ? NULL : ERR_PTR(err);
	}
	if (!found && ocm_query_is_complete(names)) {
		/* An overloaded donor also refuses connections, but not for long. */
		if (ocm_query_absent_for(names, OCM_PEER_NO_PART, ocm_suspicion()))
			return names;
		found = ERR_PTR(-EAGAIN);
	}
	ocm_query_free(names);
	return found ?: ERR_PTR(-EHOSTUNREACH);
}

struct ocm_query *ocm_name_lookup(const char *name, bool any)
{
	return name_lookup(name, any, false);
}

static int name_try_stat(const char *name, struct ocm_named_info *info)
{
	struct ocm_query *query = name_lookup(name, true, true);
	int err;

	if (IS_ERR(query))
		return PTR_ERR(query);
	err = ocm_name_is_free(query) ? -ENOENT : 0;
	if (!err)
		ocm_named_describe(info, &query->uuid, &query->label, query->state.flags);
	ocm_query_free(query);
	return err;
}

int ocm_named_stat(const char *name, struct ocm_named_info *info)
{
	return ocm_name_check(name) ?: ocm_retry(name_try_stat(name, info), ocm_timeout());
}

int ocm_named_check_nodes(void)
{
	/* No node has this region, so all are asked. */
	struct ocm_query *query = ocm_query_region(&uuid_null, false);
	int err = PTR_ERR_OR_ZERO(query) ?: ocm_query_is_complete(query) ? 0 : -EHOSTUNREACH;

	ocm_query_free(query);
	return err;
}

static int unlink_mark_peer(struct ocm_query *query, struct ocm_peer *peer, u32 uid, u32 flags)
{
	ocm_peer_request(query, peer, OCM_PART_MARK, flags)->uid = uid;
	return ocm_part_retriable(ocm_part_call(peer->node, &query->msg));
}

/* Witnesses first: a part that is marked may be freed at once. */
static int unlink_mark_all(struct ocm_query *query, u32 uid, u32 flags)
{
	struct ocm_peer *peer;
	int err = 0;

	if (query->state.flags & OCM_PART_FROZEN)
		return -EAGAIN;
	if (!query->stable && (query->nr_silent || query->nr_refusing)) {
		/* For a loss, half of the nodes have answered, and every quorum has one of them. */
		if (query->state.nr_parts && !ocm_query_has_quorum(query))
			return -EHOSTUNREACH;
		flags |= OCM_PART_WITNESS;
	}
	ocm_for_each_peer(peer, query)
		if (!err && flags & OCM_PART_WITNESS && ocm_peer_answered(peer) &&
		    !peer->state.nr_held)
			err = unlink_mark_peer(query, peer, uid, flags);
	ocm_for_each_peer(peer, query)
		if (!err && peer->state.nr_held)
			err = unlink_mark_peer(query, peer, uid, flags);
	return err;
}

int ocm_query_unlink(struct ocm_query *query, u32 uid, u32 flags)
{
	int err = unlink_mark_all(query, uid, flags);

	if (!err && query->label.persistent)
		ocm_catalog_remove(query);
	return err;
}

/* Returns the flags with which the caller may unlink the region, or -EACCES. */
static int unlink_permission(const struct ocm_label *label)
{
	if (from_kuid(&init_user_ns, current_fsuid()) == label->uid)
		return 0;
	return capable(CAP_FOWNER) ? OCM_PART_OVERRIDE : -EACCES;
}

/* Takes over @query. */
static int unlink_region(struct ocm_query *query, unsigned long deadline)
{
	u32 uid = from_kuid(&init_user_ns, current_fsuid());
	int flags = unlink_permission(&query->label), err = min(flags, 0);
	uuid_t uuid = query->uuid;

	if (!err && !query->state.nr_parts)
		err = ocm_query_unlink(query, uid, flags);
	while (!err && (query->state.nr_parts || query->state.flags & OCM_PART_FROZEN)) {
		err = ocm_query_unlink(query, uid, flags);
		if (err != -EAGAIN)
			break;
		ocm_query_free(query);
		err = ocm_back_off(deadline);
		query = err ? ERR_PTR(err) : ocm_query_region(&uuid, false);
		err = PTR_ERR_OR_ZERO(query);
	}
	ocm_query_free(query);
	return err;
}

static int name_try_unlink(const char *name, unsigned long deadline)
{
	struct ocm_query *query = ocm_name_lookup(name, true);
	int err;

	if (IS_ERR(query) || ocm_name_is_free(query)) {
		ocm_query_free(query);
		return PTR_ERR_OR_ZERO(query) ?: -ENOENT;
	}
	err = unlink_region(query, deadline);
	ocm_named_quota_recheck();
	return err;
}

int ocm_named_unlink(const char *name)
{
	unsigned long deadline = jiffies + ocm_timeout();

	return ocm_name_check(name) ?: ocm_retry(name_try_unlink(name, deadline), ocm_timeout());
}

static int expiry_set(struct ocm_query *query, u64 expire_ms)
{
	unsigned int noio;
	int err;

	if (ocm_name_is_free(query))
		return -ENOENT;
	if (unlink_permission(&query->label) < 0)
		return -EACCES;
	if (!query->label.persistent)
		return -EINVAL;
	if (!query->state.nr_parts)
		return -EIO;
	if (query->state.flags & OCM_PART_DRAFT)
		return query->label.drafted ? -EINPROGRESS : -EAGAIN;
	if (query->stable || query->state.flags & OCM_PART_FROZEN)
		return ocm_catalog_set_expiry(query, expire_ms);

	/* The freeze may park this node's writeback, so reclaim must not wait for that. */
	noio = memalloc_noio_save();
	err = ocm_reconfig_recover(query, false);
	memalloc_noio_restore(noio);
	return err ?: -EAGAIN;
}

static int name_try_expire(const char *name, u64 expire_ms)
{
	struct ocm_query *query = ocm_name_lookup(name, false);
	int err = PTR_ERR_OR_ZERO(query) ?: expiry_set(query, expire_ms);

	ocm_query_free(query);
	return err;
}

int ocm_named_expire(const char *name, u64 expire_ms)
{
	return ocm_name_check(name) ?: ocm_retry(name_try_expire(name, expire_ms), ocm_timeout());
}
