// SPDX-License-Identifier: GPL-2.0-only
/* Opening and creating named regions. */
#include <linux/cred.h>
#include <linux/slab.h>

#include "change.h"
#include "share_internal.h"

/* Long enough for another node's close to have reached the donors. */
#define GRACE	(2 * HZ)

static_assert(OCM_SHARE_NAME_MAX + 1 == OCM_WIRE_NAME_SIZE);
static_assert(OCM_SHARE_JOB_SIZE == OCM_WIRE_JOB_SIZE);
static_assert(OCM_MAX_COPIES == OCM_WIRE_MAX_COPIES);
static_assert(OCM_MAX_LENGTH == OCM_WIRE_MAX_SIZE);

/* Puts @member on one of the share's lists, or frees it. */
static int admit(struct ocm_share *share, struct ocm_member *member, const struct ocm_asker *asker)
{
	struct ocm_asker node = *asker;
	int err = 0;

	/* The donors let this node write already, for somebody else. */
	if (READ_ONCE(share->nr_writers) && !member->write)
		node.flags = OCM_PART_WRITE | OCM_PART_OVERRIDE;
	if (share->lost)
		err = -EIO;
	else if (!share->open || (member->write && !share->writable))
		err = ocm_share_sync(share, &node);
	err = err ?: ocm_members_enrol(share, member);

	spin_lock(&ocm_shares_lock);
	if (!err && list_empty(&share->entry))
		err = -EAGAIN;
	if (!err) {
		share->nr_writers += member->write;
		list_add_tail(&member->entry, &share->members);
	} else if (member->id) {
		list_add_tail(&member->entry, &share->closed);
	} else {
		kfree(member);
	}
	spin_unlock(&ocm_shares_lock);

	/* To reopen the gate, or for what happened while we held the lock. */
	ocm_share_kick(share);
	return err == -ESTALE ? -EAGAIN : err;
}

static struct ocm_member *member_create(struct ocm_share *share, const struct ocm_asker *asker)
{
	struct ocm_member *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	unsigned int flags;
	int err;

	if (!member)
		return ERR_PTR(-ENOMEM);
	member->share = share;
	member->write = asker->flags & OCM_PART_WRITE;
	if (mutex_lock_killable(&share->lock)) {
		kfree(member);
		return ERR_PTR(-EINTR);
	}
	/* Writeback may be waiting for the gate. */
	flags = memalloc_noio_save();
	err = admit(share, member, asker);
	memalloc_noio_restore(flags);
	mutex_unlock(&share->lock);
	if (err)
		return ERR_PTR(err);
	ocm_share_get(share);
	return member;
}

static struct ocm_member *attach(const struct ocm_census *census, const struct ocm_asker *asker)
{
	struct ocm_share *share = ocm_share_obtain(census);
	struct ocm_member *member;

	if (IS_ERR(share))
		return ERR_CAST(share);
	member = member_create(share, asker);
	ocm_share_put(share);
	return member;
}

static struct ocm_asker insider(bool write)
{
	return (struct ocm_asker){ .flags = OCM_PART_OVERRIDE | (write ? OCM_PART_WRITE : 0) };
}

struct ocm_member *ocm_member_clone(struct ocm_member *member)
{
	unsigned long deadline = jiffies + ocm_timeout();
	struct ocm_asker asker = insider(member->write);
	struct ocm_member *clone;
	int err;

	do {
		clone = member_create(member->share, &asker);
		if (clone != ERR_PTR(-EAGAIN) && clone != ERR_PTR(-EHOSTUNREACH))
			return clone;
		err = ocm_back_off(deadline);
	} while (!err);
	return ERR_PTR(err);
}

static int publish(struct ocm_share *share)
{
	struct ocm_seat *seat;
	int err;

	if (mutex_lock_killable(&share->lock))
		return -EINTR;
	err = share->lost ? -EIO : share->open ? 0 : -EAGAIN;
	list_for_each_entry(seat, &share->seats, entry) {
		ocm_seat_request(share, seat, OCM_PART_MARK, OCM_PART_PUBLISH);
		err = err ?: ocm_seat_call(share, seat);
	}
	mutex_unlock(&share->lock);
	return err;
}

int ocm_share_commit(struct ocm_share *share)
{
	unsigned long deadline = jiffies + ocm_timeout();
	int err;

	do
		err = publish(share);
	while (err == -EAGAIN && !(err = ocm_back_off(deadline)));
	if (!err)
		WRITE_ONCE(share->info.draft, false);
	return err;
}

