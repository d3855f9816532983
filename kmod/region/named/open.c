// SPDX-License-Identifier: GPL-2.0-only

#include "region/lifecycle.h"
#include "region/named/named_region.h"
#include "region/writeback/flush.h"

static struct ocm_member *handle_open_member(const struct ocm_named_params *params, bool *created)
{
	unsigned long seq = ocm_closing_seq();
	struct ocm_member *member = ocm_named_open(params, created);

	if (ocm_closing_should_retry(PTR_ERR_OR_ZERO(member), seq))
		member = ocm_named_open(params, created);
	return member;
}

struct ocm_handle *ocm_handle_open_named(const struct ocm_named_params *params, bool *created,
					 wait_queue_head_t *poll_queue)
{
	struct ocm_member *member = handle_open_member(params, created);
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

	handle = ocm_handle_create(region, member, params->flags & OCM_NAMED_WRITE, poll_queue);
	if (IS_ERR(handle) || !region->length)
		return handle;

	/* The new member must not see stale pages that other processes left in the cache. */
	err = ocm_region_acquire(region, 0, region->length);
	if (!err)
		return handle;
	ocm_handle_close(handle);
	return ERR_PTR(ocm_uapi_errno(err));
}

struct ocm_handle *ocm_handle_join(struct ocm_handle *source, wait_queue_head_t *poll_queue)
{
	struct ocm_member *member = ocm_member_clone(source->member);

	if (IS_ERR(member))
		return ERR_CAST(member);
	ocm_region_get(source->region);
	return ocm_handle_create(source->region, member, source->writable, poll_queue);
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
