// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps dirty pages within their budgets (budget.h). A task that dirties pages starts writeback
 * itself as it nears a limit, and waits once it is past it, as in balance_dirty_pages(). If the
 * headroom shrinks instead, reclaim calls the shrinker, which frees nothing itself: it queues
 * the budget's reclaim_work to write pages back, and waits.
 */

#include <linux/swap.h>

#include "compat.h"
#include "region/writeback/memcg.h"
#include "region/writeback/select.h"
#include "region/writeback/throttle.h"
#include "region/writeback/writeback.h"

/* A wb this small is never throttled, even if another region's silent donor fills the budget. */
#define FREERUN_PAGES	((long)(2 * OCM_BLOCK_PAGES))

/* A writer goes on once its wb has written this much, so that other writers cannot starve it. */
#define MAX_WAIT_PAGES	(2 * OCM_HUGE_PAGES)

#define RECLAIM_WAIT	(HZ / 10)
#define SILENT_PAUSE	(HZ / 25)
#define EXPIRE_AGE	(30 * HZ)
#define READER_BYTES	SZ_128K

static struct workqueue_struct *throttle_wq;
static struct shrinker *throttle_shrinker;

/* Returns the pages put under writeback, or -ENOENT if no wb can write now. */
static long throttle_write_batch(struct ocm_budget *level)
{
	struct ocm_wb *wb = ocm_select_wb(level);
	long pages;

	if (!wb)
		return -ENOENT;
	pages = ocm_writeback_oldest(wb, ocm_budget_window(level));
	ocm_select_put_wb(wb);
	return pages;
}

/*
 * A program that sweeps over cached pages needs the oldest dirty ones next. Writing only those
 * would write all of them in each pass. So while nothing is fetched, three turns in four take
 * recent pages. The fourth still finds the cold ones, if there are any.
 */
static void throttle_write_for(struct ocm_wb *wb, struct ocm_budget *level)
{
	atomic_long_t *written = &wb->region->written_since_fetch;
	long window = ocm_budget_window(level), pages = 0;

	if (atomic_long_read(written) / (2 * window) % 4)
		pages = ocm_writeback_recent(wb, window);
	if (!pages)
		pages = throttle_write_batch(level);
	if (pages > 0)
		atomic_long_add(pages, written);
}

/* Starts writeback where it is due. Returns the lowest level that is over its limit, or NULL. */
static struct ocm_budget *throttle_balance_levels(struct ocm_wb *wb)
{
	struct ocm_budget *level, *over = NULL;

	ocm_for_each_level(level, wb->budget) {
		enum ocm_pressure pressure = ocm_budget_pressure(level);

		if (pressure != OCM_PRESSURE_NONE)
			throttle_write_for(wb, level);
		if (pressure == OCM_PRESSURE_WAIT && !over)
			over = level;
	}
	return over;
}

/* Waits only for the region's own writes: other regions have other donors. */
static int throttle_wait(struct ocm_wb *wb, struct ocm_budget *level,
			 struct ocm_deadline *deadline)
{
	unsigned long completions = READ_ONCE(wb->completions);
	struct ocm_region *region = wb->region;
	/* Look before and after: a back-off may end or begin during the attempt. */
	bool backing_off = ocm_wb_is_backing_off(wb);

	if (READ_ONCE(wb->active))
		return ocm_region_wait(region, &region->wait,
				       READ_ONCE(wb->completions) != completions ||
				       !ocm_writeback_active(wb), deadline);
	if (ocm_writeback_oldest(wb, ocm_budget_window(level)))
		return 0;
	if (backing_off || ocm_wb_is_backing_off(wb) || READ_ONCE(wb->active))
		return ocm_deadline_pause(region, deadline, 2);
	return -EBUSY;
}

int ocm_throttle_writer(struct ocm_wb *wb, pgoff_t index, struct ocm_deadline *deadline)
{
	unsigned long written = READ_ONCE(wb->written);
	struct ocm_region *region = wb->region;
	struct ocm_budget *level;
	int err = 0;

	while (!err && (level = throttle_balance_levels(wb))) {
		long dirty = READ_ONCE(wb->dirty);

		if (dirty + READ_ONCE(wb->writeback) <= FREERUN_PAGES)
			break;

		if (ocm_store_is_silent(region->store, (u64)index << PAGE_SHIFT, PAGE_SIZE)) {
			deadline->strict = true;
			err = ocm_deadline_pause(region, deadline, SILENT_PAUSE);
			continue;
		}
		if (dirty + ocm_writeback_active(wb) <= FREERUN_PAGES ||
		    READ_ONCE(wb->written) - written >= MAX_WAIT_PAGES)
			break;
		err = throttle_wait(wb, level, deadline);
	}
	/* -EBUSY: the dirty pages are all pinned, so waiting would not help. */
	return err == -EBUSY ? 0 : err;
}

