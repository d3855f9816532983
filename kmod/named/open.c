// SPDX-License-Identifier: GPL-2.0-only
/* Creates named regions, and opens and closes their members. */
#include <linux/cred.h>
#include <linux/slab.h>

#include "named/catalog.h"
#include "named/internal.h"
#include "named/reconfig.h"

/* Long enough for another node's close to have reached the donors. */
#define OPEN_GRACE	(2 * HZ)

static_assert(OCM_NAMED_NAME_MAX + 1 == OCM_WIRE_NAME_SIZE);
static_assert(OCM_NAMED_JOB_SIZE == OCM_WIRE_JOB_SIZE);
static_assert(OCM_MAX_COPIES == OCM_WIRE_MAX_COPIES);
static_assert(OCM_MAX_LENGTH == OCM_WIRE_MAX_SIZE);

/* Puts @member on @named->members or, after an error, on @named->closed; or frees it. */
static int member_add(struct ocm_named *named, struct ocm_member *member,
		      const struct ocm_named_cred *cred)
{
	struct ocm_named_cred node_cred = *cred;
	int err = 0;

	/* Keep the write access that the donors granted this node for another member. */
	if (READ_ONCE(named->nr_writers) && !member->write)
		node_cred.flags = OCM_PART_WRITE | OCM_PART_OVERRIDE;
	if (named->lost)
		err = -EIO;
	else if (!named->attached || (member->write && !named->writable))
		err = ocm_named_attach(named, &node_cred);
	err = err ?: ocm_member_register(named, member);

	spin_lock(&ocm_named_list_lock);
	if (!err && list_empty(&named->entry))
		err = -EAGAIN;
	if (!err) {
		named->nr_writers += member->write;
		list_add_tail(&member->entry, &named->members);
	} else if (member->id) {
		list_add_tail(&member->entry, &named->closed);
	} else {
		kfree(member);
	}
	spin_unlock(&ocm_named_list_lock);

	/* To attach again after an error, and to handle events from while we held the lock. */
	ocm_named_queue_work(named);
	return err == -ESTALE ? -EAGAIN : err;
}

static struct ocm_member *member_create(struct ocm_named *named, const struct ocm_named_cred *cred)
{
	struct ocm_member *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	unsigned int flags;
	int err;

	if (!member)
		return ERR_PTR(-ENOMEM);
	member->named = named;
	member->write = cred->flags & OCM_PART_WRITE;
	if (mutex_lock_killable(&named->lock)) {
		kfree(member);
		return ERR_PTR(-EINTR);
	}
	/* Writeback may be waiting for us to attach, so reclaim must not wait for writeback. */
	flags = memalloc_noio_save();
	err = member_add(named, member, cred);
	memalloc_noio_restore(flags);
	mutex_unlock(&named->lock);
	if (err)
		return ERR_PTR(err);
	ocm_named_get(named);
	return member;
}

static struct ocm_member *member_open(const struct ocm_query *query,
				      const struct ocm_named_cred *cred)
{
	struct ocm_named *named = ocm_named_find_or_create(query);
	struct ocm_member *member;

	if (IS_ERR(named))
		return ERR_CAST(named);
	member = member_create(named, cred);
	ocm_named_put(named);
	return member;
}

/* For the creator and for clones, which the mode does not restrict. */
static struct ocm_named_cred named_cred_override(bool write)
{
	return (struct ocm_named_cred){ .flags = OCM_PART_OVERRIDE | (write ? OCM_PART_WRITE : 0) };
}

static int member_try_clone(struct ocm_member *member, struct ocm_member **clone)
{
	struct ocm_named_cred cred = named_cred_override(member->write);

	*clone = member_create(member->named, &cred);
	return *clone == ERR_PTR(-EHOSTUNREACH) ? -EAGAIN : PTR_ERR_OR_ZERO(*clone);
}

struct ocm_member *ocm_member_clone(struct ocm_member *member)
{
	struct ocm_member *clone;
	int err = ocm_retry(member_try_clone(member, &clone), ocm_timeout());

