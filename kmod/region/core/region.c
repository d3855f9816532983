// SPDX-License-Identifier: GPL-2.0-only

#include "named/named.h"
#include "region/core/region.h"

/* A work item may wait for items on the queues above its own, and never for those below. */
struct workqueue_struct *ocm_region_wq;
struct workqueue_struct *ocm_xfer_wq;
struct workqueue_struct *ocm_teardown_wq;

DEFINE_XARRAY(ocm_regions);

struct ocm_region *ocm_region_hold_next(u64 id)
{
	struct ocm_region *region;
	unsigned long index;

	xa_lock(&ocm_regions);
	xa_for_each_start(&ocm_regions, index, region, id)
		if (ocm_region_try_hold(region))
			break;
	xa_unlock(&ocm_regions);
	return region;
}

void ocm_region_abort(struct ocm_region *region)
{
	if (region->dying)
		return;
	WRITE_ONCE(region->dying, true);
	if (region->named)
		ocm_named_abort(region->named);
	else
		ocm_store_abort(region->store);
	wake_up_all(&region->wait);
}

void ocm_region_wake_pollers(struct ocm_region *region, __poll_t events)
{
	struct ocm_poller *poller;

	spin_lock(&region->lock);
	list_for_each_entry(poller, &region->pollers, link)
		if (poller->queue)
			wake_up_poll(poller->queue, events);
	spin_unlock(&region->lock);
}
