// SPDX-License-Identifier: GPL-2.0-only

#include <linux/mutex.h>

#include "region/lifecycle.h"
#include "region/named/named.h"
#include "region/writeback/flush.h"

static struct ocm_member *named_member(const struct ocm_named_params *params, bool *created)
{
	unsigned long before = ocm_closing_count();
	struct ocm_member *member = ocm_named_open(params, created);

	if (ocm_closing_may_help(PTR_ERR_OR_ZERO(member), before))
		member = ocm_named_open(params, created);
	return member;
}

struct ocm_handle *ocm_handle_open_named(const struct ocm_named_params *params, bool *created,
					 wait_queue_head_t *watcher)
{
	struct ocm_member *member = named_member(params, created);
	struct ocm_handle *handle;
	struct ocm_region *region;
	int err;

	if (IS_ERR(member))
		return ERR_CAST(member);

	region = ocm_region_get_named(ocm_member_named(member));
	if (IS_ERR(region)) {
		ocm_member_close(member);
		return ERR_CAST(region);
	}
	if (*created && params->flags & OCM_NAMED_DRAFT)
		WRITE_ONCE(region->draft, true);

	handle = ocm_handle_create(region, member, params->flags & OCM_NAMED_WRITE, watcher);
	if (IS_ERR(handle) || !region->length)
		return handle;

	/* What other processes left in the cache must not look old to this one. */
	err = ocm_region_acquire(region, 0, region->length);
	if (!err)
		return handle;
	ocm_handle_close(handle);
	return ERR_PTR(ocm_uapi_errno(err));
}

struct ocm_handle *ocm_handle_join(struct ocm_handle *source, wait_queue_head_t *watcher)
{
	struct ocm_member *member = ocm_member_clone(source->member);

	if (IS_ERR(member))
		return ERR_CAST(member);
	ocm_region_get(source->region);
	return ocm_handle_create(source->region, member, source->writable, watcher);
}

int ocm_region_commit(struct ocm_region *region)
{
	int err = 0;

	if (!READ_ONCE(region->draft))
		return -EINVAL;
	if (region->length)
		err = ocm_uapi_errno(ocm_flush(region, 0, region->length));
	err = err ?: ocm_named_commit(region->named);
	if (!err)
		WRITE_ONCE(region->draft, false);
	return err;
}