	return err ? ERR_PTR(err) : clone;
}

static int named_publish(struct ocm_named *named)
{
	struct ocm_attachment *att;
	int err;

	if (mutex_lock_killable(&named->lock))
		return -EINTR;
	err = named->lost ? -EIO : named->attached ? 0 : -EAGAIN;
	list_for_each_entry(att, &named->attachments, entry) {
		ocm_attachment_request(named, att, OCM_PART_MARK, OCM_PART_PUBLISH);
		err = err ?: ocm_attachment_call(named, att);
	}
	mutex_unlock(&named->lock);
	return err;
}

/* Leaves in *@query, which may be NULL or an error, the query that made the entry. */
static int named_add_entry(struct ocm_named *named, struct ocm_query **query)
{
	int err;

	if (READ_ONCE(named->lost))
		return -EIO;
	ocm_query_free(*query);
	*query = ocm_query_region(&named->info.uuid, false);
	err = PTR_ERR_OR_ZERO(*query) ?: ocm_catalog_add(*query, named->expire_ms);
	/* The donors make up for a missing entry, all but its age and its expiry. */
	return named->expire_ms || err == -EINTR ? err : 0;
}

/* The entry comes first, so that no region lasts without the expiry that it was to have. */
int ocm_named_commit(struct ocm_named *named)
{
	struct ocm_query *query = NULL;
	int err = 0;

	if (named->info.persistent)
		err = ocm_retry(named_add_entry(named, &query), ocm_timeout());
	if (!err)
		err = ocm_retry(named_publish(named), ocm_timeout());
	if (!err) {
		WRITE_ONCE(named->info.draft, false);
		if (!IS_ERR_OR_NULL(query) && query->entry)
			ocm_catalog_add_keepers(query);
	}
	ocm_query_free(query);
	return err;
}

static void label_init(struct ocm_label *label, const struct ocm_named_params *params)
{
	*label = (struct ocm_label){
		.size = params->size,
		.creator = ocm_self,
		.uid = from_kuid(&init_user_ns, current_fsuid()),
		.gid = from_kgid(&init_user_ns, current_fsgid()),
		.mode = params->mode & 0777,
		.copies = params->copies ?: READ_ONCE(ocm_settings.copies),
		.persistent = params->flags & OCM_NAMED_PERSISTENT,
		.drafted = params->flags & OCM_NAMED_DRAFT,
	};
	strscpy(label->name, params->name, sizeof(label->name));
	strscpy(label->job, params->job ?: "", sizeof(label->job));
}

/* The freeze handles of @query keep the new region alive until we have joined it. */
static struct ocm_member *member_open_first(struct ocm_query *query,
					    const struct ocm_named_params *params)
{
	struct ocm_named_cred cred = named_cred_override(params->flags & OCM_NAMED_WRITE);
	struct ocm_member *member;
	int err = ocm_retry(PTR_ERR_OR_ZERO(member = member_open(query, &cred)), ocm_timeout());

	if (err)
		return ERR_PTR(err);
	member->named->expire_ms = params->expire_ms;
	if (query->label.drafted)
		return member;

	err = ocm_named_commit(member->named);
	if (!err)
		return member;
	ocm_member_close(member);
	return ERR_PTR(err);
}

/* A region starts as a draft, so its creator joins first, and leaves nothing if it dies. */
static struct ocm_member *named_open_new(struct ocm_query *query,
					 const struct ocm_named_params *params)
{
	struct ocm_label *label = &query->label;
	struct ocm_member *member;
	struct ocm_named_charge *charge;
	int err;

	if (params->size > OCM_MAX_LENGTH)
		return ERR_PTR(-EFBIG);
	if (params->copies > OCM_MAX_COPIES)
		return ERR_PTR(-EINVAL);
	ocm_named_uuid_gen(&query->uuid, params->mtime_ms);
	label_init(label, params);
	charge = ocm_named_charge_create(&query->uuid, params->payer,
					 ocm_label_length(label) * label->copies);
	if (IS_ERR(charge))
		return ERR_CAST(charge);

	err = ocm_reconfig_create(query, OCM_PART_DRAFT, params->node);
	if (!err && params->expire_ms && !ocm_query_may_expire(query))
		err = -EOPNOTSUPP;
	if (err) {
		ocm_named_charge_cancel(charge);
		return ERR_PTR(err);
	}
	member = member_open_first(query, params);
	/* Even after an error: the region may have been published. */
	ocm_named_charge_commit(charge);
	if (IS_ERR(member))
		ocm_named_quota_recheck();
	return member;
}

