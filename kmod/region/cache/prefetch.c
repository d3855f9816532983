// SPDX-License-Identifier: GPL-2.0-only
/* Reads ahead, as far as the budget allows: for each thread's streams, or on request. */

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/cache/drop_behind.h"
#include "region/cache/fetch.h"
#include "region/cache/prefetch.h"
#include "region/cache/split.h"
#include "region/writeback/budget.h"

/* Modules are not told when a thread exits. So threads share by id modulo this, as a bound. */
#define MAX_RA_STATES		1024

#define RA_STATE_GFP		(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)

struct ocm_ra_state {
	struct mutex lock;	/* guards the rest; only ever tried, since its holder can reclaim */
	struct ocm_stride_detector detector;
};

struct ocm_prefetch {
	struct ocm_reader reader;
	struct ocm_region *region;
	struct ocm_fetch_control ctl;
	pgoff_t fault;		/* the page that faulted */
	bool huge;		/* the mapping allows huge folios */
	long readable;		/* the limit for ctl.read */
};

/* Returns the thread's state, locked, or NULL. */
static struct ocm_ra_state *prefetch_lock_state(struct ocm_region *region)
{
	unsigned long slot = current->pid % MAX_RA_STATES;
	struct ocm_ra_state *ra = xa_load(&region->ra_states, slot);

	if (!ra) {
		ra = kzalloc(sizeof(*ra), RA_STATE_GFP);
		if (!ra)
			return NULL;
		mutex_init(&ra->lock);
		if (xa_insert(&region->ra_states, slot, ra, RA_STATE_GFP)) {
			kfree(ra);
			return NULL;
		}
	}
	return mutex_trylock(&ra->lock) ? ra : NULL;
}

static long prefetch_huge(struct ocm_prefetch *prefetch, pgoff_t first)
{
	struct ocm_region *region = prefetch->region;
	loff_t start = (loff_t)first << PAGE_SHIFT;
	bool needed = round_down(prefetch->fault, OCM_HUGE_PAGES) == first;

	if (!prefetch->huge ||
	    filemap_range_has_page(region->mapping, start, start + OCM_HUGE_SIZE - 1))
		return OCM_FETCH_SMALLER;

	if (ocm_store_is_zero(region->store, start, OCM_HUGE_SIZE)) {
		/* Zeros take no longer to make later, and the run may end first. */
		if (!needed)
			return OCM_FETCH_STOP;
	} else if (needed || prefetch->readable - prefetch->ctl.read < (long)OCM_HUGE_PAGES) {
		/* A miss must not wait for all of it. */
		return OCM_FETCH_SMALLER;
	}
	if (ocm_fetch_huge(region, first, &prefetch->ctl))
		return OCM_FETCH_SMALLER;
	return OCM_HUGE_PAGES;
}

static long prefetch_fetch(struct ocm_reader *reader, long first, long nr, bool mark)
{
	struct ocm_prefetch *prefetch = container_of(reader, struct ocm_prefetch, reader);
	struct ocm_fetch_control *ctl = &prefetch->ctl;
	long before = ctl->added;

	ctl->mark = mark;
	if (nr == OCM_HUGE_PAGES)
		return prefetch_huge(prefetch, first);
	if (ctl->read + nr > prefetch->readable || ocm_fetch(prefetch->region, first, nr, ctl))
		return OCM_FETCH_STOP;
	ctl->urgent = false;
	return ctl->added - before;
}

static long prefetch_batch_budget(struct ocm_wb *wb, pgoff_t index)
{
	long headroom = READ_ONCE(ocm_budget_tightest(wb->budget)->headroom);
	bool zero = ocm_store_is_zero(wb->region->store, (u64)index << PAGE_SHIFT, PAGE_SIZE);

	return ocm_batch_size(headroom, ocm_budget_spare(wb->budget), !zero);
}

static bool prefetch_drop_behind(struct ocm_prefetch *prefetch, struct ocm_ra_state *ra,
				 struct ocm_stream *stream, struct ocm_span fresh)
{
	struct ocm_fetch_control *ctl = &prefetch->ctl;
	struct ocm_region *region = prefetch->region;
	struct ocm_span span;