int ocm_throttle_prefetch(struct ocm_region *region, struct ocm_deadline *deadline)
{
	struct ocm_wb *wb = ocm_wb_of_current(region);
	struct ocm_budget *level;
	unsigned long written;
	int err = 0;

	if (!wb)
		return 0;
	level = ocm_budget_tightest(wb->budget);
	written = READ_ONCE(wb->written);
	while (!err && !READ_ONCE(wb->failing) && ocm_budget_lacks_clean(level) &&
	       READ_ONCE(wb->written) - written < MAX_WAIT_PAGES) {
		/* Writes that wait for a silent donor free nothing, so start no more. */
		if (ocm_writeback_active(wb) < READ_ONCE(wb->writeback))
			break;
		throttle_write_batch(level);
		err = min(ocm_deadline_left(region, deadline), 0L) ?:
		      throttle_wait(wb, level, deadline);
	}
	ocm_wb_put(wb);
	return err == -EBUSY ? 0 : err;
}

int ocm_throttle_nomem(struct ocm_region *region, struct ocm_deadline *deadline)
{
	struct ocm_wb *wb = ocm_wb_of_current(region);

	if (wb)
		throttle_write_batch(ocm_budget_tightest(wb->budget));
	ocm_wb_put(wb);
	return ocm_deadline_pause(region, deadline, 2);
}

/* A program that dirties all that it reads settles with 3/4 of the headroom dirty. */
static void throttle_write_share(struct ocm_budget *level, long fetched)
{
	long settled = READ_ONCE(level->headroom) * 3 / 4 + 1, pages;

	if (atomic_long_read(&level->owed) < ocm_budget_window(level))
		atomic_long_add(fetched * min(atomic_long_read(&level->dirty), 2 * settled) /
				settled, &level->owed);
	while (atomic_long_read(&level->owed) > 0 && (pages = throttle_write_batch(level)) > 0)
		atomic_long_sub(pages, &level->owed);
}

void ocm_throttle_reader(struct ocm_region *region)
{
	struct ocm_wb *wb;
	long bytes;

	if (this_cpu_read(*region->fetched_bytes) < READER_BYTES)
		return;
	bytes = this_cpu_xchg(*region->fetched_bytes, 0);

	wb = ocm_wb_of_current(region);
	if (wb && bytes > 0 && ocm_budget_spare(wb->budget) < 0)
		throttle_write_share(ocm_budget_tightest(wb->budget), bytes >> PAGE_SHIFT);
	ocm_wb_put(wb);
}

/* Old dirty pages must not leave the cgroup's files, such as programs, only the reserve. */
static bool throttle_has_expired(struct ocm_budget *level)
{
	struct ocm_wb *wb = ocm_budget_is_mostly_dirty(level) ? ocm_select_wb(level) : NULL;
	bool expired = wb && time_after(jiffies, READ_ONCE(wb->oldest) + EXPIRE_AGE);

	if (wb)
		ocm_select_put_wb(wb);
	return expired;
}

static void throttle_reclaim_work(struct work_struct *work)
{
	struct ocm_budget *level = container_of(work, struct ocm_budget, reclaim_work);
	long empty_batches = 0;

	if (throttle_has_expired(level))
		throttle_write_batch(level);
	while (ocm_budget_pressure(level) != OCM_PRESSURE_NONE || ocm_budget_is_low(level)) {
		long pages = throttle_write_batch(level);
		long busy = atomic_long_read(&level->writeback) + atomic_long_read(&level->reading);

		if (pages > 0) {
			empty_batches = 0;
			WRITE_ONCE(level->progress_until, jiffies + HZ);
		} else if (!pages) {
			/* Give up after about one pass over the queues: the rest is pinned. */
			if (++empty_batches > atomic_long_read(&level->dirty) / 64)
				break;
		} else if (busy) {
			wait_event_idle_timeout(level->wait, atomic_long_read(&level->writeback) +
						atomic_long_read(&level->reading) != busy,
						RECLAIM_WAIT);
		} else {
			break;
		}
		cond_resched();
	}

	atomic_set(&level->reclaiming, 0);
	wake_up_all(&level->wait);
	ocm_budget_put(level);
}

