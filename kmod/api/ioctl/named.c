// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that open, list and unlink named regions, and set their expiry. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "api/ioctl/ioctl.h"
#include "region/named/named_region.h"

#define CREATION_FLAGS	(OCM_OPEN_EXCL | OCM_OPEN_PERSISTENT | OCM_OPEN_DRAFT | OCM_OPEN_NODE)
#define DRAFT_NEEDS	(OCM_OPEN_WRITE | OCM_OPEN_EXCL)

static_assert(OCM_MAX_REGION_NAME == OCM_NAMED_NAME_MAX);

static int ioctl_get_name(char name[OCM_MAX_REGION_NAME + 1], u64 from, u32 length)
{
	if (length > OCM_MAX_REGION_NAME)
		return -ENAMETOOLONG;
	if (copy_from_user(name, u64_to_user_ptr(from), length))
		return -EFAULT;
	name[length] = '\0';
	return length && strlen(name) == length ? 0 : -EINVAL;
}

static int ioctl_check_open(struct file *file, const struct ocm_ioc_open *open)
{
	u32 flags = open->flags;

	if (flags & ~(OCM_OPEN_WRITE | OCM_OPEN_CREATE | CREATION_FLAGS))
		return -EOPNOTSUPP;
	if (flags & CREATION_FLAGS && !(flags & OCM_OPEN_CREATE))
		return -EINVAL;
	if (flags & OCM_OPEN_DRAFT && (flags & DRAFT_NEEDS) != DRAFT_NEEDS)
		return -EINVAL;
	if (open->mode & ~0777 || open->copies > OCM_MAX_COPIES)
		return -EINVAL;
	if (open->node && !(flags & OCM_OPEN_NODE))
		return -EINVAL;
	if (open->expire_ms > (flags & OCM_OPEN_PERSISTENT ? OCM_MAX_EXPIRE_MS : 0))
		return -EINVAL;
	if (open->length > S64_MAX)
		return -EOVERFLOW;
	if (open->length > OCM_MAX_LENGTH)
		return -EFBIG;
	if (open->node == OCM_ANY_NODE)
		return -ENXIO;
	return ocm_check_file_mode(file, flags & (OCM_OPEN_WRITE | OCM_OPEN_CREATE));
}

static u32 ioctl_named_flags(u32 flags)
{
	return (flags & OCM_OPEN_WRITE ? OCM_NAMED_WRITE : 0) |
	       (flags & OCM_OPEN_CREATE ? OCM_NAMED_CREATE : 0) |
	       (flags & OCM_OPEN_EXCL ? OCM_NAMED_EXCL : 0) |
	       (flags & OCM_OPEN_PERSISTENT ? OCM_NAMED_PERSISTENT : 0) |
	       (flags & OCM_OPEN_DRAFT ? OCM_NAMED_DRAFT : 0);
}

static struct ocm_handle *ioctl_open_handle(struct ocm_ioctl *call, wait_queue_head_t *poll_queue)
{
	struct ocm_ioc_open *open = &call->arg.open;
	char name[OCM_MAX_REGION_NAME + 1];
	struct ocm_job_tag tag;
	struct ocm_named_params params = {
		.name = name,
		.flags = ioctl_named_flags(open->flags),
		.size = open->length,
		.copies = open->copies,
		.node = open->flags & OCM_OPEN_NODE ? open->node : OCM_ANY_NODE,
		.mode = open->mode & ~current_umask(),
		.mtime_ms = ktime_to_ms(ktime_get_real()),
		.expire_ms = open->expire_ms,
		.job = tag.job,
	};
	struct ocm_handle *handle;
	bool created = false;
	int err;

	/* Respond early: if responding later failed, a persistent region would be left behind. */
	err = ioctl_get_name(name, open->name, open->name_length) ?: ocm_ioctl_respond(call);
	if (err)
		return ERR_PTR(err);

	ocm_job_tag_read(&tag);
	handle = ocm_handle_open_named(&params, &created, poll_queue);
	if (IS_ERR(handle))
		return handle;
	open->out_id = handle->region->id;
	open->out_length = handle->region->length;
	open->out_member = ocm_member_id(handle->member);
	open->out_created = created;
	return handle;
}

int ocm_ioctl_open(struct ocm_ioctl *call)
{
	return ioctl_check_open(call->file, &call->arg.open) ?:
	       ocm_ioctl_attach(call, ioctl_open_handle, -EISCONN);
}

static struct ocm_handle *ioctl_join_handle(struct ocm_ioctl *call, wait_queue_head_t *poll_queue)
{
	struct ocm_handle *handle, *source = ocm_handle_from_fd(call->arg.join.source);
	int err;