	if (!ocm_drop_behind_fetched(ctl->wb, fresh, ctl->refault)) {
		ocm_stream_advance(stream, OCM_NO_SPAN);
		return false;
	}
	while ((span = ocm_stride_leftover(&ra->detector)).nr)
		ocm_drop_behind_queue(region, span);
	ocm_drop_behind_queue(region, ocm_stream_advance(stream, fresh));
	return ocm_drop_behind_start(ctl->wb, ctl->read);
}

static bool prefetch_stream(struct ocm_wb *wb, struct ocm_ra_state *ra, struct ocm_stream *stream,
			    pgoff_t index, vm_flags_t vm_flags, bool miss)
{
	struct ocm_region *region = wb->region;
	struct ocm_prefetch prefetch = {
		.reader = {
			.pages = region->pages,
			.block = OCM_BLOCK_PAGES,
			.huge = OCM_HUGE_PAGES,
			.fetched = atomic_long_read(&region->read_ahead),
			.budget = prefetch_batch_budget(wb, index),
			.fetch = prefetch_fetch,
		},
		.region = region,
		/* The kernel does not reliably keep large folios on its unevictable list. */
		.ctl = { .wb = wb, .urgent = miss, .small = vm_flags & VM_LOCKED },
		.fault = index,
		.huge = ocm_region_allows_huge(region) && !(vm_flags & (VM_NOHUGEPAGE | VM_LOCKED)),
		.readable = ocm_budget_readable(wb->budget),
	};
	struct ocm_span fresh;
	struct blk_plug plug;

	prefetch.ctl.plugged = ocm_start_plug(&plug);
	fresh = ocm_stream_read(stream, miss, &prefetch.reader);
	blk_finish_plug(&plug);
	atomic_long_add(prefetch.ctl.added, &region->read_ahead);
	/* New pages are left to the LRU: programs often read them again at once. */
	if (fresh.nr && prefetch.ctl.read && prefetch_drop_behind(&prefetch, ra, stream, fresh))
		return true;
	return prefetch.ctl.read >= OCM_BLOCK_PAGES &&
	       ocm_budget_lacks_clean(ocm_budget_tightest(wb->budget));
}

bool ocm_prefetch_fault(struct ocm_region *region, pgoff_t index, vm_flags_t vm_flags, bool miss)
{
	struct ocm_ra_state *ra = prefetch_lock_state(region);
	struct ocm_stream *stream = NULL;
	struct ocm_wb *wb = NULL;
	bool wait = false;

	if (!ra)
		return false;
	if (!(vm_flags & VM_RAND_READ))
		stream = ocm_stride_fault(&ra->detector, index, miss);
	if (stream || (miss && ocm_stride_lone_miss(&ra->detector)))
		wb = ocm_wb_of_current(region);

	/* Among scattered accesses, one hot page would keep all of a huge folio in memory. */
	if (wb && !stream && ocm_region_allows_huge(region) && ocm_budget_spare(wb->budget) < 0)
		ocm_split_next_huge(region);
	if (wb && stream)
		wait = prefetch_stream(wb, ra, stream, index, vm_flags, miss);
	ocm_wb_put(wb);
	mutex_unlock(&ra->lock);
	return wait;
}

bool ocm_prefetch_store(struct ocm_region *region, struct folio *folio, pgoff_t index)
{
	struct ocm_ra_state *ra = prefetch_lock_state(region);
	bool scattered;

	if (!ra)
		return false;
	scattered = ocm_stride_store(&ra->detector, index == folio->index ||
				     index == folio->index + folio_nr_pages(folio) - 1);
	mutex_unlock(&ra->lock);
	return scattered;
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

/* To lockdep, all XArrays that one file initialises are of one class. */
void ocm_prefetch_init(struct ocm_region *region)
{
	xa_init(&region->ra_states);
}

void ocm_prefetch_destroy(struct ocm_region *region)
{
	struct ocm_ra_state *ra;
	unsigned long slot;

	xa_for_each(&region->ra_states, slot, ra)
		kfree(ra);
	xa_destroy(&region->ra_states);
	kfree(region->drop_behind);
}