static void throttle_queue_work(struct ocm_budget *level)
{
	if (atomic_xchg(&level->reclaiming, 1))
		return;
	refcount_inc(&level->refs);
	WRITE_ONCE(level->progress_until, jiffies + HZ);
	queue_work(throttle_wq, &level->reclaim_work);
}

static struct ocm_budget *throttle_find_low_level(struct ocm_budget *budget)
{
	struct ocm_budget *level;

	ocm_for_each_level(level, budget)
		if (ocm_budget_is_low(level))
			break;
	return level;
}

static unsigned long throttle_shrink_count(struct shrinker *unused, struct shrink_control *sc)
{
	struct ocm_budget *budget = ocm_budget_find(ocm_memcg_nonroot(sc->memcg));
	struct ocm_budget *level;
	bool low;

	ocm_for_each_level(level, budget)
		ocm_budget_note_reclaim(level);
	low = throttle_find_low_level(budget);
	level = budget && !low ? ocm_budget_tightest(budget) : NULL;
	if (level && throttle_has_expired(level))
		throttle_queue_work(level);
	ocm_budget_put(budget);
	/* Enough for reclaim to scan at any priority. One scan does all that can be done. */
	return low ? SWAP_CLUSTER_MAX : 0;
}

static bool throttle_should_wait(struct ocm_budget *level, struct shrink_control *sc)
{
	if (!(sc->gfp_mask & __GFP_FS) || current_is_kswapd())
		return false;
	/* Once writeback stops making progress, only the cgroup's own tasks wait for it. */
	return time_before(jiffies, READ_ONCE(level->progress_until)) ||
	       ocm_memcg_has_current(level->memcg);
}

/*
 * Whether the caller would be OOM-killed for pages that can still be written. Reclaim for the
 * whole machine does not wait that long, since reconnecting to a donor takes memory too.
 */
static bool throttle_should_defer_oom(struct ocm_budget *level, struct shrink_control *sc)
{
	if (sc->gfp_mask & (__GFP_NORETRY | __GFP_RETRY_MAYFAIL))
		return false;
	if (!level->memcg || !ocm_memcg_has_current(level->memcg))
		return false;
	if (current->flags & PF_EXITING || ocm_fatal_signal_pending())
		return false;
	return ocm_budget_is_low(level) && ocm_budget_is_exhausted(level) &&
	       ocm_select_expects_writes(level);
}

/* Starts writeback for reclaim and waits briefly. Returns whether to go on waiting. */
static bool throttle_help_reclaim(struct ocm_budget *level, struct shrink_control *sc)
{
	throttle_queue_work(level);
	if (!throttle_should_wait(level, sc))
		return false;

	/* Without a wait, reclaim would use up its retries at once and call the OOM killer. */
	wait_event_killable_timeout(level->wait, !atomic_read(&level->reclaiming) ||
				    !ocm_budget_is_low(level), RECLAIM_WAIT);
	if (!throttle_should_defer_oom(level, sc))
		return false;

	/* Do not spin: while failed writes back off, the wait above ends at once. */
	schedule_timeout_killable(SILENT_PAUSE);
	return !ocm_shrinker_must_yield();
}

static unsigned long throttle_shrink_scan(struct shrinker *unused, struct shrink_control *sc)
{
	struct ocm_budget *budget = ocm_budget_find(ocm_memcg_nonroot(sc->memcg));
	struct ocm_budget *level = throttle_find_low_level(budget);

	while (level && throttle_help_reclaim(level, sc))
		;
	ocm_budget_put(budget);
	return SHRINK_STOP;
}

int ocm_throttle_init(void)
{
	int err = -ENOMEM;

	throttle_wq = alloc_workqueue("ocm_throttle", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!throttle_wq)
		return -ENOMEM;

	throttle_shrinker = ocm_shrinker_alloc(SHRINKER_MEMCG_AWARE | SHRINKER_NONSLAB);
	if (!throttle_shrinker)
		goto err_wq;

	throttle_shrinker->count_objects = throttle_shrink_count;
	throttle_shrinker->scan_objects = throttle_shrink_scan;
	throttle_shrinker->seeks = 0;
	throttle_shrinker->batch = 1;
	err = ocm_shrinker_start(throttle_shrinker);
	if (err)
		goto err_wq;

	ocm_budget_init(throttle_shrinker, throttle_reclaim_work);
	return 0;

err_wq:
	destroy_workqueue(throttle_wq);
	return err;
}

void ocm_throttle_exit(void)
{
	ocm_shrinker_free(throttle_shrinker);
	destroy_workqueue(throttle_wq);
	ocm_budget_exit();
}