static struct ocm_member *named_open_existing(struct ocm_query *query, u32 flags)
{
	struct ocm_named_cred cred;
	unsigned int noio;
	int err;

	if (flags & OCM_NAMED_CREATE && flags & OCM_NAMED_EXCL)
		return ERR_PTR(-EEXIST);
	ocm_named_cred_init(&cred, &query->label, flags & OCM_NAMED_WRITE);
	if (!ocm_label_permits(&query->label, cred.uid, cred.gid, cred.flags))
		return ERR_PTR(-EACCES);
	if (!query->state.nr_parts)
		return ERR_PTR(-EIO);
	if (query->state.flags & OCM_PART_DRAFT)
		return ERR_PTR(query->label.drafted ? -EINPROGRESS : -EAGAIN);
	/* Parts that @query missed may say that the region is unlinked, or is still a draft. */
	if (query->state.flags & OCM_PART_FROZEN)
		return ERR_PTR(-EAGAIN);
	if (query->stable)
		return member_open(query, &cred);

	/* The freeze may park this node's writeback, so reclaim must not wait for that. */
	noio = memalloc_noio_save();
	err = ocm_reconfig_recover(query, false);
	memalloc_noio_restore(noio);
	return ERR_PTR(err ?: -EAGAIN);
}

static struct ocm_member *named_try_open(const struct ocm_named_params *params, bool *created)
{
	struct ocm_query *query = ocm_name_lookup(params->name, false);
	struct ocm_member *member;

	if (IS_ERR(query))
		return ERR_CAST(query);
	*created = ocm_name_is_free(query);
	if (!*created)
		member = named_open_existing(query, params->flags);
	else if (params->flags & OCM_NAMED_CREATE)
		member = named_open_new(query, params);
	else
		member = ERR_PTR(-ENOENT);
	ocm_query_free(query);
	return member;
}

/* Retries -EIO and -EBUSY for a while: the region may be half destroyed, or its writer closing. */
static int named_open_errno(struct ocm_member *member, unsigned long *grace_end)
{
	int err = PTR_ERR_OR_ZERO(member);

	if (err != -EIO && err != -EBUSY)
		return err;
	*grace_end = *grace_end ?: (jiffies + OPEN_GRACE) | 1;
	return time_after(jiffies, *grace_end) ? err : -EAGAIN;
}

struct ocm_member *ocm_named_open(const struct ocm_named_params *params, bool *created)
{
	unsigned long timeout = max_t(unsigned long, ocm_timeout(), 2 * OPEN_GRACE), grace_end = 0;
	int err = ocm_name_check(params->name);
	struct ocm_member *member;

	if (!err)
		err = ocm_retry(named_open_errno(member = named_try_open(params, created),
						 &grace_end), timeout);
	return err ? ERR_PTR(err) : member;
}

u32 ocm_member_id(const struct ocm_member *member)
{
	return member->id;
}

struct ocm_named *ocm_member_named(const struct ocm_member *member)
{
	return member->named;
}

/* ocm_named_work() removes the member from the donors, once no stray write can arrive. */
void ocm_member_close(struct ocm_member *member)
{
	struct ocm_named *named = member->named;

	spin_lock(&ocm_named_list_lock);
	named->nr_writers -= member->write;
	list_move_tail(&member->entry, &named->closed);
	spin_unlock(&ocm_named_list_lock);
	ocm_named_queue_work(named);
	ocm_named_put(named);
}
