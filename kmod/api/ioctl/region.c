// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that create a region, describe it and act on its ranges. */
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "api/ioctl/ioctl.h"
#include "named/named.h"
#include "region/cache/cache.h"
#include "region/cache/prefetch.h"
#include "region/named/named_region.h"
#include "region/writeback/flush.h"
#include "region/xfer/batch.h"

int ocm_check_range(struct ocm_region *region, u64 offset, u64 length)
{
	if (offset > S64_MAX || length > S64_MAX - offset)
		return -EOVERFLOW;
	return offset + length > region->length ? -ERANGE : 0;
}

static int ioctl_check_create(struct file *file, const struct ocm_ioc_create *create)
{
	if (create->flags & ~(OCM_CREATE_NODE | OCM_CREATE_THIN | OCM_CREATE_ENCRYPT))
		return -EOPNOTSUPP;
	if (!create->length || create->copies > OCM_MAX_COPIES)
		return -EINVAL;
	if (create->node && !(create->flags & OCM_CREATE_NODE))
		return -EINVAL;
	if (create->flags & OCM_CREATE_NODE && create->flags & OCM_CREATE_THIN)
		return -EINVAL;
	if (create->length > S64_MAX)
		return -EOVERFLOW;
	if (create->length > OCM_MAX_LENGTH)
		return -EFBIG;
	if (ocm_check_file_mode(file, true))
		return -EBADF;
	return create->node == OCM_ANY_NODE ? -ENXIO : 0;
}

static struct ocm_handle *ioctl_private_handle(struct ocm_region *region, __u64 *out_id,
					       wait_queue_head_t *poll_queue)
{
	if (IS_ERR(region))
		return ERR_PTR(ocm_uapi_errno(PTR_ERR(region)));
	*out_id = region->id;
	return ocm_handle_create(region, NULL, true, poll_queue);
}

static struct ocm_handle *ioctl_create_handle(struct ocm_ioctl *call, wait_queue_head_t *poll_queue)
{
	struct ocm_ioc_create *create = &call->arg.create;
	u32 flags = (create->flags & OCM_CREATE_THIN ? OCM_STORE_THIN : 0) |
		    (create->flags & OCM_CREATE_ENCRYPT ? OCM_STORE_ENCRYPT : 0);
	u32 node = create->flags & OCM_CREATE_NODE ? create->node : OCM_ANY_NODE;

	ocm_named_count_for_caller();
	return ioctl_private_handle(ocm_region_create(create->length, flags, create->copies, node),
				    &create->out_id, poll_queue);
}

int ocm_ioctl_create(struct ocm_ioctl *call)
{
	return ioctl_check_create(call->file, &call->arg.create) ?:
	       ocm_ioctl_attach(call, ioctl_create_handle, -EEXIST);
}

static struct ocm_handle *ioctl_snapshot_handle(struct ocm_ioctl *call,
						wait_queue_head_t *poll_queue)
{
	struct ocm_region *source = ocm_region_from_fd(call->arg.snapshot.source), *region;

	if (IS_ERR(source))
		return ERR_CAST(source);
	ocm_named_count_for_caller();
	region = ocm_region_snapshot(source);
	ocm_region_put(source);
	return ioctl_private_handle(region, &call->arg.snapshot.out_id, poll_queue);
}

int ocm_ioctl_snapshot(struct ocm_ioctl *call)
{
	struct ocm_ioc_snapshot *snapshot = &call->arg.snapshot;

	if (snapshot->flags || snapshot->reserved)
		return -EOPNOTSUPP;
	return ocm_check_file_mode(call->file, true) ?:
	       ocm_ioctl_attach(call, ioctl_snapshot_handle, -EEXIST);
}

int ocm_ioctl_query(struct ocm_ioctl *call)
{
	struct ocm_ioc_query *query = &call->arg.query;
	struct ocm_region_info info;

	if (query->flags)
		return -EOPNOTSUPP;

	ocm_region_describe(call->region, &info);
	query->out_id = info.id;
	query->out_length = info.length;
	query->out_copies = info.store.copies;
	query->out_health = info.store.health;
	query->out_resident = info.resident;
	query->out_dirty = info.dirty;
	query->out_degraded = info.store.degraded;
	query->out_lost = info.store.lost;
	query->out_faults = info.counters.faults;
	query->out_read = info.counters.read;
	query->out_prefetched = info.counters.prefetched;
	query->out_written = info.counters.written;
	query->out_stall_ns = info.counters.stall_ns;
	query->out_placed = info.store.placed;
	return ocm_ioctl_respond(call);
}

static int ioctl_on_range(struct ocm_ioctl *call, int (*act)(struct ocm_region *, u64, u64))
{
	struct ocm_ioc_range *range = &call->arg.range;
	int err;

	if (range->flags)
		return -EOPNOTSUPP;
	err = ocm_check_range(call->region, range->offset, range->length);
	if (err || !range->length)
		return err;
	return ocm_uapi_errno(act(call->region, range->offset, range->offset + range->length));
}

static bool ioctl_is_whole_pages(struct ocm_region *region, u64 start, u64 end)
{
	return PAGE_ALIGNED(start) && (PAGE_ALIGNED(end) || end == region->length);
}

static int ioctl_discard_range(struct ocm_region *region, u64 start, u64 end)
{
	if (!ioctl_is_whole_pages(region, start, end))
		return -EINVAL;
	return ocm_region_discard(region, start, round_up(end, PAGE_SIZE));
}

int ocm_ioctl_discard(struct ocm_ioctl *call)
{
	return call->handle->writable ? ioctl_on_range(call, ioctl_discard_range) : -EBADF;
}

static int ioctl_unreserve_range(struct ocm_region *region, u64 start, u64 end)
{
	if (!ioctl_is_whole_pages(region, start, end) || !ocm_store_is_thin(region->store))
		return -EINVAL;
	return ocm_cache_unreserve(region, start, round_up(end, PAGE_SIZE));
}

int ocm_ioctl_unreserve(struct ocm_ioctl *call)
{
	return ioctl_on_range(call, ioctl_unreserve_range);
}

int ocm_ioctl_reserve(struct ocm_ioctl *call)
{
	return ioctl_on_range(call, ocm_region_reserve);
}

int ocm_ioctl_prefetch(struct ocm_ioctl *call)
{
	return ioctl_on_range(call, ocm_prefetch_range);
}

int ocm_ioctl_evict(struct ocm_ioctl *call)
{
	return ioctl_on_range(call, ocm_cache_evict);
}

int ocm_ioctl_flush(struct ocm_ioctl *call)
{
	return ioctl_on_range(call, ocm_flush);
}

int ocm_ioctl_acquire(struct ocm_ioctl *call)
{
	return ioctl_on_range(call, ocm_region_acquire);
}

int ocm_ioctl_lost(struct ocm_ioctl *call)
{
	struct ocm_ioc_lost *lost = &call->arg.lost;
	struct ocm_ioc_span __user *spans = u64_to_user_ptr(lost->spans);
	struct ocm_region *region = call->region;
	u64 start = lost->offset, end;
	int err;

	if (lost->flags)
		return -EOPNOTSUPP;
	err = ocm_check_range(region, start, 0);
	if (err)
		return err;

	lost->out_count = 0;
	while (lost->out_count < lost->max && start < region->length &&
	       ocm_store_next_lost(region->store, &start, &end)) {
		struct ocm_ioc_span span = { start, min(end, region->length) - start };

		if (copy_to_user(&spans[lost->out_count++], &span, sizeof(span)))
			return -EFAULT;
		start = end;
	}
	return ocm_ioctl_respond(call);
}
