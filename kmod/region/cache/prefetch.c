// SPDX-License-Identifier: GPL-2.0-only
/* Reads ahead, as far as the budget allows: by the detector's plans, or on request. */

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/cache/fetch.h"
#include "region/cache/prefetch.h"
#include "region/cache/stride.h"
#include "region/writeback/budget.h"

#define MAX_BATCH	((long)(SZ_2M >> PAGE_SHIFT))

/* A stream is up to two batches ahead, and only a quarter of the room is sure to be clean. */
#define BATCHES_IN_ROOM	64

/* The detector for the threads whose ids select it. */
struct ocm_reader {
	spinlock_t lock;	/* guards the rest */
	struct ocm_stride_limits limits;
	struct ocm_stride_detector detector;
};

static struct ocm_reader *reader_of_current(struct ocm_region *region)
{
	struct ocm_reader **slot = &region->readers[current->pid % OCM_READERS];
	struct ocm_reader *reader = READ_ONCE(*slot), *other;

	if (reader)
		return reader;

	reader = kzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (!reader)
		return NULL;
	spin_lock_init(&reader->lock);
	reader->limits.max_batch = OCM_STRIDE_MIN_BATCH;
	reader->limits.align = OCM_BLOCK_PAGES;

	other = cmpxchg(slot, NULL, reader);
	if (other)
		kfree(reader);
	return other ?: reader;
}

/* How many of the plan's steps from @page can be fetched as one. */
static long plan_run(const struct ocm_stride_plan *plan, long page, long left)
{
	long in_block = page % OCM_BLOCK_PAGES;

	if (plan->stride == 1)
		return min_t(long, left, OCM_BLOCK_PAGES - in_block);
	if (plan->stride == -1)
		return min(left, in_block + 1);
	return 1;
}

static void plan_execute(struct ocm_region *region, const struct ocm_stride_plan *plan,
			 struct ocm_fetch *how)
{
	long allowed = ocm_budget_readable(how->wb->budget);
	struct blk_plug plug;
	long step, nr;

	how->plugged = ocm_start_plug(&plug);
	for (step = 0; step < plan->count; step += nr) {
		long page = plan->first + step * plan->stride;

		if (page < 0 || page >= region->pages)
			break;
		nr = plan_run(plan, page, plan->count - step);
		if (plan->stride > 0)
			nr = min_t(long, nr, region->pages - page);
		if (step + nr > allowed)
			break;

		if (step <= plan->mark && plan->mark < step + nr)
			how->mark = true;
		if (ocm_fetch(region, plan->stride < 0 ? page - nr + 1 : page, nr, how))
			break;
		how->urgent = false;
	}
	blk_finish_plug(&plug);
}

void ocm_prefetch_fault(struct ocm_region *region, struct vm_fault *vmf, bool miss)
{
	/* The kernel does not reliably keep large folios on its unevictable list. */
	struct ocm_fetch how = { .urgent = miss, .small = vmf->vma->vm_flags & VM_LOCKED };
	struct ocm_stride_plan plan;
	struct ocm_reader *reader;
	bool planned;
	long headroom;

	if (vmf->vma->vm_flags & VM_RAND_READ)
		return;
	reader = reader_of_current(region);
	if (!reader)
		return;

	spin_lock(&reader->lock);
	planned = ocm_stride_fault(&reader->detector, vmf->pgoff, miss, &reader->limits, &plan);
	spin_unlock(&reader->lock);
	if (!planned)
		return;

	how.wb = ocm_wb_of_current(region);
	if (!how.wb)
		return;
	plan_execute(region, &plan, &how);

	/* For the next plan: random misses should not pay for looking this up. */
	headroom = READ_ONCE(ocm_budget_tightest(how.wb->budget)->headroom);
	ocm_wb_put(how.wb);
	spin_lock(&reader->lock);
	reader->limits.max_batch = min(headroom / BATCHES_IN_ROOM, MAX_BATCH);
	spin_unlock(&reader->lock);
}

static int range_wait_for_room(struct ocm_region *region, struct ocm_budget *budget, long nr,
			       const struct ocm_deadline *deadline)
{
	int err = fatal_signal_pending(current) ? -EINTR : 0;

	/* With nothing in flight there is nothing to wait for. */
	while (!err && ocm_budget_readable(budget) < nr && atomic_long_read(&budget->reading))
		err = ocm_deadline_pause(region, deadline, 1);
	return err;
}

int ocm_prefetch_range(struct ocm_region *region, u64 start, u64 end)
{
	pgoff_t page = start >> PAGE_SHIFT, stop = DIV_ROUND_UP_ULL(end, PAGE_SIZE);
	struct ocm_fetch how = { .wb = ocm_wb_of_current(region) };
	struct ocm_deadline deadline = ocm_deadline();
	int err = 0, lost = 0, fetched = 0;
	unsigned long nr;

	if (!how.wb)
		return -ENOMEM;
	/* Any more would push out the start of the range. */
	stop = min(stop, page + READ_ONCE(ocm_budget_tightest(how.wb->budget)->headroom) * 3 / 4);

	/* It is only advice, so a lack of memory just ends it. */
	for (; page < stop && fetched != -ENOMEM; page += nr) {
		nr = min(stop - page, OCM_BLOCK_PAGES - page % OCM_BLOCK_PAGES);
		err = range_wait_for_room(region, how.wb->budget, nr, &deadline);
		if (err)
			break;

		fetched = ocm_fetch(region, page, nr, &how);
		if (fetched == -EIO)
			lost = -EIO;
		cond_resched();
	}
	ocm_wb_put(how.wb);
	return err ?: lost;
}

void ocm_prefetch_destroy(struct ocm_region *region)
{
	unsigned int i;

	for (i = 0; i < OCM_READERS; i++)
		kfree(region->readers[i]);
}
