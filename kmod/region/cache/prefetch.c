// SPDX-License-Identifier: GPL-2.0-only
/* Reads ahead, as far as the budget allows: by the detector's plans, or on request. */

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/cache/fetch.h"
#include "region/cache/prefetch.h"
#include "region/cache/stride.h"
#include "region/writeback/budget.h"

#define MAX_BATCH	((long)(SZ_2M >> PAGE_SHIFT))

/* A stream is up to two batches ahead, and only 1/4 of the headroom is sure to be clean. */
#define BATCHES_IN_HEADROOM	64

/* Shared by the threads whose ids are equal modulo OCM_RA_STATES. */
struct ocm_ra_state {
	spinlock_t lock;	/* guards the rest */
	struct ocm_stride_limits limits;
	struct ocm_stride_detector detector;
};

static struct ocm_ra_state *prefetch_ra_state(struct ocm_region *region)
{
	struct ocm_ra_state **slot = &region->ra_states[current->pid % OCM_RA_STATES];
	struct ocm_ra_state *ra = READ_ONCE(*slot), *other;

	if (ra)
		return ra;

	ra = kzalloc(sizeof(*ra), GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (!ra)
		return NULL;
	spin_lock_init(&ra->lock);
	ra->limits.max_batch = OCM_STRIDE_MIN_BATCH;
	ra->limits.align = OCM_BLOCK_PAGES;

	other = cmpxchg(slot, NULL, ra);
	if (other)
		kfree(ra);
	return other ?: ra;
}

/* How many of the plan's steps from @page can be fetched as one. */
static long prefetch_run_length(const struct ocm_stride_plan *plan, long page, long left)
{
	long in_block = page % OCM_BLOCK_PAGES;

	if (plan->stride == 1)
		return min_t(long, left, OCM_BLOCK_PAGES - in_block);
	if (plan->stride == -1)
		return min(left, in_block + 1);
	return 1;
}

static void prefetch_plan(struct ocm_region *region, const struct ocm_stride_plan *plan,
			  struct ocm_fetch_control *ctl)
{
	long allowed = ocm_budget_readable(ctl->wb->budget);
	struct blk_plug plug;
	long step, nr;

	ctl->plugged = ocm_start_plug(&plug);
	for (step = 0; step < plan->count; step += nr) {
		long page = plan->first + step * plan->stride;

		if (page < 0 || page >= region->pages)
			break;
		nr = prefetch_run_length(plan, page, plan->count - step);
		if (plan->stride > 0)
			nr = min_t(long, nr, region->pages - page);
		if (step + nr > allowed)
			break;

		if (step <= plan->mark && plan->mark < step + nr)
			ctl->mark = true;
		if (ocm_fetch(region, plan->stride < 0 ? page - nr + 1 : page, nr, ctl))
			break;
		ctl->urgent = false;
	}
	blk_finish_plug(&plug);
}

void ocm_prefetch_fault(struct ocm_region *region, struct vm_fault *vmf, bool miss)
{
	/* The kernel does not reliably keep large folios on its unevictable list. */
	struct ocm_fetch_control ctl = { .urgent = miss, .small = vmf->vma->vm_flags & VM_LOCKED };
	struct ocm_stride_plan plan;
	struct ocm_ra_state *ra;
	bool planned;
	long headroom;

	if (vmf->vma->vm_flags & VM_RAND_READ)
		return;
	ra = prefetch_ra_state(region);
	if (!ra)
		return;

	spin_lock(&ra->lock);
	planned = ocm_stride_fault(&ra->detector, vmf->pgoff, miss, &ra->limits, &plan);
	spin_unlock(&ra->lock);
	if (!planned)
		return;

	ctl.wb = ocm_wb_of_current(region);
	if (!ctl.wb)
		return;
	prefetch_plan(region, &plan, &ctl);

	/* Set the limit for the next plan only now, so that random misses need not look it up. */
	headroom = READ_ONCE(ocm_budget_tightest(ctl.wb->budget)->headroom);
	ocm_wb_put(ctl.wb);
	spin_lock(&ra->lock);
	ra->limits.max_batch = min(headroom / BATCHES_IN_HEADROOM, MAX_BATCH);
	spin_unlock(&ra->lock);
}

static int prefetch_wait_for_budget(struct ocm_region *region, struct ocm_budget *budget, long nr,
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
	struct ocm_fetch_control ctl = { .wb = ocm_wb_of_current(region) };
	struct ocm_deadline deadline = ocm_deadline();
	int err = 0, lost = 0, fetched = 0;
	unsigned long nr;

	if (!ctl.wb)
		return -ENOMEM;
	/* Reading more would evict the start of the range. */
	stop = min(stop, page + READ_ONCE(ocm_budget_tightest(ctl.wb->budget)->headroom) * 3 / 4);

	/* It is only advice, so a lack of memory just ends it. */
	for (; page < stop && fetched != -ENOMEM; page += nr) {
		nr = min(stop - page, OCM_BLOCK_PAGES - page % OCM_BLOCK_PAGES);
		err = prefetch_wait_for_budget(region, ctl.wb->budget, nr, &deadline);
		if (err)
			break;

		fetched = ocm_fetch(region, page, nr, &ctl);
		if (fetched == -EIO)
			lost = -EIO;
		cond_resched();
	}
	ocm_wb_put(ctl.wb);
	return err ?: lost;
}

void ocm_prefetch_destroy(struct ocm_region *region)
{
	unsigned int i;

	for (i = 0; i < OCM_RA_STATES; i++)
		kfree(region->ra_states[i]);
}