static void make_label(struct ocm_label *label, const struct ocm_share_params *params)
{
	*label = (struct ocm_label){
		.size = params->size,
		.creator = ocm_self,
		.uid = from_kuid(&init_user_ns, current_fsuid()),
		.gid = from_kgid(&init_user_ns, current_fsgid()),
		.mode = params->mode & 0777,
		.copies = params->copies ?: READ_ONCE(ocm_settings.copies),
		.persistent = params->flags & OCM_SHARE_PERSISTENT,
		.drafted = params->flags & OCM_SHARE_DRAFT,
	};
	strscpy(label->name, params->name, sizeof(label->name));
	strscpy(label->job, params->job ?: "", sizeof(label->job));
}

/* The claims of @census keep the new region alive until we have joined it. */
static struct ocm_member *attach_new(struct ocm_census *census, bool write)
{
	unsigned long deadline = jiffies + ocm_timeout();
	struct ocm_asker asker = insider(write);
	struct ocm_member *member;
	int err;

	while ((member = attach(census, &asker)) == ERR_PTR(-EAGAIN)) {
		err = ocm_back_off(deadline);
		if (err)
			return ERR_PTR(err);
	}
	if (IS_ERR(member) || census->label.drafted)
		return member;

	err = ocm_share_commit(member->share);
	if (!err)
		return member;
	ocm_member_close(member);
	return ERR_PTR(err);
}

/* Each starts as a draft, so that its creator is first in, and leaves nothing if it dies. */
static struct ocm_member *create(struct ocm_census *census, const struct ocm_share_params *params)
{
	struct ocm_label *label = &census->label;
	struct ocm_member *member;
	struct ocm_debt *debt;
	int err;

	if (params->size > OCM_MAX_LENGTH)
		return ERR_PTR(-EFBIG);
	if (params->copies > OCM_MAX_COPIES)
		return ERR_PTR(-EINVAL);
	uuid_gen(&census->uuid);
	make_label(label, params);
	debt = ocm_debt_create(&census->uuid, ocm_label_length(label) * label->copies);
	if (IS_ERR(debt))
		return ERR_CAST(debt);

	err = ocm_change_create(census, OCM_PART_DRAFT, params->node);
	if (err) {
		ocm_debt_cancel(debt);
		return ERR_PTR(err);
	}
	member = attach_new(census, params->flags & OCM_SHARE_WRITE);
	/* Even after an error: the region may have been published. */
	ocm_debt_enter(debt);
	if (IS_ERR(member))
		ocm_ledger_kick();
	return member;
}

static struct ocm_member *open_found(struct ocm_census *census, u32 flags)
{
	struct ocm_asker asker;

	if (flags & OCM_SHARE_CREATE && flags & OCM_SHARE_EXCL)
		return ERR_PTR(-EEXIST);
	ocm_asker_init(&asker, &census->label, flags & OCM_SHARE_WRITE);
	if (!ocm_label_permits(&census->label, asker.uid, asker.gid, asker.flags))
		return ERR_PTR(-EACCES);
	if (census->state.flags & OCM_PART_DRAFT)
		return ERR_PTR(census->label.drafted ? -EINPROGRESS : -EAGAIN);
	return attach(census, &asker);
}

static struct ocm_member *try_open(const struct ocm_share_params *params, bool *created)
{
	struct ocm_census *census = ocm_name_find(params->name, false);
	struct ocm_member *member;

	if (IS_ERR(census))
		return ERR_CAST(census);
	*created = !census->state.nr_parts;
	if (!*created)
		member = open_found(census, params->flags);
	else if (params->flags & OCM_SHARE_CREATE)
		member = create(census, params);
	else
		member = ERR_PTR(-ENOENT);
	ocm_census_free(census);
	return member;
}

struct ocm_member *ocm_share_open(const struct ocm_share_params *params, bool *created)
{
	unsigned long deadline = jiffies + max_t(unsigned long, ocm_timeout(), 2 * GRACE);
	unsigned long grace_end = 0;
	int err = ocm_name_check(params->name);

	while (!err) {
		struct ocm_member *member = try_open(params, created);

		err = PTR_ERR_OR_ZERO(member);
		/* A region that is ending has lost parts, and a writer may be closing. */
		if (err == -EIO || err == -EBUSY) {
			grace_end = grace_end ?: (jiffies + GRACE) | 1;
			if (time_after(jiffies, grace_end))
				return member;
		} else if (err != -EAGAIN) {
			return member;
		}
		err = ocm_back_off(deadline);
	}
	return ERR_PTR(err);
}