	if (IS_ERR(source))
		return source;
	err = source->member ? ocm_check_file_mode(call->file, source->writable) : -EINVAL;
	handle = err ? ERR_PTR(err) : ocm_handle_join(source, poll_queue);
	fput(source->file);
	if (!IS_ERR(handle))
		call->arg.join.out_member = ocm_member_id(handle->member);
	return handle;
}

int ocm_ioctl_join(struct ocm_ioctl *call)
{
	if (call->arg.join.flags)
		return -EOPNOTSUPP;
	return ocm_ioctl_attach(call, ioctl_join_handle, -EISCONN);
}

int ocm_ioctl_commit(struct ocm_ioctl *call)
{
	return call->arg.commit.flags ? -EOPNOTSUPP : ocm_region_commit(call->region);
}

int ocm_ioctl_unlink(struct ocm_ioctl *call)
{
	struct ocm_ioc_unlink *unlink = &call->arg.unlink;
	char name[OCM_MAX_REGION_NAME + 1];

	if (unlink->flags || unlink->reserved)
		return -EOPNOTSUPP;
	return ioctl_get_name(name, unlink->name, unlink->name_length) ?: ocm_named_unlink(name);
}

int ocm_ioctl_expire(struct ocm_ioctl *call)
{
	struct ocm_ioc_expire *expire = &call->arg.expire;
	char name[OCM_MAX_REGION_NAME + 1];

	if (expire->flags || expire->reserved)
		return -EOPNOTSUPP;
	if (expire->expire_ms > OCM_MAX_EXPIRE_MS)
		return -EINVAL;
	return ioctl_get_name(name, expire->name, expire->name_length) ?:
	       ocm_named_expire(name, expire->expire_ms);
}

/* Only persistent regions have an age of their own. The others carry the time of their creation. */
static u64 ioctl_name_age(const struct ocm_named_status *status)
{
	if (status->age_ms || !status->info.mtime_ms)
		return status->age_ms;
	return max_t(s64, ktime_to_ms(ktime_get_real()) - status->info.mtime_ms, 1);
}

static int ioctl_put_name(char __user *to, size_t size, const struct ocm_named_status *status)
{
	const struct ocm_named_info *info = &status->info;
	struct ocm_ioc_name entry = {
		.length = info->size,
		.copies = info->copies,
		.flags = (info->persistent ? OCM_OPEN_PERSISTENT : 0) |
			 (info->draft ? OCM_OPEN_DRAFT : 0),
		.uid = from_kuid_munged(current_user_ns(), KUIDT_INIT(info->uid)),
		.gid = from_kgid_munged(current_user_ns(), KGIDT_INIT(info->gid)),
		.mode = info->mode,
		.health = status->health,
		.nr_donors = status->nr_donors,
		.degraded = status->degraded,
		.unreachable = status->unreachable,
		.lost = status->lost,
		.age_ms = ioctl_name_age(status),
		.expire_ms = status->expire_ms,
	};
	size_t known = min(size, sizeof(entry));

	memcpy(entry.donors, status->donor, status->nr_donors * sizeof(entry.donors[0]));
	strscpy_pad(entry.name, info->name, sizeof(entry.name));
	strscpy_pad(entry.job, info->job, sizeof(entry.job));
	entry.name_length = strlen(entry.name);
	if (copy_to_user(to, &entry, known) || clear_user(to + known, size - known))
		return -EFAULT;
	return 0;
}

int ocm_ioctl_list(struct ocm_ioctl *call)
{
	struct ocm_ioc_list *list = &call->arg.list;
	struct ocm_name_list names;
	int err;
	u32 i;

	if (list->flags)
		return -EOPNOTSUPP;
	if (list->name_size < offsetofend(struct ocm_ioc_name, job))
		return -EINVAL;
	if (list->name_size > PAGE_SIZE)
		return -E2BIG;

	err = ocm_named_list(&names, OCM_AWAIT_SECONDS);
	if (err)
		return err;
	for (i = 0; i < min(names.count, list->max) && !err; i++)
		err = ioctl_put_name(u64_to_user_ptr(list->names + (u64)i * list->name_size),
				     list->name_size, &names.regions[i]);
	kvfree(names.regions);

	list->out_count = names.count;
	list->out_silent = names.silent;
	return err ?: ocm_ioctl_respond(call);
}

int ocm_ioctl_silent(struct ocm_ioctl *call)
{
	struct ocm_ioc_silent *silent = &call->arg.silent;
	struct ocm_ioc_silent_node *nodes;
	int count, err = 0;

	if (silent->flags)
		return -EOPNOTSUPP;
	count = ocm_named_list_silent(&nodes);
	if (count < 0)
		return count;
	if (copy_to_user(u64_to_user_ptr(silent->nodes), nodes,
			 min_t(u32, count, silent->max) * sizeof(*nodes)))
		err = -EFAULT;
	kvfree(nodes);

	silent->out_count = count;
	return err ?: ocm_ioctl_respond(call);
}
