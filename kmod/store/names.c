// SPDX-License-Identifier: GPL-2.0-only
/*
 * There is no directory: a name is in the parts of its region. One answer proves that it
 * is taken, and only the answers of all nodes that it is free.
 */
#include <linux/cred.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "share_internal.h"

#define MAX_LISTED	SZ_256K

int ocm_name_check(const char *name)
{
	size_t length = strnlen(name, OCM_SHARE_NAME_MAX + 1);

	return !length ? -EINVAL : length > OCM_SHARE_NAME_MAX ? -ENAMETOOLONG : 0;
}

void ocm_asker_init(struct ocm_asker *asker, const struct ocm_label *label, bool write)
{
	asker->uid = from_kuid(&init_user_ns, current_fsuid());
	asker->gid = in_group_p(make_kgid(&init_user_ns, label->gid)) ?
		     label->gid : from_kgid(&init_user_ns, current_fsgid());
	asker->flags = write ? OCM_PART_WRITE : 0;
	if (!ocm_label_permits(label, asker->uid, asker->gid, asker->flags) &&
	    capable(CAP_DAC_OVERRIDE))
		asker->flags |= OCM_PART_OVERRIDE;
}

void ocm_share_describe(struct ocm_share_info *info, const uuid_t *uuid,
			const struct ocm_label *label, u32 flags)
{
	*info = (struct ocm_share_info){
		.uuid = *uuid,
		.size = label->size,
		.length = ocm_label_length(label),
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

static int ask_name(struct ocm_census *census, struct ocm_site *site, void *unused)
{
	int err = ocm_part_call(site->node, ocm_site_request(census, site, OCM_PART_FIND, 0));

	if (!err)
		site->uuid = census->msg.uuid;
	return err;
}

static bool name_seen(struct ocm_census *census)
{
	struct ocm_site *site;

	ocm_for_each_site(site, census)
		if (site->answer == OCM_HAS_PART)
			return true;
	return false;
}

/* Remains of a region may have its name still. Those are cleared away, for another try. */
static struct ocm_census *examine(const uuid_t *uuid)
{
	struct ocm_census *census = ocm_census_region(uuid, false);

	if (IS_ERR(census) ||
	    (census->state.nr_parts && !(census->state.flags & OCM_PART_UNLINKED)))
		return census;
	if (!(census->state.flags & OCM_PART_FROZEN))
		ocm_census_tidy(census);
	ocm_census_free(census);
	return ERR_PTR(-EAGAIN);
}

static struct ocm_census *examine_all(struct ocm_census *names, bool any)
{
	struct ocm_census *found = NULL, *other;
	struct ocm_site *site;

	ocm_for_each_site(site, names) {
		if (site->answer != OCM_HAS_PART || (found && uuid_equal(&site->uuid, &found->uuid)))
			continue;
		other = examine(&site->uuid);
		if (found) {
			ocm_census_free(found);
			ocm_census_free(other);
			return IS_ERR(other) ? other : ERR_PTR(-ENOTUNIQ);
		}
		found = other;
		if (IS_ERR(found) || any)
			break;
	}
	return found;
}

struct ocm_census *ocm_name_find(const char *name, bool any)
{
	struct ocm_census *names = ocm_census_create(), *found;
	int err;

	if (IS_ERR(names))
		return names;
	strscpy(names->label.name, name, sizeof(names->label.name));
	err = ocm_census_canvass(names, ask_name, name_seen, NULL);
	if (!err && !name_seen(names))
		err = ocm_census_recount(names, ask_name);
	found = err < 0 ? ERR_PTR(err) : examine_all(names, any);

	/* A node that is silent for a lease has lost its say, if most others agree by answering. */
	if (!found && ocm_census_has_quorum(names) &&
	    ocm_census_absent_for(names, OCM_REFUSING, ocm_lease())) {
		/* A donor that is overrun refuses too, but not for long. */
		if (ocm_census_absent_for(names, OCM_HAS_NOTHING, ocm_suspicion()))
			return names;
		found = ERR_PTR(-EAGAIN);
	}
	ocm_census_free(names);
	return found ?: ERR_PTR(-EHOSTUNREACH);
}

static int mark(struct ocm_census *census, struct ocm_site *site, u32 uid, u32 flags)
{
	ocm_site_request(census, site, OCM_PART_MARK, flags)->uid = uid;
	return ocm_part_retriable(ocm_part_call(site->node, &census->msg));
}

/* Witnesses first: a part that is told may be gone at once. */
static int mark_unlinked(struct ocm_census *census, u32 uid, u32 flags)
{
	struct ocm_site *site;
	int err = 0;

	if (census->state.flags & OCM_PART_FROZEN)
		return -EAGAIN;
	if (!census->settled && (census->nr_silent || census->nr_refusing)) {
		if (!ocm_census_has_quorum(census))
			return -EHOSTUNREACH;
		flags |= OCM_PART_WITNESS;
	}
	ocm_for_each_site(site, census)
		if (!err && flags & OCM_PART_WITNESS && ocm_site_answered(site) && !site->state.nr_held)
			err = mark(census, site, uid, flags);
	ocm_for_each_site(site, census)
		if (!err && site->state.nr_held)
			err = mark(census, site, uid, flags);
	return err;
}

/* Takes over @census. */
static int unlink_region(struct ocm_census *census, unsigned long deadline)
{
	u32 uid = from_kuid(&init_user_ns, current_fsuid()), flags = 0;
	uuid_t uuid = census->uuid;
	int err = 0;

	if (uid != census->label.uid) {
		flags = OCM_PART_OVERRIDE;
		err = capable(CAP_FOWNER) ? 0 : -EACCES;
	}
	while (!err && (census->state.nr_parts || census->state.flags & OCM_PART_FROZEN)) {
		err = mark_unlinked(census, uid, flags);
		if (err != -EAGAIN)
			break;
		ocm_census_free(census);
		err = ocm_back_off(deadline);
		census = err ? ERR_PTR(err) : ocm_census_region(&uuid, false);
		err = PTR_ERR_OR_ZERO(census);
	}
	ocm_census_free(census);
	return err;
}

int ocm_share_unlink(const char *name)
{
	unsigned long deadline = jiffies + ocm_timeout();
	int err = ocm_name_check(name);
	struct ocm_census *census;

	while (!err) {
		census = ocm_name_find(name, true);
		if (census == ERR_PTR(-EAGAIN)) {
			err = ocm_back_off(deadline);
		} else if (IS_ERR(census) || !census->state.nr_parts) {
			ocm_census_free(census);
			err = PTR_ERR_OR_ZERO(census) ?: -ENOENT;
		} else {
			err = unlink_region(census, deadline);
			ocm_ledger_kick();
			break;
		}
	}
	return err;
}

struct sighting {
	struct ocm_share_info info;
	bool holds;
	bool unlinked;
};

struct listing {
	struct sighting *seen;
	unsigned int count;
	unsigned int room;
};

static struct sighting *sighting_of(struct listing *list, const struct ocm_part_msg *msg)
{
	struct sighting *seen;

	for (seen = list->seen; seen < list->seen + list->count; seen++)
		if (uuid_equal(&seen->info.uuid, &msg->uuid))
			return seen;

	if (list->count == list->room) {
		if (list->room == MAX_LISTED)
			return NULL;
		seen = kvcalloc(2 * list->room ?: 16, sizeof(*seen), GFP_KERNEL_ACCOUNT);
		if (!seen)
			return NULL;
		if (list->count)
			memcpy(seen, list->seen, list->count * sizeof(*seen));
		kvfree(list->seen);
		list->seen = seen;
		list->room = 2 * list->room ?: 16;
	}
	return &list->seen[list->count++];
}

static int ask_all(struct ocm_census *census, struct ocm_site *site, void *list)
{
	struct ocm_part_msg *msg;
	struct sighting *seen;
	u64 cursor = 0;
	int err;

	for (;;) {
		msg = ocm_site_request(census, site, OCM_PART_NEXT, 0);
		msg->value = cursor;
		err = ocm_part_call(site->node, msg);
		if (err || msg->value <= cursor)
			return err;
		cursor = msg->value;

		seen = sighting_of(list, msg);
		if (!seen)
			return -ENOMEM;
		if (!seen->holds)
			ocm_share_describe(&seen->info, &msg->uuid, &msg->label, msg->state.flags);
		seen->holds |= msg->state.nr_held && !(msg->state.flags & OCM_PART_NEW);
		seen->unlinked |= !!(msg->state.flags & OCM_PART_UNLINKED);
	}
}

static int by_name(const void *a, const void *b)
{
	const struct ocm_share_info *x = a, *y = b;

	return strcmp(x->name, y->name);
}

int ocm_share_list(struct ocm_share_info **infos, unsigned int *silent)
{
	struct ocm_census *census = ocm_census_create();
	struct listing list = {};
	unsigned int i;
	int result;

	if (IS_ERR(census))
		return PTR_ERR(census);
	result = ocm_census_canvass(census, ask_all, NULL, &list);
	*silent = census->nr_silent;
	ocm_census_free(census);

	*infos = result ? NULL : kvmalloc_array(list.count, sizeof(**infos), GFP_KERNEL_ACCOUNT);
	if (*infos) {
		for (i = 0; i < list.count; i++)
			if (list.seen[i].holds && !list.seen[i].unlinked)
				(*infos)[result++] = list.seen[i].info;
		sort(*infos, result, sizeof(**infos), by_name, NULL);
	}
	kvfree(list.seen);
	return *infos ? result : result ?: -ENOMEM;
}
